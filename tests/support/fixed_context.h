#pragma once

#include "probes/dwarf/expression.h"

namespace probec::testing {

// Registers 0 to 15 exist. Type 1 is s8, 2 is u8 and 3 is s32.
class FixedContext final : public ExpressionContext {
public:
    explicit FixedContext(bool is_by_gcc = false) : is_by_gcc_(is_by_gcc) {}

    [[nodiscard]] bool is_by_gcc() const override { return is_by_gcc_; }
    [[nodiscard]] Space space() const override { return Space::Kernel; }
    Expr register_value(u64 number) override {
        if (number > 15)
            throw ValueUnavailable(Reason::FloatRegister);
        return expr::reg(static_cast<u32>(number));
    }
    Expr run_time_address(u64 link_time) override { return expr::constant(link_time + 0x1000); }
    u64 indexed_address(u64 index) override { return index * 8; }
    Expr frame_base() override { return expr::reg(6); }
    Expr call_frame_address() override { return expr::reg(7); }
    Expr entry_value(u64 number) override { return expr::constant(500 + number); }
    Expr parameter_value(u64 offset) override { return expr::constant(600 + offset); }
    BaseType base_type(u64 offset) override { return {offset == 3 ? 32U : 8U, offset != 2}; }
    Storage storage_of_die(u64 /*offset*/) override { return bytes_storage(bytes_of("abcd")); }

private:
    bool is_by_gcc_;
};

} // namespace probec::testing
