#pragma once

#include "common/base/ints.h"
#include "common/model/expr.h"

#include <linux/bpf.h>

#include "common/model/bpf_code.h"
#include <string>
#include <vector>

namespace probec {

// The BPF subprograms that a prologue calls. All but the handler are in loader/bpf.
enum class Routine : u8 {
    Admit,
    Sample,
    Claim,
    Save,
    Restore,
    Record,
    Announce,
    Discard,
    Keep,
    Recall,
    Section,
    ThreadPointer,
    Mark,
    Await,
    Hold,
    Release,
    Undecided,
    Tally,
    Path,
    Tame,
    Ftrace,
    Handler
};

const char* name_of(Routine routine);

// BPF instructions, with the relocations (calls and addresses) that the loader must apply.
struct Code {
    struct Call {
        size_t at = 0;
        Routine routine = Routine::Handler;
    };
    struct AddressLoad {
        size_t at = 0;
        RelativeAddress address;
    };

    std::vector<bpf_insn> instructions;
    std::vector<Call> calls;
    std::vector<AddressLoad> addresses;
    size_t fetch_at = 0; // start of the subprogram that fetches the arguments, or 0 if none
    u64 stack_size = 0;  // the main function's frame, which the handler's is stacked on
    u64 fetch_stack_size = 0;
    u64 scratch_size = 0;
};

// A key for deduplication: two fingerprints are equal only if the code is.
std::string fingerprint(const Code& code);

enum Reg : u8 { R0, R1, R2, R3, R4, R5, R6, R7, R8, R9, FramePointer };

bpf_insn instruction(int opcode, Reg destination, Reg source, i64 offset, i64 immediate);
// Sets the immediate of a two-instruction ld_imm64.
void set_wide_immediate(bpf_insn* pair, u64 value);
bool fits_immediate(u64 value);

class Assembler {
public:
    // A forward jump that has no target yet.
    struct Jump {
        size_t at = 0;
    };

    void move(Reg to, Reg from);
    void set(Reg to, u64 value);
    void set(Reg to, const RelativeAddress& address);
    // Makes each address load add the KASLR offset in `slide`, instead of emitting a relocation.
    void slide_addresses_by(Reg slide) { slide_ = slide; }
    void point(Reg to, Reg base, i64 offset);
    void compute(int operation, Reg to, Reg operand);
    void compute(int operation, Reg to, i64 immediate);
    void extend(Reg value, u64 bits, bool is_signed);
    // Makes the verifier take a pointer for a number. It costs no machine instruction.
    void forget_type(Reg value);
    // Sizes are 1, 2, 4 or 8.
    void load(Reg to, Reg base, i64 offset, u64 size = 8);
    void store(Reg base, i64 offset, Reg value, u64 size = 8);
    void clear(Reg base, i64 offset);
    // Swaps `value` with a word, atomically and after all earlier loads and stores.
    void exchange(Reg base, i64 offset, Reg value);
    void call(bpf_func_id helper);
    void call(Routine routine);
    void exit();
    // Emits a BPF-to-BPF call to the fetch subprogram, which `begin_function` starts later.
    [[nodiscard]] Jump call_ahead();
    void begin_function(Jump call);

    [[nodiscard]] Jump jump();
    [[nodiscard]] Jump jump_if(int comparison, Reg left, Reg right);
    [[nodiscard]] Jump jump_if(int comparison, Reg left, i64 immediate);
    // Makes the next instruction the jump's target.
    void land(Jump jump);

    // Reserves stack space and returns its offset from the frame pointer.
    i64 allocate(u64 size);

    Code finish() { return std::move(code_); }

private:
    void emit(int opcode, Reg destination, Reg source, i64 offset, i64 immediate);
    void load_wide(Reg to, u64 value);

    Code code_;
    std::optional<Reg> slide_;
};

} // namespace probec
