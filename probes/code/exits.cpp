#include "probes/code/exits.h"

#include "common/base/text.h"

#include <algorithm>
#include <deque>

namespace probec {
namespace {

constexpr size_t most_bodies = 16;
constexpr size_t most_callers = 64;

// Imports that are safe under a uretprobe: they run no callback, throw nothing, and are not pthread
// cancellation points.
bool is_harmless(std::string_view import) {
    constexpr const char* names[] = {
        "mem*",    "wmem*", "str[cdlnprs]*", "strto*",           "stp*",   "wcs*",
        "bcmp",    "bzero", "__mem*",        "__str*",           "malloc", "calloc",
        "realloc", "free",  "_Zd[al]Pv*",    "pthread_*_unlock", "getenv"};
    return import.empty() || std::ranges::any_of(names, [&](const char* pattern) {
               return glob_matches(pattern, std::string(import).c_str());
           });
}

// The key that pairs a Go call's entry with its return. Go moves a stack to grow it, so the key is
// not the stack pointer but the goroutine (`g`) and the depth below the top of its stack.
Expr go_call_key(const Arch& arch) {
    constexpr u64 odd_multiplier = 0x9e3779b97f4a7c15;
    const Expr goroutine = expr::reg(arch.goroutine);
    const Expr depth = expr::binary(Op::Subtract, expr::reg(arch.stack_pointer),
                                    expr::load(expr::plus(goroutine, 8), 8, Space::User));
    return expr::binary(Op::Add, expr::binary(Op::Multiply, goroutine, odd_multiplier), depth);
}

class ExitFinder {
public:
    ExitFinder(Site& site, Image& image)
        : site_(site), image_(image), map_(image.program_map()), entry_(site.address) {}

    void find(bool is_forced) {
        const Body* first = add_body(entry_, true);
        if (first == nullptr)
            open_ends_.push_back({entry_, Reason::UndecodableFunction});
        for (size_t next = 0; next < bodies_.size(); next++) // scan() appends to bodies_
            scan(bodies_[next]);
        guard_tail_calls();
        if (!open_ends_.empty() && !probe_after_calls())
            for (const OpenEnd& end : open_ends_)
                add_uretprobe(end, is_forced);
        // Tail-call entries go last: of two uprobes at one address, the later one runs first.
        std::ranges::stable_sort(
            site_.exits, {}, [](const Exit& exit) { return exit.kind == PROBEC_EXIT_TAIL_ENTRY; });
        if (std::ranges::none_of(site_.exits, [](const Exit& exit) {
                return exit.kind <= PROBEC_EXIT_RETURN_PROBE;
            }))
            site_.skipped = site_.unseen_exit ? site_.unseen_exit : Reason::NeverReturns;
    }

private:
    // A function, or a part that the compiler split off one (.cold).
    struct Body {
        Range extent;
        std::unique_ptr<Flow> flow;
        bool is_first = false; // holds the entry of the site's function
        bool is_own = false;   // runs only in calls of that function
    };

    // Where control leaves for code that cannot be followed, as in a tail call through the PLT.
    struct OpenEnd {
        u64 address = 0;
        Reason how;
        bool is_harmless = false;
        bool is_own = false;
    };

    void add_exit(u64 address, probec_exit_kind kind, bool is_own = false) {
        site_.exits.push_back({image_.attach_point(address), kind, is_own});
    }

    // Null if the code at `address` cannot be followed.
    const Body* add_body(u64 address, bool is_first) {
        for (const Body& known : bodies_)
            if (known.extent.contains(address))
                return known.flow->index_of(address) ? &known : nullptr;
        const auto extent =
            map_.is_in_linkage_table(address) ? std::nullopt : map_.extent_of(address);
        if (!extent || bodies_.size() == most_bodies)
            return nullptr;
        auto flow = std::make_unique<Flow>(*image_.code(), image_.arch(), address,
                                           std::vector{*extent}, HiddenFlow{});
        if (!flow->complete())
            return nullptr;
        const bool is_own = is_first && (has_split_part() || !map_.is_entered_midway(*extent));
        return &bodies_.emplace_back(Body{*extent, std::move(flow), is_first, is_own});
    }

    // A .cold part jumps back into the middle of its own function, which is not a foreign entry.
    [[nodiscard]] bool has_split_part() const {
        return !image_.symbols().named(site_.symbol + ".cold").empty();
    }

    // Whether the CFI shows a stack frame still in place, so that a jump here is not a tail call.
    [[nodiscard]] bool has_frame(u64 address) const {
        const auto rules = image_.frame_rules(address);
        Dwarf_Op* rule = nullptr;
        size_t count = 0;
        return rules && dwarf_frame_cfa(rules.get(), &rule, &count) == 0 && count != 0 &&
               (count != 1 || rule->atom != DW_OP_bregx ||
                rule->number != image_.arch().stack_pointer ||
                rule->number2 != image_.arch().pushed_by_call);
    }

    void scan(const Body& body) {
        const std::vector<Instruction>& all = body.flow->instructions();
        for (Flow::Index at = 0; at < all.size(); at++) {
            const Instruction& here = all[at];

            if (here.kind == Instruction::Kind::Return)
                add_exit(here.address, PROBEC_EXIT_RETURN, body.is_own);
            else if (here.is_direct_jump())
                follow_jump(body, here);
            else if (here.kind == Instruction::Kind::IndirectJump && !has_frame(here.address) &&
                     !body.flow->is_switch(at))
                add_open_jump(body, here);
        }
        follow_fall_through(body);
    }

