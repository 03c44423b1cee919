#include "common/base/report.h"
#include "probes/resolver.h"
#include "probes/sites/no_sites.h"
#include "probes/sites/source_check.h"

#include "probes/alternatives.h"
#include <ranges>

namespace probec {
namespace {

struct Declaration {
    std::string file;
    u64 line = 0;
};

Declaration declaration_of(const Candidate& candidate) {
    if (candidate.function == nullptr || candidate.instance >= candidate.function->instances.size())
        return {};
    const Die die = candidate.function->instances[candidate.instance].die;
    return {candidate.function->unit.declaring_file(die),
            candidate.function->unit.declaration_of(die).line};
}

template <typename List>
std::invoke_result_t<List, const Spec&> at_first_existing(const Spec& spec, const List& list) {
    std::invoke_result_t<List, const Spec&> found;
    at_first_point(spec, [&](const Spec& one, size_t /*index*/) { found = list(one); });
    return found;
}

} // namespace

std::vector<ListedFunction> Resolver::list_functions(const Spec& spec) {
    if (!spec.other_points.empty())
        return at_first_existing(spec, [&](const Spec& one) { return list_functions(one); });
    std::map<std::tuple<std::string, std::string, std::string>, ListedFunction> found;
    const CatalogReport report =
        catalog_->search(spec, [&](Image& image, const Candidate& candidate) {
            if (candidate.usdt_semaphore) {
                const std::string name = "usdt:" + candidate.name;
                found
                    .try_emplace({name, "", ""},
                                 ListedFunction{name, "", candidate.file, candidate.line})
                    .first->second.out_of_line++;
                return;
            }
            if (candidate.function != nullptr && !candidate.has_instance())
                return; // it does not say where the function is declared
            const auto [file, line] = declaration_of(candidate);
            const std::string module = image.is_program() ? "" : image.target()->name;
            const std::string name =
                candidate.has_instance() &&
                        (candidate.function->unit.is_cpp || candidate.function->unit.is_rust)
                    ? candidate.function->unit.debug.qualified_name(
                          candidate.function->instances[candidate.instance].die)
                    : demangle(candidate.name.c_str());
            ListedFunction& function =
                found.try_emplace({name, module, file}, ListedFunction{name, module, file, line})
                    .first->second;
            (candidate.instance == 0 ? function.out_of_line : function.inlined)++;
            function.skipped += candidate.skipped ||
                                (image.refusal(candidate.position.address) &&
                                 image.tables().forbids_breakpoint(candidate.position.address));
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
    if (!spec.other_points.empty())
        return at_first_existing(spec, [&](const Spec& one) { return list_lines(one); });
    struct Body {
        Image* image = nullptr;
        std::map<u64, u64> sites; // by line
        std::optional<u64> misfit;
    };
    std::map<std::tuple<std::string, std::string, u64>, Body> bodies;
    const auto note = [&](Image& image, const Candidate& candidate) {
        if (const auto [file, line] = declaration_of(candidate); line != 0) {
            Body& body = bodies[{candidate.name, file, line}];
            if (const std::vector<std::string>& text = catalog_->sources().lines(image, file);
                body.image == nullptr && !text.empty())
                body.misfit = first_misfit(*candidate.function,
                                           files_of(*candidate.function, candidate.instance), text);
            body.image = &image;
            body.sites[candidate.line]++;
        }
    };
    Spec whole = spec;
    whole.point.every_line = true;
    const CatalogReport report = catalog_->search(whole, note);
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
