#include "common/elf/symbols.h"

#include <gtest/gtest.h>

namespace probec::testing {
namespace {

std::vector<u64> addresses(const std::vector<const Symbol*>& symbols) {
    std::vector<u64> all;
    all.reserve(symbols.size());
    for (const Symbol* symbol : symbols)
        all.push_back(symbol->address);
    return all;
}

TEST(Symbols, LookupsAreTheSameBeforeAndAfterTheIndexIsBuilt) {
    Symbols symbols(std::vector<Symbol>{
        {"read.cold", 1}, {"reader", 2}, {"read", 3}, {"read@V2", 4}, {"rea", 5}, {"read", 6}});
    for (int round = 0; round < 20; round++) {
        EXPECT_EQ(addresses(symbols.sharing_stem("read")), (std::vector<u64>{1, 3, 4, 6}));
        EXPECT_EQ(addresses(symbols.named("read")), (std::vector<u64>{3, 6}));
        EXPECT_EQ(addresses(symbols.named("read.cold")), std::vector<u64>{1});
        EXPECT_TRUE(symbols.sharing_stem("re").empty());
    }
}

} // namespace
} // namespace probec::testing
