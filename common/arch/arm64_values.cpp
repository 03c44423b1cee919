#include "common/arch/arm64_values.h"

#include "common/base/reader.h"

#include <bit>

namespace probec::a64 {
namespace {

using Comparison = Semantics::Comparison;
using expr::binary;
using expr::constant;
using expr::extend;

enum FlagBit : u8 { Overflow = 28, Carry = 29, Zero = 30, Negative = 31 };
enum ConditionCode : u8 { IfEqual, IfNotEqual };
// What register number 31 means in an operand.
enum class Last : u8 { Zero, Stack };

u64 ones(u64 count) {
    return extend_bits(~u64{0}, count, false);
}

Expr inverted(const Expr& value) {
    return binary(Op::Xor, value, ~u64{0});
}

// The lowest bit of a condition code negates it, except in the two that always hold.
Expr condition_of(u32 code) {
    const auto flag = [](u64 bit) {
        return binary(Op::ShiftRight, expr::reg(flags_register), bit);
    };
    const Expr not_zero = binary(Op::Xor, flag(Zero), 1);
    const Expr not_less = binary(Op::Xor, binary(Op::Xor, flag(Negative), flag(Overflow)), 1);
    const Expr conditions[] = {flag(Zero),
                               flag(Carry),
                               flag(Negative),
                               flag(Overflow),
                               binary(Op::And, flag(Carry), not_zero),
                               not_less,
                               binary(Op::And, not_less, not_zero)};
    return code >> 1 == std::size(conditions)
               ? constant(1)
               : binary(Op::Equal, extend(conditions[code >> 1], 1, false), ~code & 1U);
}

// A logical instruction's immediate: a rotated run of ones, repeated to fill the word.
u64 bit_mask(u32 is_whole, u32 rotation, u32 run) {
    const u32 size = std::bit_floor(is_whole << 6 | (~run & 0x3f) | 1);
    u64 mask = ones((run & (size - 1)) + 1);
    for (u32 filled = size; filled < 64; filled *= 2)
        mask |= mask << filled;
    return std::rotr(mask, static_cast<int>(rotation));
}

// The effects and the semantics of one instruction.
class Analysis {
public:
    Analysis(Bytes code, u64 address, Space space)
        : word_(code.size() >= 4 ? Reader(code, "code").read<u32>() : ~u32{0}), address_(address),
          space_(space), bits_(bit(31) ? 64 : 32) {
        if (field(26, 3) == 4)
            compute_with_immediate();
        else if (field(26, 3) == 5)
            branch_or_system();
        else if (field(25, 3) == 5)
            compute_with_registers();
        else if (field(25, 3) == 7)
            compute_with_vectors();
        else if (bit(27))
            load_or_store();
        else if (field(16, 16) == 0) // udf
            semantics.raises_exception = true;
        else
            unknown();
        effects.stores_vector = effects.stores && bit(26);
    }

    Effects effects;
    Semantics semantics;

private:
    [[nodiscard]] u32 field(u32 lowest, u32 count) const {
        return word_ >> lowest & ((1U << count) - 1);
    }
    [[nodiscard]] bool bit(u32 number) const { return field(number, 1) != 0; }
    [[nodiscard]] u64 signed_field(u32 lowest, u32 count) const {
        return extend_bits(field(lowest, count), count, true);
    }
    [[nodiscard]] bool matches(u32 mask, u32 pattern) const { return (word_ & mask) == pattern; }

    void unknown() { effects = {.writes = ~u64{0}, .stores = true}; }

    // The register whose number begins at bit `at` of the instruction.
    Expr read(u32 at, Last last = Last::Zero) {
        const u32 number = field(at, 5);
        if (number == stack_register && last == Last::Zero)
            return constant(0);
        effects.reads |= u64{1} << number;
        return expr::reg(number);
    }

