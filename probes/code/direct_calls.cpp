#include "probes/code/direct_calls.h"

#include "probes/code/placement.h"

#include <cstring>

namespace probec {
namespace {

// Whether decoding its function from the start arrives at `address`.
bool begins_instruction(const Image& image, u64 address) {
    const auto holders = image.symbols().functions_at(address);
    u64 at = holders.empty() ? ~u64{0} : holders[0]->address;
    while (at < address) {
        const auto instruction = image.arch().code.decode(image.code()->bytes_at(at), at);
        at = instruction ? instruction->end() : ~u64{0};
    }
    return at == address;
}

std::vector<Instruction> calls_to(const Image& image, u64 target) {
    const InstructionSet& code = image.arch().code;
    const u64 size = code.direct_call_bytes;
    std::vector<Instruction> calls;
    for (const Section& section : image.code()->sections()) {
        const Bytes bytes = section.is_code() && !section.name.starts_with(".init")
                                ? image.code()->contents(section)
                                : Bytes{};
        // Where instructions vary in size, only a fitting displacement is worth decoding.
        for (size_t at = 0; at + size <= bytes.size(); at += code.has_one_size() ? size : 1) {
            u32 distance = 0;
            std::memcpy(&distance, &bytes[at + size - sizeof distance], sizeof distance);
            if (!code.has_one_size() &&
                distance != static_cast<u32>(target - (section.address + at + size)))
                continue;
            if (const auto call = code.decode(bytes.subspan(at), section.address + at);
                call && call->target == target &&
                (call->kind == Instruction::Kind::Call || call->kind == Instruction::Kind::Jump) &&
                begins_instruction(image, call->address))
                calls.push_back(*call);
        }
    }
    return calls;
}

// `tree`, which is for the function's entry, in terms of the state before `call`.
Expr before_call(const Expr& tree, const Instruction& call, const Arch& arch) {
    const Expr counter = expr::reg(arch.program_counter);
    const Expr return_address = expr::plus(counter, call.size - arch.kernel.kprobe_pc_skew);
    const auto is_register = [](const Node& node, u32 number) {
        return node.op == Op::Register && node.value == number;
    };
    return substitute(tree, [&](const Node& node) -> std::optional<Expr> {
        if (is_register(node, arch.program_counter))
            return expr::plus(counter, call.target - call.address);
        if (call.kind != Instruction::Kind::Call)
            return std::nullopt;
        if (arch.pushed_by_call != 0
                ? node.op == Op::Load && is_register(*node.operands[0], arch.stack_pointer)
                : is_register(node, arch.return_address))
            return node.op == Op::Load ? expr::extend(return_address, node.value * 8, false)
                                       : return_address;
        return is_register(node, arch.stack_pointer)
                   ? std::optional(expr::plus(expr::reg(arch.stack_pointer), -arch.pushed_by_call))
                   : std::nullopt;
    });
}

} // namespace

std::vector<Site> sites_at_calls(const Site& entry, Image& image, u64 address, size_t most) {
    const std::vector<Instruction> calls =
        image.code() != nullptr ? calls_to(image, address) : std::vector<Instruction>{};
    std::vector<Site> sites;
    for (const Instruction& call :
         calls.size() <= most ? std::span(calls) : std::span<const Instruction>{}) {
        Site& site = sites.emplace_back(entry);
        change_trees(site, [&](const Expr& tree) { return before_call(tree, call, image.arch()); });
        set_address(site, image, nullptr, call.address);
        site.is_at_call = true;
        site.needs_breakpoint = false;
        site.doubt = {};
        site.skipped = image.refusal(call.address);
        if (image.tables().is_alternative(call.address))
            site.skipped = Reason::Alternative;
        site.exits = site.at_return ? std::vector{Exit{image.attach_point(call.end())}}
                                    : std::vector<Exit>{};
        if (site.at_return && !site.skipped)
            site.skipped = call.kind == Instruction::Kind::Call ? image.refusal(call.end())
                                                                : Reason::TailCallSite;
    }
    return sites;
}

} // namespace probec
