#include "common/base/file.h"
#include "common/base/text.h"
#include "output/decode.h"
#include "proof/proof.h"
#include "support/evaluate.h"
#include "support/shell.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

namespace probec::proof {
namespace {

// user_regs_struct begins as the kernel's pt_regs does.
using Registers = std::array<u64, sizeof(user_regs_struct) / 8>;

class Tracer {
public:
    explicit Tracer(const Subject& subject) : pid_(fork()) {
        if (pid_ == 0) {
            dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
            ptrace(PTRACE_TRACEME, 0, 0, 0);
            execl(subject.binary.c_str(), "subject", nullptr);
            _exit(127);
        }
        if (!stopped())
            throw std::runtime_error("cannot trace " + subject.binary);
        const std::string maps = testing::read_text(fmt::format("/proc/{}/maps", pid_));
        const u64 base = parse_number(split(maps, '-')[0], 16).value_or(0);
        for (const Probe& probe : subject.probes)
            for (const Site& site : probe.sites)
                if (!site.skipped) {
                    sites_.emplace(base + site.address, std::pair(&probe, &site));
                    plant(base + site.address);
                }
    }

    std::vector<Hit> run() {
        for (ptrace(PTRACE_CONT, pid_, 0, 0); stopped(); ptrace(PTRACE_CONT, pid_, 0, 0)) {
            ptrace(PTRACE_GETREGS, pid_, 0, registers_.data());
            const u64 address = --slot(x86_64().program_counter);
            ptrace(PTRACE_SETREGS, pid_, 0, registers_.data());
            finish_calls();
            for (auto [entry, end] = sites_.equal_range(address); entry != end; ++entry)
                fire(*entry->second.first, *entry->second.second);
            poke(address, originals_.at(address));
            ptrace(PTRACE_SINGLESTEP, pid_, 0, 0);
            if (!stopped())
                break;
            poke(address, breakpoint);
        }
        return std::move(hits_);
    }

private:
    static constexpr u8 breakpoint = 0xcc;
    struct OpenCall {
        u64 stack_pointer_after = 0;
        const Probe* probe = nullptr;
        const Site* site = nullptr;
    };

    [[nodiscard]] bool stopped() const {
        int status = 0;
        const bool is_trap =
            waitpid(pid_, &status, 0) == pid_ && WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP;
        if (!is_trap && status != 0)
            throw std::runtime_error(
                fmt::format("a traced program ended with status {:#x}", status));
        return is_trap;
    }

    u64& slot(u32 number) {
        return registers_.at(static_cast<size_t>(x86_64().find_register(number)->offset) / 8);
    }

    [[nodiscard]] std::optional<u64> peek(u64 address) const {
        errno = 0;
        const auto word = static_cast<u64>(ptrace(PTRACE_PEEKDATA, pid_, address, 0));
        return errno == 0 ? std::optional(word) : std::nullopt;
    }

    void poke(u64 address, u8 byte) const {
        ptrace(PTRACE_POKEDATA, pid_, address, (peek(address).value_or(0) & ~u64{0xff}) | byte);
    }

    void plant(u64 address) {
        originals_.try_emplace(address, static_cast<u8>(peek(address).value_or(0)));
        poke(address, breakpoint);
    }

    void record(const Probe& probe, const Site& site) {
        const testing::World world{
            [&](u32 number) { return slot(number); },
            [&](u64 address, u64 size, Space) {
                const auto word = peek(address);
                return word ? std::optional(extend_bits(*word, size * 8, false)) : word;
            }};
        Hit& hit = hits_.emplace_back(Hit{probe.name, site_name(site), bool(site.doubt)});
        for (const Argument& argument : site.arguments)
            if (argument.location)
                if (const auto value = testing::evaluate(std::get<Expr>(*argument.location), world))
                    hit.values[argument.name] = *value;
    }

    void fire(const Probe& probe, const Site& site) {
        const u64 stack_pointer = slot(x86_64().stack_pointer);
        if (!site.at_return) {
            record(probe, site);
        } else if (open_.empty() || open_.back().site != &site) {
            plant(peek(stack_pointer).value_or(0));
            open_.push_back({stack_pointer + 8, &probe, &site});
        }
    }

    void finish_calls() {
        for (; !open_.empty() && open_.back().stack_pointer_after == slot(x86_64().stack_pointer);
             open_.pop_back())
            record(*open_.back().probe, *open_.back().site);
    }

    pid_t pid_;
    Registers registers_{};
    std::multimap<u64, std::pair<const Probe*, const Site*>> sites_;
    std::map<u64, u8> originals_;
    std::vector<OpenCall> open_;
    std::vector<Hit> hits_;
};

} // namespace

std::vector<Hit> trace_with_ptrace(const Subject& subject) {
    return Tracer(subject).run();
}

} // namespace probec::proof
