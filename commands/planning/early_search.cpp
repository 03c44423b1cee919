#include "commands/planning/early_search.h"

#include "common/base/cache.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "probes/sites/catalog.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace probec {
namespace {

// The first string of each SEC() and PROBE(), but for libbpf's sections of data.
std::vector<std::string> likely_specs(std::string_view source) {
    std::vector<std::string> specs;
    for (const std::string_view opening : {"SEC(\"", "PROBE(\""})
        for (size_t at = source.find(opening); at != npos; at = source.find(opening, at)) {
            at += opening.size();
            const std::string_view text = source.substr(at, source.find('"', at) - at);
            if (!text.starts_with('.') && text != "license" && text != "version" && text != "maps")
                specs.emplace_back(text);
        }
    return specs;
}

// It says and downloads nothing, since the parent will where that is needed.
[[noreturn]] void search_quietly(const std::vector<std::string>& specs,
                                 const ResolverOptions& options, const std::string& key) {
    try {
        std::ignore = freopen("/dev/null", "w", stderr);
        close(STDOUT_FILENO);
        unsetenv("DEBUGINFOD_URLS");
        Resolver resolver(options);
        for (const std::string& text : specs)
            try {
                resolver.expect(parse_spec(text, SpecSource::Section));
            } catch (const Error&) {
                continue;
            }
        resolver.catalog().search_for_expected();
        write_cache(key, "");
    } catch (...) {
        _exit(1);
    }
    _exit(0);
}

} // namespace

EarlySearch::EarlySearch(std::string_view source, const ResolverOptions& options) {
    const std::vector<std::string> specs = likely_specs(source);
    if (specs.empty() || !options.uses_cache || !options.program.empty() || !options.module.empty())
        return;
    const std::string kernel = options.kernel.empty() ? try_read_file("/proc/version").value_or("")
                                                      : file_signature(options.kernel);
    const std::string key = "searched early " + kernel + join(specs, "\n");
    if (read_cache(key))
        return;
    child_ = fork();
    if (child_ == 0)
        search_quietly(specs, options, key);
}

void EarlySearch::wait() {
    if (child_ > 0)
        waitpid(std::exchange(child_, 0), nullptr, 0);
}

void EarlySearch::stop() {
    if (child_ > 0)
        kill(child_, SIGKILL);
    wait();
}

} // namespace probec
