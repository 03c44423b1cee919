#include "probes/locations/unready_frames.h"

#include "probes/locations/described.h"
#include "probes/locations/frame.h"
#include "probes/locations/parameters.h"

#include <algorithm>

namespace probec {
namespace {

bool any_node(const Expr& tree, const std::function<bool(const Expr&)>& holds) {
    return holds(tree) || std::ranges::any_of(tree->operands, [&](const Expr& part) {
               return any_node(part, holds);
           });
}

class FrameCheck {
public:
    FrameCheck(const Function& function, u64 address, Die variable)
        : function_(function), arch_(function.image.arch()), address_(address),
          variable_(variable) {}

    [[nodiscard]] bool is_unready(const Piece& piece) const {
        const u64 frame_registers = u64{1} << arch_.stack_pointer | u64{1} << arch_.frame_pointer;
        if (!piece.expression || (registers_in(piece.expression) & frame_registers) == 0)
            return false;
        const Expr value = piece.kind == Piece::Kind::Memory
                               ? expr::load(piece.expression, 1, function_.image.space())
                               : piece.expression;
        const auto cfa = cfa_at(address_);
        if (!cfa)
            return false;
        if (!function_.unit.by_gcc)
            return differs_from_body(value, *cfa);
        return (is_in_callers_frame(value, *cfa) || uses_callers_frame_pointer(value)) &&
               is_shrink_wrapped();
    }

private:
    [[nodiscard]] const Flow& flow() const { return function_.flow(); }

    [[nodiscard]] std::optional<Slot> as_slot(const Expr& address) const {
        return slot_of({.kind = Piece::Kind::Memory, .expression = address}, arch_);
    }

    [[nodiscard]] std::optional<Slot> cfa_at(u64 address) const try {
        return as_slot(Frame(function_, {address}).call_frame_address());
    } catch (const ValueUnavailable&) {
        return std::nullopt;
    }

    [[nodiscard]] bool moves_stack(Flow::Index at) const {
        return flow().instructions()[at].kind == Instruction::Kind::Plain &&
               (flow().effects(at).writes >> arch_.stack_pointer & 1) != 0;
    }

    // The first instruction that moves the stack pointer.
    [[nodiscard]] std::optional<Flow::Index> prologue() const {
        std::optional<Flow::Index> first = flow().index_of(function_.entry());
        if (!first || moves_stack(*first))
            return first;
        flow().walk_on(*std::exchange(first, std::nullopt), [&](Flow::Index at) {
            first = !first && moves_stack(at) ? at : first;
            return !first;
        });
        return first;
    }

    [[nodiscard]] bool is_shrink_wrapped() const {
        const auto first = prologue();
        return first &&
               flow().instructions()[flow().basic_block_start(*first)].address != function_.entry();
    }

    // GCC

    [[nodiscard]] bool uses_callers_frame_pointer(const Expr& value) const try {
        const Expr saved = Frame(function_, {address_}).callers_register(arch_.frame_pointer);
        return any_node(value, [&](const Expr& part) { return equal(part, saved); });
    } catch (const ValueUnavailable&) {
        return false;
    }

    // Whether `tree` has an address above the function's own frame, other than to read what the
    // call passed there.
    [[nodiscard]] bool is_in_callers_frame(const Expr& tree, const Slot& cfa) const {
        const bool is_read = tree->op == Op::Load;
        const auto slot = as_slot(is_read ? tree->operands[0] : tree);
        if (!slot || slot->base != cfa.base)
            return tree->op != Op::Kept &&
                   std::ranges::any_of(tree->operands, [&](const Expr& part) {
                       return is_in_callers_frame(part, cfa);
                   });
        const auto above_entry = static_cast<i64>(slot->offset - cfa.offset + arch_.pushed_by_call);
        return above_entry >= 0 && !(is_read && is_passed_at(static_cast<u64>(above_entry)));
    }

    // `offset` is from the stack pointer at the entry. A location that begins before the prologue
    // may name one parameter's slot for another's.
    [[nodiscard]] bool is_passed_at(u64 offset) const {
        for (const Die parameter : parameters_of(function_.die()))
            for (const Piece& home :
                 Frame::locate_unchecked(function_, {function_.entry(), 0}, parameter))
                if (const auto slot = home.expression ? slot_of(home, arch_) : std::nullopt;
                    slot && slot->base == arch_.stack_pointer &&
                    offset - slot->offset < function_.image.types().type_of(parameter)->size)
                    return parameter.addr == variable_.addr || !is_located_before_prologue();
        return offset < arch_.pushed_by_call && !is_located_before_prologue();
    }

    [[nodiscard]] bool is_located_before_prologue() const {
        return std::ranges::any_of(
            location_ranges(function_, variable_), [&](const LocationRange& range) {
                const auto at = flow().index_of(range.begin.address);
                return at && flow().is_reached_without(*at, [&](Flow::Index one) {
                    return one != *at && moves_stack(one);
                });
            });
    }

    // Clang

    // The instructions of a prologue have no lines of their own, and those that push arguments do.
    [[nodiscard]] u64 start_of_body() const {
        const auto first = prologue();
        const u64 marked_end = function_.prologue_end();
        const std::vector<Instruction>& all = flow().instructions();
        for (Flow::Index at = first.value_or(0); first && at < all.size(); at++)
            if (all[at].address >= marked_end && all[at].address != function_.entry() &&
                ((!moves_stack(at) && !flow().effects(at).uses_stack) ||
                 std::ranges::any_of(function_.rows_at(all[at].address),
                                     [](const Row& row) { return row.line != 0; })))
                return all[at].address;
        return function_.entry();
    }

    [[nodiscard]] bool differs_from_body(const Expr& value, const Slot& cfa) const {
        const auto attribute = own_attribute(function_.die(), DW_AT_frame_base);
        const auto base =
            attribute && is_block(*attribute) ? sole_register(block_of(*attribute)) : std::nullopt;
        if (!base || cfa.base != arch_.stack_pointer)
            return false;
        if (base == arch_.frame_pointer)
            return true;
        const auto in_body = (registers_in(value) >> arch_.stack_pointer & 1) != 0
                                 ? cfa_at(start_of_body())
                                 : std::nullopt;
        return in_body && in_body->offset != cfa.offset;
    }

    const Function& function_;
    const Arch& arch_;
    u64 address_;
    Die variable_;
};

} // namespace

Storage without_unready_slots(const Function& function, u64 address, Die variable,
                              Storage storage) {
    for (Piece& piece : storage)
        if (function.is_optimised() && FrameCheck(function, address, variable).is_unready(piece))
            piece = {.bits = piece.bits, .reason = Reason::FrameNotReady};
    return storage;
}

} // namespace probec
