#include "common/base/parallel.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

namespace probec {

void in_parallel(size_t count, const std::function<void(size_t)>& work) {
    constexpr size_t least_for_a_thread = 4;
    constexpr size_t most_helpers = 7;
    std::atomic<size_t> next = 0;
    const auto take_turns = [&] {
        for (size_t turn = next++; turn < count; turn = next++)
            work(turn);
    };
    std::vector<std::jthread> helpers;
    cpu_set_t others;
    if (count > least_for_a_thread && sched_getaffinity(0, sizeof others, &others) == 0) {
        CPU_CLR(static_cast<size_t>(sched_getcpu()), &others);
        try {
            // Without an affinity mask, a new thread shares its creator's CPU for about 10 ms.
            while (helpers.size() < std::min({static_cast<size_t>(CPU_COUNT(&others)), most_helpers,
                                              count / least_for_a_thread}))
                pthread_setaffinity_np(helpers.emplace_back(take_turns).native_handle(),
                                       sizeof others, &others);
        } catch (const std::system_error&) {
            helpers.clear(); // hit the thread limit; the threads that started do all the work
        }
    }
    take_turns();
}

} // namespace probec
