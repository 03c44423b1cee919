#pragma once

#include "common/base/ints.h"

#include <optional>
#include <string>
#include <vector>

namespace probec {

// Owns an mmap() region.
class Mapping {
public:
    Mapping() = default;
    // MAP_PRIVATE: writes change this copy, never the file.
    static Mapping of_file(const std::string& path, bool writable = true);
    static Mapping shared(int fd, size_t size, size_t offset = 0, bool writable = true);
    Mapping(Mapping&& other) noexcept;
    Mapping& operator=(Mapping&& other) noexcept;
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping();

    [[nodiscard]] std::span<u8> bytes() const { return bytes_; }

private:
    std::span<u8> bytes_;
};

// Refuses a file of more than `limit` bytes without reading the rest.
std::string read_file(const std::string& path, size_t limit);
// Returns nullopt if the file cannot be read.
std::optional<std::string> try_read_file(const std::string& path);
// Replaces `path` only once all of `bytes` is written.
void write_file(const std::string& path, Bytes bytes);

bool is_file(const std::string& path);
bool is_directory(const std::string& path);
// In nanoseconds since 1970, or 0 if there is no such file.
u64 modification_time(const std::string& path);
bool same_file(const std::string& a, const std::string& b);
// Like realpath(), but returns `path` unchanged if it does not exist or resolves to a different
// file, as /proc symlinks do for a container's files and for deleted files.
std::string real_path(const std::string& path);
std::string directory_of(std::string_view path);
std::string_view base_name(std::string_view path);
// Returns sorted names, or none if the directory cannot be read.
std::vector<std::string> list_directory(const std::string& path);
// Sorted paths of all files below `path`. Links to directories are not followed.
std::vector<std::string> list_tree(const std::string& path);
// Searches $PATH for a command, as a shell does.
std::optional<std::string> find_program(const std::string& name);
std::string environment(const char* name);

} // namespace probec
