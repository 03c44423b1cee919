#pragma once

#include "probes/locations/storage.h"
#include "probes/types/type.h"

namespace probec {

struct Variable {
    const Type* type = nullptr;
    Storage storage;
    bool is_parameter = false;
    std::string foreign_file; // its own, if it is a static that the site's file cannot see
};

// Thrown for a reason that holds at one site, and may not at the next.
struct ValueUnavailable : std::exception {
    explicit ValueUnavailable(Reason why) : reason(std::move(why)) {}

    Reason reason;
};

// What the source can see at one site.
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
    // What the function returns, as it returns.
    virtual Variable result() = 0;
    // Whether this is the first instruction of a function with the standard calling convention.
    virtual bool at_standard_entry() = 0;
    // Of the given source file, or else as the site's own file would see it.
    virtual std::optional<Variable> global(const std::string& name, const std::string& file) = 0;
    // "struct file" or "pid_t"; null if there is none. Throws Unavailable if there are several.
    virtual const Type* type_named(const std::string& name) = 0;
    virtual std::optional<Expr> symbol_address(const std::string& name) = 0;
};

} // namespace probec
