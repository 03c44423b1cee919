// Joins a prologue, a handler and the runtime's routines into one program.
#pragma once

#include "common/kernel/btf.h"
#include "loader/bpf_object.h"
#include "prologue/assembler.h"

#include "compiler/object/object.h"
#include <functional>

namespace probec {

// The script's BTF, if any, extended for the functions that the linker adds. If a program has
// func_info and line_info at all, the kernel requires them for every subprogram.
class VariantTypes {
public:
    explicit VariantTypes(Bytes script_types);

    // Adds a BTF_FUNC_STATIC type. The verifier checks a static function with its caller's state.
    u32 static_function(const std::string& name);
    u32 string(const std::string& text);
    [[nodiscard]] const btf* types() const { return types_.get(); }
    // The BTF's descriptor. The BTF is loaded into the kernel again only if it has grown.
    int descriptor();

private:
    Btf types_;
    std::map<std::string, u32> functions_;
    int prototype_ = 0;
    Fd loaded_;
    u32 loaded_size_ = 0;
};

struct LinkedProgram {
    std::vector<bpf_insn> instructions;
    std::vector<bpf_func_info> functions;
    std::vector<bpf_line_info> lines;
    Range handler; // instruction indexes of the handler and the subprograms that it calls
    bool handler_has_lines = false;
};

struct LinkInputs {
    const Code& prologue;
    std::string spec;
    std::string handler_name;
    const Body* handler = nullptr;
    std::function<const Body&(const std::string&)> routine;
    std::function<u64(const RelativeAddress&)> address;
    const BpfObject* object = nullptr; // the object that the handler comes from
    bpf_prog_type type = BPF_PROG_TYPE_KPROBE;
    bpf_attach_type attach_type{};
    bool to_ftrace = false; // --ftrace: bpf_trace_printk calls are not redirected

    // For uprobes: their programs can be preempted, so tasks would share a per-CPU private stack.
    bool avoids_private_stack = false;
    // For a raw tracepoint, which has no attach cookie before Linux 6.10, and only one site.
    std::optional<u32> fixed_cookie;
    u32 trampoline_id = 0; // the BTF ID of the function, for a spec's fentry or fexit program
};

// With an empty prologue, the handler is the main function.
LinkedProgram link_variant(const LinkInputs& inputs, VariantTypes& types);

// For each instruction of `body`, a mask of the registers that are initialised on every path to it.
std::vector<u16> initialised_registers(const Body& body, const btf* types);

} // namespace probec
