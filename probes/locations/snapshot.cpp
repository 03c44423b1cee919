#include "probes/locations/snapshot.h"

#include "common/model/limits.h"
#include "probes/sites/describe.h"

namespace probec {

Site site_at_instruction(const Function& function, size_t instance, u64 address,
                         const std::vector<std::string>& expressions, KernelNames& names) {
    Spec spec{.is_plain = true, .has_macros_expanded = true, .names_flags = false};
    for (const std::string& text : expressions) {
        spec.text += text;
        ArgumentSpec argument =
            parse_argument(spec.text, {spec.text.size() - text.size(), text.size()});
        argument.name = text;
        spec.arguments.push_back(std::move(argument));
    }
    Candidate candidate{Candidate::Kind::Instruction,
                        &function,
                        instance,
                        {address},
                        name_of(function.instances[instance].die)};
    Site site =
        Describer(spec, limits::default_string_bytes, names).describe(function.image, candidate)[0];
    std::erase_if(site.arguments, [](const Argument& argument) {
        return !argument.type || argument.type->is_copied();
    });
    return site;
}

std::optional<u64> value_in(const Argument& argument, const Snapshot& registers) {
    const Expr* tree = argument.location ? std::get_if<Expr>(&*argument.location) : nullptr;
    if (tree == nullptr)
        return std::nullopt;
    const auto known = [&](const Node& node, u64 width) {
        const auto found = registers.find(static_cast<u32>(node.value));
        return found != registers.end() && found->second.width >= width
                   ? expr::constant(found->second.bits)
                   : nullptr;
    };
    const Expr value = substitute(*tree, [&](const Node& node) -> std::optional<Expr> {
        if (node.op == Op::Register)
            return known(node, 64);
        if (node.op != Op::Extend || node.operands[0]->op != Op::Register)
            return std::nullopt;
        const Expr low = known(*node.operands[0], node.value);
        return low ? expr::extend(low, node.value, node.is_signed) : nullptr;
    });
    return value ? constant_of(value) : std::nullopt;
}

} // namespace probec
