// Joins a prologue, a handler and the runtime's routines into one program.
#pragma once

#include "common/kernel/btf.h"
#include "loader/bpf_object.h"
#include "prologue/assembler.h"

#include "compiler/object/object.h"
#include <functional>

namespace probec {

// The script's BTF, or none, with what the added functions need: the kernel wants a type and a
// source line for each function of a program if it gets them for any.
class VariantTypes {
public:
    explicit VariantTypes(Bytes script_types);

    // A static function is verified where it is called, with what it is given there.
    u32 static_function(const std::string& name);
    u32 string(const std::string& text);
    [[nodiscard]] const btf* types() const { return types_.get(); }
    // Loads the types again only if they have grown.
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
    Range handler; // its instructions, with those of the script's other functions
    bool handler_has_lines = false;
};

struct LinkInputs {
    const Code& prologue;
    std::string spec;
    std::string handler_name;
    const Body* handler = nullptr;
    std::function<const Body&(const std::string&)> routine;
    std::function<u64(const RelativeAddress&)> address;
    const BpfObject* object = nullptr; // that the handler is from
    bpf_prog_type type = BPF_PROG_TYPE_KPROBE;
    bpf_attach_type attach_type{};
    bool to_ftrace = false; // so messages are left to the kernel

    bool avoids_private_stack = false; // for a program that tasks can be in at once on one CPU
};

// With an empty prologue, the handler is the main function.
LinkedProgram link_variant(const LinkInputs& inputs, VariantTypes& types);

// For each instruction of `body`, the bits of the registers that are set on every path to it.
std::vector<u16> initialised_registers(const Body& body, const btf* types);

} // namespace probec
