#include "probes/names/predefined_macros.h"

#include "common/base/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

std::string undefined(std::string_view names) {
    std::string text;
    for (const std::string_view name : words(names))
        text += fmt::format("#undef {}\n", name);
    return text;
}

// From a DW_AT_producer such as "GNU C11 14.2.0 -O2".
std::string gcc_macros(std::string_view producer) {
    const auto parts = words(producer);
    const auto release = split(parts.size() > 2 ? parts[2] : "", '.');
    std::string text = undefined("__clang__");
    if (release.size() != 3)
        return text;
    text += fmt::format("#define __GNUC__ {}\n#define __GNUC_MINOR__ {}\n"
                        "#define __GNUC_PATCHLEVEL__ {}\n",
                        release[0], release[1], release[2]);
    for (const auto& [standard, date] :
         {std::pair("C99", 199901), std::pair("C11", 201112), std::pair("C17", 201710)})
        if (parts[1] == standard)
            text += fmt::format("#define __STDC_VERSION__ {}L\n", date);
    return text;
}

} // namespace

std::string prelude_of(const Function& function) {
    std::string text =
        undefined("__ASSEMBLY__ __ASSEMBLER__ __cplusplus __CHECKER__ __GENKSYMS__ __BINDGEN__ "
                  "_MSC_VER __INTEL_COMPILER __OPTIMIZE__ __x86_64__ __aarch64__ __i386__ __arm__ "
                  "__ia64__ __ILP32__") +
        fmt::format("#define __{}__ 1\n#define __linux__ 1\n#define __SIZEOF_INT128__ 16\n",
                    function.image.arch().gnu_name) +
        (function.unit.by_gcc ? gcc_macros(string_of(function.unit.root, DW_AT_producer))
                              : "#define __clang__ 1\n") +
        (function.is_optimised() ? "#define __OPTIMIZE__ 1\n" : "");
    if (function.image.is_program())
        return text;
    // The first four are for code that is linked into no kernel.
    return text +
           undefined("__GENERATING_BOUNDS_H COMPILE_OFFSETS BUILD_VDSO BUILD_VDSO32_64 MODULE") +
           (function.image.kernel() != nullptr ? "#define MODULE 1\n" : "") +
           R"(#define __KERNEL__ 1
#include <linux/kconfig.h>
#ifndef CONFIG_KASAN
#undef __SANITIZE_ADDRESS__
#undef __SANITIZE_HWADDRESS__
#endif
#ifndef CONFIG_KCSAN
#undef __SANITIZE_THREAD__
#endif
#ifndef CONFIG_WARN_CONTEXT_ANALYSIS
#undef WARN_CONTEXT_ANALYSIS
#endif
#include <linux/compiler_types.h>
)";
}

// NOTRACE is one, but it only empties the functions of tracepoints, which then make no calls.
bool is_never_a_flag(std::string_view name) {
    if (name.ends_with("__") || name.starts_with("__has_"))
        return false;
    return std::ranges::any_of(name, [](char c) { return c >= 'a'; }) ||
           matches_one_of(name,
                          "ARCH_HAS_* __ARCH_* __HAVE_ARCH_* __UAPI_DEF_* __PAGETABLE_* "
                          "*_IN_PAGE_FLAGS WANT_PAGE_VIRTUAL __*_ENDIAN __*_ENDIAN_BITFIELD "
                          "TIF_* WARN_ON* USE_TYPEOF_UNQUAL HAVE_ARCH_* ACPI_USE_* "
                          "__READ_ONCE _LINUX_TRACEPOINT_H _TRACE_*_H DECLARE_TRACE TRACE_EVENT "
                          "CREATE_TRACE_POINTS TRACE_HEADER_MULTI_READ PARAMS NOTRACE");
}

} // namespace probec
