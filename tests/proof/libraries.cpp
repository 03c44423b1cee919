#include "common/base/text.h"
#include "probes/resolver.h"
#include "proof/proof.h"
#include "support/shell.h"

#include <fmt/core.h>

namespace probec::proof {

void build_library(const std::string& compiler, const std::string& library, const std::string& stem,
                   const std::string& rounds, const char* plain_options, const char* level) {
    const auto build = [&](const char* own_level, const char* options) {
        return testing::shell(
            fmt::format("{0} -w -g {1} {5} -fPIE -pie '" PROBEC_SOURCE_DIR
                        "/tests/proof/libraries/{2}.c' -o '{3}{1}' -lm && '{3}{1}' {4}",
                        compiler, own_level, library, stem, rounds, options));
    };
    if (const std::string output = build("-O0", plain_options);
        output.empty() || output != build(level, ""))
        throw std::runtime_error(stem + " computes something else when it is optimised");
}

std::vector<std::string> library_functions(Resolver& resolver) {
    std::vector<std::string> names;
    for (const ListedFunction& function :
         resolver.list_functions(parse_spec("*", SpecSource::CommandLine)))
        if (function.file.starts_with("/usr/") && !function.file.starts_with("/usr/lib/") &&
            function.file.find("/bits/") == std::string::npos)
            names.push_back(function.name);
    return names;
}

std::optional<u64> comparable_value(const Hit& hit, const std::string& name) {
    const auto value = hit.values.find(name);
    const auto argument = std::ranges::find(hit.origin->arguments, name, &Argument::name);
    return value != hit.values.end() && (argument->type->kind != ValueType::Kind::Pointer ||
                                         value->second == 0 || arena.contains(value->second))
               ? std::optional(value->second)
               : std::nullopt;
}

} // namespace probec::proof
