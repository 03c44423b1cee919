#pragma once

#include "probes/locations/scope.h"

namespace probec {

struct BaseType {
    u64 bits = 0; // 0 for DWARF's generic type
    bool is_signed = false;
};

// The registers, frame and DIEs that a DWARF expression can refer to. Each method may throw
// ValueUnavailable.
class ExpressionContext {
public:
    ExpressionContext() = default;
    ExpressionContext(const ExpressionContext&) = delete;
    ExpressionContext& operator=(const ExpressionContext&) = delete;
    virtual ~ExpressionContext() = default;

    [[nodiscard]] virtual Space space() const = 0;
    // Then its generic values may be narrow; see narrow_shifts.h.
    [[nodiscard]] virtual bool is_by_gcc() const { return false; }
    virtual Expr register_value(u64 number) = 0;
    virtual Expr run_time_address(u64 link_time) = 0;
    // DW_OP_form_tls_address: where the current thread has this image's thread-local variables.
    virtual Expr thread_block() { throw ValueUnavailable(Reason::ThreadLocal); }
    virtual u64 indexed_address(u64 index) = 0;
    virtual Expr frame_base() = 0;
    virtual Expr call_frame_address() = 0;
    // DW_OP_entry_value: what the register held when the function was entered.
    virtual Expr entry_value(u64 number) = 0;
    // DW_OP_GNU_parameter_ref: what the caller would have passed for a dropped parameter.
    virtual Expr parameter_value(u64 unit_offset) = 0;
    virtual BaseType base_type(u64 unit_offset) = 0;
    virtual Storage storage_of_die(u64 section_offset) = 0;
};

// Evaluates a DWARF location description symbolically, on expression trees instead of numbers. An
// unavailable part comes back as a Missing piece.
Storage evaluate(Bytes description, ExpressionContext& context);

// The register's number, if `description` is just one DW_OP_regN or DW_OP_regx.
std::optional<u64> sole_register(Bytes description);

} // namespace probec
