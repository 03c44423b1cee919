#include "common/base/text.h"
#include "probes/resolver.h"
#include "proof/proof.h"
#include "support/shell.h"

#include <fmt/core.h>

namespace probec::proof {

namespace {

constexpr std::string_view drivers = PROBEC_SOURCE_DIR "/tests/proof/libraries";

// As every x86-64 kernel with ftrace has. The linker must not see -p, or it adds a profiler.
constexpr const char* ftrace = "-Wp,-p -mfentry";

// As a distribution's kernel has them.
constexpr const char* hardening =
    "-fconserve-stack -fno-allow-store-data-races -fno-omit-frame-pointer "
    "-fno-optimize-sibling-calls "
    "-fno-jump-tables -falign-jumps=1 -falign-loops=1 -ftrivial-auto-var-init=zero "
    "-fstack-protector-strong -fcf-protection=branch -Wp,-p -mfentry";

// As CONFIG_KASAN_INLINE and CONFIG_KASAN_STACK have them. The shadow is kasan.c's.
constexpr const char* kasan =
    "-fsanitize=kernel-address -fasan-shadow-offset=0x200000000000 --param asan-stack=1 "
    "--param asan-globals=0 --param asan-instrumentation-with-call-threshold=10000 "
    "'" PROBEC_SOURCE_DIR "/tests/proof/libraries/kasan.c'";

// With those of the kernel's own options that bear on optimisation. Both builds must take the same
// paths, whatever the optimiser finds to be constant.
std::string options_for_linux() {
    const std::string source = testing::shell("'" PROBEC_SOURCE_DIR "/scripts/kernel-source' 6.1");
    return fmt::format("-std=gnu11 -fno-strict-aliasing -fno-strict-overflow "
                       "'-D__builtin_constant_p(x)=0' -fno-delete-null-pointer-checks "
                       "-mgeneral-regs-only -I'{0}/linux' "
                       "-I'{1}/tools/testing/radix-tree' -I'{1}/tools/include' -I'{1}' "
                       "-idirafter '{1}/include'",
                       drivers, trim(source));
}

} // namespace

const Compiler& compiler_named(std::string_view name) {
    static constexpr Compiler compilers[] = {
        {"gcc", "gcc-12", "-O2"},
        {"gcc-small", "gcc-12", "-Os"},
        {"gcc-checked", "gcc-12", "-O2", "-fsanitize=bounds-strict,shift -static-libubsan", "gcc"},
        {"gcc-ftrace", "gcc-12", "-O2", ftrace, "gcc"},
        {"gcc-14", gcc_14, "-O2"},
        {"gcc-14-hardened", gcc_14, "-O2", hardening, "gcc-14"},
        {"gcc-14-kasan", gcc_14, "-O2", kasan, "gcc-14"},
        {"gcc-newest", newest_gcc, "-O2"},
        {"clang", PROBEC_TEST_CLANG, "-O2"},
        {"clang-newest", newest_clang, "-O2"}};
    const auto* found = std::ranges::find(compilers, name, &Compiler::name);
    if (found == std::end(compilers))
        throw std::invalid_argument(fmt::format("libraries.cpp has no compiler {}", name));
    return *found;
}

void build_library(const Compiler& compiler, const std::string& library, const std::string& stem,
                   const std::string& rounds, const char* plain_options) {
    constexpr std::string_view generated = "error-paths-";
    std::string common = library.starts_with("linux/") ? options_for_linux() : "";
    std::string source = fmt::format("{}/{}.c", drivers, library);
    testing::shell(fmt::format("mkdir -p \"$(dirname '{}')\"", stem));
    if (library.starts_with(generated)) {
        source = stem + ".c";
        testing::write_text(source,
                            error_path_library(std::stoull(library.substr(generated.size()))));
        common = fmt::format("-fno-strict-aliasing -fno-strict-overflow -I'{}'", drivers);
    }
    const auto build = [&](const char* level, const char* options) {
        return testing::shell(
            fmt::format("{0} -w -g {1} {5} {6} -fPIE -pie '{2}' -o '{3}{1}' -lm && '{3}{1}' {4}",
                        compiler.command, level, source, stem, rounds, options, common));
    };
    if (const std::string output = build("-O0", plain_options);
        output.empty() || output != build(compiler.level, compiler.options))
        throw std::runtime_error(stem + " computes something else when it is optimised");
}

std::vector<std::string> library_functions(Resolver& resolver) {
    std::vector<std::string> names;
    for (const ListedFunction& function :
         resolver.list_functions(parse_spec("*", SpecSource::CommandLine)))
        if (!function.file.starts_with(drivers) && function.file.find("/usr/lib/") == npos &&
            function.file.find("/bits/") == npos)
            names.push_back(function.name);
    return names;
}

std::optional<u64> comparable_value(const Hit& hit, const std::string& name) {
    const auto value = hit.values.find(name);
    const auto argument = std::ranges::find(hit.origin->arguments, name, &Argument::name);
    return value != hit.values.end() && (argument->type->kind != ValueType::Kind::Pointer ||
                                         value->second == 0 || arena.contains(value->second))
               ? std::optional(value->second)
               : std::nullopt;
}

} // namespace probec::proof
