#include "loader/usdt_specs.h"

#include "common/base/report.h"
#include "loader/map.h"

#include <fmt/core.h>

namespace probec {
namespace {

// The layouts of struct __bpf_usdt_arg_spec and struct __bpf_usdt_spec.
struct UsdtArgument {
    enum Kind : u32 { Constant, InRegister, InMemory, Unreadable = 0xff };
    u64 number = 0; // the constant, or the offset from the register
    Kind kind = Unreadable;
    i16 register_at = 0;
    bool is_signed = false;
    u8 spare_bits = 0;
};
struct UsdtSpec {
    UsdtArgument arguments[12];
    u64 cookie = 0;
    i16 count = 0;
};

// bpf_usdt_arg() fails for an argument of a kind that it does not know.
UsdtArgument usdt_argument(const Argument& argument, const Arch& arch) {
    UsdtArgument made{.is_signed = argument.type->is_signed,
                      .spare_bits = static_cast<u8>(64 - argument.type->bits)};
    const Expr* location = argument.location ? std::get_if<Expr>(&*argument.location) : nullptr;
    if (location == nullptr)
        return made;
    Expr node = (*location)->op == Op::Extend ? (*location)->operands[0] : *location;
    const bool is_in_memory = node->op == Op::Load;
    if (is_in_memory)
        std::tie(node, made.number) = base_and_offset(node);
    if (node->op == Op::Constant && !is_in_memory) {
        made.kind = UsdtArgument::Constant;
        made.number = node->value;
    } else if (node->op == Op::Register) {
        made.kind = is_in_memory ? UsdtArgument::InMemory : UsdtArgument::InRegister;
        made.register_at = arch.find_register(node->value)->offset;
    }
    return made;
}

} // namespace

void fill_usdt_specs(const LibbpfObject& object, const Plan& plan) {
    const bpf_map* own = object.map(usdt_specs_map);
    if (own == nullptr)
        return;
    const Map map = describe_map(usdt_specs_map, bpf_map__fd(own));
    if (map.value_size != sizeof(UsdtSpec))
        fail(fmt::format("the script's {} has a layout that probec does not know", usdt_specs_map),
             "compile it with probec, which has its own <bpf/usdt.bpf.h>");
    for (u32 index = 0; index < plan.sites.size(); index++) {
        const Site& site = plan.sites[index].site;
        if (site.trigger.kind != Trigger::Kind::Usdt)
            continue;
        UsdtSpec spec;
        for (const Argument& argument : site.arguments)
            if (spec.count < std::ssize(spec.arguments)) {
                UsdtArgument& made = spec.arguments[spec.count++];
                made = usdt_argument(argument, *site.target->arch);
                if (made.kind == UsdtArgument::Unreadable)
                    warn(fmt::format("bpf_usdt_arg() cannot read {} of {} at {}+{}", argument.name,
                                     site.trigger.name, site.symbol, site.offset),
                         "a spec such as usdt:PROVIDER:NAME reads more kinds of argument");
            }
        set_entry(map, &index, &spec);
    }
}

} // namespace probec
