#include "probes/locations/unmasked_bitfields.h"

#include "probes/code/pointer_types.h"
#include "probes/locations/assignments.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace probec {
namespace {

using Objects = std::set<const Type*>;

class BitfieldCheck {
public:
    BitfieldCheck(const Function& function, size_t instance)
        : function_(function), instance_(instance) {}

    [[nodiscard]] bool finds_one(const Expr& tree) const {
        const auto is_load = [](const Expr& one) { return one->op == Op::Load; };
        const bool selects_bits = tree->op == Op::ShiftLeft || tree->op == Op::ShiftRight ||
                                  tree->op == Op::ShiftRightSigned || tree->op == Op::And ||
                                  tree->op == Op::Extend;
        if (is_load(tree) && reads_bitfield(*tree))
            return true;
        return std::ranges::any_of(tree->operands, [&](const Expr& part) {
            return finds_one(selects_bits && is_load(part) && !keeps_all(*tree, *part)
                                 ? part->operands[0]
                                 : part);
        });
    }

private:
    static bool keeps_all(const Node& user, const Node& load) {
        const u64 bits = load.value * 8;
        return user.op == Op::Extend
                   ? user.value >= bits
                   : user.op == Op::And &&
                         extend_bits(~constant_of(user.operands[1]).value_or(0), bits, false) == 0;
    }

    [[nodiscard]] bool reads_bitfield(const Node& load) const {
        // It is the narrowest load that has all of the field.
        const u64 bits = load.value * 8;
        const u64 narrower = load.value == 1 ? 0 : bits / 2;
        bool found = false;
        if (load.value < sizeof(u64))
            for_each_part(load.operands[0], [&](const Type& part, u64 offset) {
                found |= part.is_record() &&
                         std::ranges::any_of(*part.members, [&](const Member& member) {
                             return member.bit_offset == offset * 8 && member.bit_size > narrower &&
                                    member.bit_size < bits;
                         });
            });
        return found;
    }

    // Visits what may be at the address, as for_each_part_at does.
    void for_each_part(const Expr& address,
                       const std::function<void(const Type&, u64)>& visit) const {
        const auto offset =
            address->op == Op::Add ? constant_of(address->operands[1]) : std::nullopt;
        for (const Type* object : objects_behind(offset ? address->operands[0] : address))
            for_each_part_at(*object, offset.value_or(0), visit);
    }

    // A pointer that is not loaded from a member is taken to be any of those in scope.
    [[nodiscard]] Objects objects_behind(const Expr& pointer) const {
        Objects objects;
        const auto add = [&](const Type& type, u64 offset) {
            if (offset == 0 && type.kind == Type::Kind::Pointer && type.target->is_record())
                objects.insert(type.target);
        };
        if (pointer->op == Op::Load)
            for_each_part(pointer->operands[0], add);
        for (size_t i = instance_; objects.empty() || pointer->op != Op::Load;
             i = function_.instances[i].parent) {
            for (const Die variable : function_.variables_of(i))
                add(*function_.image.types().type_of(variable), 0);
            if (i == 0)
                break;
        }
        return objects;
    }

    const Function& function_;
    size_t instance_;
};

// The width of a bitfield of that name, in the type or in what it holds or points at. Otherwise 0.
u64 width_of_field(const Type& type, std::string_view name, int depth = 0) {
    constexpr int deepest = 2;
    if (type.target != nullptr && !type.is_record())
        return type.kind == Type::Kind::Code ? 0 : width_of_field(*type.target, name, depth);
    if (!type.is_record())
        return 0;
    if (const auto found = find_members(type, name); !found.empty())
        return found[0].member.bit_size;
    for (const Member& member : *type.members)
        if (const u64 width = member.type->is_record() && depth < deepest
                                  ? width_of_field(*member.type, name, depth + 1)
                                  : 0)
            return width;
    return 0;
}

bool cuts_to(const Expr& tree, u64 width) {
    const u64 amount = tree->operands.size() == 2 ? constant_of(tree->operands[1]).value_or(0) : 0;
    const bool shifts = tree->op == Op::ShiftRight || tree->op == Op::ShiftRightSigned;
    return (tree->op == Op::Extend && tree->value <= width) ||
           (tree->op == Op::And && amount != 0 &&
            std::cmp_less_equal(std::popcount(amount), width)) ||
           (shifts && amount != 0 && (amount + width) % 8 == 0) ||
           std::ranges::any_of(tree->operands,
                               [&](const Expr& part) { return cuts_to(part, width); });
}

// Whether `text`, in the source of `instance`, reads a bitfield that the formula does not cut.
bool leaves_field_uncut(const Function& function, size_t instance, Tokens text,
                        const Expr& formula) {
    for (size_t at = 2; at < text.size(); at++) {
        if (text[at - 1] != "." && text[at - 1] != "->")
            continue;
        for (const Die variable : function.variables_of(instance)) {
            const u64 width =
                std::ranges::count(text.first(at), name_of(variable), &Token::text) != 0
                    ? width_of_field(*function.image.types().type_of(variable), text[at].text)
                    : 0;
            // A constant that fits whether the field is signed or not, or a flag.
            const u64 constant = constant_of(formula).value_or(~u64{0});
            const bool is_small_constant = constant <= 1 || std::bit_width(constant) < width;
            const bool is_whole_type = width == 0 || (width >= 8 && std::has_single_bit(width));
            if (!is_whole_type && !is_small_constant && !cuts_to(formula, width))
                return true;
        }
    }
    return false;
}

bool comes_from_uncut_field(const DescribedVariable& described) {
    const Function& function = *described.marker.function;
    const size_t instance = described.marker.instance;
    const Expr& formula = described.piece.expression;
    const Expr bare = without_extension(formula);
    // What the code has computed is right.
    if (bare->op == Op::Register || bare->op == Op::Kept)
        return false;
    if (instance != 0 && tag_of(described.variable) == DW_TAG_formal_parameter &&
        leaves_field_uncut(function, function.instances[instance].parent,
                           argument_for(function, instance, described.variable), formula))
        return true;
    const auto source = FunctionSource::of(function, instance);
    const std::vector<Assigning> all =
        source ? assignments_of(*source, name_of(described.variable)) : std::vector<Assigning>{};
    return all.size() == 1 && leaves_field_uncut(function, instance, all[0].clause, formula);
}

} // namespace

bool may_read_unmasked_bitfield(const DescribedVariable& described) {
    const Expr& formula = described.piece.expression;
    return described.piece.kind == Piece::Kind::Value &&
           ((uses(formula, Op::Load) &&
             BitfieldCheck(*described.marker.function, described.marker.instance)
                 .finds_one(formula)) ||
            comes_from_uncut_field(described));
}

} // namespace probec
