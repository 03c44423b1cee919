#include "common/model/reason.h"

#include <cctype>
#include <optional>

namespace probec {
namespace {

constexpr std::string_view partly = "partly ";
constexpr std::string_view slot = "{}";

struct Wording {
    std::string_view enumerator;
    std::string_view text;
    std::string_view former_text;
};

// In the order of Reason::Code.
constexpr Wording wordings[] = {{},
#define REASON(name, ...) {#name, __VA_ARGS__},
#include "common/model/reasons.def"
#undef REASON
                                {"Other", slot}};

// Matches `text` against `pattern`. Returns what each {} stood for, or nullopt on a mismatch.
std::optional<std::vector<std::string>> details_in(std::string_view text,
                                                   std::string_view pattern) {
    const size_t at = pattern.find(slot);
    if (at == std::string_view::npos || !text.starts_with(pattern.substr(0, at)))
        return text == pattern ? std::optional(std::vector<std::string>()) : std::nullopt;
    for (size_t end = at; end <= text.size(); end++)
        if (auto rest = details_in(text.substr(end), pattern.substr(at + slot.size()))) {
            rest->emplace(rest->begin(), text.substr(at, end - at));
            return rest;
        }
    return std::nullopt;
}

} // namespace

std::string Reason::text() const {
    std::string out(is_partial ? partly : "");
    std::string_view rest = wordings[code].text;
    for (const std::string& detail : details)
        if (const size_t at = rest.find(slot); at != std::string_view::npos) {
            out.append(rest.substr(0, at)).append(detail);
            rest.remove_prefix(at + slot.size());
        }
    return out.append(rest);
}

std::string Reason::name() const {
    std::string out;
    for (const char c : wordings[code].enumerator) {
        if (std::isupper(c) != 0 && !out.empty())
            out += '_';
        out += static_cast<char>(std::tolower(c));
    }
    return out;
}

Reason reason_from_text(std::string_view text) {
    constexpr size_t longest_matched = 2000; // matching is quadratic, and the file may be damaged
    Reason reason;
    reason.is_partial = text.starts_with(partly);
    text.remove_prefix(reason.is_partial ? partly.size() : 0);
    for (u8 code = 0; code < Reason::Other && text.size() <= longest_matched; code++)
        for (const std::string_view pattern : {wordings[code].text, wordings[code].former_text})
            if (auto details = pattern != slot ? details_in(text, pattern) : std::nullopt) {
                reason.code = static_cast<Reason::Code>(code);
                reason.details = std::move(*details);
                return reason;
            }
    reason.code = Reason::Other;
    reason.details.emplace_back(text);
    return reason;
}

Reason reason_from_name(std::string_view name, std::vector<std::string> details,
                        std::string_view text) {
    for (u8 code = 1; code < Reason::Other; code++)
        if (Reason known(static_cast<Reason::Code>(code)); known.name() == name) {
            known.details = std::move(details);
            known.is_partial = text.starts_with(partly);
            return known;
        }
    return {Reason::Other, text};
}

} // namespace probec
