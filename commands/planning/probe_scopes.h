#pragma once

#include "probes/resolver.h"

namespace probec {

// Resolves the points of a script's PROBEs for the compiler, once each.
class ProbeScopes {
public:
    ProbeScopes(ResolverOptions target, const std::string& source)
        : target_(std::move(target)), source_(source) {}

    PointScope* of(const std::string& point, const std::string& file, u64 line);
    Resolver& resolver() { return resolver_ ? *resolver_ : resolver_.emplace(target_); }

    // A note for each point, with the names of its locals.
    [[nodiscard]] std::string notes() const;

private:
    ResolverOptions target_;
    const std::string& source_;
    std::optional<Resolver> resolver_;
    std::map<std::string, std::unique_ptr<PointScope>> scopes_;
};

} // namespace probec
