#include "probes/locations/removed_parameters.h"

#include "probes/locations/described.h"
#include "probes/locations/frame.h"
#include "probes/locations/parameters.h"

#include <algorithm>

namespace probec {
namespace {

// The other parameters are bound before the call's entry marker, and a removed one just after it.
bool is_removed(const Function& function, size_t instance, Die parameter) {
    const auto entry = function.marked_entry(instance);
    const std::vector<LocationRange> ranges = location_ranges(function, parameter);
    return entry && range_at(ranges, *entry) == nullptr &&
           range_at(ranges, {entry->address, entry->view + 1}) != nullptr;
}

// A call loses its bindings when the caller is itself cloned without a parameter.
bool is_clone(const Function& function, size_t instance) {
    return instance == 0 ? function.symbol_name().is_clone
                         : std::ranges::any_of(parameters_of(function.instances[instance].die),
                                               [&](Die parameter) {
                                                   return is_removed(function, instance, parameter);
                                               });
}

Expr first_value(const Function& function, size_t instance, Die parameter) {
    const auto entry = function.marked_entry(instance);
    for (const Die own :
         entry ? parameters_of(function.instances[instance].die) : std::vector<Die>{})
        if (origin_of(own).addr == origin_of(parameter).addr)
            return slice(Frame(function, {entry->address, entry->view + 1}).locate(own), 0, 1)[0]
                .expression;
    return nullptr;
}

bool has_outlined_call(const Function& function, std::string_view name) {
    const std::vector<const Symbol*> copies = function.image.symbols().sharing_stem(name);
    return std::ranges::any_of(function.flow().instructions(), [&](const Instruction& one) {
        return one.kind == Instruction::Kind::Call &&
               std::ranges::count(copies, one.target, &Symbol::address) != 0;
    });
}

} // namespace

bool may_be_same_binding(const Expr& value, const Expr& other) {
    return !value || !other || constant_of(value) == constant_of(other);
}

bool may_be_of_another_call(const Function& function, size_t instance, Die parameter) {
    if (instance == 0 || tag_of(parameter) != DW_TAG_formal_parameter ||
        !is_removed(function, instance, parameter))
        return false;
    const Instance& call = function.instances[instance];
    const Expr value = first_value(function, instance, parameter);
    // Most constants are the clone's own, and not bound by a call.
    if (value && constant_of(value) && !is_clone(function, call.parent))
        return false;
    for (size_t other = 1; other < function.instances.size(); other++)
        if (other != instance && function.instances[other].origin == call.origin &&
            may_be_same_binding(value, first_value(function, other, parameter)))
            return true;
    return has_outlined_call(function, name_of(call.die));
}

} // namespace probec
