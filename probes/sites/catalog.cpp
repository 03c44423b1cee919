#include "probes/sites/catalog.h"

#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/running.h"
#include "common/kernel/version.h"
#include "probes/dwarf/name_search.h"
#include "probes/elf/debug_files.h"
#include "probes/site_cache.h"
#include "probes/sites/module_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace probec {
namespace {

void merge(SearchReport& total, const SearchReport& part) {
    total.name_exists |= part.name_exists;
    total.left_no_code |= part.left_no_code;
    total.file_exists |= part.file_exists;
    total.in_a_header |= part.in_a_header;
    total.is_global |= part.is_global;
    if (!total.line_before && !total.line_after) {
        total.line_before = part.line_before;
        total.line_after = part.line_after;
    }
    total.labels.insert(part.labels.begin(), part.labels.end());
    total.matched_lines.insert(part.matched_lines.begin(), part.matched_lines.end());
    if (!part.missing_source.empty())
        total.missing_source = part.missing_source;
}

bool is_symbol_of(const std::string& pattern, std::string_view symbol) {
    return symbol == pattern ||
           glob_matches(pattern, std::string(parse_symbol_name(symbol).function).c_str());
}

std::set<std::string> modules_with_symbol(const std::string& pattern) {
    std::set<std::string> modules;
    for_each_kernel_symbol([&](const KernelSymbol& symbol) {
        if (!symbol.module.empty() && is_symbol_of(pattern, symbol.name))
            modules.emplace(symbol.module);
        return true;
    });
    return modules;
}

// /proc/kallsyms lists a module's symbols only after 100,000 of the kernel's, so the module's file
// is tried first. Nullopt if that file is compressed, or of another build.
std::optional<bool> file_has_symbol(const std::string& path, const std::string& module,
                                    const std::string& pattern) {
    if (!path.ends_with(".ko") && !path.ends_with(".debug"))
        return std::nullopt;
    try {
        ElfFile file(path);
        if (!file.has_contents(".symtab") || file.build_id().empty() ||
            file.build_id() != module_build_id(module))
            return std::nullopt;
        const std::string prefix = literal_prefix(pattern);
        return std::ranges::any_of(Symbols(file).all(), [&](const Symbol& symbol) {
            return symbol.kind != Symbol::Kind::Undefined && begins_with(symbol.name, prefix) &&
                   is_symbol_of(pattern, symbol.name);
        });
    } catch (const Error&) {
        return std::nullopt;
    }
}

// With memory allocation profiling, kmalloc and the like are macros around functions such as
// kmalloc_noprof. Where that name is a macro too, the function is _kmalloc_noprof.
std::vector<Spec> with_profiling_names(const Spec& spec) {
    const std::string& name = spec.point.function;
    std::vector<Spec> all;
    if (!is_identifier(name))
        return all;
    const std::string unprofiled = name.ends_with("_noprof") ? name : name + "_noprof";
    if (unprofiled != name)
        all.emplace_back(spec).point.function = unprofiled;
    if (!name.starts_with('_'))
        all.emplace_back(spec).point.function = '_' + unprofiled;
    return all;
}

void check_version_of(const std::string& tree, u32 kernel_version) {
    if (const auto own = tree_version_code(tree); own && *own != kernel_version)
        warn(fmt::format("'{}' is the source of Linux {}, and the kernel is {}", tree,
                         version_text(*own), version_text(kernel_version)),
             "it is used only for functions whose lines fit the debug info, and even their text "
             "may differ");
}

// The first few units are enough: all of a kernel's C is compiled alike, and little assembly leads.
std::unique_ptr<Image> with_warnings_of_its_types(std::unique_ptr<Image> kernel) {
    constexpr size_t first_units = 8;
    const DebugInfo* debug = kernel->dwarf();
    for (const u64 offset :
         debug != nullptr ? debug->unit_offsets(first_units) : std::vector<u64>{}) {
        const auto root = debug->unit_at(offset);
        const bool is_reduced = root && std::strstr(string_of(*root, DW_AT_producer),
                                                    "-femit-struct-debug-baseonly") != nullptr;
        const bool is_shuffled = root && shuffles_structs(*root);
        if (is_reduced)
            warn("the kernel's debug info lacks most structs, and most variables' locations",
                 "build it without CONFIG_DEBUG_INFO_REDUCED");
        if (is_shuffled)
            warn("GCC shuffled some of the kernel's structs after it had described them, so "
                 "members cannot be read",
                 build_without_shuffling);
        if (is_reduced || is_shuffled)
            break;
    }
    return kernel;
}

bool has_function(const Image& image, const Spec& spec) {
    const std::string& name = spec.point.function;
    return !image.symbols().named(name).empty() ||
           (image.dwarf() != nullptr && may_have_name(image.dwarf()->file(), name) &&
            (!image.dwarf()->may_be_split() || !units_naming(*image.dwarf(), name).empty()));
}

} // namespace

