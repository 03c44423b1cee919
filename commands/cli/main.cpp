#include "commands/commands.h"
#include "common/base/interrupt.h"
#include "common/base/report.h"

#include "loader/environment.h"
#include <bpf/libbpf.h>
#include <malloc.h>

int main(int count, char** values) {
    using namespace probec;
    constexpr int failure_status = 1;
    constexpr int interrupted_status = 128 + SIGINT;
    libbpf_set_print(nullptr);
    raise_limits();
    // Have malloc keep freed memory, so that the next DWARF unit or batch of events need not fault.
    constexpr int kept_bytes = 32 << 20;
    mallopt(M_MMAP_THRESHOLD, kept_bytes);
    mallopt(M_TRIM_THRESHOLD, kept_bytes);
    mallopt(M_TOP_PAD, 1 << 20);
    try {
        return dispatch({values + std::min(count, 1), values + count});
    } catch (const Error& error) {
        report_verbatim(render(error.diagnostic, "error"));
    } catch (const Shortage& shortage) {
        report_verbatim(render(shortage.diagnostic, "error"));
    } catch (const Interrupted&) {
        inform("stopped before tracing began");
        release_signals();
        return interrupted_status; // reached only if the signal is ignored
    } catch (const AlreadyReported&) {
        return failure_status;
    } catch (const std::bad_alloc&) {
        report_verbatim("probec: error: out of memory\nnote: narrow the probe, or free some\n");
    } catch (const std::exception& fault) {
        report_verbatim(
            render(diagnose(fault.what(), "this is a fault in probec; please report it"),
                   "internal error"));
    }
    return failure_status;
}
