#include "compiler/compiler.h"

#include "base/error.h"
#include "base/file.h"

#include <dlfcn.h>
#include <fmt/core.h>

namespace probec {
namespace {

decltype(&probec_compile) open_library() {
    // Where it is in a build tree, and then once installed.
    const std::string here = directory_of(real_path("/proc/self/exe"));
    std::string path = here + "/" PROBEC_CLANG_LIBRARY;
    if (!is_file(path))
        path = here + "/" PROBEC_LIBRARY_DIRECTORY "/" PROBEC_CLANG_LIBRARY;
    void* library = dlopen(path.c_str(), RTLD_LAZY);
    void* entry = library != nullptr ? dlsym(library, "probec_compile") : nullptr;
    if (entry == nullptr)
        fail(fmt::format("cannot load the compiler: {}", dlerror()),
             "reinstall probec and Clang's libraries; compiled objects run without them");
    return reinterpret_cast<decltype(&probec_compile)>(entry);
}

} // namespace

CompileResult compile(const CompileRequest& request) {
    static const auto run_clang = open_library();
    CompileResult result;
    run_clang(&request, nullptr, &result);
    // vmlinux.h has to come before every other header, so the first attempt stops at its #include.
    if (result.needs_kernel_types) {
        const std::string types = request.kernel_types();
        result = {};
        run_clang(&request, &types, &result);
    }
    return result;
}

} // namespace probec