// The state of one spec's search across the kernel, modules or a program.
struct Catalog::Pass {
    const Spec& spec;
    const Visitor& visit;
    CandidateSearch search;
    CatalogReport report;

    [[nodiscard]] bool matched() const {
        return report.search.name_exists || report.search.file_exists;
    }

    bool run(Image& image) {
        if (report.first_image == nullptr)
            report.first_image = &image;
        const SearchReport found = find_candidates(
            image, search, [&](const Candidate& candidate) { visit(image, candidate); });
        if (found.name_exists && image.dwarf() == nullptr)
            report.without_dwarf.push_back(image.title());
        merge(report.search, found);
        const bool any = found.name_exists || found.file_exists;
        report.watches_modules |= any && image.target()->kind == Target::Kind::Module;
        return any;
    }
};

Catalog::Catalog(ResolverOptions options)
    : options_(std::move(options)),
      kernel_([this] { return with_warnings_of_its_types(open_kernel()); }), module_files_([this] {
          return ModuleFiles(release(), kernel().code() != nullptr ? kernel().code()->path() : "");
      }),
      sources_([this] {
          std::vector<std::string> roots = options_.source_roots;
          if (const ElfFile* image = kernel_.made() ? kernel().code() : nullptr;
              image != nullptr && is_directory(directory_of(image->path()) + "/include/generated"))
              roots.insert(roots.end(),
                           {directory_of(image->path()) + "/source", directory_of(image->path())});
          for (const std::string& root : options_.source_roots)
              if (kernel_.made() && kernel().code() != nullptr)
                  check_version_of(root, version_code_of(banner_of(*kernel().code())));
          if (kernel_.made())
              roots.push_back(fmt::format("/lib/modules/{}/source", release()));
          return Sources(std::move(roots));
      }) {}

std::unique_ptr<Image> Catalog::open_kernel() {
    const Progress progress("opening the kernel's image");
    if (options_.kernel.empty()) {
        auto file = find_running_kernel();
        if (!file)
            return std::make_unique<Image>("", nullptr);
        return std::make_unique<Image>(Target::Kind::Kernel, "", Image::Files{std::move(file)});
    }
    auto image = std::make_unique<Image>(
        Target::Kind::Kernel, "", with_debug_file(std::make_unique<ElfFile>(options_.kernel)));
    const std::string& own = image->target()->build_id;
    if (options_.traced && (own.empty() || own != kernel_build_id()))
        fail(fmt::format("'{}' is from another build than the running kernel: its build ID is {}, "
                         "not {}",
                         options_.kernel, own.empty() ? "missing" : own, kernel_build_id()),
             "it would give wrong values; boot that kernel, or " + kernel_debug_hint());
    return image;
}

Image& Catalog::kernel() {
    return **kernel_;
}

bool Catalog::is_running() {
    return kernel().target()->build_id == kernel_build_id();
}

std::string Catalog::release() {
    return is_running() ? kernel_release() : release_of(banner_of(*kernel().code()));
}

std::string Catalog::debug_hint(const Image& image) const {
    if (image.is_program())
        return "build it with -g, install its debug package, or set DEBUGINFOD_URLS";
    if (image.kernel() != nullptr && image.kernel()->dwarf() != nullptr)
        return "name a copy that has debug info with -m PATH";
    return options_.kernel.empty() ? kernel_debug_hint() : "give -k a vmlinux that has DWARF";
}

Image& Catalog::program(const Spec& spec) {
    const std::string& name = spec.program.empty() ? options_.program : spec.program;
    if (const auto known = programs_.find(name); known != programs_.end())
        return *known->second;
    const auto path = find_user_file(name, options_.traced.value_or(Traced{}));
    if (!path) {
        Diagnostic missing =
            diagnose(fmt::format("there is no program or library '{}'", name), "give its path");
        if (!spec.program.empty())
            missing.span = spec.target_span;
        throw Error(missing);
    }
    const std::string real = real_path(*path);
    auto& image = images_[real];
    if (!image) {
        auto file = std::make_unique<ElfFile>(real);
        if (file->is_relocatable())
            fail(fmt::format("'{}' is not a linked program", name),
                 "name a program or a shared library; a module goes after -m");
        // The user may have named the program's separate debug file.
        Image::Files files{std::move(file)};
        if (is_file(name) && !same_file(name, real) && !files.code->has_contents(".debug_info") &&
            ElfFile(name).build_id() == files.code->build_id())
            files.debug =
                find_debug_file({name}, files.code->build_id(), fmt::format("'{}'", real));
        image = std::make_unique<Image>(Target::Kind::Program, real,
                                        files.debug ? std::move(files)
                                                    : with_debug_file(std::move(files.code)));
    }
    return *(programs_[name] = image.get());
}