    // `value` is null if it cannot be said.
    void write(u32 at, const Expr& value, Last last = Last::Zero) {
        const u32 number = field(at, 5);
        if (number == stack_register && last == Last::Zero)
            return;
        effects.writes |= u64{1} << number;
        if (value)
            semantics.results.push_back({number, value});
    }

    void produce(const Expr& value, Last last = Last::Zero) {
        write(0, value ? extend(value, bits_, false) : nullptr, last);
    }

    void write_flags() { effects.writes |= u64{1} << flags_register; }

    Expr test_flags(u32 code) {
        effects.reads |= u64{1} << flags_register;
        return condition_of(code);
    }

    void compare(Comparison::Kind kind, const Expr& left, const Expr& right) {
        semantics.comparison = {kind, left, right, bits_};
    }

    void add_or_subtract(const Expr& left, const Expr& right, Last result) {
        if (bit(29)) {
            write_flags();
            compare(bit(30) ? Comparison::Kind::Subtract : Comparison::Kind::Add, left, right);
        }
        produce(binary(bit(30) ? Op::Subtract : Op::Add, left, right),
                bit(29) ? Last::Zero : result);
    }

    void combine_bits(const Expr& right, Last result) {
        constexpr Op operations[] = {Op::And, Op::Or, Op::Xor, Op::And};
        const Expr left = read(5);
        const bool sets_flags = field(29, 2) == 3;
        if (sets_flags) {
            write_flags();
            compare(Comparison::Kind::And, left, equal(left, right) ? constant(~u64{0}) : right);
        }
        produce(binary(operations[field(29, 2)], left, right), sets_flags ? Last::Zero : result);
    }

    // `kind` is lsl, lsr, asr or ror.
    [[nodiscard]] Expr shifted(const Expr& value, u32 kind, const Expr& count) const {
        if (kind == 0)
            return binary(Op::ShiftLeft, value, count);
        const Expr moved = binary(kind == 2 ? Op::ShiftRightSigned : Op::ShiftRight,
                                  extend(value, bits_, kind == 2), count);
        return kind != 3 ? moved
                         : binary(Op::Or, moved,
                                  binary(Op::ShiftLeft, value,
                                         binary(Op::Subtract, constant(bits_), count)));
    }

    Expr extended_register(u32 shift) {
        return binary(Op::ShiftLeft, extend(read(16), 8U << field(13, 2), bit(15)), shift);
    }

    void move_wide() {
        const u32 shift = field(21, 2) * 16;
        const u64 part = u64{field(5, 16)} << shift;
        if (field(29, 2) == 3) // movk
            produce(binary(Op::Or, binary(Op::And, read(0), ~(ones(16) << shift)), part));
        else
            produce(constant(bit(30) ? part : ~part));
    }

    // sbfm, bfm and ubfm, of which the shifts by a constant and the extensions are aliases.
    void move_bit_field() {
        const u32 rotation = field(16, 6);
        const u32 highest = field(10, 6);
        const bool extracts = highest >= rotation;
        const u32 width = highest + 1 - (extracts ? rotation : 0);
        const u32 place = extracts ? 0 : (bits_ - rotation) % 64;
        const Expr source = binary(Op::ShiftRight, read(5), extracts ? rotation : 0);
        const Expr moved = binary(
            Op::ShiftLeft,
            !extracts && width + place == bits_ ? source : extend(source, width, field(29, 2) == 0),
            place);
        produce(field(29, 2) == 1
                    ? binary(Op::Or, binary(Op::And, read(0), ~(ones(width) << place)), moved)
                    : moved);
    }

    // adr and adrp. Their result moves with the code, so it is no tree.
    void make_address() {
        const u64 distance = signed_field(5, 19) << 2 | field(29, 2);
        effects.refers_to =
            bit(31) ? (address_ & ~ones(12)) + (distance << 12) : address_ + distance;
        effects.makes_address = true;
        write(0, nullptr);
    }

