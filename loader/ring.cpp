#include "loader/ring.h"

#include "common/base/error.h"
#include "loader/environment.h"

#include "loader/wrapped.h"
#include <linux/bpf.h>
#include <sys/epoll.h>

namespace probec {
namespace {

template <typename T>
T load_acquire(const u8* at) {
    return __atomic_load_n(reinterpret_cast<const T*>(at), __ATOMIC_ACQUIRE);
}

} // namespace

Ring::Ring(int map, size_t bytes) {
    const auto page = static_cast<size_t>(getpagesize());
    own_position_ = Mapping::shared(map, page);
    shared_ = Mapping::shared(map, page + bytes, page, false);
    records_ = shared_.bytes().subspan(page);
    // poll() on the map itself is ready whenever there is a record, even without a wake-up.
    waker_ = Fd(epoll_create1(EPOLL_CLOEXEC));
    if (epoll_event wanted{EPOLLIN, {}};
        !waker_ || epoll_ctl(waker_.get(), EPOLL_CTL_ADD, map, &wanted) != 0)
        fail_for_call("cannot watch the event buffer");
}

bool Ring::read(const Receiver& receive) {
    return consume(receive, true) == 0;
}

u64 Ring::read_past_unfinished(const Receiver& receive) {
    return consume(receive, false);
}

u64 Ring::consume(const Receiver& receive, bool stops_at_unfinished) {
    auto* const published = reinterpret_cast<u64*>(own_position_.bytes().data());
    const auto end = load_acquire<u64>(shared_.bytes().data());
    const u64 mask = records_.size() - 1;
    u64 position = *published;
    u64 unfinished = 0;
    std::vector<u8> joined;
    while (position != end) {
        const auto header = load_acquire<u32>(&records_[position & mask]);
        const bool is_busy = (header & BPF_RINGBUF_BUSY_BIT) != 0;
        unfinished += is_busy;
        if (is_busy && stops_at_unfinished)
            break;
        const size_t size = header & (BPF_RINGBUF_DISCARD_BIT - 1);
        if (!is_busy && (header & BPF_RINGBUF_DISCARD_BIT) == 0)
            receive(unwrapped(records_, position + BPF_RINGBUF_HDR_SZ, size, joined));
        position += round_up(BPF_RINGBUF_HDR_SZ + size, 8);
        if (position - *published > records_.size() / 16)
            __atomic_store_n(published, position, __ATOMIC_RELEASE);
    }
    __atomic_store_n(published, position, __ATOMIC_RELEASE);
    return unfinished;
}

} // namespace probec
