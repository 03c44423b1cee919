#pragma once

#include "probes/sites/candidate.h"
#include "probes/spec/spec.h"

namespace probec {

class KernelNames;

// A name that resolved to another file's static variable, because nothing in scope has it.
struct ForeignStatic {
    std::string name;
    Span span;
    std::string file;
    std::string function;
    std::vector<std::string> in_scope;
};

// What became of one of a spec's arguments, over all the sites so far.
struct ArgumentHistory {
    bool exists = false;             // its variable exists at some site
    std::optional<Diagnostic> error; // the first type error at any site
    std::vector<std::string> names;  // what $params or $vars stood for, as first seen
    std::optional<ForeignStatic> foreign;
    std::optional<ArgumentSpec> culprit; // the first part of it that a site lacked
};

// Turns candidates into sites.
class Describer {
public:
    Describer(const Spec& spec, u64 string_bytes, KernelNames& names)
        : histories(spec.arguments.size()), spec_(spec), string_bytes_(string_bytes),
          names_(names) {}

    // Applies the spec's `out_of_line` and `parameter_type` filters.
    [[nodiscard]] bool wants(Image& image, const Candidate& candidate) const;
    // One site or, where it had to move to several edges, more. An argument whose variable the site
    // lacks comes back without a type.
    std::vector<Site> describe(Image& image, const Candidate& candidate);

    std::vector<ArgumentHistory> histories;
    std::optional<Diagnostic> warning;           // from the spec's `extend`
    std::vector<Diagnostic> expression_warnings; // with repeats

private:
    class AtSite;

    const Spec& spec_;
    u64 string_bytes_;
    KernelNames& names_;
};

} // namespace probec
