#include "common/kernel/btf.h"
#include "loader/usdt_specs.h"

#include <gtest/gtest.h>

namespace probec::testing {
namespace {

// The offsets are those that Clang gives the struct in each version's usdt.bpf.h.
struct UsdtLayout {
    const char* version;
    u32 size;
    u32 kind_bits;
    u32 register_at;
};

TEST(UsdtSpecs, FollowTheLayoutOfTheScriptsHeader) {
    const auto integer =
        std::make_shared<const ValueType>(ValueType{ValueType::Kind::Integer, "int", 4, 32, true});
    const Register& base = *x86_64().find_register("bp");
    const Site site{
        .target = std::make_shared<const Target>(Target{.arch = &x86_64()}),
        .arguments = {
            {"arg1", integer, expr::constant(7)},
            {"arg2", integer, expr::load(expr::plus(expr::reg(base.number), 20), 4, Space::User)}}};
    for (const UsdtLayout& layout : {UsdtLayout{"1.1", 16, 0, 12}, UsdtLayout{"1.7", 24, 8, 14}}) {
        SCOPED_TRACE(layout.version);
        const Btf owner(btf__new_empty());
        btf* types = owner.get();
        const int byte = btf__add_int(types, "u8", 1, 0);
        const int half = btf__add_int(types, "u16", 2, 0);
        const int word = btf__add_int(types, "u32", 4, 0);
        const int wide = btf__add_int(types, "u64", 8, 0);
        const int argument = btf__add_struct(types, "argument", layout.size);
        btf__add_field(types, "val_off", wide, 0, 0);
        btf__add_field(types, "arg_type", word, 64, layout.kind_bits);
        btf__add_field(types, "reg_off", half, layout.register_at * 8, 0);
        btf__add_field(types, "arg_signed", byte, (layout.register_at + 2) * 8, 0);
        btf__add_field(types, "arg_bitshift", byte, (layout.register_at + 3) * 8, 0);
        const int array = btf__add_array(types, word, argument, 12);
        const size_t count_at = (layout.size * 12) + 8;
        const int spec = btf__add_struct(types, "spec", (layout.size * 12) + 16);
        btf__add_field(types, "args", array, 0, 0);
        btf__add_field(types, "arg_cnt", half, static_cast<u32>(count_at * 8), 0);

        std::vector<u8> expected(count_at + 8);
        expected[count_at] = 2;
        expected[0] = 7;
        expected[layout.size] = 20;
        expected[layout.size + 8] = 2;                   // BPF_USDT_ARG_REG_DEREF
        expected[layout.size + layout.register_at] = 32; // bp in struct pt_regs
        for (const u32 start : {0U, layout.size}) {
            expected[start + layout.register_at + 2] = 1;
            expected[start + layout.register_at + 3] = 32;
        }
        EXPECT_EQ(usdt_spec(site, types, static_cast<u32>(spec)), expected);
    }
}

} // namespace
} // namespace probec::testing
