#include "loader/linker.h"

#include "common/base/error.h"
#include "common/base/text.h"

#include <bpf/bpf.h>
#include <fmt/core.h>

#include "compiler/object/format.h"
#include <algorithm>
#include <bit>
#include <set>

namespace probec {
namespace {

constexpr u16 argument_registers = 0b111110;

bool calls_function(const bpf_insn& insn) {
    return insn.code == call_opcode && insn.src_reg == BPF_PSEUDO_CALL;
}

bool takes_function_address(const bpf_insn& insn) {
    return insn.code == load_wide_opcode && insn.src_reg == BPF_PSEUDO_FUNC;
}

bool calls_helper(const bpf_insn& insn, int helper) {
    return insn.code == call_opcode && insn.src_reg == 0 && insn.imm == helper;
}

// The argument registers that a global function declares in BTF; nothing for a static function. The
// verifier checks a global function on its own, with only those registers initialised.
std::optional<u16> declared_registers(const Body& body, const btf* types, size_t start) {
    const auto info = std::ranges::find(body.functions, start, &bpf_func_info::insn_off);
    const btf_type* function =
        info != body.functions.end() ? btf__type_by_id(types, info->type_id) : nullptr;
    if (function == nullptr || btf_vlen(function) != BTF_FUNC_GLOBAL)
        return std::nullopt;
    const unsigned count = std::min<unsigned>(btf_vlen(btf__type_by_id(types, function->type)), 5);
    return static_cast<u16>(((1U << count) - 1) << 1);
}

class Linker {
public:
    Linker(const LinkInputs& inputs, VariantTypes& types) : inputs_(inputs), types_(types) {}

    LinkedProgram link() {
        const Code& prologue = inputs_.prologue;
        if (prologue.instructions.empty()) {
            add_handler();
            return std::move(program_);
        }
        std::string spec = inputs_.spec;
        std::ranges::replace_if(spec, is_space, ' ');
        describe_function(0, "probec_prologue", "prologue for " + spec);
        if (inputs_.avoids_private_stack)
            add_dead_tail_call();
        const size_t start = append(prologue.instructions);
        if (prologue.fetch_at != 0)
            describe_function(start + prologue.fetch_at, "probec_fetch", "arguments of " + spec);
        for (const Code::AddressLoad& load : prologue.addresses)
            set_wide_immediate(&program_.instructions[start + load.at],
                               inputs_.address(load.address));
        for (const Code::Call& call : prologue.calls)
            if (call.routine == Routine::Handler)
                point_call(start + call.at, add_handler());
        for (const Code::Call& call : prologue.calls)
            if (call.routine != Routine::Handler)
                point_call(start + call.at, add_routine(name_of(call.routine)));
        for (bpf_insn& insn : program_.instructions)
            if (inputs_.fixed_cookie && calls_helper(insn, BPF_FUNC_get_attach_cookie))
                insn = instruction(BPF_ALU64 | BPF_MOV, R0, R0, 0, *inputs_.fixed_cookie);
        return std::move(program_);
    }

private:
    // The JIT gives no private stack to a program that contains a tail call. The verifier records
    // this tail call, then finds it unreachable and removes it as dead code.
    void add_dead_tail_call() {
        append({instruction(BPF_ALU64 | BPF_MOV, R0, R0, 0, 0),
                instruction(BPF_JMP | BPF_JEQ, R0, R0, 1, 0),
                instruction(call_opcode, R0, R0, 0, BPF_FUNC_tail_call)});
    }

    void describe_function(size_t at, const std::string& name, const std::string& line) {
        const auto offset = static_cast<u32>(at);
        program_.functions.push_back({offset, types_.static_function(name)});
        program_.lines.push_back(
            {offset, types_.string("<probec>"), types_.string(line), 1U << 10});
    }

    void point_call(size_t at, size_t target) {
        program_.instructions[at] = instruction(call_opcode, R0, static_cast<Reg>(BPF_PSEUDO_CALL),
                                                0, static_cast<i64>(target - at - 1));
    }

    size_t append(const std::vector<bpf_insn>& instructions) {
        const size_t start = program_.instructions.size();
        std::ranges::copy(instructions, std::back_inserter(program_.instructions));
        return start;
    }

    size_t add_routine(const std::string& name) {
        const auto [known, is_new] = routines_.try_emplace(name, program_.instructions.size());
        if (is_new)
            describe_function(append(inputs_.routine(name).instructions), name, name);
        return known->second;
    }

    // Synthesises func_info and line_info for a handler that was compiled without BTF.
    void describe_bare_functions(const Body& body, size_t start) {
        std::set<size_t> starts{0};
        for (size_t at = 0; at < body.instructions.size(); at++)
            if (const bpf_insn& insn = body.instructions[at];
                calls_function(insn) || takes_function_address(insn))
                starts.insert(jump_target(at, insn.imm));
        for (const size_t at : starts) {
            const std::string name =
                at == 0 ? inputs_.handler_name : fmt::format("{}_{}", inputs_.handler_name, at);
            describe_function(start + at, name, name);
        }
    }

