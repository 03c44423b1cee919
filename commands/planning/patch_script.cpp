#include "commands/planning/patch_script.h"

#include "commands/planning/placement.h"
#include "common/base/file.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "compiler/target.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

std::vector<std::string> source_trees(const std::string& patch, const ResolverOptions& options,
                                      const std::string& release) {
    std::vector<std::string> roots = options.source_roots;
    // Git's paths are from the top of the tree, wherever in it git was run.
    for (std::string folder = real_path("."); folder.size() > 1; folder = directory_of(folder))
        roots.push_back(folder);
    for (const std::string& file : {patch, options.module, options.program, options.kernel})
        if (is_file(file))
            roots.insert(roots.end(), {directory_of(file), directory_of(file) + "/source"});
    roots.push_back(fmt::format("/lib/modules/{}/source", release));
    return roots;
}

// The root, and the file's path from there.
std::pair<std::string, std::string> find_source(const FilePatch& patch,
                                                const std::vector<std::string>& roots) {
    std::vector<std::string> paths;
    for (const std::string& path : {patch.old_path, patch.new_path})
        if (path.ends_with(".c") || path.ends_with(".h"))
            paths.insert(paths.end(), {path.substr(path.find('/') + 1), path});
    for (const std::string& root : roots)
        for (const std::string& path : paths)
            if (is_file(root + '/' + path))
                return {root, path};
    for (const std::string& path : paths)
        if (path.starts_with('/') && is_file(path))
            return {directory_of(path), std::string(base_name(path))};
    Diagnostic error =
        paths.empty()
            ? diagnose(fmt::format("'{}' is not C source", patch.new_path),
                       "leave it out; a patch can only add statements")
            : diagnose(fmt::format("a patch needs the source, and '{}' was not found", paths[0]),
                       "run probec in the source tree, or name that with --source DIR");
    error.position = {patch.patch_name, patch.place};
    throw Error(error);
}

// The text of a file in the same folder that includes this one, as build_policy.c does deadline.c.
std::string includer_of(const std::string& path) {
    for (const std::string& name : list_directory(directory_of(path)))
        if (std::string text = name.ends_with(".c")
                                   ? try_read_file(directory_of(path) + '/' + name).value_or("")
                                   : "";
            text.find(fmt::format("include \"{}\"", base_name(path))) != npos)
            return text;
    return "";
}

bool compiles(CompileRequest request, const PatchedFile& file, const PlacedAddition& placed,
              Resolver& resolver) {
    const auto scope = resolver.scope_of(parse_spec(placed.point, SpecSource::Probe));
    request.path = file.path + ".trial";
    request.source = includes_of(file) + script_for(file, {placed});
    request.clang_options.insert(request.clang_options.end(), {"-idirafter", file.root});
    request.scope_of = [&](const std::string&, const std::string&, u64) { return scope.get(); };
    return compile(request).errors == 0;
}

// A line that was added and then blamed is shown, as the compiler's are.
void show_line(Diagnostic& diagnostic, const Lines& lines) {
    if (diagnostic.position && diagnostic.position->line - 1 < lines.size())
        diagnostic.position->text = lines[diagnostic.position->line - 1];
}

} // namespace

PatchScript script_for_patch(const std::string& name, std::string_view patch,
                             const ScriptOptions& options, Resolver& resolver) {
    const ResolverOptions& target = options.resolver;
    const CompileRequest request =
        request_for_target(target.kernel, !target.program.empty(), target.compiler);
    const std::vector<std::string> roots =
        source_trees(options.input, target, request.kernel_release);
    PatchScript script;
    std::string bodies;
    size_t refusals = 0;
    size_t probes = 0;
    for (const FilePatch& file : parse_patch(name, patch)) {
        const auto [root, path] = find_source(file, roots);
        const std::string whole = fmt::format("{}/{}", root, path);
        const FileVersions versions =
            both_versions(file, whole, lines_of(read_file(whole, limits::script_bytes)));
        const std::string old_text = join(versions.before, "\n");
        const std::string new_text = join(versions.after, "\n");
        const std::vector<Token> old_tokens = tokenise(old_text);
        const std::vector<Token> new_tokens = tokenise(new_text);
        const Statement before = parse_file(old_tokens);
        const Statement after = parse_file(new_tokens);
        const std::vector<Addition> additions = find_additions(path, before, after);
        const std::string includer = includer_of(whole);
        const std::vector<Token> includer_tokens = tokenise(includer);
        const std::string_view file_name = base_name(path);
        PatchedFile patched{root,
                            path,
                            new_tokens,
                            std::string(file_name.substr(0, file_name.size() - 2)),
                            includer_tokens,
                            target.program.empty() && !request.kernel_directories.empty()};
        Placement placement = place(additions,
                                    {path, std::make_shared<const Lines>(versions.before),
                                     [&](const PlacedAddition& placed) {
                                         return compiles(request, patched, placed, resolver);
                                     }},
                                    resolver);
        for (Diagnostic& refusal : placement.refusals) {
            show_line(refusal, versions.after);
            report_verbatim(render(refusal, "error"));
        }
        refusals += placement.refusals.size();
        for (const PlacedAddition& placed : placement.placed) {
            probes += placed.point.empty() ? 0U : 1U;
            if (!placed.tests.empty())
                inform(fmt::format("{}:{}: this path has no site of its own, so the probe repeats "
                                   "the test on line {}",
                                   path, placed.addition->statements[0]->tokens[0].line,
                                   placed.tests[0].condition[0].line));
        }
        patched.module = placement.module.empty() ? patched.module : placement.module;
        script.source += includes_of(patched);
        bodies += script_for(patched, placement.placed);
        script.clang_options.insert(script.clang_options.end(), {"-idirafter", root});
    }
    if (refusals != 0)
        throw AlreadyReported{};
    if (probes == 0)
        fail(fmt::format("'{}' adds no statement to a function", name),
             "add one, such as a pr_info()");
    script.source += bodies;
    return script;
}

} // namespace probec