    void compute_with_immediate() {
        switch (field(23, 3)) {
        case 0:
        case 1: make_address(); break;
        case 2:
            add_or_subtract(read(5, Last::Stack),
                            constant(u64{field(10, 12)} << (bit(22) ? 12 : 0)), Last::Stack);
            break;
        case 4:
            combine_bits(constant(bit_mask(field(22, 1), field(16, 6), field(10, 6))), Last::Stack);
            break;
        case 5: move_wide(); break;
        case 6: move_bit_field(); break;
        case 7: // extr
            produce(binary(Op::Or, shifted(read(16), 1, constant(field(10, 6))),
                           binary(Op::ShiftLeft, read(5), bits_ - field(10, 6))));
            break;
        default: produce(nullptr, Last::Stack);
        }
    }

    // csel, csinc, csinv and csneg.
    void choose() {
        const Expr second = read(16);
        semantics.condition = test_flags(field(12, 4));
        produce(bit(30) && bit(10) ? binary(Op::Subtract, constant(0), second)
                : bit(30)          ? inverted(second)
                                   : expr::plus(second, field(10, 1)));
        std::swap(semantics.results, semantics.otherwise);
        produce(read(5));
    }

    void multiply() {
        const u32 kind = field(21, 3);
        const bool is_widening = kind % 4 == 1;
        const auto factor = [&](u32 at) {
            return extend(read(at), is_widening ? 32 : 64, kind == 1);
        };
        const Expr product = binary(Op::Multiply, factor(5), factor(16));
        produce(kind == 0 || is_widening
                    ? binary(bit(15) ? Op::Subtract : Op::Add, read(10), product)
                    : nullptr);
    }

    void compute_with_registers() {
        const auto shifted_register = [&] {
            return shifted(read(16), field(22, 2), constant(field(10, 6)));
        };
        if (!bit(28) && !bit(24)) {
            combine_bits(bit(21) ? inverted(shifted_register()) : shifted_register(), Last::Zero);
        } else if (!bit(28) && !bit(21)) {
            add_or_subtract(read(5), shifted_register(), Last::Zero);
        } else if (!bit(28)) {
            add_or_subtract(read(5, Last::Stack), extended_register(field(10, 3)), Last::Stack);
        } else if (bit(24)) {
            multiply();
        } else if (field(21, 3) == 4) {
            choose();
        } else if (matches(0x7fe0f000, 0x1ac02000)) { // a shift by a register
            produce(shifted(read(5), field(10, 2), binary(Op::And, read(16), bits_ - 1U)));
        } else {
            read(5);
            if (field(21, 3) <= 2) // adc, sbc, ccmp and ccmn
                test_flags(IfEqual);
            if (bit(29))
                write_flags();
            if (field(21, 3) != 2)
                produce(nullptr, matches(0xffe0fc00, 0x9ac01000) ? Last::Stack : Last::Zero); // irg
        }
    }

    // Only conversions and moves of an element can write a general register.
    void compute_with_vectors() {
        if (matches(0x5f20fc00, 0x1e200000) || matches(0x5f200000, 0x1e000000) ||
            matches(0x9fe0ec00, 0x0e002c00))
            write(0, nullptr);
        if (matches(0x5f200000, 0x1e200000))
            write_flags();
    }

    void branch_or_system() {
        if (matches(0x7c000000, 0x14000000)) { // b and bl
            effects.writes = u64{bit(31)} << link_register;
        } else if (matches(0xff000000, 0x54000000)) {
            semantics.condition = test_flags(field(0, 4));
        } else if (matches(0x7c000000, 0x34000000)) { // cbz, cbnz, tbz and tbnz
            const u64 mask = bit(25) ? u64{1} << (field(31, 1) << 5 | field(19, 5)) : ~u64{0};
            compare(Comparison::Kind::And, read(0), constant(mask));
            semantics.condition = condition_of(bit(24) ? IfNotEqual : IfEqual);
        } else if (matches(0xfe000000, 0xd6000000)) { // br, blr and ret
            semantics.target = field(22, 2) == 0 ? read(5) : nullptr;
            effects.writes = u64{bit(21)} << link_register;
        } else if (matches(0xffe0001f, 0xd4200000)) { // brk
            semantics.raises_exception = true;
        } else if (matches(0xffc00000, 0xd5000000)) {
            system();
        } else {
            unknown();
        }
    }

