#include "probes/paths/machine.h"

#include <algorithm>
#include <bit>

namespace probec {
namespace {

using Source = Fact::Source;
using Comparison = Semantics::Comparison;

u64 low_bits(u64 value, u64 count) {
    return extend_bits(value, count, false);
}

Fact made_at(Flow::Index at) {
    return {.at = at, .source = Source::Computed};
}

template <typename Visit>
void for_each_fact(MachineState& state, const Visit& visit) {
    for (Fact& fact : state.registers)
        visit(fact);
    for (MachineState::Slot& slot : state.slots)
        visit(slot.fact);
    visit(state.left);
    visit(state.right);
}

void note_escape(MachineState& state, const Fact& pointer) {
    if (pointer.source == Source::Stack)
        state.escaped = std::min(state.escaped, pointer.bits);
}

// In a loop, what the instruction made last time is another value than what it makes now.
void forget_earlier_turn(MachineState& state, Flow::Index at) {
    for_each_fact(state, [&](Fact& fact) {
        if (fact.at == at && fact.width == 0 &&
            (fact.source == Source::Computed || (fact.source == Source::Result && fact.call == 0)))
            fact.source = Source::Unknown;
    });
}

u64 value_of_condition(const Node& tree, u64 flags) {
    if (tree.operands.empty())
        return tree.op == Op::Register ? flags : tree.value;
    const u64 first = value_of_condition(*tree.operands[0], flags);
    return tree.op == Op::Extend
               ? extend_bits(first, tree.value, tree.is_signed)
               : fold(tree.op, first, value_of_condition(*tree.operands[1], flags)).value_or(0);
}

} // namespace

Fact MachineState::slot_at(u64 address) const {
    const auto found = std::ranges::find(slots, address, &Slot::address);
    return found != slots.end() ? found->fact : Fact{};
}

void MachineState::forget(const std::function<bool(const Fact&)>& is_dropped) {
    for_each_fact(*this, [&](Fact& fact) {
        if (is_dropped(fact))
            fact = {};
    });
    std::erase_if(slots, [](const Slot& slot) { return slot.fact.source == Source::Unknown; });
}

Fact Machine::extended(Fact fact, const Node& extension) const {
    const auto bits = static_cast<u8>(extension.value);
    if (fact.source == Source::Stack)
        return {};
    if (fact.width >= bits) {
        fact.bits = extend_bits(fact.bits, bits, extension.is_signed);
        fact.width = 64;
        return fact;
    }
    fact.copied = std::min(fact.copied, bits);
    fact.nonzero = fact.nonzero <= bits ? fact.nonzero : 0;
    fact.is_not_error |= bits < 32 && !extension.is_signed && low_bits(error_, 32) >> bits != 0;
    return fact;
}

Fact Machine::combined(Op op, const Fact& left, const Fact& right, MachineState& state,
                       Flow::Index at) const {
    Fact made = made_at(at);
    if (left.source == Source::Stack && right.is_known(64) &&
        (op == Op::Add || op == Op::Subtract || op == Op::And))
        return {.bits = fold(op, left.bits, right.bits).value_or(0),
                .width = 64,
                .source = Source::Stack};
    if (left.source == Source::Stack || right.source == Source::Stack) {
        note_escape(state, left);
        note_escape(state, right);
        return made;
    }
    made.call = std::max(left.call, right.call);
    // The low bits of these depend on the low bits of their operands alone.
    const bool is_by_low_bits = op == Op::Add || op == Op::Subtract || op == Op::Multiply ||
                                op == Op::And || op == Op::Or || op == Op::Xor;
    made.width = std::min(left.width, right.width);
    if (op == Op::And && right.width == 64 && std::bit_width(right.bits) <= left.width)
        made.width = 64;
    if (op == Op::Or && right.width == 64 && low_bits(~right.bits, 32) == 0) // or $-1, for -EPERM
        return {.bits = right.bits, .at = at, .width = 32, .source = Source::Constant};
    if (!is_by_low_bits && made.width != 64)
        made.width = 0;
    made.bits = low_bits(fold(op, left.bits, right.bits).value_or(0), made.width);
    if (left.source == Source::Constant && right.source == Source::Constant && made.width != 0)
        made.source = Source::Constant;
    if (op == Op::Subtract && left.is_known(64) && left.bits == 0)
        made.nonzero = right.nonzero;
    return made;
}

Fact Machine::evaluate(const Expr& tree, MachineState& state, Flow::Index at) const {
    if (!tree)
        return made_at(at);
    if (tree->op == Op::Constant)
        return code_.is_relocated(tree->value)
                   ? Fact{.at = at, .source = Source::Computed, .is_not_error = true}
                   : Fact{.bits = tree->value, .at = at, .width = 64, .source = Source::Constant};
    if (tree->op == Op::Register)
        return state.registers.at(tree->value);
    if (tree->operands.empty())
        return made_at(at);
    const Fact first = evaluate(tree->operands[0], state, at);
    if (tree->op == Op::Extend)
        return extended(first, *tree);
    if (tree->op != Op::Load)
        return combined(tree->op, first, evaluate(tree->operands[1], state, at), state, at);
    const auto slot = std::ranges::find(state.slots, first.bits, &MachineState::Slot::address);
    if (first.source != Source::Stack || slot == state.slots.end() ||
        (slot->size < tree->value && slot->fact.width != 0))
        return made_at(at);
    return tree->value == 8 ? slot->fact
                            : extended(slot->fact, {.op = Op::Extend, .value = tree->value * 8});
}

// A store through an unknown pointer, or a call, may change what has had its address taken.
void Machine::doubt_escaped(MachineState& state) const {
    for (MachineState::Slot& slot : state.slots)
        if (Fact& fact = slot.fact; slot.address >= state.escaped && fact.is_known(1)) {
            fact.is_not_error = low_bits(fact.bits ^ error_, 32) != 0;
            fact.bits = fact.width = 0;
        }
    std::erase_if(state.slots, [&](const MachineState::Slot& slot) {
        return slot.address >= state.escaped && slot.fact.is_not_error;
    });
}

void Machine::store(MachineState& state, const Fact& address, u64 size, const Fact& value) const {
    if (address.source != Source::Stack) {
        note_escape(state, value);
        doubt_escaped(state);
        return;
    }
    std::erase_if(state.slots, [&](const MachineState::Slot& slot) {
        return slot.address < address.bits + size && address.bits < slot.address + slot.size;
    });
    // Unknown values are kept only where they may become the result.
    const bool is_of_use = value.width != 0 || value.source == Source::Result ||
                           value.source == Source::Stored || value.nonzero != 0;
    if (is_of_use && size <= 8)
        state.slots.insert(
            std::ranges::lower_bound(state.slots, address.bits, {}, &MachineState::Slot::address),
            {address.bits, size, value});
}

void Machine::compare(MachineState& state, Flow::Index at) const {
    const auto& comparison = code_.operations[at].semantics.comparison;
    state.compared_at = at;
    state.left = comparison ? evaluate(comparison->left, state, at) : Fact{};
    state.right = comparison ? evaluate(comparison->right, state, at) : Fact{};
}

void Machine::compare_in_branch(MachineState& state, Flow::Index at) const {
    if (const Semantics& own = code_.operations[at].semantics; own.condition && own.comparison)
        compare(state, at);
}

void Machine::run(MachineState& state, Flow::Index at, bool holds) const {
    const Operation& operation = code_.operations[at];
    const Semantics& semantics = operation.semantics;
    if (operation.writes == 0 && !semantics.store)
        return;
    forget_earlier_turn(state, at);
    const auto& results = holds ? semantics.results : semantics.otherwise;
    std::array<Fact, 3> values;
    for (size_t i = 0; i < results.size(); i++)
        values.at(i) = evaluate(results[i].value, state, at);
    if ((operation.writes >> arch_.code.flags_register & 1) != 0)
        compare(state, at);
    for (const auto* own : {&semantics.store, &semantics.second_store})
        if (*own)
            store(state, evaluate((*own)->address, state, at), (*own)->size,
                  evaluate((*own)->value, state, at));
    const std::array before = state.registers;
    for (u32 number = 0; number < before.size(); number++)
        if ((operation.writes >> number & 1) != 0 && number != arch_.stack_pointer)
            state.registers[number] = made_at(at);
    for (size_t i = 0; i < results.size(); i++) {
        const auto& [number, tree, bits] = results[i];
        Fact& fact = state.registers.at(number) = values[i];
        if (const Fact& old = before[number];
            bits < 64 && fact.is_known(bits) && old.is_known(64)) {
            fact.bits = (old.bits - low_bits(old.bits, bits)) | low_bits(fact.bits, bits);
        } else if (bits < 64) {
            fact.width = std::min(fact.width, bits);
            fact.copied = std::min(fact.copied, bits);
            fact.bits = low_bits(fact.bits, fact.width);
        }
        constexpr Flow::Index prologue = 4; // which may set up a frame pointer
        if (number != arch_.stack_pointer && at - code_.entry > prologue &&
            arch_.find_register(number)->alias != "fp")
            note_escape(state, fact);
    }
}

void Machine::run_call(MachineState& state, Flow::Index at, u32 call) const {
    const u64 writes = code_.operations[at].writes;
    const u32 result = arch_.result_registers[0];
    forget_earlier_turn(state, at);
    for (const u32 number : arch_.argument_registers)
        if ((writes >> number & 1) != 0)
            note_escape(state, state.registers[number]);
    doubt_escaped(state);
    for (const u32 number : arch_.argument_registers)
        if (const Fact pointer = state.registers[number];
            pointer.source == Source::Stack && (writes >> number & 1) != 0) {
            // The callee may leave an error that was there already.
            const Fact old = state.slot_at(pointer.bits);
            if (old.source != Source::Constant || old.is_not_error)
                store(state, pointer, sizeof(int),
                      {.at = at,
                       .call = call,
                       .source = Source::Stored,
                       .argument = static_cast<u8>(number)});
        }
    for (u32 number = 0; number < state.registers.size(); number++)
        if ((writes >> number & 1) != 0)
            state.registers[number] = number == result
                                          ? Fact{.at = at, .call = call, .source = Source::Result}
                                          : made_at(at);
    state.compared_at.reset();
    state.left = state.right = {};
}

void Machine::fault(MachineState& state, Flow::Index at) const {
    for (Fact& fact : state.registers)
        if (fact.source == Source::Constant && fact.bits == 0)
            fact = made_at(at);
}

bool Machine::condition_holds(Flow::Index at, u64 flags) const {
    return value_of_condition(*code_.operations[at].semantics.condition, flags) != 0;
}

bool Machine::assume(MachineState& state, Flow::Index at, bool holds) const {
    compare_in_branch(state, at);
    const Semantics* setter =
        state.compared_at ? &code_.operations[*state.compared_at].semantics : nullptr;
    // Another branch's own comparison did not set the flags.
    if (setter == nullptr || !setter->comparison || !code_.operations[at].semantics.condition ||
        (setter->condition && state.compared_at != at))
        return true;
    const Comparison& comparison = *setter->comparison;
    const u8 bits = comparison.bits;
    const bool is_left = !state.left.is_known(bits);
    const Fact tested = is_left ? state.left : state.right;
    const Fact other = is_left ? state.right : state.left;
    const auto fits = [&](u64 sample) {
        return condition_holds(at, arch_.code.flags_after(comparison, is_left ? sample : other.bits,
                                                          is_left ? other.bits : sample)) == holds;
    };
    if (!other.is_known(bits) || tested.source == Source::Stack)
        return true;
    if (tested.is_known(bits))
        return fits(tested.bits);
    const bool is_whole =
        comparison.kind == Comparison::Kind::And && low_bits(~other.bits, bits) == 0;
    const u64 pivot = is_whole ? 0 : low_bits(other.bits, bits);
    const bool is_equal = (is_whole || comparison.kind == Comparison::Kind::Subtract) &&
                          fits(pivot) && !fits(pivot + 1) && !fits(pivot - 1);
    if (is_equal && pivot == 0 && tested.nonzero != 0 && tested.nonzero <= bits)
        return false;
    const u8 shown = std::min(bits, tested.copied);
    const bool excludes_error =
        shown >= 32 && !fits(error_) && (tested.copied == 64 || !fits(low_bits(error_, 32)));
    const bool excludes_zero = !fits(0);
    for_each_fact(state, [&](Fact& fact) {
        if (!fact.has_source_of(tested) || fact.width != tested.width)
            return;
        fact.is_not_error |= excludes_error;
        if (excludes_zero && fact.copied >= shown && (fact.nonzero == 0 || shown < fact.nonzero))
            fact.nonzero = shown;
        if (is_equal) {
            fact.width = pivot == 0 && fact.copied <= shown ? 64 : std::min(shown, fact.copied);
            fact.bits = low_bits(pivot, fact.width);
        }
    });
    return true;
}

void Machine::drop_dead(MachineState& state, Flow::Index at) const {
    const u64 live = code_.operations[at].live;
    for (u32 number = 0; number < state.registers.size(); number++)
        if ((live >> number & 1) == 0 && number != arch_.stack_pointer)
            state.registers[number] = {};
    if ((live >> arch_.code.flags_register & 1) == 0) {
        state.compared_at.reset();
        state.left = state.right = {};
    }
}

} // namespace probec
