#include "commands/planning/probe_scopes.h"

#include "common/base/text.h"
#include "compiler/object/source_map.h"

#include <fmt/core.h>

#include "common/base/report.h"
#include <ranges>

namespace probec {

PointScope* ProbeScopes::of(const std::string& point, const std::string& file, u64 line) try {
    if (const auto known = scopes_.find(point); known != scopes_.end())
        return known->second.get();
    const Spec spec = parse_spec(point, SpecSource::Probe);
    if (!spec.arguments.empty())
        fail_at(spec.arguments[0].span, "a PROBE names only its point",
                "remove this, and use the variable in the body");

    PointScope* scope = scopes_.emplace(point, resolver().scope_of(spec)).first->second.get();
    if (scope == nullptr)
        inform(fmt::format("{}:{}: left out, since its point is optional and does not exist", file,
                           line));
    return scope;
} catch (const Error& error) {
    Diagnostic located = error.diagnostic;
    if (located.span)
        located.position = SourceMap({.section = point, .file = file, .line = line}, source_)
                               .position_in_section(*located.span);
    throw Error(located);
}

std::string ProbeScopes::notes() const {
    constexpr size_t most_names = 30;
    std::string text;
    for (const auto& [point, scope] : scopes_) {
        if (!scope)
            continue;
        const auto names = std::views::keys(scope->locals);
        text += printable(fmt::format("note: in scope at {}: {}", point,
                                      names.empty()
                                          ? "no parameter or local"
                                          : join_some({names.begin(), names.end()}, most_names))) +
                '\n';
    }
    return text + (text.empty() ? ""
                                : "note: a macro or an inline function needs its header, as in "
                                  "#include <linux/fs.h>\n");
}

} // namespace probec