    void system() {
        constexpr u32 signed_by_hint = 17; // as in pacia1716
        const u32 hint = field(5, 7);
        if (bit(21)) { // mrs
            write(0, nullptr);
        } else if (matches(0xfffff01f, 0xd503201f)) {
            effects.writes = hint == 7 || hint / 8 == 3 ? u64{1} << link_register
                             : hint / 8 == 1            ? u64{1} << signed_by_hint
                                                        : 0;
        } else if (!matches(0xfffff01f, 0xd503301f)) { // which are the barriers
            read(0);
            effects.stores = field(19, 2) == 1; // as in dc zva
            if (field(12, 4) == 4)              // a field of PSTATE
                write_flags();
        }
    }

    // The address of an access at the base register plus `offset`. `mode` is the field that says
    // whether the sum is written back, before the access (3) or after it (1).
    Expr access(u64 offset, u32 mode) {
        const Expr base = read(5, Last::Stack);
        if (mode % 2 == 1)
            write(5, expr::plus(base, offset), Last::Stack);
        effects.uses_stack = field(5, 5) == stack_register;
        effects.refers_to = mode == 1 ? 0 : offset;
        return expr::plus(base, effects.refers_to);
    }

    // Of the register whose number begins at bit `at`, unless that is a vector register.
    Semantics::Store store(u32 at, const Expr& address, u64 size) {
        effects.stores = true;
        effects.store_base = field(5, 5);
        effects.store_size += size;
        return {address, bit(26) ? nullptr : read(at), size};
    }

    void load(u32 at, const Expr& address, u64 size, u64 signed_to = 0) {
        if (address) {
            effects.load_base = field(5, 5);
            effects.load_size += size;
        }
        const Expr value = address && !bit(26) ? expr::load(address, size, space_) : nullptr;
        if (!bit(26))
            write(at, value && signed_to != 0
                          ? extend(extend(value, size * 8, true), signed_to, false)
                          : value);
    }

    [[nodiscard]] u32 size_shift() const { return bit(26) && bit(23) ? 4 : field(30, 2); }

    // `address` is null for the kernel's access to user memory.
    void transfer_one(const Expr& address) {
        const u64 size = u64{1} << size_shift();
        const u32 kind = bit(26) ? field(22, 1) : field(22, 2);
        if (kind == 0)
            semantics.store = store(0, address, size);
        else if (kind == 1 || size != 8) // or else a prefetch
            load(0, address, size, kind == 1 ? 0 : kind == 2 ? 64 : 32);
    }

    void transfer_pair() {
        const u64 size = u64{4} << (bit(26) ? field(30, 2) : field(31, 1));
        const Expr first = access(signed_field(15, 7) * size, field(23, 2));
        const Expr second = expr::plus(first, size);
        if (bit(22)) {
            load(0, first, size, bit(30) ? 64 : 0);
            load(10, second, size, bit(30) ? 64 : 0);
        } else {
            semantics.store = store(0, first, size);
            semantics.second_store = store(10, second, size);
        }
    }

    // The exclusive, ordered and compare-and-swap instructions.
    void transfer_in_order() {
        const Expr address = access(0, 0);
        const bool is_pair = bit(21) && !bit(23);
        const bool swaps = bit(21) && (bit(23) || !bit(31));
        const u64 size = is_pair ? 8U << field(30, 1) : 1U << field(30, 2);
        if (bit(22) && !swaps) {
            load(0, is_pair ? nullptr : address, size);
            if (is_pair)
                write(10, nullptr);
            return;
        }
        semantics.store = store(0, address, size);
        if (bit(23) && !swaps) // stlr, which cannot fail
            return;
        semantics.store->value = nullptr;
        write(16, nullptr);
        if (is_pair && swaps)
            effects.writes |= u64{2} << field(16, 5);
    }

