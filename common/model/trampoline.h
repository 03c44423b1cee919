// The context of a program on a BPF trampoline (fentry or fexit): an array with a word for each of
// the function's parameters, and then one for its result.
#pragma once

#include "common/base/ints.h"

#include <algorithm>
#include <vector>

namespace probec {

struct TrampolineWord {
    u32 number = 0; // of the register that it was saved from
    u64 index = 0;
    u64 size = 0; // the trampoline may save no more of the register than this
    bool points_to_struct = false;
};

// The words that one program may read.
struct TrampolineContext {
    u32 btf_id = 0; // of the function, in vmlinux's BTF
    std::vector<TrampolineWord> words;
    bool follows_pointers = true; // with plain loads, where the verifier may know their types

    [[nodiscard]] const TrampolineWord* word_for(u64 number) const {
        const auto found = std::ranges::find(words, number, &TrampolineWord::number);
        return found != words.end() ? &*found : nullptr;
    }
};

} // namespace probec
