#include "compiler/object/plain_json.h"

#include "common/model/limits.h"

namespace probec {

nlohmann::json parse_plain_json(std::string_view text) {
    constexpr size_t deepest = limits::expression_nodes + 32;
    nlohmann::json whole = nlohmann::json::parse(text, nullptr, false);
    for (std::vector<std::pair<const nlohmann::json*, size_t>> pending{{&whole, 0}};
         !pending.empty();) {
        const auto [value, depth] = pending.back();
        pending.pop_back();
        if (value->is_discarded() || value->is_number_float() || depth > deepest)
            return nullptr;
        if (value->is_structured())
            for (const nlohmann::json& part : *value)
                pending.emplace_back(&part, depth + 1);
    }
    return whole;
}

} // namespace probec
