#include "probes/locations/unwritten_locals.h"

#include "probes/code/address_flow.h"
#include "probes/code/pointer_types.h"
#include "probes/locations/frame.h"

#include <algorithm>

namespace probec {
namespace {

class StackBytes {
public:
    StackBytes(const Function& function, Flow::Index site)
        : function_(function), flow_(function.flow()), site_(site),
          addresses_(function, {&function.image.arch().stack_pointer, 1}) {}

    // From the stack pointer at the function's entry.
    [[nodiscard]] std::optional<i64> offset_of(const Expr& address) const {
        const auto sum = register_and_offset(address);
        return sum ? offset_of(sum->first, sum->second, site_) : std::nullopt;
    }

    // Those whose scopes do not overlap may share their place.
    [[nodiscard]] std::vector<Die> locals_at(i64 offset) const {
        std::vector<Die> found;
        for (size_t i = 0; i < function_.instances.size(); i++)
            for (const Die local : function_.variables_of(i))
                if (const auto start = start_of(local);
                    start && static_cast<u64>(offset - *start) <
                                 function_.image.types().type_of(local)->size)
                    found.push_back(local);
        return found;
    }

    [[nodiscard]] bool is_unwritten_since(Die start, i64 offset) const {
        const LineAndColumn declaration = function_.unit.declaration_of(start);
        const auto declares = [&](Flow::Index at) {
            const u64 address = flow_.instructions()[at].address;
            if (start.addr == function_.die().addr)
                return address == function_.entry();
            return std::ranges::any_of(function_.rows_at(address), [&](const Row& row) {
                return row.is_statement && row.line == declaration.line &&
                       function_.unit.lines().file_name(row.file) == declaration.file_name;
            });
        };
        // The scheduler may put a store before the marker.
        const auto is_stored_ahead = [&](Flow::Index marker) {
            for (Flow::Index at = marker; at-- > flow_.basic_block_start(marker) && !is_call(at);)
                if (may_store(at, offset))
                    return true;
            return false;
        };
        bool is_unwritten = false;
        const auto goes_past = [&](Flow::Index at) {
            is_unwritten |= declares(at) && !is_stored_ahead(at);
            return !is_unwritten && !declares(at);
        };
        if (goes_past(site_))
            flow_.walk_back(
                site_, [&](Flow::Index at) { return !may_store(at, offset) && goes_past(at); });
        return is_unwritten;
    }

    [[nodiscard]] bool is_stored_in_block(i64 offset) const {
        return std::ranges::any_of(
            flow_.rest_of_block(flow_.basic_block_start(site_)),
            [&](Flow::Index at) { return !is_call(at) && may_store(at, offset); });
    }

private:
    [[nodiscard]] std::optional<i64> offset_of(u32 base, u64 distance, Flow::Index at) const {
        const auto held = addresses_.held_in(base, at);
        return held ? std::optional(held->offset + static_cast<i64>(distance)) : std::nullopt;
    }

    [[nodiscard]] std::optional<i64> start_of(Die local) const {
        const auto location = own_attribute(local, DW_AT_location);
        const Storage storage =
            tag_of(local) == DW_TAG_variable && location && is_block(*location)
                ? Frame::locate_unchecked(function_, {flow_.instructions()[site_].address}, local)
                : Storage{};
        return storage.size() == 1 && storage[0].kind == Piece::Kind::Memory
                   ? offset_of(storage[0].expression)
                   : std::nullopt;
    }

    [[nodiscard]] bool is_call(Flow::Index at) const {
        return flow_.instructions()[at].kind == Instruction::Kind::Call;
    }

    [[nodiscard]] bool may_store(Flow::Index at, i64 offset) const {
        const Arch& arch = function_.image.arch();
        const Effects& effects = flow_.effects(at);
        const auto points_to_stack = [&](u32 number) {
            return offset_of(number, 0, at).has_value();
        };
        if (is_call(at))
            return std::ranges::any_of(arch.argument_registers, points_to_stack);
        if (!effects.store_base)
            return effects.stores && std::ranges::any_of(arch.registers, [&](const Register& one) {
                       return (effects.reads >> one.number & 1) != 0 && points_to_stack(one.number);
                   });
        const u64 pushed = effects.stores ? 0 : effects.store_size;
        const auto first = offset_of(*effects.store_base, effects.refers_to - pushed, at);
        const bool may_step =
            effects.store_base != arch.stack_pointer && effects.store_base != arch.frame_pointer;
        return first && offset >= *first &&
               (static_cast<u64>(offset - *first) < effects.store_size ||
                (may_step && flow_.leads_to(at, at)));
    }

    const Function& function_;
    const Flow& flow_;
    Flow::Index site_;
    AddressFlow addresses_;
};

} // namespace

std::optional<Die> unwritten_since(const Function& function, Flow::Index site, const Expr& load) {
    if (!register_and_offset(load->operands[0]))
        return std::nullopt;
    const StackBytes stack(function, site);
    const i64 offset = stack.offset_of(load->operands[0]).value_or(0);
    if (offset >= 0)
        return std::nullopt;
    std::vector<Die> starts = stack.locals_at(offset);
    starts.push_back(function.die());
    const auto found = std::ranges::find_if(
        starts, [&](Die start) { return stack.is_unwritten_since(start, offset); });
    return found != starts.end() ? std::optional(*found) : std::nullopt;
}

bool is_local_stored_in_block(const Function& function, Flow::Index site, const Expr& load) {
    const StackBytes stack(function, site);
    const auto offset = stack.offset_of(load->operands[0]);
    return offset && stack.is_stored_in_block(*offset);
}

} // namespace probec