    // ldadd, swp and their like, which store something else than their register.
    void transfer_atomically() {
        const Expr address = access(0, 0);
        const u64 size = 1U << field(30, 2);
        if (field(12, 4) != 12) { // which is ldapr
            semantics.store = store(16, address, size);
            semantics.store->value = nullptr;
        }
        write(0, nullptr);
    }

    void load_or_store() {
        if (matches(0x3b000000, 0x39000000)) {
            transfer_one(access(u64{field(10, 12)} << size_shift(), 0));
        } else if (matches(0x3b200000, 0x38000000) || matches(0x3f200c00, 0x19000000)) {
            const Expr address = access(signed_field(12, 9), field(10, 2));
            transfer_one(field(10, 2) == 2 ? nullptr : address);
        } else if (matches(0x3b200c00, 0x38200800)) {
            transfer_one(
                binary(Op::Add, access(0, 0), extended_register(bit(12) ? size_shift() : 0)));
            effects.store_base.reset();
            effects.load_base.reset();
        } else if (matches(0x3a000000, 0x28000000) && !matches(0xc4400000, 0x40000000)) { // no stgp
            transfer_pair();
        } else if (matches(0x3f000000, 0x08000000)) {
            transfer_in_order();
        } else if (matches(0x3f200c00, 0x38200000) && (field(12, 4) <= 8 || field(12, 4) == 12)) {
            transfer_atomically();
        } else if (matches(0x3b000000, 0x18000000)) { // a literal
            effects.refers_to = address_ + (signed_field(5, 19) * 4);
            load(0, nullptr, 0);
        } else if (matches(0xbe000000, 0x0c000000)) { // whole vectors or their elements
            access(0, 0);
            effects.stores = !bit(22);
            if (effects.stores)
                semantics.store = Semantics::Store{};
            if (bit(23))
                write(5, nullptr, Last::Stack);
        } else {
            unknown();
        }
    }

    u32 word_;
    u64 address_;
    Space space_;
    u8 bits_; // of the operands, in an instruction that computes
};

} // namespace

Effects effects_of(Bytes code, u64 address) {
    return Analysis(code, address, Space::Kernel).effects;
}

std::vector<Assignment> assignments(Bytes code, Space space) {
    const Semantics own = Analysis(code, 0, space).semantics;
    std::vector<Assignment> all;
    all.reserve(own.results.size());
    for (const Semantics::Result& result : own.results)
        all.push_back({result.number, own.condition ? expr::select(own.condition, result.value,
                                                                   own.otherwise.at(0).value)
                                                    : result.value});
    return all;
}

Expr branch_condition(Bytes code) {
    const Semantics own = semantics(code);
    if (!own.condition || !own.comparison)
        return own.condition;
    const auto& [kind, tested, mask, bits] = *own.comparison;
    return binary(equal(own.condition, condition_of(IfEqual)) ? Op::Equal : Op::NotEqual,
                  extend(binary(Op::And, tested, mask), bits, false), 0);
}

Semantics semantics(Bytes code) {
    return Analysis(code, 0, Space::Kernel).semantics;
}

u64 flags_after(const Comparison& comparison, u64 left, u64 right) {
    const Outcome outcome = outcome_of(comparison, left, right);
    // After a subtraction, the carry flag says that nothing was borrowed.
    const bool carry = outcome.wraps != (comparison.kind == Comparison::Kind::Subtract);
    return u64{outcome.is_negative} << Negative | u64{outcome.result == 0} << Zero |
           u64{carry} << Carry | u64{outcome.overflows} << Overflow;
}

} // namespace probec::a64
