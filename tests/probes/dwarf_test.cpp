#include "probes/dwarf/byte_scan.h"
#include "probes/dwarf/narrow_shifts.h"
#include "support/fixed_context.h"
#include "support/property.h"

#include <dwarf.h>

#include <algorithm>
#include <cstring>

namespace probec::testing {
namespace {

Storage storage_of(const std::vector<u8>& description) {
    FixedContext context;
    return evaluate(description, context);
}

// Register n holds -10 * n, and memory holds its own address.
std::optional<i64> value_of(const Storage& storage, u64 bits = 64) {
    const World world{[](u32 number) { return u64{0} - (u64{10} * number); },
                      [](u64 address, u64 size, Space) {
                          return std::optional(extend_bits(address, size * 8, false));
                      }};
    const Reading reading = read_bits(storage, bits);
    const auto value = reading.value ? evaluate(reading.value, world) : std::nullopt;
    return value ? std::optional(static_cast<i64>(*value)) : std::nullopt;
}

std::optional<i64> computed(std::vector<u8> operations) {
    operations.push_back(DW_OP_stack_value);
    return value_of(storage_of(operations));
}

// For a variable of `bits` bits.
std::optional<i64> computed_by_gcc(std::vector<u8> operations, u64 bits) {
    operations.push_back(DW_OP_stack_value);
    FixedContext context(true);
    Storage storage = evaluate(operations, context);
    storage[0].expression = with_checked_shifts(storage[0].expression, bits);
    return value_of(storage, bits);
}

TEST(DwarfExpression, Locations) {
    EXPECT_EQ(value_of(storage_of({DW_OP_reg3})), -30);
    EXPECT_EQ(value_of(storage_of({DW_OP_fbreg, 0x7c})), -64);
    EXPECT_EQ(value_of(storage_of({DW_OP_addrx, 2})), 0x1010);
    EXPECT_EQ(value_of(storage_of({DW_OP_implicit_value, 2, 1, 1}), 16), 257);
    EXPECT_EQ(value_of(storage_of({})), std::nullopt);
    EXPECT_EQ(value_of(storage_of({DW_OP_reg3, DW_OP_GNU_uninit})), std::nullopt);
}

TEST(DwarfExpression, GenericDivisionIsSignedButModuloIsNot) {
    EXPECT_EQ(computed({DW_OP_breg1, 0, DW_OP_lit3, DW_OP_div}), -3);
    EXPECT_EQ(computed({DW_OP_breg1, 0, DW_OP_lit16, DW_OP_mod}), 6);
    EXPECT_EQ(computed({DW_OP_breg1, 0, DW_OP_breg0, 0, DW_OP_div}), std::nullopt);
}

TEST(DwarfExpression, TypedValuesWrapAndCompareByTheirType) {
    EXPECT_EQ(computed({DW_OP_regval_type, 1, 2, DW_OP_convert, 0}), 246);
    EXPECT_EQ(computed({DW_OP_regval_type, 1, 1, DW_OP_const_type, 1, 1, 3, DW_OP_mod}), -1);
    EXPECT_EQ(computed({DW_OP_regval_type, 1, 2, DW_OP_const_type, 2, 1, 20, DW_OP_plus}), 10);
    EXPECT_EQ(computed({DW_OP_regval_type, 1, 2, DW_OP_const_type, 2, 1, 20, DW_OP_lt}), 0);
}

TEST(DwarfExpression, GccsShiftHasTheWidthOfWhatWasLoaded) {
    EXPECT_EQ(computed_by_gcc({DW_OP_breg1, 0, DW_OP_deref_size, 4, DW_OP_const4u, 0x47, 0x86, 0xc8,
                               0x61, DW_OP_mul, DW_OP_lit20, DW_OP_shr},
                              32),
              (u32(-10) * 0x61c88647U) >> 20);
    EXPECT_EQ(computed_by_gcc({DW_OP_breg1, 0, DW_OP_deref_size, 4, DW_OP_const4u, 0xff, 0xff, 0xff,
                               0xff, DW_OP_and, DW_OP_const4u, 0x47, 0x86, 0xc8, 0x61, DW_OP_mul,
                               DW_OP_lit20, DW_OP_shr},
                              64),
              (u64{u32(-10)} * 0x61c88647U) >> 20);
}

TEST(DwarfExpression, GccsShiftOfUnknownWidthFailsOnlyIfTheWidthMatters) {
    EXPECT_EQ(computed_by_gcc({DW_OP_breg1, 0, DW_OP_lit3, DW_OP_shr}, 32), std::nullopt);
    EXPECT_EQ(computed_by_gcc({DW_OP_breg0, 40, DW_OP_lit3, DW_OP_shr}, 32), 5);
    EXPECT_EQ(computed_by_gcc({DW_OP_breg1, 0, DW_OP_lit3, DW_OP_shr}, 64), u64(-10) >> 3);
    EXPECT_EQ(computed_by_gcc({DW_OP_breg1, 0, DW_OP_lit3, DW_OP_shr, DW_OP_lit15, DW_OP_and}, 32),
              (u32(-10) >> 3) & 15);
}

TEST(DwarfExpression, StackOperationsEntryValuesAndLoads) {
    // The rotation leaves 3 1 2, and then 3 - (1 - 2).
    EXPECT_EQ(computed({DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot, DW_OP_minus, DW_OP_minus}),
              4);
    EXPECT_EQ(computed({DW_OP_lit1, DW_OP_lit5, DW_OP_over, DW_OP_pick, 1, DW_OP_swap, DW_OP_drop}),
              5);
    EXPECT_EQ(computed({DW_OP_breg2, 0, DW_OP_abs, DW_OP_dup, DW_OP_mul, DW_OP_neg, DW_OP_not}),
              399);
    EXPECT_EQ(computed({DW_OP_entry_value, 1, DW_OP_reg5, DW_OP_GNU_parameter_ref, 7, 0, 0, 0,
                        DW_OP_plus}),
              1112);
    EXPECT_EQ(computed({DW_OP_const2s, 0xfe, 0xff, DW_OP_deref_size, 1}), 254);
}

TEST(DwarfExpression, BranchOnARegisterTakesTheRightArm) {
    for (const auto& [base, expected] :
         {std::pair<u8, i64>(DW_OP_breg0, 7), std::pair<u8, i64>(DW_OP_breg1, 9)})
        EXPECT_EQ(computed({base, 0, DW_OP_bra, 4, 0, DW_OP_lit7, DW_OP_skip, 1, 0, DW_OP_lit9}),
                  expected);
    EXPECT_EQ(computed({DW_OP_skip, 0xfd, 0xff}), std::nullopt);
}

TEST(DwarfExpression, PiecesAreIndependent) {
    const Storage storage =
        storage_of({DW_OP_reg20, DW_OP_piece, 1, DW_OP_piece, 1, DW_OP_lit5, DW_OP_stack_value,
                    DW_OP_bit_piece, 4, 0, DW_OP_reg1, DW_OP_bit_piece, 4, 4});
    EXPECT_EQ(read_bits(storage, 8).reason, Reason::FloatRegister);
    EXPECT_EQ(read_bits(slice(storage, 8), 8).reason, Reason::OptimisedOut);
    EXPECT_EQ(value_of(slice(storage, 16), 8), 0xf5);
    EXPECT_EQ(value_of(slice(storage, 16), 9), std::nullopt);
}

TEST(DwarfExpression, ImplicitPointerCanBeFollowedButHasNoValue) {
    const Storage pointer = storage_of({DW_OP_implicit_pointer, 0, 0, 0, 0, 1});
    EXPECT_EQ(value_of(pointer), std::nullopt);
    EXPECT_EQ(value_of(dereference(pointer, 1, Space::Kernel), 8), 'c');
    EXPECT_EQ(value_of(dereference(pointer, 3, Space::Kernel), 8), std::nullopt);
}

TEST(DwarfExpression, AnyBytesGiveAPlaceOrAnError) {
    for_all([] {
        const std::string bytes = Choices::text("");
        try {
            const Reading reading = read_bits(storage_of({bytes.begin(), bytes.end()}), 64);
            return reading.value != nullptr || bool(reading.reason);
        } catch (const Error& error) {
            return error.diagnostic.message.find("damaged") != std::string::npos;
        }
    });
}

TEST(ByteScan, FindsWhatALoopFinds) {
    for_all([] {
        std::string text;
        for (int piece = 0; piece < 10; piece++)
            text += Choices::text("abc\xff");
        const auto word_at = [&](size_t at) {
            u32 word = 0;
            std::memcpy(&word, &text[at], 4);
            return word;
        };
        std::vector<u32> keys(Choices::below(12));
        for (u32& key : keys)
            key = text.size() < 4 ? 0 : word_at(Choices::below(text.size() - 3));
        std::vector<u64> expected;
        for (size_t at = 0; at + 4 <= text.size(); at++)
            if (std::ranges::count(keys, word_at(at)) != 0)
                expected.push_back(at);
        return find_words(bytes_of(text), keys) == expected;
    });
}

TEST(ByteScan, LosesNothingWhereThreadsMeet) {
    std::vector<u8> bytes(size_t{32} << 20);
    std::vector<u64> expected;
    for (u64 at = (bytes.size() / 2) - 40; at < (bytes.size() / 2) + 40; at++)
        expected.push_back(at);
    std::fill_n(&bytes[expected[0]], expected.size() + 3, 1);
    EXPECT_EQ(find_words(bytes, {0x01010101}), expected);
}

} // namespace
} // namespace probec::testing
