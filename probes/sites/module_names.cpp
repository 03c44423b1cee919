#include "probes/sites/module_names.h"

#include "common/base/cache.h"
#include "common/base/parallel.h"
#include "common/base/report.h"
#include "common/base/text.h"

#include <cstring>
#include <mutex>

namespace probec {
namespace {

// Stands for the index where some module keeps its names in other files, or cannot be read.
constexpr std::string_view any_name = "*";

// The distinct names, each followed by a NUL, as in a string table. Every module has the thousands
// of names of the kernel's headers, so this is a tenth of their size.
class NameTable {
public:
    void add(std::string_view strings) {
        std::vector<std::pair<u32, std::string_view>> hashed;
        for (const std::string_view name : split(strings, '\0'))
            hashed.emplace_back(static_cast<u32>(std::hash<std::string_view>()(name)), name);
        const std::scoped_lock lock(mutex_);
        for (const auto& [hash, name] : hashed) {
            // A slot has only the latest name with its hash, so a name may be added twice.
            u32& at = slots_[hash % slots_.size()];
            if (text.compare(at, name.size(), name) == 0 && text[at + name.size()] == '\0')
                continue;
            at = static_cast<u32>(text.size());
            text.append(name).push_back('\0');
        }
    }

    std::string text;

private:
    std::mutex mutex_;
    std::vector<u32> slots_ = std::vector<u32>(size_t{1} << 20);
};

std::string names_in(const std::vector<std::string>& paths) {
    Progress progress("indexing the names of all modules, for this and later runs");
    NameTable table;
    std::atomic<bool> is_whole = true;
    in_parallel(paths.size(), [&](size_t i) {
        progress.update(i, paths.size());
        try {
            ElfFile file(paths[i]);
            if (file.has_contents(".gnu_debugaltlink") || names_split_files(file))
                is_whole = false;
            table.add(text_of(
                file.contents(file.has_contents(".debug_info") ? ".debug_str" : ".strtab")));
        } catch (const std::exception&) {
            is_whole = false; // the search of that module says what is wrong with it
        }
    });
    return is_whole ? std::move(table.text) : std::string(any_name);
}

} // namespace

bool some_module_may_name(const ModuleFiles& files, const std::string& pattern) {
    const std::string prefix = literal_prefix(pattern);
    if (prefix.size() < sizeof(u32))
        return true; // so short a name may be in its DIE
    std::vector<std::string> paths;
    std::string key = "names of modules\n";
    for (const std::string& name : files.names())
        if (auto path = files.first_path(name)) {
            key += file_signature(*path) + '\n';
            paths.push_back(std::move(*path));
        }
    auto names = read_cache(key);
    if (!names)
        write_cache(key, names.emplace(names_in(paths)));
    return *names == any_name || has_string(bytes_of(*names), pattern);
}

} // namespace probec
