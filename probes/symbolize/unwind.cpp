#include "probes/symbolize/unwind.h"

#include "common/base/reader.h"
#include "probes/elf/image.h"

#include <algorithm>

namespace probec {
namespace {

using Word = std::optional<u64>;
using Registers = std::map<u64, u64>;

class Unwinder {
public:
    explicit Unwinder(const UserStack& stack) : stack_(stack) {
        for (const Register& one : arch_.registers)
            registers_[one.number] =
                Reader(stack.registers, "an event").seek(static_cast<u64>(one.offset)).read<u64>();
    }

    [[nodiscard]] u64 program_counter() const { return registers_.at(arch_.program_counter); }

    enum class Unwound : u8 { Caller, Interrupted, Outermost, Lost };

    Unwound step(Dwarf_Frame* rules) {
        Dwarf_Op* operations = nullptr;
        size_t count = 0;
        bool is_signal = false;
        const int column = dwarf_frame_info(rules, nullptr, nullptr, &is_signal);
        if (column < 0 || dwarf_frame_cfa(rules, &operations, &count) != 0)
            return Unwound::Lost;
        const Word frame = evaluate({operations, count}, 0);
        if (!frame || (!is_signal && *frame < registers_[arch_.stack_pointer]))
            return Unwound::Lost;
        Registers caller;
        bool is_outermost = false;
        for (const Register& one : arch_.registers) {
            Dwarf_Op room[3];
            if (dwarf_frame_register(rules, static_cast<int>(one.number), room, &operations,
                                     &count) != 0)
                continue;
            const bool is_undefined = count == 0 && operations != nullptr;
            is_outermost |= is_undefined && one.number == static_cast<u32>(column);
            // libdw reports a callee-saved register as undefined if the CFI has no rule for it.
            const Word value = count != 0 ? recover({operations, count}, *frame)
                               : !is_undefined || arch_.preserves(one.number) ? known(one.number)
                                                                              : std::nullopt;
            if (value)
                caller[one.number] = *value;
        }
        const auto target = caller.find(static_cast<u64>(column));
        if (target == caller.end() || target->second == 0)
            return is_outermost || target != caller.end() ? Unwound::Outermost : Unwound::Lost;
        caller[arch_.program_counter] =
            extend_bits(target->second, arch_.return_address_bits, false);
        caller[arch_.stack_pointer] = *frame;
        registers_ = std::move(caller);
        return is_signal ? Unwound::Interrupted : Unwound::Caller;
    }

private:
    [[nodiscard]] Word known(u64 number) const {
        const auto found = registers_.find(number);
        return found != registers_.end() ? Word(found->second) : std::nullopt;
    }

    [[nodiscard]] Word load(Word address) const {
        const u64 offset = address.value_or(0) - stack_.address;
        if (!address || offset >= stack_.copy.size() || stack_.copy.size() - offset < 8)
            return std::nullopt;
        return Reader(stack_.copy, "an event").seek(offset).read<u64>();
    }

    // Evaluates a CFI expression with a single accumulator. Only the PLT's expressions need a
    // stack, so unwinding stops there.
    [[nodiscard]] Word evaluate(std::span<const Dwarf_Op> operations, u64 frame) const {
        Word value;
        const auto plus = [](Word base, u64 offset) { return base ? Word(*base + offset) : base; };
        for (const Dwarf_Op& one : operations) {
            if (one.atom >= DW_OP_breg0 && one.atom <= DW_OP_breg31)
                value = plus(known(one.atom - u64{DW_OP_breg0}), one.number);
            else if (one.atom == DW_OP_bregx || one.atom == DW_OP_regx)
                value = plus(known(one.number), one.atom == DW_OP_bregx ? one.number2 : 0);
            else if (one.atom == DW_OP_call_frame_cfa)
                value = frame;
            else if (one.atom == DW_OP_plus_uconst)
                value = plus(value, one.number);
            else if (one.atom == DW_OP_deref)
                value = load(value);
            else if (one.atom != DW_OP_stack_value)
                return std::nullopt;
        }
        return value;
    }

    [[nodiscard]] Word recover(std::span<const Dwarf_Op> operations, u64 frame) const {
        const u8 last = operations.back().atom;
        const Word result = evaluate(operations, frame);
        return last == DW_OP_stack_value || last == DW_OP_regx ? result : load(result);
    }

    const Arch& arch_ = host_arch();
    const UserStack& stack_;
    Registers registers_;
};

// Past the end of the stack copy, or in code without CFI, continues with the frame-pointer chain if
// that contains the last unwound frame.
void continue_with_chain(std::vector<ReturnAddress>& frames, const std::vector<u64>& chain) {
    const u64 last = frames.back().address;
    auto repeats = std::ranges::count(frames, last, &ReturnAddress::address);
    for (const u64 address : chain) {
        if (repeats == 0)
            frames.push_back({address});
        else if (address == last)
            repeats--;
    }
}

} // namespace

std::vector<ReturnAddress> unwind(const UserStack& stack, size_t most,
                                  const std::function<LinkedAddress(u64)>& locate) {
    using Unwound = Unwinder::Unwound;
    if (stack.chain.empty())
        return {};
    std::vector<ReturnAddress> frames{{stack.chain[0], true}};
    Unwound step = Unwound::Lost;
    if (!stack.copy.empty())
        for (Unwinder unwinder(stack); frames.size() < most;) {
            const LinkedAddress code = locate(frames.back().address - !frames.back().is_exact);
            const auto rules =
                code.image != nullptr ? code.image->frame_rules(code.address) : nullptr;
            step = rules ? unwinder.step(rules.get()) : Unwound::Lost;
            if (step == Unwound::Lost || step == Unwound::Outermost)
                break;
            frames.push_back({unwinder.program_counter(), step == Unwound::Interrupted});
        }
    if (step == Unwound::Lost)
        continue_with_chain(frames, stack.chain);
    return frames;
}

} // namespace probec
