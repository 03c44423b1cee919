#pragma once

#include "probes/elf/image.h"
#include "probes/elf/source_file.h"

namespace probec {

// The text of source files, where they can be found.
class Sources {
public:
    explicit Sources(std::vector<std::string> roots) : roots_(std::move(roots)) {}

    // The lines of the file that `image`'s DWARF calls `path`; none if it cannot be found.
    const std::vector<std::string>& lines(const Image& image, const std::string& path);
    // The same as tokens. Null if the file would have to be downloaded.
    const SourceFile* local_file(const Image& image, const std::string& path);
    // Where that file is on this machine.
    std::optional<std::string> find_locally(const std::string& path);
    // The file_signature() of the local file for `path`.
    std::string signature_of(const std::string& path);
    // The paths that were asked for so far, each with the signature that it had then.
    [[nodiscard]] const std::map<std::string, std::string>& looked_for() const {
        return looked_for_;
    }

private:
    [[nodiscard]] std::optional<std::string> search_roots(const std::string& path) const;

    std::vector<std::string> roots_;
    std::map<std::string, std::string> looked_for_;
    std::map<std::string, std::vector<std::string>> read_;
    std::map<std::string, std::unique_ptr<SourceFile>> tokenised_;
};

} // namespace probec