std::string Catalog::module_named_by(const Spec& spec) {
    const auto name_of = [&](const std::string& given) {
        const bool is_path = given.find('/') != std::string::npos || is_file(given);
        return is_path && base_name(given).find(".ko") != std::string_view::npos
                   ? module_files_->add(given)
                   : module_name_of(given);
    };
    const std::string by_option = options_.module.empty() ? "" : name_of(options_.module);
    return spec.module.empty() ? by_option : name_of(spec.module);
}

Image* Catalog::module(const std::string& name) {
    const bool loaded = is_running() && module_is_loaded(name);
    const std::string build_id = loaded ? module_build_id(name) : "";
    auto& image = images_[fmt::format("module {} {}", name, build_id)];
    if (image && image->code() != nullptr)
        return image.get();
    if (image) // from kallsyms: stale after a reload, but may still be referred to
        retired_.push_back(std::move(image));
    Image::Files files = module_files_->open(name, build_id);
    if (!files.code && loaded && !module_files_->paths(name).empty())
        warn(fmt::format("ignoring '{}': it is from another build than the loaded module",
                         module_files_->paths(name)[0]),
             "reload the module, or name the file that was loaded with -m PATH");
    const bool has_dwarf = files.debug || (files.code && files.code->has_contents(".debug_info"));
    if (loaded && !has_dwarf)
        image = std::make_unique<Image>(name, &kernel());
    else if (files.code)
        image = std::make_unique<Image>(Target::Kind::Module, name, std::move(files), &kernel());
    return image.get();
}

Image* Catalog::image_for(const Spec& spec) {
    if (probes_a_program(spec, options_))
        return &program(spec);
    const std::string name = module_named_by(spec);
    return name.empty() || name == "vmlinux" ? &kernel() : module(name);
}

CandidateSearch Catalog::search_for(const Spec& spec) {
    return {spec.point, sources(), spec.inlines, false, &names_, !spec.is_plain};
}

bool Catalog::may_have_function(const Spec& spec) {
    const Image* image = image_for(spec);
    if (image == nullptr || !image->symbols().named(spec.point.function).empty())
        return image != nullptr;
    bool exists = false;
    if (image->dwarf() != nullptr && has_function(*image, spec))
        exists = find_candidates(*image_for(spec), {spec.point, sources()}, [](const Candidate&) {
                 }).name_exists;
    return exists || (!image->is_program() && is_running() &&
                      !modules_with_symbol(spec.point.function).empty());
}

// A filter that is far cheaper than opening the module, which relocates all of its DWARF.
bool Catalog::may_match(const std::string& name, const ProbePoint& point) {
    const std::vector<std::string> paths = module_files_->paths(name);
    if (paths.empty())
        return false;
    ElfFile file(paths[0]);
    if (!file.has_contents(".debug_info"))
        return !point.function.empty() &&
               std::ranges::any_of(Symbols(file).all(), [&](const Symbol& symbol) {
                   return symbol.is_function() && glob_matches(point.function, symbol.name);
               });
    if (!point.function.empty())
        return may_have_name(file, point.function.substr(0, point.function.find('.')));
    const Bytes names =
        file.contents(file.has_contents(".debug_line_str") ? ".debug_line_str" : ".debug_line");
    return text_of(names).find(base_name(point.file)) != std::string_view::npos;
}

void Catalog::search_loaded_modules(Pass& pass) {
    const ProbePoint& point = pass.spec.point;
    // Only DWARF shows where a header's function was inlined. Other functions have symbols.
    const bool by_dwarf =
        kernel().dwarf() != nullptr && (!pass.matched() || pass.report.search.in_a_header);
    pass.report.watches_modules |= pass.report.search.in_a_header;
    const std::vector<std::string> loaded = loaded_modules();
    const Lazy<std::set<std::string>> with_symbol(
        [&] { return modules_with_symbol(point.function); });
    Progress progress("searching loaded modules");
    for (const std::string& name : loaded) {
        progress.update(static_cast<u64>(&name - loaded.data()), loaded.size());
        const std::vector<std::string> paths = module_files_->paths(name);
        const bool is_debug_file = !paths.empty() && paths[0].find(debug_root) != std::string::npos;
        const auto has_symbol = [&] {
            const auto known =
                paths.empty() ? std::nullopt : file_has_symbol(paths[0], name, point.function);
            return known ? *known : with_symbol->contains(name);
        };
        const bool candidate =
            (by_dwarf && may_match(name, point)) || (!(by_dwarf && is_debug_file) && has_symbol());
        if (Image* image = candidate ? module(name) : nullptr)
            pass.run(*image);
    }
}

