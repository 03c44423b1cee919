// The names that the kernel's source has for numbers and members, which the debug info lacks
// because they are macros.
#pragma once

#include "common/kernel/header_search.h"
#include "common/model/value_type.h"
#include "probes/names/unit_macros.h"
#include "probes/resolver.h"

namespace probec {

class Image;
class Scope;

class KernelNames {
public:
    KernelNames(const ResolverOptions& options, std::function<Image&()> kernel);

    bool has_headers() { return (*headers_)->has_headers(); }
    [[nodiscard]] bool has_read_headers() const { return headers_.made(); }
    std::vector<Definition> definitions(std::string_view name) { return (*headers_)->find(name); }
    [[nodiscard]] const std::vector<std::string>& directories() const { return *directories_; }
    UnitMacros& macros() { return macros_; }

    // One of the kernel's arrays of struct trace_print_flags. Empty without a vmlinux file.
    const std::vector<Enumerator>& table(const std::string& symbol);

    // The names for :flags(PREFIX).
    std::vector<Enumerator> flags(const Format& format, Scope& scope, Space space);

    // Gives gfp_t, dev_t and the like their styles, also within a struct or an array.
    ValueTypePtr styled(const ValueTypePtr& type);

private:
    std::optional<ValueType> styled_scalar(const ValueType& type);

    std::function<Image&()> kernel_;
    Lazy<std::vector<std::string>> directories_; // of the headers
    Lazy<std::unique_ptr<HeaderSearch>> headers_{
        [this] { return std::make_unique<HeaderSearch>(*directories_); }};
    UnitMacros macros_{[this] { return *directories_; }};
    std::map<std::string, std::vector<Enumerator>> tables_;
    std::map<std::pair<std::string, u64>, ValueTypePtr> scalars_; // by name and width
};

} // namespace probec
