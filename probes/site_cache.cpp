#include "probes/site_cache.h"

#include "common/base/cache.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/running.h"
#include "compiler/object/stored_sites.h"
#include "probes/dwarf/name_search.h"

#include <fmt/format.h>

namespace probec {
namespace {

// Empty if the kernel is not one file with all its DWARF.
std::string key_of_kernel(const Image& kernel) {
    DebugInfo* debug = kernel.dwarf();
    if (debug == nullptr || kernel.target()->build_id.empty() || debug->may_be_split())
        return "";
    return fmt::format("{} {} {}\n", kernel.target()->build_id,
                       file_signature(kernel.code()->path()), file_signature(debug->file().path()));
}

// Empty if the spec's sites are never kept.
std::string key_of_spec(const Spec& spec, const ResolverOptions& options, Catalog& catalog) {
    const std::string& module = spec.module.empty() ? options.module : spec.module;
    if (!spec.trigger.is_address() || probes_a_program(spec, options) || spec.extend ||
        spec.point.source || !spec.point.pattern.empty() || !spec.other_points.empty() ||
        (!module.empty() && module != "vmlinux"))
        return "";
    std::string key = key_of_kernel(catalog.kernel());
    if (key.empty())
        return key;
    key += fmt::format("sites {} {} {} {} {} {} {} {} {}\n", spec.is_probe, spec.keeps_classes,
                       spec.handler_reads_memory, spec.shows_pointees, spec.is_plain, spec.own_size,
                       options.string_bytes, module, spec.text);
    if (!options.source_roots.empty())
        key += join(catalog.names().directories(), " ") + '\n';
    for (const ArgumentSpec& argument : spec.arguments)
        key += fmt::format("{} {} {}\n", argument.name, argument.hidden, argument.optional);
    if (catalog.is_running())
        for (const std::string& name : loaded_modules())
            key += fmt::format("module {} {}\n", name, module_build_id(name));
    return key;
}

// The stored form keeps no note or place of a warning, and only return instructions as exits. A
// loaded module may have inlined a header's function, which its debug file would show later.
bool can_keep(const Probe& probe, Catalog& catalog) {
    return !probe.sites.empty() && !catalog.names().has_read_headers() &&
           (!probe.watches_modules || !catalog.is_running()) &&
           std::ranges::all_of(
               probe.warnings,
               [](const Diagnostic& one) { return one.notes.empty() && !one.span; }) &&
           std::ranges::all_of(probe.sites, [](const Site& site) {
               return site.target->kind == Target::Kind::Kernel &&
                      std::ranges::all_of(site.exits, [](const Exit& exit) {
                          return exit.kind == PROBEC_EXIT_RETURN;
                      });
           });
}

// An entry has the sites on its first line. Then each source file that was looked for has a line
// with its path, and one with the signature of what was found.
std::optional<Probe> read_probe(const std::string& key, Catalog& catalog) {
    const auto entry = read_cache(key);
    if (!entry)
        return std::nullopt;
    const auto lines = split(*entry, '\n');
    for (size_t i = 1; i + 1 < lines.size(); i += 2)
        if (catalog.sources().signature_of(std::string(lines[i])) != lines[i + 1])
            return std::nullopt;
    try {
        return std::move(decode_sites(lines[0], "the cache").kernels.at(0).probes.at(""));
    } catch (const Error&) {
        return std::nullopt; // it is past a limit of the stored form
    }
}

void write_probe(const std::string& key, const Probe& probe, Catalog& catalog) {
    std::string entry =
        encode_sites({.kernels = {{"", *catalog.kernel().target(), {}, {{"", probe}}}}});
    for (const auto& [path, signature] : catalog.sources().looked_for())
        entry += fmt::format("\n{}\n{}", path, signature);
    write_cache(key, entry);
}

// An entry has a line for each of the two lists.
NameUses uses_from(std::string_view entry) {
    const auto lines = split(entry, '\n');
    NameUses found;
    for (const std::string_view word : words(lines.front()))
        found.strings.push_back(static_cast<u32>(parse_number(word).value_or(0)));
    for (const std::string_view word : words(lines.back()))
        found.uses.push_back(parse_number(word).value_or(0));
    return found;
}

} // namespace

void search_ahead_cached(const Image& kernel, const std::set<std::string>& names) {
    DebugInfo& debug = *kernel.dwarf();
    const std::string key = key_of_kernel(kernel);
    std::set<std::string> missing;
    for (const std::string& name : names)
        if (debug.searched_ahead.contains(name))
            continue;
        else if (const auto kept = key.empty() ? std::nullopt : read_cache(key + "uses " += name))
            debug.searched_ahead[name] = uses_from(*kept);
        else
            missing.insert(name);
    search_ahead(debug, missing);
    for (const std::string& name : missing)
        if (const auto found = debug.searched_ahead.find(name);
            !key.empty() && found != debug.searched_ahead.end())
            write_cache(key + "uses " += name,
                        fmt::format("{}\n{}", fmt::join(found->second.strings, " "),
                                    fmt::join(found->second.uses, " ")));
}

Probe cached_probe(const Spec& spec, const ResolverOptions& options, Catalog& catalog,
                   const std::function<Probe()>& resolve) {
    const std::string key = key_of_spec(spec, options, catalog);
    if (key.empty())
        return resolve();
    if (auto kept = read_probe(key, catalog)) {
        kept->has_glob = spec.point.names_several();
        return std::move(*kept);
    }
    const size_t warnings = warnings_given();
    Probe probe = resolve();
    if (warnings_given() == warnings && can_keep(probe, catalog))
        write_probe(key, probe, catalog);
    return probe;
}

std::optional<u64> cached_symbol(const std::string& name, Catalog& catalog,
                                 const std::function<std::optional<u64>()>& look_up) {
    const std::string kernel = key_of_kernel(catalog.kernel());
    const std::string key = kernel + "symbol " + name;
    if (const auto kept = kernel.empty() ? std::nullopt : read_cache(key))
        return parse_number(*kept);
    const auto address = look_up();
    if (!kernel.empty())
        write_cache(key, address ? std::to_string(*address) : "");
    return address;
}

} // namespace probec
