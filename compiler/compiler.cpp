// Scripts are written in several styles: libbpf's, with vmlinux.h or the UAPI headers, and perf's,
// with the kernel's own headers and hand-declared helpers. No one set of headers suits them all,
// and a script does not say which it wants. So the likeliest set is tried first, and its errors
// decide the next attempt. If all attempts fail, the one with the fewest errors is shown.

#include "compiler/compiler.h"

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/lazy.h"
#include "common/base/text.h"
#include "compiler/precompiled_headers.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

template <typename Function>
Function* library_function(const char* name) {
    // Look beside the executable, as in a build tree, and then in the installed directory.
    const std::string here = directory_of(real_path("/proc/self/exe"));
    std::string path = here + "/" PROBEC_CLANG_LIBRARY;
    if (!is_file(path))
        path = here + "/" PROBEC_LIBRARY_DIRECTORY "/" PROBEC_CLANG_LIBRARY;
    void* library = dlopen(path.c_str(), RTLD_LAZY);
    void* entry = library != nullptr ? dlsym(library, name) : nullptr;
    if (entry == nullptr)
        fail(fmt::format("cannot load the compiler: {}", dlerror()),
             "reinstall probec and Clang's libraries; compiled objects run without them");
    return reinterpret_cast<Function*>(entry);
}

// Whether the script includes a kernel header that the bundled UAPI headers cannot stand in for.
bool wants_kernel_headers(std::string_view source) {
    constexpr std::string_view enough[] = {"bpf/",           "uapi/",           "linux/types.h",
                                           "linux/bpf.h",    "linux/version.h", "linux/limits.h",
                                           "linux/socket.h", "asm/ptrace.h"};
    return std::ranges::any_of(split(source, '#'), [&](std::string_view directive) {
        directive = trim(directive.substr(0, directive.find_first_of(">\n")));
        const std::string_view name = directive.substr(directive.find('<') + 1);
        return directive.starts_with("include") && name.size() != directive.size() &&
               name.find('/') != std::string_view::npos &&
               std::ranges::none_of(enough, [&](auto start) { return name.starts_with(start); });
    });
}

bool may_use_perf_macros(std::string_view source) {
    return std::ranges::any_of(
        std::array{"probe", "license", "_map", "syscall_e"},
        [&](const char* name) { return source.find(name) != std::string_view::npos; });
}

// Whether vmlinux.h has an anonymous member written as "struct name;". That needs -fms-extensions:
// in standard C it declares no member.
bool embeds_tags(std::string_view types) {
    return std::ranges::any_of(std::array{"\tstruct ", "\tunion "}, [&](std::string_view start) {
        for (size_t at = types.find(start); at != std::string_view::npos;
             at = types.find(start, at + 1))
            if (const std::string_view rest = types.substr(at + start.size());
                is_identifier(rest.substr(0, rest.find(';'))))
                return true;
        return false;
    });
}

CompileResult run_clang(const CompileRequest& request, const Attempt& attempt) {
    static const auto run = library_function<decltype(probec_compile)>("probec_compile");
    CompileResult result;
    run(&request, &attempt, &result);
    if (result.failure)
        std::rethrow_exception(result.failure);
    return result;
}

// Reruns Clang until it reports no new name clashes or missing function bodies.
CompileResult compile_until_stable(const CompileRequest& request, Attempt& attempt) {
    attempt.types_embed_tags =
        attempt.kernel_types != nullptr && embeds_tags(*attempt.kernel_types);
    for (;;) {
        CompileResult result = run_clang(request, attempt);
        const size_t known = attempt.withdrawn.size() + attempt.bodies.size();
        attempt.withdrawn.merge(result.clashes);
        attempt.bodies.merge(result.missing_bodies);
        if (result.needs_kernel_types || attempt.withdrawn.size() + attempt.bodies.size() == known)
            return result;
    }
}

