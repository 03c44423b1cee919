// libdebuginfod brings in libcurl and its dozens of libraries, so it is opened only when needed.

#include "probes/elf/debuginfod.h"

#include "common/base/fd.h"
#include "common/base/file.h"
#include "common/base/report.h"
#include "common/base/text.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fmt/core.h>

namespace probec {
namespace {

void* library() {
    static void* const handle = [] {
        void* opened = dlopen("libdebuginfod.so.1", RTLD_LAZY);
        if (opened == nullptr)
            warn("DEBUGINFOD_URLS is set, but libdebuginfod is not installed",
                 "install libdebuginfod1 to download debug info");
        return opened;
    }();
    return handle;
}

#define PROBEC_CALL(name) reinterpret_cast<decltype(&(name))>(dlsym(library(), #name))

int show_progress(debuginfod_client* client, long done, long total) {
    static_cast<Progress*>(PROBEC_CALL(debuginfod_get_user_data)(client))
        ->update(static_cast<u64>(done) >> 10, static_cast<u64>(std::max(total, 0L)) >> 10);
    return 0;
}

template <typename Find>
std::optional<std::string> download(const std::string& build_id, const std::string& what,
                                    Find find) {
    if (trim(environment("DEBUGINFOD_URLS")).empty() || build_id.empty() || library() == nullptr)
        return std::nullopt;
    debuginfod_client* client = PROBEC_CALL(debuginfod_begin)();
    if (client == nullptr)
        return std::nullopt;
    Progress progress(fmt::format("downloading {} (KiB)", what));
    PROBEC_CALL(debuginfod_set_user_data)(client, &progress);
    PROBEC_CALL(debuginfod_set_progressfn)(client, show_progress);
    char* path = nullptr;
    const int result = find(client, bytes_of(build_id).data(), &path);
    const Fd opened(result);
    const Handle<char, free> owner(path);
    if (const char* url = PROBEC_CALL(debuginfod_get_url)(client); opened && url != nullptr)
        inform(fmt::format("downloaded {} from {}", what, url));
    PROBEC_CALL(debuginfod_end)(client);
    if (!opened && result != -ENOENT)
        warn(fmt::format("cannot download {}: {}", what, errno_text(-result)),
             "check DEBUGINFOD_URLS, or unset it");
    return opened ? std::optional<std::string>(path) : std::nullopt;
}

} // namespace

std::optional<std::string> download_debug_file(const std::string& build_id,
                                               const std::string& what) {
    return download(build_id, "the debug info of " + what,
                    [](debuginfod_client* client, const u8* id, char** path) {
                        return PROBEC_CALL(debuginfod_find_debuginfo)(client, id, 0, path);
                    });
}

std::optional<std::string> download_source(const std::string& build_id, const std::string& path) {
    return download(build_id, path, [&](debuginfod_client* client, const u8* id, char** found) {
        return PROBEC_CALL(debuginfod_find_source)(client, id, 0, path.c_str(), found);
    });
}

} // namespace probec
