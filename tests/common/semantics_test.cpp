#include "common/arch/arch.h"
#include "support/property.h"

namespace probec::testing {
namespace {

#ifdef __x86_64__

using Kind = Semantics::Comparison::Kind;

constexpr u64 arithmetic_flags = 0x8c5; // carry, parity, zero, sign and overflow

template <typename Operand>
u64 real_flags(Kind kind, u64 wide_left, u64 wide_right) {
    auto left = static_cast<Operand>(wide_left);
    const auto right = static_cast<Operand>(wide_right);
    u64 flags = 0;
    // The red zone is stepped over, since the flags can be had only through the stack.
#define FLAGS_AFTER(instruction)                                                                   \
    asm(instruction " %2, %1; lea -128(%%rsp), %%rsp; pushfq; pop %0; lea 128(%%rsp), %%rsp"       \
        : "=&r"(flags), "+q"(left)                                                                 \
        : "q"(right)                                                                               \
        : "cc")
    if (kind == Kind::Subtract)
        FLAGS_AFTER("cmp");
    if (kind == Kind::Add)
        FLAGS_AFTER("add");
    if (kind == Kind::And)
        FLAGS_AFTER("test");
#undef FLAGS_AFTER
    return flags & arithmetic_flags;
}

TEST(Semantics, TheFlagsAreThoseOfTheProcessor) {
    for_all([] {
        const auto kind = static_cast<Kind>(Choices::below(3));
        const u64 left = Choices::word();
        const u64 right = Choices::word();
        const auto own = [&](u8 bits) {
            return x86_64().code.flags_after({.kind = kind, .bits = bits}, left, right);
        };
        return own(8) == real_flags<u8>(kind, left, right) &&
               own(16) == real_flags<u16>(kind, left, right) &&
               own(32) == real_flags<u32>(kind, left, right) &&
               own(64) == real_flags<u64>(kind, left, right);
    });
}

#endif

std::string results_of(std::initializer_list<u8> code) {
    const Semantics semantics = x86_64().code.semantics({code.begin(), code.size()});
    std::string text;
    for (const auto* results : {&semantics.results, &semantics.otherwise})
        for (const Semantics::Result& result : *results)
            text += x86_64().find_register(result.number)->name + '=' +
                    to_text(result.value, x86_64()) + ' ';
    return text;
}

TEST(Semantics, StringInstructionsStoreAndPushesDoNot) {
    const auto effects_of = [](std::initializer_list<u8> code) {
        return x86_64().code.effects({code.begin(), code.size()}, 0);
    };
    const Effects fill = effects_of({0xf3, 0x48, 0xab}); // rep stos
    EXPECT_TRUE(fill.stores);
    EXPECT_FALSE(fill.store_base);
    EXPECT_TRUE(effects_of({0xf3, 0x48, 0xa5}).stores); // rep movs
    EXPECT_FALSE(effects_of({0xf3, 0xa6}).stores);      // repe cmps
    EXPECT_FALSE(effects_of({0x53}).stores);            // push %rbx
}

TEST(Semantics, ConditionalInstructionsHaveBothOutcomes) {
    EXPECT_EQ(results_of({0x48, 0x0f, 0x45, 0xc2}), "ax=%dx ax=%ax "); // cmovne %rdx,%rax
    EXPECT_EQ(results_of({0x0f, 0x94, 0xc1}), "cx=1 cx=0 ");           // sete %cl
    EXPECT_EQ(results_of({0x48, 0x0f, 0xaf, 0xc2}), "");               // imul, which is not known
}

} // namespace
} // namespace probec::testing
