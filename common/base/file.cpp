#include "common/base/file.h"

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

namespace probec {
namespace {

namespace fs = std::filesystem;

Fd open_to_read(const std::string& path, int flags = 0) {
    Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | flags));
    if (fd)
        return fd;
    check_shortage(path);
    fail_errno(fmt::format("cannot open '{}'", path), "check the path and its permissions");
}

bool write_all(const Fd& fd, Bytes bytes) {
    while (!bytes.empty()) {
        const ssize_t written = write(fd.get(), bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR)
            return false;
        bytes = bytes.subspan(static_cast<size_t>(std::max<ssize_t>(written, 0)));
    }
    return true;
}

} // namespace

Mapping Mapping::of_file(const std::string& path, bool writable) {
    const Fd fd = open_to_read(path, O_NONBLOCK);
    struct stat status{};
    if (fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode))
        fail(fmt::format("'{}' is not a regular file", path), "name the file itself");
    Mapping mapping;
    const auto size = static_cast<size_t>(status.st_size);
    if (size == 0)
        return mapping;
    void* start = mmap(nullptr, size, PROT_READ | (writable ? PROT_WRITE : 0),
                       MAP_PRIVATE | MAP_NORESERVE, fd.get(), 0);
    if (start == MAP_FAILED) {
        check_shortage(path);
        fail_errno(fmt::format("cannot map '{}'", path), "copy it to a local file system");
    }
    mapping.bytes_ = {static_cast<u8*>(start), size};
    return mapping;
}

Mapping Mapping::shared(int fd, size_t size, size_t offset, bool writable) {
    void* start = mmap(nullptr, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd,
                       static_cast<off_t>(offset));
    if (start == MAP_FAILED)
        fail_errno("cannot map a buffer of the kernel's",
                   errno == ENOMEM ? "lower --buffer-size"
                                   : "try again; -v shows whether libbpf misjudged the kernel");
    Mapping mapping;
    mapping.bytes_ = {static_cast<u8*>(start), size};
    return mapping;
}

Mapping::Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
}

Mapping::~Mapping() {
    if (!bytes_.empty())
        munmap(bytes_.data(), bytes_.size());
}

std::string read_file(const std::string& path, size_t limit) {
    const Fd fd = open_to_read(path);
    std::string text;
    char block[1 << 16];
    for (;;) {
        const ssize_t got = read(fd.get(), block, sizeof block);
        if (got == 0)
            return text;
        if (got < 0 && errno != EINTR)
            fail_errno(fmt::format("cannot read '{}'", path), "name a readable file");
        text.append(block, static_cast<size_t>(std::max<ssize_t>(got, 0)));
        if (text.size() > limit)
            fail(fmt::format("'{}' is larger than the limit of {} MiB", path, limit >> 20),
                 "check that it is the file you meant");
    }
}

std::optional<std::string> try_read_file(const std::string& path) {
    if (access(path.c_str(), F_OK) != 0 && errno == ENOENT)
        return std::nullopt; // far quicker than a throw
    try {
        return read_file(path, size_t{1} << 28);
    } catch (const Error&) {
        return std::nullopt;
    }
}

void write_file(const std::string& path, Bytes bytes) {
    // Renaming over a device or a pipe would replace it.
    struct stat status{};
    const bool in_place = stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
    const std::string target = in_place ? path : real_path(path);
    const std::string draft = in_place ? path : fmt::format("{}.{}.tmp", target, getpid());
    const Fd fd(
        open(draft.c_str(), O_WRONLY | O_CLOEXEC | (in_place ? 0 : O_CREAT | O_EXCL), 0666));
    if (fd && write_all(fd, bytes) && (in_place || rename(draft.c_str(), target.c_str()) == 0))
        return;
    const int cause = errno;
    if (fd && !in_place)
        unlink(draft.c_str());
    fail(fmt::format("cannot write '{}': {}", path, errno_text(cause)),
         "choose a file in a writable directory with free space");
}

bool is_file(const std::string& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored);
}

bool is_directory(const std::string& path) {
    std::error_code ignored;
    return fs::is_directory(path, ignored);
}

u64 modification_time(const std::string& path) {
    struct stat status{};
    return stat(path.c_str(), &status) != 0
               ? 0
               : static_cast<u64>((status.st_mtim.tv_sec * 1'000'000'000) + status.st_mtim.tv_nsec);
}

bool same_file(const std::string& a, const std::string& b) {
    std::error_code ignored;
    return fs::equivalent(a, b, ignored);
}

std::string real_path(const std::string& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    return error || !same_file(path, real) ? path : real.string();
}

std::string directory_of(std::string_view path) {
    const size_t slash = path.rfind('/');
    if (slash == std::string_view::npos)
        return ".";
    return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string_view base_name(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

std::vector<std::string> list_directory(const std::string& path) {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator it(path, error); !error && it != end(it); it.increment(error))
        names.push_back(it->path().filename());
    errno = error.value();
    check_shortage(path);
    std::ranges::sort(names);
    return names;
}

std::vector<std::string> list_tree(const std::string& path) {
    std::vector<std::string> paths;
    std::error_code error;
    std::error_code ignored;
    fs::recursive_directory_iterator it(path, fs::directory_options::skip_permission_denied, error);
    for (; !error && it != end(it); it.increment(error))
        if (it->is_regular_file(ignored))
            paths.push_back(it->path());
    std::ranges::sort(paths);
    return paths;
}

std::optional<std::string> find_program(const std::string& name) {
    if (name.find('/') != std::string::npos)
        return is_file(name) ? std::optional(name) : std::nullopt;
    std::string search = environment("PATH");
    if (search.empty())
        search = "/usr/bin:/bin";
    for (const std::string_view directory : split(search, ':')) {
        std::string path = fmt::format("{}/{}", directory.empty() ? "." : directory, name);
        if (is_file(path) && access(path.c_str(), X_OK) == 0)
            return path;
    }
    return std::nullopt;
}

std::string environment(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

} // namespace probec
