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

#include "common/base/fd.h"
#include <array>

namespace probec::proof {
namespace {

// user_regs_struct begins as the kernel's pt_regs does.
using Registers = std::array<u64, sizeof(user_regs_struct) / 8>;

class Tracer {
public:
    explicit Tracer(const Subject& subject)
        : pid_(fork()), follows_frames_(subject.has_frame_pointers) {
        if (pid_ == 0) {
            dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
            ptrace(PTRACE_TRACEME, 0, 0, 0);
            execl(subject.binary.c_str(), "subject", subject.argument.c_str(), nullptr);
            _exit(127);
        }
        if (!stopped())
            throw std::runtime_error("cannot trace " + subject.binary);
        const std::string maps = testing::read_text(fmt::format("/proc/{}/maps", pid_));
        base_ = parse_number(split(maps, '-')[0], 16).value_or(0);
        memory_ = Fd(open(fmt::format("/proc/{}/mem", pid_).c_str(), O_RDWR | O_CLOEXEC));
        for (const Probe& probe : subject.probes)
            for (const Site& site : probe.sites)
                if (!site.skipped)
                    add_site(probe, site);
    }

    std::vector<Hit> run() {
        for (ptrace(PTRACE_CONT, pid_, 0, 0); stopped(); ptrace(PTRACE_CONT, pid_, 0, 0)) {
            ptrace(PTRACE_GETREGS, pid_, 0, registers_.data());
            const u64 address = --slot(x86_64().program_counter);
            ptrace(PTRACE_SETREGS, pid_, 0, registers_.data());
            finish_calls();
            for (const auto& actions : actions_)
                for (auto [entry, end] = actions.equal_range(address); entry != end; ++entry)
                    entry->second();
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
        Hit hit;
    };
    // The order in which the kernel runs the probes at one address.
    enum Turn : u8 { Keepers, Exits, Sites, Turns };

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

    [[nodiscard]] std::optional<u64> peek(u64 address, u64 size = 8) const {
        u64 word = 0;
        return pread(memory_.get(), &word, size, static_cast<off_t>(address)) ==
                       static_cast<ssize_t>(size)
                   ? std::optional(word)
                   : std::nullopt;
    }

    void poke(u64 address, u8 byte) const {
        if (pwrite(memory_.get(), &byte, 1, static_cast<off_t>(address)) != 1)
            throw std::runtime_error("cannot write a breakpoint");
    }

    void plant(u64 address) {
        originals_.try_emplace(address, static_cast<u8>(peek(address, 1).value_or(0)));
        poke(address, breakpoint);
    }

    void add_site(const Probe& probe, const Site& site) {
        const auto add = [&](Turn turn, const RelativeAddress& place,
                             std::function<void()> action) {
            const u64 address = base_ + site.address + place.offset - site.attach_at.offset;
            actions_.at(turn).emplace(address, std::move(action));
            plant(address);
        };
        add(Sites, site.attach_at, [&] { fire(probe, site); });
        for (const Expr& word : kept_words(site))
            for (const Keeper& keeper : word->keepers)
                add(Keepers, keeper.attach_at, [this, &site, &keeper, word] {
                    words_[{&site, word->value, value_of(keeper.frame, site).value_or(0)}] =
                        value_of(keeper.value, site);
                });
        for (const Exit& exit : site.inlined ? std::span(site.exits) : std::span<const Exit>{})
            add(Exits, exit.attach_at, [&] {
                const u64 frame =
                    value_of(site.call_key, site).value_or(0) + static_cast<u64>(exit.stack_offset);
                if (auto call = inlined_calls_.extract({&site, frame}))
                    hits_.push_back(with_values(std::move(call.mapped()), false));
            });
    }

    std::optional<u64> value_of(const Expr& tree, const Site& site) {
        return testing::evaluate(
            tree, {.reg = [&](u32 number) { return slot(number); },
                   .load = [&](u64 address, u64 size, Space) { return peek(address, size); },
                   .kept =
                       [&](u64 id, u64 frame) {
                           std::optional<u64>& word = words_[{&site, id, frame}];
                           return (id & PROBEC_READ_ONCE) != 0 ? std::exchange(word, std::nullopt)
                                                               : word;
                       }});
    }

    Hit with_values(Hit hit, bool on_entry) {
        for (const Argument& argument : hit.origin->arguments)
            if (const Expr* tree = argument.location && argument.on_entry == on_entry
                                       ? std::get_if<Expr>(&*argument.location)
                                       : nullptr)
                if (const auto value = value_of(*tree, *hit.origin))
                    hit.values[argument.name] = *value;
        return hit;
    }

    std::vector<u64> stack_at(const Site& site) {
        constexpr u64 largest_program = 1 << 24;
        std::vector<u64> stack{site.address + 1};
        if (!follows_frames_)
            return stack;
        if (site.offset == 0)
            stack.push_back(peek(slot(x86_64().stack_pointer)).value_or(0) - base_);
        for (u64 frame = slot(x86_64().frame_pointer);
             peek(frame + 8).value_or(0) - base_ < largest_program; frame = peek(frame).value_or(0))
            stack.push_back(peek(frame + 8).value_or(0) - base_);
        return stack;
    }

    void fire(const Probe& probe, const Site& site) {
        if (site.guard && value_of(site.guard, site).value_or(0) == 0)
            return;
        const u64 stack_pointer = slot(x86_64().stack_pointer);
        Hit hit =
            with_values({probe.name, site_name(site), bool(site.doubt), {}, &site, stack_at(site)},
                        site.at_return);
        if (!site.at_return) {
            hits_.push_back(std::move(hit));
        } else if (site.inlined) {
            inlined_calls_[{&site, value_of(site.call_key, site).value_or(0)}] = std::move(hit);
        } else if (open_.empty() || open_.back().hit.origin != &site ||
                   open_.back().stack_pointer_after != stack_pointer + 8) {
            plant(peek(stack_pointer).value_or(0));
            open_.push_back({stack_pointer + 8, std::move(hit)});
        }
    }

    void finish_calls() {
        for (; !open_.empty() && open_.back().stack_pointer_after == slot(x86_64().stack_pointer);
             open_.pop_back())
            hits_.push_back(with_values(open_.back().hit, false));
    }

    pid_t pid_;
    bool follows_frames_;
    Registers registers_{};
    Fd memory_;
    u64 base_ = 0;
    std::array<std::multimap<u64, std::function<void()>>, Turns> actions_;
    std::map<std::tuple<const Site*, u64, u64>, std::optional<u64>> words_;
    std::map<std::pair<const Site*, u64>, Hit> inlined_calls_;
    std::map<u64, u8> originals_;
    std::vector<OpenCall> open_;
    std::vector<Hit> hits_;
};

} // namespace

std::vector<Hit> trace_with_ptrace(const Subject& subject) {
    return Tracer(subject).run();
}

} // namespace probec::proof