    // Assembly can fall through into the next function. A last instruction that writes no register
    // is taken for a trap.
    void follow_fall_through(const Body& body) {
        const std::vector<Instruction>& all = body.flow->instructions();
        auto last = static_cast<Flow::Index>(all.size() - 1);
        while (last > 0 && all[last].kind == Instruction::Kind::Padding)
            last--;
        if (all[last].kind != Instruction::Kind::Branch &&
            (all[last].kind != Instruction::Kind::Plain || body.flow->effects(last).writes == 0))
            return;
        u64 next = all.back().end();
        for (std::optional<Instruction> gap;
             (gap = image_.arch().code.decode(image_.code()->bytes_at(next), next)) &&
             gap->kind == Instruction::Kind::Padding && !map_.extent_of(next);)
            next = gap->end();
        if (add_body(next, false) == nullptr)
            open_ends_.push_back({entry_, Reason::FallsThrough});
    }

    void follow_jump(const Body& body, const Instruction& jump) {
        jumps_.push_back(jump);
        // A Go function jumps back to its entry after growing its stack.
        if (jump.target == entry_ && jump.kind == Instruction::Kind::Jump && map_.is_go())
            add_exit(jump.address, PROBEC_EXIT_RESTART);
        if (body.extent.contains(jump.target))
            return;
        const Body* next = add_body(jump.target, false);
        if (has_frame(jump.address))
            return;
        if (next == nullptr)
            add_open_jump(body, jump);
        else if (!next->is_first && jump.target == next->extent.begin)
            callees_.insert(jump.target);
    }

    void add_open_jump(const Body& body, const Instruction& jump) {
        const auto import = map_.import_of(jump);
        open_ends_.push_back({jump.address,
                              import && !import->empty() ? Reason(Reason::JumpsToImport, *import)
                                                         : Reason::OpaqueTailCall,
                              import && is_harmless(*import),
                              import && body.is_own && jump.kind != Instruction::Kind::Branch});
    }

    // Probes each tail call's jump and target, so that follow_tail_call in loader/bpf/returns.h can
    // tell it from a fresh call after a longjmp or exception. Unprobeable targets are left out.
    void guard_tail_calls() {
        std::erase_if(callees_, [&](u64 callee) { return image_.refusal(callee); });
        for (const Instruction& jump : jumps_)
            if (callees_.contains(jump.target))
                add_exit(jump.address, PROBEC_EXIT_TAIL_JUMP);
        for (const u64 callee : callees_)
            add_exit(callee, PROBEC_EXIT_TAIL_ENTRY);
    }

    // The probe recognises a return by the return address that it has just used. A
    // longjmp can leave a stale one there, so then no other path may join at `address`.
    [[nodiscard]] bool can_probe_after_call(u64 address) const {
        const auto extent = map_.extent_of(address - 1);
        if (!extent || !extent->contains(address) || image_.refusal(address))
            return false;
        const Flow flow(*image_.code(), image_.arch(), extent->begin, {*extent}, {});
        const auto at = flow.index_of(address);
        // Uprobes also refuse the prefixes that pad a long nop.
        return at &&
               (flow.instructions()[*at].kind != Instruction::Kind::Padding ||
                flow.instructions()[*at].size < 10) &&
               !(flow.is_join(*at) && map_.uses_longjmp());
    }

    bool probe_after_calls() {
        const auto addresses = map_.return_addresses_of(entry_);
        if (!addresses || addresses->empty() || addresses->size() > most_callers ||
            !std::ranges::all_of(*addresses,
                                 [&](u64 address) { return can_probe_after_call(address); }))
            return false;
        site_.exits.clear();
        for (const u64 address : *addresses)
            add_exit(address, PROBEC_EXIT_AFTER_CALL);
        return true;
    }

    void add_uretprobe(const OpenEnd& end, bool is_forced) {
        if (is_forced || (end.is_harmless && !map_.is_go()) || !map_.stack_hazard())
            add_exit(end.address, PROBEC_EXIT_RETURN_PROBE, end.is_own);
        else if (!site_.unseen_exit)
            site_.unseen_exit =
                Reason(Reason::UnsafeUretprobe, end.how.text(), map_.stack_hazard().text());
    }

    Site& site_;
    Image& image_;
    const ProgramMap& map_;
    u64 entry_;
    std::deque<Body> bodies_;
    std::vector<Instruction> jumps_;
    std::set<u64> callees_;
    std::vector<OpenEnd> open_ends_;
};

} // namespace

void find_kernel_exits(Site& site, const Function& function) {
    const Flow& flow = function.flow();
    if (!flow.complete() || flow.may_tail_call())
        return;
    std::vector<Exit> exits;
    for (const Instruction& instruction : flow.instructions()) {
        if (instruction.kind != Instruction::Kind::Return)
            continue;
        if (instruction.address == function.entry() || function.image.refusal(instruction.address))
            return;
        exits.push_back({function.image.attach_point(instruction.address)});
    }
    site.exits = std::move(exits);
}

void find_program_exits(Site& site, Image& image, bool is_forced) {
    site.exits.clear();
    if (image.program_map().is_go() && !site.symbol.ends_with(".abi0") &&
        site.symbol.find('.') != std::string::npos)
        site.call_key = go_call_key(image.arch());
    ExitFinder(site, image).find(is_forced);
}

} // namespace probec
