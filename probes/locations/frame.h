#pragma once

#include "probes/dwarf/expression.h"
#include "probes/locations/thread_local.h"
#include "probes/sites/function.h"

namespace probec {

// An ExpressionContext with no registers or stack frame: enough for a global variable.
class StaticFrame : public ExpressionContext {
public:
    StaticFrame(Image& image, const Unit& unit, Position position, Image::KnownPc vantage)
        : image_(image), unit_(&unit), position_(position), vantage_(std::move(vantage)) {}

    // Where a variable or parameter is, from its DW_AT_location or DW_AT_const_value.
    Storage locate(Die variable);
    // The same, without what is not to be believed of a variable of the frame's function.
    virtual Storage locate_local(Die variable) { return locate(variable); }

    [[nodiscard]] Space space() const override { return image_.space(); }
    [[nodiscard]] bool is_by_gcc() const override { return unit_->by_gcc; }
    Expr register_value(u64 number) override;
    Expr run_time_address(u64 link_time) override;
    Expr thread_block() override { return find_thread_block(image_, vantage_); }
    u64 indexed_address(u64 index) override { return unit_->indexed_address(index); }
    Expr frame_base() override;
    Expr call_frame_address() override;
    Expr entry_value(u64 number) override;
    Expr parameter_value(u64 unit_offset) override;
    BaseType base_type(u64 unit_offset) override;
    Storage storage_of_die(u64 section_offset) override;

protected:
    [[nodiscard]] Image& image() const { return image_; }
    [[nodiscard]] const Unit& unit() const { return *unit_; }
    [[nodiscard]] Position position() const { return position_; }
    [[nodiscard]] const Image::KnownPc& vantage() const { return vantage_; }
    [[nodiscard]] Die die_in_unit(u64 offset) const;
    [[nodiscard]] virtual std::optional<Padding> padding() const { return std::nullopt; }
    // Evaluates an attribute that holds a location description or a location list.
    Storage storage_in(Die owner, Dwarf_Attribute attribute);
    // DW_AT_frame_base, and the CFA from the CFI. Both read registers through `register_value`.
    Expr frame_base_of(Die function);
    Expr call_frame_address_at(u64 address);

private:
    Storage storage_from(Bytes description);

    Image& image_;
    const Unit* unit_;
    Position position_;
    Image::KnownPc vantage_;
    int depth_ = 0;
};

// The ExpressionContext at one position in a function.
class Frame final : public StaticFrame {
public:
    // With `may_keep`, a value from the function's entry can come from a keeper there.
    Frame(const Function& function, Position position, const Image::KnownPc& vantage,
          bool may_keep = false)
        : StaticFrame(function.image, function.unit, position, vantage), function_(function),
          may_keep_(may_keep) {}
    // For a probe at `position` itself.
    Frame(const Function& function, Position position)
        : Frame(function, position,
                {expr::reg(function.image.arch().program_counter), position.address}) {}

    Storage locate_local(Die variable) override;
    // As DWARF has it, also behind implicit pointers, which may lead back to the variable. The
    // checks that `locate_local` makes use this.
    static Storage locate_unchecked(const Function& function, Position position, Die variable);
    Expr register_value(u64 number) override;
    Expr frame_base() override { return frame_base_of(function_.die()); }
    Expr call_frame_address() override;
    Expr entry_value(u64 number) override;
    Expr parameter_value(u64 unit_offset) override;

    // The caller's value of a callee-saved register or the return address, unwound by the CFI.
    Expr callers_register(u32 number);
    // A word that is kept for this call by probes at other addresses, each with its value there.
    // Null if one of those cannot be probed.
    Expr kept_from(const std::vector<std::pair<u64, Expr>>& sources);

private:
    [[nodiscard]] std::optional<Padding> padding() const override;
    Storage slot_at(i64 offset); // from the stack pointer at the entry
    Expr register_on_entry(u64 number);
    Expr value_from_callers(const std::function<bool(Die)>& is_wanted, Reason::Code otherwise);

    const Function& function_;
    bool may_keep_;
    bool checks_parts_ = true;
};

// A direct call that has a DW_TAG_call_site.
struct CallSite {
    Die die;
    Die caller;
    u64 return_address = 0;
};

// The calls of `function` from its own unit.
const std::vector<CallSite>& calls_of(const Function& function);

} // namespace probec