void Catalog::search_other_modules(Pass& pass) {
    const std::vector<std::string> names = module_files_->names();
    const std::string& function = pass.spec.point.function;
    if (options_.uses_cache && !function.empty() &&
        !some_module_may_name(*module_files_, function.substr(0, function.find('.'))))
        return;
    Progress progress(
        fmt::format("'{}' is not in the kernel proper; searching modules",
                    pass.spec.text.substr(pass.spec.point.span.begin, pass.spec.point.span.size)));
    for (const std::string& name : names) {
        progress.update(static_cast<u64>(&name - names.data()), names.size());
        if ((is_running() && module_is_loaded(name)) || !may_match(name, pass.spec.point))
            continue;
        if (Image* image = module(name); image != nullptr && pass.run(*image) && is_running())
            pass.report.not_loaded.push_back(name);
    }
}

void Catalog::search_for_expected() {
    const std::set<std::string> names = std::exchange(expected_functions, {});
    if (names.empty() || kernel().dwarf() == nullptr)
        return;
    if (options_.await_cache)
        options_.await_cache();
    if (options_.uses_cache)
        search_ahead_cached(kernel(), names);
    else
        search_ahead(*kernel().dwarf(), names);
}

CatalogReport Catalog::search(const Spec& spec, const Visitor& visit) {
    const Progress progress("searching the debug info");
    const bool in_program = probes_a_program(spec, options_);
    Image& first = in_program ? program(spec) : kernel();
    Pass pass{spec, visit, search_for(spec)};
    const std::string named = in_program ? "" : module_named_by(spec);
    if (!in_program && (named.empty() || named == "vmlinux")) {
        if (is_identifier(spec.point.function))
            expected_functions.insert(spec.point.function);
        search_for_expected();
    }
    if (!named.empty() && named != "vmlinux") {
        Image* image = module(named);
        if (image == nullptr) {
            const std::vector<std::string> known = module_files_->names();
            const std::string hint = suggest(named, {known.begin(), known.end()});
            fail_at(spec.module.empty() ? spec.point.span : spec.target_span,
                    fmt::format("there is no module '{}'", named),
                    hint.empty() ? "give the path of its .ko file" : hint);
        }
        if (pass.run(*image) && is_running() && !module_is_loaded(named))
            pass.report.not_loaded.push_back(named);
        return pass.report;
    }
    if (!pass.run(first) && !in_program)
        for (const Spec& renamed : with_profiling_names(spec))
            if (has_function(first, renamed))
                if (Pass other{renamed, visit, search_for(renamed)}; other.run(first))
                    return search_modules(other, named);
    return in_program ? pass.report : search_modules(pass, named);
}

CatalogReport Catalog::search_modules(Pass& pass, const std::string& named) {
    const Spec& spec = pass.spec;
    const SearchReport& found = pass.report.search;
    const bool is_address = spec.point.function.empty() && spec.point.offset;
    const bool settled =
        pass.matched() && found.is_global && !found.in_a_header && !is_glob(spec.point.function);
    if (!named.empty() || is_address || settled)
        return pass.report;
    if (is_running())
        search_loaded_modules(pass);
    // Without debug files, this would decompress every module for each misspelt name.
    if (!pass.matched() && kernel().dwarf() != nullptr)
        search_other_modules(pass);
    return pass.report;
}

void Catalog::search_loaded(const Spec& spec, const std::string& name, const Visitor& visit) {
    for (const Spec& renamed : with_profiling_names(spec))
        if (has_function(kernel(), renamed))
            search_loaded_as_named(renamed, name, visit);
    search_loaded_as_named(spec, name, visit);
}

void Catalog::search_loaded_as_named(const Spec& spec, const std::string& name,
                                     const Visitor& visit) {
    const std::string named = module_named_by(spec);
    const bool reached = named.empty() ? may_match(name, spec.point) ||
                                             modules_with_symbol(spec.point.function).contains(name)
                                       : named == name;
    Pass pass{spec, visit, search_for(spec)};
    if (Image* image = reached ? module(name) : nullptr)
        pass.run(*image);
}

} // namespace probec
