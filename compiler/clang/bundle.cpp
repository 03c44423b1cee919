#include "compiler/clang/bundle.h"

#include <llvm/Support/Path.h>

#include <cstring>

namespace probec {
namespace {

// Adds a bundled header to the in-memory file system only when Clang asks for it: there are about a
// thousand, and most are never included.
class BundleFileSystem : public llvm::vfs::ProxyFileSystem {
public:
    BundleFileSystem(const CompileRequest& request, const Attempt& attempt)
        : ProxyFileSystem(llvm::vfs::getRealFileSystem()), request_(request), attempt_(attempt) {
        static const std::string stop = std::string("#include \"") + absent_header + "\"\n";
        memory_.addFile(bundle + std::string("include/vmlinux.h"), 0,
                        llvm::MemoryBuffer::getMemBuffer(
                            attempt.kernel_types != nullptr ? *attempt.kernel_types : stop));
        memory_.addFile(precompiled_path, 0,
                        llvm::MemoryBuffer::getMemBuffer(attempt.precompiled, "", false));
    }

    llvm::ErrorOr<llvm::vfs::Status> status(const llvm::Twine& path) override {
        return enter(path) ? memory_.status(path) : ProxyFileSystem::status(path);
    }

    llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>>
    openFileForRead(const llvm::Twine& path) override {
        if (enter(path))
            return memory_.openFileForRead(path);
        auto file = ProxyFileSystem::openFileForRead(path);
        if (file && request_.may_read && !request_.may_read(path.str()))
            return std::make_error_code(std::errc::permission_denied);
        return file;
    }

    bool exists(const llvm::Twine& path) override { return static_cast<bool>(status(path)); }

private:
    // Returns whether `path` is under `bundle`, and if so adds that header to `memory_`. A
    // directory is created by adding its first file.
    bool enter(const llvm::Twine& path) {
        llvm::SmallString<128> whole;
        path.toVector(whole);
        if (!whole.starts_with(llvm::StringRef(bundle).drop_back())) {
            if (request_.on_lookup)
                request_.on_lookup(whole.str().str());
            return false;
        }
        llvm::sys::path::remove_dots(whole, true);
        const std::string_view wanted = whole.substr(std::strlen(bundle));
        for (const EmbeddedFile& file : bundled_headers())
            if (std::strncmp(file.name, wanted.data(), wanted.size()) == 0 &&
                (file.name[wanted.size()] == '\0' || file.name[wanted.size()] == '/')) {
                const auto text = changed_header(file, attempt_);
                memory_.addFile(bundle + std::string(file.name), 0,
                                text ? llvm::MemoryBuffer::getMemBufferCopy(*text)
                                     : llvm::MemoryBuffer::getMemBuffer(file.text()));
                break;
            }
        return true;
    }

    const CompileRequest& request_;
    const Attempt& attempt_;
    llvm::vfs::InMemoryFileSystem memory_;
};

} // namespace

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> file_system(const CompileRequest& request,
                                                            const Attempt& attempt) {
    return llvm::makeIntrusiveRefCnt<BundleFileSystem>(request, attempt);
}

} // namespace probec
