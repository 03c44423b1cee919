#pragma once

#include "probes/elf/module_files.h"
#include "probes/names/kernel_names.h"
#include "probes/resolver.h"
#include "probes/sites/find_candidates.h"

namespace probec {

// What a search of the catalog learned.
struct CatalogReport {
    SearchReport search;
    Image* first_image = nullptr;
    bool watches_modules = false;
    std::vector<std::string> without_dwarf; // titles of images that matched by symbol alone
    std::vector<std::string> not_loaded;    // modules that matched but are not loaded
};

// Knows which images there are, opens them once, and decides which to search for a spec.
class Catalog {
public:
    explicit Catalog(ResolverOptions options);

    using Visitor = std::function<void(Image&, const Candidate&)>;
    CatalogReport search(const Spec& spec, const Visitor& visit);
    // Searches one module that has just been loaded, if the spec can match in it.
    void search_loaded(const Spec& spec, const std::string& name, const Visitor& visit);

    Image& kernel();
    // Whether kernel() is the one that is running.
    bool is_running();
    // The same, without opening an image if the options tell.
    bool is_for_running_kernel() {
        return options_.traced || options_.kernel.empty() || is_running();
    }
    [[nodiscard]] bool has_program() const { return !options_.program.empty(); }
    std::string release();
    // The spec's program or module, if it or the options name one, and else the kernel.
    Image* image_for(const Spec& spec);
    // A quick test, which looks in no module that is neither loaded nor named.
    bool may_have_function(const Spec& spec);
    // Null if nothing is known about the module.
    Image* module(const std::string& name);
    Sources& sources() { return *sources_; }
    KernelNames& names() { return names_; }
    // A hint for the user on how to get debug info for `image`.
    [[nodiscard]] std::string debug_hint(const Image& image) const;

    std::set<std::string> expected_functions; // the kernel's next search looks for these too
    void search_for_expected();

private:
    struct Pass;

    CandidateSearch search_for(const Spec& spec);
    std::unique_ptr<Image> open_kernel();
    Image& program(const Spec& spec);
    std::string module_named_by(const Spec& spec);
    bool may_match(const std::string& name, const ProbePoint& point);
    // Continues a search from vmlinux into the modules, unless vmlinux settled it.
    CatalogReport search_modules(Pass& pass, const std::string& named);
    void search_loaded_as_named(const Spec& spec, const std::string& name, const Visitor& visit);
    void search_loaded_modules(Pass& pass);
    void search_other_modules(Pass& pass);

    ResolverOptions options_;
    KernelNames names_{options_, [this]() -> Image& { return kernel(); }};
    Lazy<std::unique_ptr<Image>> kernel_;
    Lazy<ModuleFiles> module_files_;
    Lazy<Sources> sources_;
    std::map<std::string, std::unique_ptr<Image>> images_;
    std::map<std::string, Image*> programs_; // by the user's names for them
    std::vector<std::unique_ptr<Image>> retired_;
};

} // namespace probec
