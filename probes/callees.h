// Finds what a function calls, and makes sites that see those calls.
//
// A real call is probed at its call instruction, and not at the callee's entry. Then the callee's
// other callers pay nothing, a call through a pointer shows its target, and a callee needs no
// ftrace site. Such a site records only registers, which the callee's signature then gives a
// meaning.
#pragma once

#include "probes/locations/snapshot.h"
#include "probes/resolver.h"
#include "probes/symbolize/unwind.h"

namespace probec {

// The names of the hidden arguments. Each argument register also has one, named as in "%di".
constexpr const char* target_argument = "(target)";
constexpr const char* result_register_argument = "(result register)";

struct CalleeSite {
    Site site;            // at the return, unless that cannot be seen
    LinkedAddress frame;  // the out-of-line function that it is in
    size_t parent = 0;    // the inlined call of that function that it is in, or 0
    size_t instance = 0;  // its own number, if it is an inlined call
    LinkedAddress callee; // of a direct call, if its code is known
    bool is_tail_call = false;
    bool is_piece = false; // the callee is the .part half of its caller
};

// Where calls of the function go, which on arm64 may be before its entry.
LinkedAddress start_of(const Function& function);

class CalleeFinder {
public:
    // `spec` is for an inlined call's return. `is_excluded` takes a function's name.
    CalleeFinder(Resolver& resolver, Spec spec, std::function<bool(std::string_view)> is_excluded);

    // The sites for `depth` levels of calls beneath the function, but for those given before.
    std::vector<CalleeSite> beneath(LinkedAddress start, u32 depth);
    // A return site of the function, for its arguments alone.
    const Site& signature(LinkedAddress start);
    // The sites of `spec` at the lines of the calls that are inlined in the function, unless those
    // are excluded or in another header.
    std::vector<Site> inlined_lines(LinkedAddress start, const Spec& spec);
    // Whether a line declares a variable and does nothing else.
    bool is_bare_declaration(LinkedAddress start, const std::string& file, u64 line);
    // Empty unless the source is at hand, and fits the function.
    std::string source_line(LinkedAddress start, const std::string& file, u64 line);

private:
    [[nodiscard]] std::vector<u32> depths_in(const Function& function) const;
    void add_inlined(std::vector<CalleeSite>& found, const Function& function, size_t instance);
    std::optional<CalleeSite> call_site(const Function& function, Flow::Index at);

    Catalog& catalog_;
    Spec spec_;
    std::function<bool(std::string_view)> is_excluded_;
    FunctionIndex functions_;
    std::map<std::pair<const Image*, u64>, u32> searched_; // to which depth
    std::map<std::pair<const Image*, u64>, Site> signatures_;
};

} // namespace probec
