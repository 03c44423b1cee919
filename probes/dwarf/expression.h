#pragma once

#include "probes/locations/scope.h"

namespace probec {

struct BaseType {
    u64 bits = 0; // 0 for DWARF's generic type
    bool is_signed = false;
};

// What a DWARF expression can ask about its surroundings. Each may throw Unavailable.
class ExpressionContext {
public:
    ExpressionContext() = default;
    ExpressionContext(const ExpressionContext&) = delete;
    ExpressionContext& operator=(const ExpressionContext&) = delete;
    virtual ~ExpressionContext() = default;

    [[nodiscard]] virtual Space space() const = 0;
    virtual Expr register_value(u64 number) = 0;
    virtual Expr run_time_address(u64 link_time) = 0;
    virtual u64 indexed_address(u64 index) = 0;
    virtual Expr frame_base() = 0;
    virtual Expr call_frame_address() = 0;
    // What the register held when the function was entered.
    virtual Expr entry_value(u64 number) = 0;
    // What the caller would have passed for the dropped parameter with this entry.
    virtual Expr parameter_value(u64 unit_offset) = 0;
    virtual BaseType base_type(u64 unit_offset) = 0;
    virtual Storage storage_of_entry(u64 section_offset) = 0;
};

// Runs a location description on expression trees instead of numbers. What cannot be had comes
// back as a missing piece.
Storage evaluate(Bytes description, ExpressionContext& context);

// The register, if `description` is nothing but one.
std::optional<u64> sole_register(Bytes description);

} // namespace probec