    size_t add_handler() {
        const Body& body = *inputs_.handler;
        const size_t start = append(body.instructions);
        program_.handler = {start, program_.instructions.size()};
        program_.handler_has_lines = !body.functions.empty() && !body.lines.empty();
        if (program_.handler_has_lines) {
            for (bpf_func_info info : body.functions) {
                if (info.insn_off == 0)
                    info.type_id = types_.static_function(inputs_.handler_name);
                info.insn_off += static_cast<u32>(start);
                program_.functions.push_back(info);
            }
            for (bpf_line_info info : body.lines) {
                info.insn_off += static_cast<u32>(start);
                program_.lines.push_back(info);
            }
        } else {
            describe_bare_functions(body, start);
        }
        redirect_helpers(body, start);
        return start;
    }

    // The runtime routine that replaces the helper call `insn`, or "". `set` is the mask of
    // initialised registers, which gives the number of arguments to bpf_trace_printk.
    [[nodiscard]] std::string routine_for(const bpf_insn& insn, unsigned set) const {
        if (calls_helper(insn, object_format::BeginMessage))
            return "probec_begin_message";
        if (calls_helper(insn, object_format::EndMessage))
            return inputs_.to_ftrace ? "probec_end_ftrace_message" : "probec_end_message";
        if (calls_helper(insn, object_format::Exit))
            return "probec_exit";
        if (calls_helper(insn, object_format::EndSiteMessage))
            return "probec_end_site_message";
        if (calls_helper(insn, object_format::Stop))
            return "probec_stop";
        if (calls_helper(insn, object_format::SiteIndex))
            return "probec_site_index";
        if (inputs_.to_ftrace)
            return "";
        if (calls_helper(insn, BPF_FUNC_trace_printk))
            return fmt::format("probec_printk{}",
                               std::countr_one((set & argument_registers) >> R3));
        return calls_helper(insn, BPF_FUNC_trace_vprintk) ? "probec_vprintk" : "";
    }

    void redirect_helpers(const Body& body, size_t start) {
        const std::vector<u16> set = initialised_registers(body, types_.types());
        for (size_t at = 0; at < body.instructions.size(); at++)
            if (const std::string name = routine_for(body.instructions[at], set[at]); !name.empty())
                point_call(start + at, add_routine(name));
    }

    const LinkInputs& inputs_;
    VariantTypes& types_;
    LinkedProgram program_;
    std::map<std::string, size_t> routines_;
};

u32 checked(int result) {
    if (result < 0)
        fail(fmt::format("cannot extend the script's BTF: {}", errno_text(-result)),
             "compile the script again");
    return static_cast<u32>(result);
}

} // namespace

VariantTypes::VariantTypes(Bytes script_types)
    : types_(script_types.empty() ? Btf(btf__new_empty()) : btf_from(script_types)) {
    checked(types_ ? 0 : -errno);
    const u32 result = checked(btf__add_int(types_.get(), "int", 4, BTF_INT_SIGNED));
    prototype_ =
        static_cast<int>(checked(btf__add_func_proto(types_.get(), static_cast<int>(result))));
}

u32 VariantTypes::static_function(const std::string& name) {
    const auto [known, is_new] = functions_.try_emplace(name);
    if (is_new)
        known->second =
            checked(btf__add_func(types_.get(), name.c_str(), BTF_FUNC_STATIC, prototype_));
    return known->second;
}

u32 VariantTypes::string(const std::string& text) {
    return checked(btf__add_str(types_.get(), text.c_str()));
}

int VariantTypes::descriptor() {
    u32 size = 0;
    const void* raw = btf__raw_data(types_.get(), &size);
    if (std::exchange(loaded_size_, size) != size)
        loaded_ = Fd(bpf_btf_load(raw, size, nullptr));
    if (!loaded_)
        fail_errno("the kernel refused the script's BTF", "-v shows what libbpf said about it");
    return loaded_.get();
}

LinkedProgram link_variant(const LinkInputs& inputs, VariantTypes& types) {
    return Linker(inputs, types).link();
}

std::vector<u16> initialised_registers(const Body& body, const btf* types) {
    constexpr u16 unreached = 0xffff;
    constexpr u16 callback_registers = 0b110; // the fewest that any helper passes
    std::vector<u16> before(body.instructions.size(), unreached);
    std::vector<size_t> pending;
    const auto arrive = [&](size_t at, unsigned set) {
        if (at < before.size() && (before[at] & set & 0x7ffU) != before[at]) {
            before[at] &= static_cast<u16>(set & 0x7ffU);
            pending.push_back(at);
        }
    };
    arrive(0, argument_registers);
    while (!pending.empty()) {
        const size_t at = pending.back();
        pending.pop_back();
        const bpf_insn& insn = body.instructions[at];
        const unsigned set = before[at];
        const unsigned kind = BPF_CLASS(insn.code);
        if (calls_function(insn) || takes_function_address(insn)) {
            const size_t callee = jump_target(at, insn.imm);
            arrive(callee, calls_function(insn)
                               ? declared_registers(body, types, callee).value_or(before[at])
                               : callback_registers);
        }
        const bool writes = !is_jump_class(insn) && kind != BPF_ST && kind != BPF_STX;
        for (const size_t next : successors(insn, at))
            arrive(next, insn.code == call_opcode ? set & ~unsigned{argument_registers}
                                                  : set | (writes ? 1U << insn.dst_reg : 0));
    }
    return before;
}

} // namespace probec
