#pragma once

#include "base/file.h"
#include "loader/bpf/shared.h"
#include "loader/bpf_object.h"

#include <functional>

namespace probec {

// Gives the run-time address of one of the kernel's own symbols, if it can be known.
using KernelSymbolLookup = std::function<std::optional<u64>(const std::string&)>;

struct RuntimeOptions {
    bool follows_command = false;
    std::vector<int> pids;
    u32 buffer_bytes = 0;
    u64 payload_bytes = 0;
    bool has_returns = false;
    bool watches_modules = false;
    KernelSymbolLookup kernel_symbol; // empty where no site is in the kernel
};

// The loaded half of bpf/runtime.c: the switch, the filter, the ring buffer and the counters.
class Runtime {
public:
    explicit Runtime(const RuntimeOptions& options);

    [[nodiscard]] const Body& routine(const std::string& name) const { return object_.body(name); }
    // Shared with the kernel, and with a child until it runs its command.
    [[nodiscard]] volatile probec_state& state() const;

    // Becomes readable when the buffer is filling up. Look at least every few hundredths of a
    // second regardless.
    [[nodiscard]] int wake_descriptor() const;
    // Passes on up to `most` waiting records, and says whether there may be more.
    bool read_records(const std::function<void(Bytes)>& receive, size_t most);

private:
    void configure(const RuntimeOptions& options);
    void attach(const char* program, const char* tracepoint);
    void seed(const std::vector<int>& pids);

    LibbpfObject object_;
    Mapping state_;
    std::vector<Fd> links_;
    const std::function<void(Bytes)>* receive_ = nullptr;
    size_t budget_ = 0;
    std::exception_ptr failure_;
    Handle<ring_buffer, ring_buffer__free> ring_;
};

} // namespace probec
