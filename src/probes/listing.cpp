#include "base/report.h"
#include "probes/no_sites.h"
#include "probes/resolver.h"
#include "probes/sites/source_check.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

struct Declaration {
    std::string file;
    u64 line = 0;
};

Declaration declaration_of(const Spot& spot) {
    if (spot.function == nullptr || spot.instance >= spot.function->instances.size())
        return {};
    const Die die = spot.function->instances[spot.instance].die;
    return {spot.function->unit.declaring_file(die), spot.function->unit.declaration_of(die).line};
}

} // namespace

std::vector<ListedFunction> Resolver::list_functions(const Spec& spec) {
    std::map<std::tuple<std::string, std::string, std::string>, ListedFunction> found;
    const CatalogReport report = catalog_->search(spec, [&](Image& image, const Spot& spot) {
        const auto [file, line] = declaration_of(spot);
        const std::string module = image.is_program() ? "" : image.target()->name;
        const std::string name = spot.function != nullptr && spot.function->unit.is_cpp
                                     ? qualified_name(spot.function->instances[spot.instance].die)
                                     : demangle(spot.name.c_str());
        ListedFunction& function =
            found.try_emplace({name, module, file}, ListedFunction{name, module, file, line})
                .first->second;
        (spot.instance == 0 ? function.out_of_line : function.inlined)++;
        function.skipped += !spot.skipped.empty() || !image.refusal(spot.position.address).empty();
    });
    if (found.empty())
        fail_for_point(*catalog_, spec, report);
    const auto values = std::views::values(found);
    return {values.begin(), values.end()};
}

std::vector<std::string> Resolver::function_names(std::string_view prefix) {
    std::vector<std::string> names;
    if (const Image* image = catalog_->image_for({}))
        for (const Symbol& symbol : image->symbols().all())
            if (symbol.is_function() && std::string_view(symbol.name).starts_with(prefix))
                names.emplace_back(parse_symbol_name(symbol.name).function);
    return names;
}

std::vector<ListedLine> Resolver::list_lines(const Spec& spec) {
    struct Body {
        Image* image = nullptr;
        std::map<u64, u64> sites; // by line
        std::optional<u64> misfit;
    };
    std::map<std::tuple<std::string, std::string, u64>, Body> bodies;
    const auto note = [&](Image& image, const Spot& spot) {
        if (const auto [file, line] = declaration_of(spot); line != 0) {
            Body& body = bodies[{spot.name, file, line}];
            if (const std::vector<std::string>& text = catalog_->sources().lines(image, file);
                body.image == nullptr && !text.empty())
                body.misfit =
                    first_misfit(*spot.function, files_of(*spot.function, spot.instance), text);
            body.image = &image;
            body.sites[spot.line]++;
        }
    };
    const CatalogReport report = catalog_->search(spec, note, true);
    if (bodies.empty()) {
        Spec as_line = spec;
        as_line.point.line = 0;
        fail_for_point(*catalog_, as_line, report);
    }
    std::vector<ListedLine> lines;
    for (auto& [key, body] : bodies) {
        const auto& [name, file, first] = key;
        const std::vector<std::string>& text = catalog_->sources().lines(*body.image, file);
        const u64 last = body.sites.rbegin()->first;
        if (body.misfit)
            warn(misfit_diagnostic(file, name, *body.misfit));
        for (u64 line = first; line <= last; line++)
            if (line <= text.size() && !body.misfit)
                lines.push_back({name, file, line, line - first, body.sites[line], text[line - 1]});
            else if (body.sites.contains(line))
                lines.push_back({name, file, line, line - first, body.sites[line]});
    }
    return lines;
}

} // namespace probec
