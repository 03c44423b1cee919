#pragma once

#include "probes/locations/scope.h"
#include "probes/sites/candidate.h"

namespace probec {

class KernelNames;

// What it takes to find values that DWARF does not locate; see recovery.h.
struct Recovery {
    KernelNames& names;
    bool may_keep = false;
    int assignments_left = 3; // that may be followed back, each to those of its operands
};

// `program_counter` is the candidate's own address at run time.
std::unique_ptr<Scope> scope_at(Image& image, const Candidate& candidate, Expr program_counter,
                                const Recovery* recovery = nullptr);

// Where that scope has one of the instance's parameters or locals, for a probe at the candidate.
Storage storage_at(const Candidate& candidate, Die variable, const Recovery& recovery);

// What every scope in an image shares: globals, types and symbols.
class ImageScope : public Scope {
public:
    // `unit` is the site's own, or null.
    ImageScope(Image& image, const Unit* unit, Image::KnownPc vantage)
        : image_(image), unit_(unit), vantage_(std::move(vantage)) {}

    std::optional<Variable> global(const std::string& name, const std::string& file) override;
    const Type* type_named(const std::string& name) override;
    std::optional<Expr> symbol_address(const std::string& name) override;

    std::vector<const Type*> enums_matching(const std::string& pattern) override;

protected:
    [[nodiscard]] Image& image() const { return image_; }
    [[nodiscard]] const Image::KnownPc& vantage() const { return vantage_; }

private:
    std::optional<Variable> global_in(Image& owner, const Unit& unit, const std::string& name);
    std::optional<Variable> search_globals(Image& owner, const std::string& name,
                                           const std::string& file);

    Image& image_;
    const Unit* unit_;
    Image::KnownPc vantage_;
};

// The scope outside any function: of one unit or, if that is null, of the whole image.
class FileScope final : public ImageScope {
public:
    FileScope(Image& image, const Unit* unit, u64 address = 0)
        : ImageScope(image, unit, {expr::reg(image.arch().program_counter), address}) {}

    std::optional<Variable> local(const std::string& /*name*/) override { return {}; }
    std::vector<std::string> names(bool /*with_locals*/) override { return {}; }
    Variable result() override { return {}; }
    bool at_standard_entry() override { return false; }
};

std::unique_ptr<Scope> stand_in_scope(const StandIn& stand_in, const Image::KnownPc& vantage,
                                      const Recovery* recovery);
std::unique_ptr<Scope> symbol_scope(Image& image, const Candidate& candidate,
                                    Image::KnownPc vantage);

} // namespace probec
