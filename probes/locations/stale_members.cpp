#include "probes/locations/stale_members.h"

#include "probes/locations/assignment_check.h"
#include "probes/locations/frame.h"

namespace probec {
namespace {

// The described piece is the member's value.
class MemberCheck : AssignmentCheck {
public:
    using AssignmentCheck::AssignmentCheck;

    // The line of an assignment since which neither the description nor what it reads has changed.
    [[nodiscard]] std::optional<u64> missed_line(u64 bit_offset, u64 bits) const {
        const Expr& value = piece_.expression;
        const auto changes_nothing = [&](Flow::Index at) {
            const Effects effects = flow_.effects(at);
            const bool stores =
                effects.stores || flow_.instructions()[at].kind == Instruction::Kind::Call;
            return (effects.writes & registers_in(value)) == 0 &&
                   !(stores && uses(value, Op::Load));
        };
        std::optional<u64> line;
        walk_back(at_, marker_.position.view, changes_nothing,
                  [&](const Assigning& one, const Row& row, Flow::Index /*at*/) {
                      const Storage earlier =
                          Frame(function_, row.position()).locate_local(described_.variable);
                      const Expr before = read_bits(slice(earlier, bit_offset), bits).value;
                      if (before && equal(before, value) &&
                          (!one.literal || one.literal != constant_of(value)))
                          line = row.line;
                      return false;
                  });
        return line;
    }
};

} // namespace

Storage without_stale_members(const Candidate& marker, Die variable, Storage storage) {
    const Function& function = *marker.function;
    if (marker.kind != Candidate::Kind::Statement || !function.unit.has_markers)
        return storage;
    const Type& type = *function.image.types().type_of(variable);
    const auto at = type.is_record() && !address_of(storage).value
                        ? function.flow().index_of(marker.position.address)
                        : std::nullopt;
    const auto source = at ? FunctionSource::of(function, marker.instance) : std::nullopt;
    if (!source)
        return storage;
    for (const auto& [name, assignments] : member_assignments_of(*source, name_of(variable)))
        for (const FoundMember& found : find_members(type, name)) {
            const u64 offset = found.member.bit_offset;
            const u64 bits =
                found.member.bit_size != 0 ? found.member.bit_size : found.member.type->size * 8;
            const Piece value{
                .kind = Piece::Kind::Value,
                .expression = bits <= 64 ? read_bits(slice(storage, offset), bits).value : nullptr};
            if (!value.expression)
                continue;
            const DescribedVariable described{marker, *at, variable, value};
            if (const auto line =
                    MemberCheck(described, *source, assignments).missed_line(offset, bits)) {
                Storage rest = slice(storage, 0, offset);
                rest.push_back(
                    {.bits = bits, .reason = {Reason::NotUpdated, std::to_string(*line)}});
                std::ranges::copy(slice(storage, offset + bits), std::back_inserter(rest));
                storage = std::move(rest);
            }
        }
    return storage;
}

} // namespace probec
