// A kernel function's instructions, with what each one means for a path through it.
#pragma once

#include "probes/elf/image.h"
#include "probes/symbolize/unwind.h"

namespace probec {

struct Operation {
    enum class Role : u8 {
        Plain,
        Call,
        TailCall, // perhaps conditional
        Return,
        Warning, // WARN() or BUG()
        DeadEnd,
    };
    // What the function tracer shows of a call.
    enum class Trace : u8 {
        Always,
        Indirect, // nearly always
        Patched,  // a static call, which the kernel may have replaced by a result of 0
        Perhaps,
    };

    Role role = Role::Plain;
    Trace trace = Trace::Perhaps;
    LinkedAddress callee; // of a direct call, if it is known
    Semantics semantics;
    u64 reads = 0;
    u64 writes = 0;
    u64 live = 0; // the registers that may be read from here on
};

class MachineCode {
public:
    // `address` is the function's first instruction.
    MachineCode(Image& owner, u64 address);

    [[nodiscard]] const Instruction& instruction(Flow::Index at) const {
        return flow.instructions()[at];
    }
    // Whether the immediate operand may be replaced when the kernel boots or loads the module.
    [[nodiscard]] bool is_relocated(u64 constant) const;
    [[nodiscard]] bool jumps_to(LinkedAddress function) const;
    [[nodiscard]] bool has_indirect_tail_call() const;
    // The functions without an ftrace site that it calls directly.
    [[nodiscard]] std::vector<LinkedAddress> untraced_callees() const;

    Image& image;
    const std::vector<Range> ranges; // with the .cold part
    const Flow flow;
    const Flow::Index entry;
    std::vector<Operation> operations;

private:
    [[nodiscard]] Operation describe(Flow::Index at, bool is_alternative) const;
    void describe_call(Operation& call, Flow::Index at, bool is_alternative) const;
    void find_live_registers();
};

class MachineCodes {
public:
    // Null if the function's code is not at hand, or cannot be decoded.
    const MachineCode* of(LinkedAddress function);

private:
    std::map<std::pair<const Image*, u64>, std::unique_ptr<MachineCode>> known_;
};

// The function that a direct call in `image` leads to, and its name. The image is null if that is
// in another module.
std::pair<LinkedAddress, std::string_view> callee_at(Image& image, u64 target);
// The register that a retpoline with this name jumps through, or null for another function.
const Register* retpoline_register(const Arch& arch, std::string_view name);

} // namespace probec
