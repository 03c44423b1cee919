#include "common/model/limits.h"
#include "probes/locations/access.h"
#include "probes/locations/scopes.h"
#include "probes/resolver.h"
#include "probes/sites/catalog.h"

#include <fmt/core.h>

namespace probec {

std::pair<Argument, std::shared_ptr<const Target>> Resolver::locate_global(const Spec& given) {
    Spec spec = given;
    spec.has_macros_expanded = true;
    Image* image = catalog_->image_for(spec);
    const Span whole{0, spec.text.size()};
    if (image == nullptr)
        fail(fmt::format("there is no module '{}'", options_.module),
             "give the path of its .ko file");
    FileScope scope(*image, nullptr);
    TypeStore types;
    std::vector<Diagnostic> warnings;
    const auto find = [&](const ArgumentSpec& leaf) -> std::optional<Operand> {
        if (leaf.root == ArgumentSpec::Root::Symbol)
            if (const auto address = scope.symbol_address(leaf.root_name))
                return Operand{types.raw_word(),
                               memory_storage(expr::plus(*address, leaf.number), image->space())};
        auto found = leaf.root == ArgumentSpec::Root::Variable
                         ? scope.global(leaf.root_name, leaf.root_file)
                         : std::nullopt;
        if (!found)
            fail_at(leaf.root_span,
                    fmt::format("{} has no global variable '{}'", image->title(), leaf.root_name),
                    image->dwarf() == nullptr
                        ? catalog_->debug_hint(*image)
                        : "name a module's with -m; take an object from a probe with --from");
        return Operand{found->type, std::move(found->storage)};
    };
    try {
        return {access(parse_argument(spec.text, whole),
                       {spec, scope, image->space(), limits::default_string_bytes, types,
                        catalog_->names(), warnings, find})
                    .argument,
                image->target()};
    } catch (const ValueUnavailable& unavailable) {
        fail_at(whole, "this is " + unavailable.reason.text(),
                "name a static variable as in NAME@FILE");
    } catch (const NeedsMacros&) {
        fail_at(whole, "a macro cannot be watched",
                "name the variable or the member that it stands for");
    }
}

} // namespace probec