CompileResult with_named_types(const CompileRequest& request, bool without_macros) {
    std::string types = "#define __VMLINUX_H__\n";
    Attempt attempt{&types, false, without_macros, {}, {}, true};
    CompileResult listed = compile_until_stable(request, attempt);
    if (listed.errors != 0)
        return listed;
    types = request.kernel_types(&listed.names);
    attempt.only_lists_names = false;
    return compile_until_stable(request, attempt);
}

// vmlinux.h must come before every other header, so an attempt without it stops at its #include. It
// is then retried with only the types that the script names, and failing that with all types.
CompileResult settle_types(const CompileRequest& request, Attempt& attempt,
                           const Lazy<std::string>& all_types) {
    CompileResult result = compile_until_stable(request, attempt);
    if (!result.needs_kernel_types || attempt.kernel_types != nullptr)
        return result;
    if (!request.wants_all_types)
        if (result = with_named_types(request, attempt.without_perf_macros); result.errors == 0)
            return result;
    attempt = {&*all_types, false, attempt.without_perf_macros};
    result = compile_until_stable(request, attempt);
    // A script may declare a kfunc in its own way, so only those that it does not are added.
    const std::string functions = result.undeclared.empty() || !request.kernel_functions
                                      ? ""
                                      : request.kernel_functions(result.undeclared);
    if (functions.empty())
        return result;
    *all_types += functions;
    return compile_until_stable(request, attempt);
}

CompileResult try_each_header_set(const CompileRequest& request) {
    const Lazy<std::string> types([&] { return request.kernel_types(nullptr); });
    const bool has_headers = !request.kernel_directories.empty();
    const bool preferred = has_headers && wants_kernel_headers(request.source);
    std::optional<CompileResult> best;
    for (const bool without_macros : {false, true})
        for (const bool with_headers : {preferred, !preferred}) {
            if ((with_headers && (!has_headers || types.made())) ||
                (without_macros && !may_use_perf_macros(request.source)))
                continue;
            Attempt attempt{types.made() ? &*types : nullptr, with_headers, without_macros};
            CompileResult result = settle_types(request, attempt, types);
            result.attempt = attempt;
            if (result.errors == 0)
                return result;
            if (!best || result.errors < best->errors)
                best = std::move(result);
        }
    return std::move(*best);
}

bool may_have_probes(std::string_view source) {
    constexpr std::string_view name = "PROBE";
    for (size_t at = source.find(name); at != npos; at = source.find(name, at + 1))
        if ((at == 0 || !is_word(source[at - 1])) &&
            trim(source.substr(at + name.size(), 80)).starts_with('('))
            return true;
    return false;
}

// A PROBE changes what `current`, printk and others mean. A script that only mentions the word, or
// defines it itself, is compiled without those changes.
CompileResult compile_afresh(CompileRequest request) {
    CompileResult first = try_each_header_set(request);
    if (!request.has_probes || first.has_probes)
        return first;
    request.has_probes = false;
    CompileResult plain = try_each_header_set(request);
    return plain.errors <= first.errors || first.errors == 0 ? std::move(plain) : std::move(first);
}

} // namespace

std::span<const EmbeddedFile> compiler_headers() {
    std::span<const EmbeddedFile> headers;
    library_function<decltype(probec_headers)>("probec_headers")(&headers);
    return headers;
}

void check_compiler() {
    compiler_headers();
}

CompileResult compile(const CompileRequest& request) {
    CompileRequest likeliest = request;
    likeliest.has_probes = request.scope_of && may_have_probes(request.source);
    if (!request.uses_cache || request.kernel_directories.empty() ||
        !wants_kernel_headers(request.source))
        return compile_afresh(likeliest);
    PrecompiledHeaders headers(likeliest, run_clang);
    if (auto result = headers.compile())
        return std::move(*result);
    CompileResult result = compile_afresh(likeliest);
    headers.remember(result);
    return result;
}

} // namespace probec
