#include "probes/locations/stale_aggregates.h"

#include "probes/code/symbolic.h"
#include "probes/locations/described.h"
#include "probes/locations/frame.h"

#include <algorithm>

namespace probec {
namespace {

bool is_in_register(const Piece& piece) {
    return piece.kind == Piece::Kind::Value && piece.expression->op == Op::Register;
}

// Follows one part of the variable, which is described as in a register, back from the site.
class RegisterPart {
public:
    RegisterPart(const Function& function, Die variable, const std::vector<LocationRange>& ranges,
                 u64 bit_offset, const Piece& part)
        : function_(function), flow_(function.flow()), variable_(variable), ranges_(ranges),
          bit_offset_(bit_offset), part_(part) {}

    [[nodiscard]] bool is_there_on_every_path(Flow::Index site) const {
        if (ranges_.empty())
            return flow_.keeps_register(static_cast<u32>(part_.expression->value), site);
        std::set<Flow::Index> seen{site};
        for (std::vector<Flow::Index> open{site}; !open.empty();) {
            const Flow::Index at = open.back();
            open.pop_back();
            if (is_bound_at(at))
                continue;
            for (const Flow::Index from : flow_.predecessors(at)) {
                const Expr before = described_at(from);
                if (!before || (writes(from, part_.expression) && !copies(from, before)))
                    return false;
                if (!writes(from, part_.expression) && seen.insert(from).second)
                    open.push_back(from);
            }
        }
        return true;
    }

private:
    [[nodiscard]] u64 address_of(Flow::Index at) const { return flow_.instructions()[at].address; }
    [[nodiscard]] const LocationRange* range_of(Flow::Index at) const {
        return range_at(ranges_, {address_of(at)});
    }

    // Null unless the part has a value while the instruction runs.
    [[nodiscard]] Expr described_at(Flow::Index at) const {
        const auto [known, is_new] = values_.try_emplace(range_of(at));
        if (is_new)
            known->second =
                read_bits(slice(Frame::locate_unchecked(function_, {address_of(at)}, variable_),
                                bit_offset_),
                          part_.bits)
                    .value;
        return known->second;
    }

    [[nodiscard]] Expr own_value() const { return read_bits({part_}, part_.bits).value; }

    // A call keeps the registers that the description outlasts it in.
    [[nodiscard]] bool writes(Flow::Index at, const Expr& value) const {
        const Instruction& own = flow_.instructions()[at];
        const LocationRange* range = range_of(at);
        return (flow_.effects(at).writes & registers_in(value)) != 0 &&
               (own.kind != Instruction::Kind::Call || range == nullptr ||
                !range->contains({own.end(), 0}));
    }

    [[nodiscard]] bool copies(Flow::Index at, const Expr& source) const {
        const Expr value = InstructionStep(function_, at).before(own_value());
        return value && (equal(value, source) || (uses(value, Op::Load) && uses(source, Op::Load)));
    }

    // Whether the description in the register begins here for a reason of its own: the variable is
    // given a value, and has not just been moved or met by another path.
    [[nodiscard]] bool is_bound_at(Flow::Index at) const {
        const std::vector<Flow::Index> sources = flow_.predecessors(at);
        if (std::ranges::none_of(sources,
                                 [&](Flow::Index from) { return bool(described_at(from)); }))
            return true;
        const Expr before = described_at(sources[0]);
        if (sources.size() > 1 || !begins_in_register(at))
            return false;
        return writes(sources[0], part_.expression)
                   ? !may_be_taken_apart()
                   : !equal(before, own_value()) && !writes(sources[0], before);
    }

    // GCC may take the register in which it extracts a member of a parameter for the whole.
    [[nodiscard]] bool may_be_taken_apart() const {
        const Type& type = *function_.image.types().type_of(variable_);
        return tag_of(variable_) == DW_TAG_formal_parameter && type.is_record() &&
               std::ranges::any_of(*type.members, [&](const Member& member) {
                   return member.bit_size != 0 || member.type->size * 8 < part_.bits;
               });
    }

    [[nodiscard]] bool begins_in_register(Flow::Index at) const {
        return std::ranges::any_of(ranges_, [&](const LocationRange& range) {
            const Storage storage = range.begin.address == address_of(at)
                                        ? Frame::locate_unchecked(function_, range.begin, variable_)
                                        : Storage{};
            const Expr value = read_bits(slice(storage, bit_offset_), part_.bits).value;
            return value && equal(value, own_value());
        });
    }

    const Function& function_;
    const Flow& flow_;
    Die variable_;
    const std::vector<LocationRange>& ranges_;
    u64 bit_offset_;
    const Piece& part_;
    mutable std::map<const LocationRange*, Expr> values_; // a cache
};

// A variable that GCC has split is described by constants and formulas too.
bool is_scalarised(const Function& function, Die variable,
                   const std::vector<LocationRange>& ranges) {
    return std::ranges::any_of(ranges, [&](const LocationRange& range) {
        return std::ranges::any_of(
            Frame::locate_unchecked(function, range.begin, variable), [](const Piece& piece) {
                return piece.kind == Piece::Kind::Value && !is_in_register(piece);
            });
    });
}

} // namespace

Storage without_lost_parts(const Function& function, Position position, Die variable,
                           Storage storage) {
    const Type& type = *function.image.types().type_of(variable);
    if (!function.unit.by_gcc || type.is_scalar() || position.address == function.entry() ||
        std::ranges::none_of(storage, is_in_register))
        return storage;
    const std::vector<LocationRange> ranges = location_ranges(function, variable);
    const auto site = function.flow().index_of(position.address);
    if (!site || is_scalarised(function, variable, ranges))
        return storage;
    u64 offset = 0;
    for (Piece& piece : storage) {
        Piece part = piece;
        part.bits =
            std::min({piece.bits, (type.size * 8) - std::min(offset, type.size * 8), u64{64}});
        if (is_in_register(piece) && part.bits != 0 &&
            !RegisterPart(function, variable, ranges, offset, part).is_there_on_every_path(*site))
            piece = {.bits = piece.bits, .reason = Reason::LocationReused};
        offset += piece.bits;
    }
    return storage;
}

} // namespace probec
