#include "commands/commands.h"
#include "commands/compile/standalone.h"
#include "commands/planning/compile_source.h"
#include "commands/planning/script.h"
#include "commands/planning/site_report.h"
#include "common/base/file.h"
#include "common/base/output.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/elf/elf_edit.h"
#include "common/kernel/version.h"
#include "compiler/object/format.h"
#include "compiler/object/stored_sites.h"
#include "loader/runtime.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

void store_probe(std::map<std::string, Probe>& stored, const Plan& plan, size_t index) {
    Probe& probe = stored[plan.probes[index].spec.text] = plan.probes[index].probe;
    for (const PlannedSite& planned : plan.sites) {
        const Target& target = *planned.site.target;
        if (planned.probe != index)
            continue;
        if (target.build_id.empty())
            fail(fmt::format("{} has no build ID, so sites in it cannot be stored",
                             target.name.empty() ? "the kernel" : target.name),
                 "link it with --build-id");
        probe.sites.push_back(planned.site);
    }
}

void resolve_for(StoredSites& stored, Script script, const ResolverOptions& target) {
    // Tracepoints and libbpf's sections need no debug info, and are found when the object is run.
    const auto all = std::exchange(script.sections, {});
    bool in_kernel = false;
    Resolver resolver(target);
    for (ScriptSection section : all) {
        section.spec = resolver.with_labels(section.spec);
        in_kernel |= section.spec.trigger.is_attached() && !probes_a_program(section.spec, target);
        if (section.spec.trigger.is_address())
            script.sections.push_back(section);
    }
    const Plan plan = script.sections.empty() ? Plan{} : plan_script(script, resolver);
    require_live_sites(plan);
    report_sites(plan, 0, false);
    if (in_kernel) {
        StoredKernel& kernel = stored.kernels.emplace_back(
            StoredKernel{resolver.kernel_release(), *resolver.kernel()});
        if (!resolver.kernel_build_id_address())
            fail("--resolve needs the kernel's image",
                 "install its debug info, or name its vmlinux with -k");
        for (const char* name : runtime_symbols)
            if (const auto address = resolver.kernel_symbol(name))
                kernel.symbols[name] = *address;
    }
    for (size_t i = 0; i < plan.probes.size(); i++)
        store_probe(probes_a_program(plan.probes[i].spec, target) ? stored.in_programs
                                                                  : stored.kernels.back().probes,
                    plan, i);
}

// Checks that LINUX_VERSION_CODE makes no difference: all kernels share one copy of the code.
void check_version_code(const Script& script, const BpfObject& object,
                        const CompileOptions& options, const std::string& kernel) {
    if (object.kernel_version == 0 || kernel.empty())
        return;
    ElfFile image(kernel);
    const u32 version = version_code_of(banner_of(image));
    if (version == object.kernel_version)
        return;
    const std::string versions =
        fmt::format("{} and {}", version_text(object.kernel_version), version_text(version));
    if (script.source.empty())
        warn(fmt::format("'{}' uses LINUX_VERSION_CODE, which differs between {}", script.path,
                         versions),
             "resolve its source, which is then checked for each kernel");
    else if (!compiles_alike(object, script.source, options.script, version))
        fail(fmt::format("LINUX_VERSION_CODE makes '{}' a different script for {}", script.path,
                         versions),
             "make an object for each kernel, or test 'extern int LINUX_KERNEL_VERSION __kconfig' "
             "in the handler");
}

std::vector<u8> resolved_object(Script script, const CompileOptions& options) {
    const BpfObject object = script.object.value();
    if (options.kernels.size() > 1 && !object.kernel_headers.empty())
        fail(fmt::format("the script uses the headers of {}, which describe no other kernel",
                         object.kernel_headers),
             "use \"vmlinux.h\", or make an object for each kernel");
    ResolverOptions target = options.script.resolver;
    StoredSites stored{target.program, target.module};
    script.object->sites.reset();
    for (const std::string& kernel :
         options.kernels.empty() ? std::vector{target.kernel} : options.kernels) {
        target.kernel = kernel;
        check_version_code(script, object, options, kernel);
        resolve_for(stored, script, target);
    }
    ElfEditor editor(object.name, object.bytes);
    if (const ElfFile file(object.name, object.bytes);
        const Section* old = file.section(object_format::sites_section))
        editor.rename(old->index, ".probec.replaced");
    editor.add(object_format::sites_section, bytes_of(encode_sites(stored)));
    return editor.finish();
}

std::vector<u8> standalone_object(Script script, const CompileOptions& options) {
    check_standalone(script);
    if (options.kernels.size() > 1 || !options.script.resolver.program.empty())
        fail("a standalone object is for one kernel, and for no program",
             "give -k once and leave out -x, or use --resolve");
    std::erase_if(script.sections,
                  [](const ScriptSection& section) { return !section.spec.trigger.records; });
    std::ranges::stable_sort(script.sections, {},
                             [](const ScriptSection& section) { return section.handler->line; });
    if (script.sections.empty())
        return script.object->bytes;
    for (ScriptSection& section : script.sections)
        section.spec.is_plain = true;
    Resolver resolver(options.script.resolver);
    const Plan plan = plan_script(script, resolver);
    require_live_sites(plan);
    report_sites(plan, 0, false);
    std::set<std::string> handlers;
    for (const PlannedProbe& probe : plan.probes)
        handlers.insert(probe.handler);
    return compile_source(script.source + standalone_source(script, plan, resolver), options.script,
                          nullptr, handlers);
}

CompileOptions settled(CompileOptions options) {
    if (!options.kernels.empty())
        options.script.resolver.kernel = options.kernels[0];
    options.script.resolver = with_build_tree(options.script.resolver);
    options.script.is_only_compiled = !options.resolves && !options.is_standalone;
    return options;
}

} // namespace

int compile_command(const CompileOptions& given) {
    const CompileOptions options = settled(given);
    if (options.prints_flags) {
        print(join(editor_flags(options.script), "\n") + '\n');
        return 0;
    }
    if (same_file(options.script.input, options.output))
        fail(fmt::format("the object would overwrite '{}'", options.script.input),
             "give -o another name");
    const Script script = read_script(options.script);
    write_file(options.output, options.resolves        ? resolved_object(script, options)
                               : options.is_standalone ? standalone_object(script, options)
                                                       : script.object.value().bytes);
    return 0;
}

} // namespace probec
