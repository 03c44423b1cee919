#include "probes/locations/unmasked_bitfields.h"

#include "probes/code/pointer_types.h"

#include <algorithm>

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

} // namespace

bool may_read_unmasked_bitfield(const Function& function, size_t instance, const Expr& formula) {
    return uses(formula, Op::Load) && BitfieldCheck(function, instance).finds_one(formula);
}

} // namespace probec
