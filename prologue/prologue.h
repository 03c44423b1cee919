#pragma once

#include "common/model/filter.h"
#include "common/model/signature.h"
#include "common/model/site.h"
#include "common/model/trampoline.h"
#include "prologue/assembler.h"

namespace probec {

// A variant's main function: filter, fetch, call the handler, record. With no handler it records
// every hit. At a return site it starts from what `entry_prologue` saved. `name` is the event's
// name. The target of a BPF tail call gets no prologue. With a `trampoline` it is for fentry or
// fexit, and not for a kprobe.
Code prologue(const Site& site, const Signature* handler, const Filter& filter = {},
              const Sink& sink = {}, const std::string& name = {},
              const TrampolineContext* trampoline = nullptr);

// The program for the entry of a function whose return is probed. It saves the payload.
Code entry_prologue(const Site& site, const Filter& filter = {}, const Sink& sink = {},
                    const TrampolineContext* trampoline = nullptr);

// The program for one of the keepers of the Op::Kept node `word`.
Code keeper_program(const Node& word, const Keeper& keeper, const Arch& arch);

// A BPF function of (context, payload, slide) that only fetches the arguments of a site in vmlinux.
// `slide` is the KASLR offset.
Code fetch_function(const Site& site, bool on_entry);

// One line per instruction, in the verifier's notation.
std::vector<std::string> disassemble(const Code& code);

} // namespace probec
