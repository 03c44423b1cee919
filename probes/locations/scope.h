#pragma once

#include "probes/locations/storage.h"
#include "probes/types/type.h"

namespace probec {

struct Variable {
    const Type* type = nullptr;
    Storage storage;
    bool is_parameter = false;
    std::string foreign_file; // the defining file, for a static that the site's file cannot see
};

// Thrown when a value cannot be read at one site. Other sites may still have it.
struct ValueUnavailable : std::exception {
    explicit ValueUnavailable(Reason why) : reason(std::move(why)) {}

    Reason reason;
};

// The variables, types and symbols that are in scope at one site.
class Scope {
public:
    Scope() = default;
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    virtual ~Scope() = default;

    // A parameter or local, innermost first.
    virtual std::optional<Variable> local(const std::string& name) = 0;
    // The function's parameters in order, and then its locals if asked.
    virtual std::vector<std::string> names(bool with_locals) = 0;
    // The return value, located as the function returns.
    virtual Variable result() = 0;
    // Whether this is the first instruction of a function with the standard calling convention.
    virtual bool at_standard_entry() = 0;
    // A global or static of `file` or, if that is empty, the one that the site's own file sees.
    virtual std::optional<Variable> global(const std::string& name, const std::string& file) = 0;
    // Takes "struct file" or "pid_t". Null if unknown; throws ValueUnavailable if ambiguous.
    virtual const Type* type_named(const std::string& name) = 0;
    // The enum that has this enumerator, or null. Throws ValueUnavailable if it is ambiguous.
    const Type* enum_with(const std::string& name);
    // The enums that have an enumerator whose name matches the glob.
    virtual std::vector<const Type*> enums_matching(const std::string& pattern) = 0;
    virtual std::optional<Expr> symbol_address(const std::string& name) = 0;
};

} // namespace probec
