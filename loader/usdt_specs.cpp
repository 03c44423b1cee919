#include "loader/usdt_specs.h"

#include "common/base/report.h"
#include "common/kernel/btf.h"
#include "loader/map.h"

#include <fmt/core.h>

namespace probec {
namespace {

// What struct __bpf_usdt_arg_spec says.
struct UsdtArgument {
    enum Kind : u32 { Constant, InRegister, InMemory, Unreadable = 0xff };
    u64 number = 0; // the constant, or the offset from the register
    Kind kind = Unreadable;
    i16 register_at = 0;
    bool is_signed = false;
    u8 spare_bits = 0;
};

struct MemberPlace {
    u64 bit_offset = 0;
    u64 bits = 0;
    const btf_type* type = nullptr;
};

MemberPlace place_of(const btf* types, const btf_type* record, std::string_view name) {
    for (u32 i = 0; record != nullptr && btf_is_struct(record) && i < btf_vlen(record); i++)
        if (const btf_member& member = btf_members(record)[i];
            name == btf__name_by_offset(types, member.name_off)) {
            const u64 width = btf_member_bitfield_size(record, i);
            return {btf_member_bit_offset(record, i),
                    width != 0 ? width
                               : static_cast<u64>(btf__resolve_size(types, member.type)) * 8,
                    btf_underlying(types, member.type)};
        }
    fail(fmt::format("the script's {} has a layout that probec does not know: it lacks '{}'",
                     usdt_specs_map, name),
         "compile it with probec, which has its own <bpf/usdt.bpf.h>");
}

void set_bits(std::vector<u8>& bytes, u64 bit_offset, u64 bits, u64 value) {
    for (u64 bit = 0, at = bit_offset; bit < std::min<u64>(bits, 64); bit++, at++)
        bytes.at(at / 8) |= static_cast<u8>((value >> bit & 1) << at % 8);
}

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

std::vector<u8> usdt_spec(const Site& site, const btf* types, u32 type) {
    const btf_type* spec = btf_underlying(types, type);
    const MemberPlace count = place_of(types, spec, "arg_cnt");
    const MemberPlace arguments = place_of(types, spec, "args");
    const struct btf_array none{};
    const auto& array = btf_is_array(arguments.type) ? *btf_array(arguments.type) : none;
    const btf_type* element = btf_underlying(types, array.type);
    std::vector<u8> bytes(spec->size);
    const size_t used = std::min<size_t>(site.arguments.size(), array.nelems);
    set_bits(bytes, count.bit_offset, count.bits, used);
    for (size_t i = 0; i < used; i++) {
        const UsdtArgument made = usdt_argument(site.arguments[i], *site.target->arch);
        if (made.kind == UsdtArgument::Unreadable)
            warn(fmt::format("bpf_usdt_arg() cannot read {} of {} at {}+{}", site.arguments[i].name,
                             site.trigger.name, site.symbol, site.offset),
                 "a spec such as usdt:PROVIDER:NAME reads more kinds of argument");
        const auto set = [&](std::string_view name, u64 value) {
            const MemberPlace place = place_of(types, element, name);
            set_bits(bytes, arguments.bit_offset + (i * element->size * 8) + place.bit_offset,
                     place.bits, value);
        };
        set("val_off", made.number);
        set("arg_type", made.kind);
        set("reg_off", static_cast<u64>(made.register_at));
        set("arg_signed", made.is_signed);
        set("arg_bitshift", made.spare_bits);
    }
    return bytes;
}

void fill_usdt_specs(const LibbpfObject& object, const Plan& plan) {
    const bpf_map* own = object.map(usdt_specs_map);
    if (own == nullptr)
        return;
    const Map map = describe_map(usdt_specs_map, bpf_map__fd(own));
    for (u32 index = 0; index < plan.sites.size(); index++)
        if (const Site& site = plan.sites[index].site; site.trigger.kind == Trigger::Kind::Usdt)
            set_entry(
                map, &index,
                usdt_spec(site, bpf_object__btf(object.handle()), bpf_map__btf_value_type_id(own))
                    .data());
}

} // namespace probec
