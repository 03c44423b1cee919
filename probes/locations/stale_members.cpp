#include "probes/locations/stale_members.h"

#include "probes/locations/assignment_check.h"
#include "probes/locations/frame.h"

namespace probec {
namespace {

class MemberCheck : AssignmentCheck {
public:
    // The described piece is the value of the member, which has `bits` bits from `bit_offset` on.
    MemberCheck(const DescribedVariable& described, const FunctionSource& source,
                std::vector<Assigning> assignments, u64 bit_offset, u64 bits)
        : AssignmentCheck(described, source, std::move(assignments)), bit_offset_(bit_offset),
          bits_(bits) {}

    // The line of an assignment that is the last on some path, and that the description missed.
    [[nodiscard]] std::optional<u64> missed_line() const {
        std::optional<u64> line;
        walk_back(
            at_, marker_.position.view, [](Flow::Index /*at*/) { return true; },
            [&](const Assigning& one, const Row& row, Flow::Index at) {
                if (is_missed(one, row, at))
                    line = row.line;
                return false;
            });
        const std::vector<const Assigning*> vanished = vanished_assignments();
        return line || vanished.empty() ? line : vanished.back()->clause[0].line;
    }

private:
    [[nodiscard]] Expr value_at(Position position) const {
        const Storage storage = Frame(function_, position).locate_local(described_.variable);
        return read_bits(slice(storage, bit_offset_), bits_).value;
    }

    [[nodiscard]] bool is_parameter() const {
        return tag_of(described_.variable) == DW_TAG_formal_parameter;
    }

    // Whether a later statement begins with the description, and all that it reads, unchanged.
    [[nodiscard]] bool is_missed(const Assigning& one, const Row& marker, Flow::Index start) const {
        const Expr before = value_at(marker.position());
        if (one.literal && one.literal == constant_of(piece_.expression))
            return false;
        if (!before)
            return is_parameter() ||
                   (&one != assignments_.data() &&
                    !function_.instructions_of(marker_.instance).contains(marker.line));
        bool is_unchanged = constant_of(before) && equal(before, piece_.expression);
        const auto goes_on = [&](Flow::Index at, u64 first_view) {
            for (const Row& row : function_.rows_at(address_of(at)))
                if (row.is_statement && row.view >= first_view && !one.has(row) &&
                    source_.first_line() <= row.line && row.line <= source_.last_line() &&
                    std::ranges::count(files_, row.file) != 0) {
                    const Expr after = value_at(row.position());
                    // A parameter's member gets its old value back when the new one is lost.
                    is_unchanged |= after && (equal(before, after) ||
                                              (is_parameter() && !equal(after, piece_.expression)));
                    if (after)
                        return false;
                }
            const Effects effects = flow_.effects(at);
            const bool stores =
                effects.stores || flow_.instructions()[at].kind == Instruction::Kind::Call;
            return (effects.writes & registers_in(before)) == 0 &&
                   !(stores && uses(before, Op::Load));
        };
        if (goes_on(start, marker.view + 1))
            flow_.walk_on(start, [&](Flow::Index at) { return goes_on(at, 0); });
        return is_unchanged;
    }

    u64 bit_offset_;
    u64 bits_;
};

} // namespace

Storage without_stale_members(const Candidate& marker, Die variable, Storage storage) {
    const Function& function = *marker.function;
    if (marker.kind != Candidate::Kind::Statement || !function.unit.has_markers)
        return storage;
    const Type& type = *function.image.types().type_of(variable);
    // The code may work on a copy of a parameter that was passed in memory.
    const auto at = type.is_record() && (!address_of(storage).value ||
                                         tag_of(variable) == DW_TAG_formal_parameter)
                        ? function.flow().index_of(marker.position.address)
                        : std::nullopt;
    const auto source = at ? FunctionSource::of(function, marker.instance) : std::nullopt;
    if (!source)
        return storage;
    const std::vector<Assigning> of_whole = assignments_of(*source, name_of(variable));
    auto by_member = member_assignments_of(*source, name_of(variable));
    for (const Member& member : *type.members) {
        std::vector<Assigning>& own = by_member[member.name];
        for (const Assigning& one : of_whole)
            own.push_back({one.clause});
        std::ranges::sort(own, {}, [](const Assigning& one) { return one.clause.data(); });
    }
    for (const auto& [name, assignments] : by_member)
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
                    MemberCheck(described, *source, assignments, offset, bits).missed_line()) {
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
