#include "probes/resolver.h"
#include "probes/symbolize/symbolizer.h"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>

namespace probec::testing {
namespace {

void add_fork(TaskTable& tasks, u32 parent, u32 child) {
    const std::array<u32, 6> record{PERF_RECORD_FORK, 0, child, parent, child, parent};
    tasks.apply({reinterpret_cast<const u8*>(record.data()), sizeof record});
}

// Each turn starts its lookup a little longer after the kill, so some straddle the exit.
TEST(Symbolizer, NamesTheCodeOfAProcessThatIsExiting) {
    const auto function = reinterpret_cast<u64>(dlsym(RTLD_DEFAULT, "elf_version"));
    TaskTable tasks;
    tasks.read_proc(true);
    Resolver resolver({});
    for (int turn = 0; turn < 500; turn++) {
        Symbolizer symbolizer(resolver, tasks);
        const pid_t child = fork();
        if (child == 0)
            _exit(pause());
        ASSERT_GT(child, 0);
        add_fork(tasks, static_cast<u32>(getpid()), static_cast<u32>(child));
        kill(child, SIGKILL);
        const auto start = std::chrono::steady_clock::now() + std::chrono::microseconds(turn % 125);
        while (std::chrono::steady_clock::now() < start) {
        }
        const std::string name = symbolizer.name(static_cast<u32>(child), function);
        waitpid(child, nullptr, 0);
        ASSERT_EQ(name, "elf_version") << "turn " << turn;
    }
}

} // namespace
} // namespace probec::testing
