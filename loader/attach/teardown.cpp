#include "loader/attach/teardown.h"

#include "common/base/interrupt.h"
#include "common/base/report.h"
#include "common/base/text.h"

#include <fmt/core.h>
#include <sys/prctl.h>

#include <algorithm>
#include <thread>

namespace probec {
namespace {

using namespace std::chrono_literals;

constexpr size_t too_many_to_try = 40;
constexpr auto patience = 400ms;

// The child must close inherited descriptors, or a reader of probec's pipes would wait for it too.
void close_all_but(std::vector<int> kept) {
    std::ranges::sort(kept);
    unsigned first = 0;
    for (const int fd : kept)
        if (const unsigned begin = std::exchange(first, static_cast<unsigned>(fd) + 1);
            begin + 1 < first)
            close_range(begin, first - 2, 0);
    close_range(first, ~0U, 0);
}

// Forks a child that holds the links until the parent has closed its copies. Only the last close of
// a link blocks, so the waiting falls to the child.
bool leave_to_child(std::vector<Fd>& links) {
    int ends[2];
    // If descriptors have run out, close links until there is room for the pipe.
    while (pipe(ends) != 0 && !links.empty())
        links.pop_back();
    if (links.empty())
        return false;
    const Fd wait_end(ends[0]);
    const Fd signal_end(ends[1]);
    std::vector<int> kept{ends[0]};
    for (const Fd& link : links)
        kept.push_back(link.get());
    const bool has_child = run_detached("probec-detach", std::move(kept), [&] {
                               char nothing = 0;
                               while (read(ends[0], &nothing, 1) < 0 && errno == EINTR) {
                               }
                               close_together(links);
                           }) != 0;
    if (has_child)
        links.clear();
    return has_child;
}

} // namespace

int run_detached(const char* name, std::vector<int> kept, const std::function<void()>& work) {
    if (const int child = fork(); child != 0)
        return std::max(child, 0);
    setsid();
    prctl(PR_SET_NAME, name);
    std::ignore = chdir("/");
    close_all_but(std::move(kept));
    work();
    _exit(0);
}

void close_together(std::vector<Fd>& links) {
    constexpr size_t most_threads = 32;
    std::atomic<size_t> next = 0;
    const auto take_turns = [&] {
        for (size_t turn = next++; turn < links.size(); turn = next++)
            links[turn] = Fd();
    };
    std::vector<std::jthread> helpers;
    try {
        while (helpers.size() + 1 < std::min(links.size(), most_threads))
            helpers.emplace_back(take_turns);
    } catch (const std::system_error&) {
        helpers.clear(); // hit the thread limit; the threads that started do all the work
    }
    take_turns();
    helpers.clear();
    links.clear();
}

void close_links(std::vector<Fd> links, bool waits) {
    const size_t total = links.size();
    const auto deadline = std::chrono::steady_clock::now() + patience;
    const auto close_while = [&](const auto& goes_on) {
        for (Progress progress("detaching"); !links.empty() && goes_on(); links.pop_back())
            progress.update(total - links.size(), total);
    };
    close_while([&] {
        return (waits && !is_interrupted()) ||
               (total < too_many_to_try && std::chrono::steady_clock::now() < deadline);
    });
    if (const size_t left = links.size(); left != 0 && leave_to_child(links))
        inform(fmt::format("the handlers are off; the kernel is removing {} in the background",
                           counted(left, "probe")));
    close_while([] { return true; });
}

} // namespace probec
