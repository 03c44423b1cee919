#include "support/property.h"

#include <rapidcheck.h>

namespace probec::testing {

u64 Choices::below(u64 limit) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<u64>(0, limit));
}

u64 Choices::word() {
    const u64 edge = u64{1} << below(64);
    switch (below(5)) {
    case 0: return below(70);
    case 1: return -below(70);
    case 2: return edge;
    case 3: return edge - 1;
    default: return *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<u64>());
    }
}

std::string Choices::text(std::string_view alphabet) {
    std::string made(below(40), ' ');
    for (char& c : made)
        c = alphabet.empty() ? static_cast<char>(below(256)) : alphabet[below(alphabet.size())];
    return made;
}

void for_all(const std::function<bool()>& property) {
    setenv("RC_PARAMS", "seed=1 max_success=2000", 0);
    EXPECT_TRUE(rc::check([&] { RC_ASSERT(property()); }));
}

World random_world() {
    std::vector<u64> registers(64);
    for (u64& value : std::span(registers).first(6))
        value = Choices::word();
    const auto load = [](u64 address, u64 size, Space space) -> std::optional<u64> {
        u64 value = 0;
        for (u64 i = 0; i < size; i++) {
            // As on arm64, a user address's top byte does not count.
            const u64 at = space == Space::User ? (address + i) << 8 >> 8 : address + i;
            if (at >> 12 == 0 || (at >> 12) % 4 == 3)
                return std::nullopt;
            value |= ((at + (space == Space::User)) * 0x9e3779b97f4a7c15 >> 56) << (8 * i);
        }
        return value;
    };
    return {[registers](u32 number) { return registers.at(number); }, load, {}, Choices::below(4)};
}

Diagnostic failure_of(const std::function<void()>& action) {
    try {
        action();
    } catch (const Error& error) {
        return error.diagnostic;
    }
    ADD_FAILURE() << "there was no error";
    return {};
}

} // namespace probec::testing
