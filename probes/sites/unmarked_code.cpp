#include "probes/sites/unmarked_code.h"

#include "probes/sites/matching_tests.h"

#include <algorithm>

namespace probec {

bool is_tracepoint_call(const Function& function, size_t instance) {
    const std::string name = name_of(function.instances[instance].die);
    return !function.image.is_program() && name.starts_with("trace_") &&
           !function.image.symbols().named("__tracepoint" + name.substr(name.find('_'))).empty();
}

UnmarkedCode::UnmarkedCode(const Function& function, size_t instance, std::set<Flow::Index> own)
    : function_(function), flow_(function.flow()), instance_(instance), own_(std::move(own)) {
    find_entries();
}

void UnmarkedCode::find_entries() {
    const std::vector<bool> outside = flow_.reachable_without({own_.begin(), own_.end()});
    for (const Flow::Index at : own_) {
        const std::vector<Flow::Index> sources = flow_.predecessors(at);
        if (flow_.instructions()[at].address != function_.entry() &&
            std::ranges::none_of(sources, [&](Flow::Index from) { return outside[from]; }))
            continue;
        std::vector<Flow::Index> entering;
        std::ranges::copy_if(sources, std::back_inserter(entering), [&](Flow::Index from) {
            return outside[from] || (flow_.dominates(at, from) && !is_own_loop(at, from));
        });
        entries_.push_back(
            {at, entering.size() != sources.size() ? entering : std::vector<Flow::Index>{}});
    }
}

// Whether the loop from `header` to `latch` is within the code: no branch of it is another's.
bool UnmarkedCode::is_own_loop(Flow::Index header, Flow::Index latch) const {
    const auto is_foreign = [&](Flow::Index at) {
        const Instruction::Kind kind = flow_.instructions()[at].kind;
        return (kind == Instruction::Kind::Branch || kind == Instruction::Kind::Call) &&
               !own_.contains(at) && !function_.places_of(at).empty();
    };
    bool is_own = latch == header;
    if (!is_own && !is_foreign(latch))
        flow_.walk_back(latch, [&](Flow::Index at) {
            is_own |= at == header;
            return !is_own && !is_foreign(at);
        });
    return is_own;
}

// Where Clang merges the ends of two calls, it describes the shared part as a third, on line 0.
bool UnmarkedCode::is_merged(size_t instance) const {
    for (size_t own = instance; own != 0; own = function_.instances[own].parent)
        if (function_.unit.call_of(function_.instances[own].die).line == 0)
            return true;
    return false;
}

// Whether a call between that and this code's own may have lost some paths to such a third.
bool UnmarkedCode::may_have_merged_twin(size_t instance) const {
    const std::vector<Instance>& all = function_.instances;
    const auto is_around = [&](size_t call) {
        size_t own = instance_;
        while (own > call)
            own = all[own].parent;
        return own == call;
    };
    for (size_t own = instance; !is_around(own); own = all[own].parent)
        if (std::ranges::any_of(all.begin() + 1, all.end(), [&](const Instance& other) {
                return other.origin == all[own].origin &&
                       function_.unit.call_of(other.die).line == 0;
            }))
            return true;
    return false;
}

// What both branches of a test begin with is hoisted above it, and then has no line. A statement
// that seems to follow such a call or store may be before it in the source.
bool UnmarkedCode::follows_merged_action(Flow::Index at) const {
    const auto has_one = [&](Flow::Index last) {
        for (Flow::Index one = flow_.basic_block_start(last); one < last; one++)
            if (const std::vector<InstancePlace>& places = function_.places_of(one);
                acts(one) && (places.empty() || is_merged(places[0].instance)))
                return true;
        return false;
    };
    const std::vector<Flow::Index> before = flow_.predecessors(flow_.basic_block_start(at));
    return (is_test(flow_.rest_of_block(at).back()) && has_one(at)) ||
           (before.size() == 1 && has_one(before[0]));
}

bool UnmarkedCode::is_test(Flow::Index at) const {
    return flow_.instructions()[at].kind == Instruction::Kind::Branch;
}

bool UnmarkedCode::acts(Flow::Index at) const {
    using enum Instruction::Kind;
    const Instruction& own = flow_.instructions()[at];
    if (own.kind != Plain)
        return own.kind == Call || own.kind == Branch || own.kind == StaticBranch ||
               flow_.jumps_out(at);
    const Effects effects = flow_.effects(at);
    return effects.stores && !effects.uses_stack;
}

// Where the caller calls an instance. Null if that is not known, as in a macro that may hide a
// condition. For the first block of the code, `is_first`, the condition would have had to come
// before.
const SourceRegion* UnmarkedCode::region_of_call(size_t instance, bool is_first) const {
    const auto source = FunctionSource::of(function_, function_.instances[instance].parent);
    const Token* token = source ? source->call_of(instance, is_first) : nullptr;
    return token != nullptr ? &source->region_of(*token) : nullptr;
}

// What runs once in each call of an instance runs as often as that call does in its caller.
UnmarkedCode::Frequency UnmarkedCode::outermost(Frequency frequency, bool is_first) const {
    while (frequency.first != 0 && frequency.second == SourceRegion::once_per_call) {
        is_first &= frequency.first != instance_;
        const size_t caller = function_.instances[frequency.first].parent;
        if (is_first && is_tracepoint_call(function_, caller))
            frequency.first = caller;
        else if (const SourceRegion* region = region_of_call(frequency.first, is_first))
            frequency = {caller, region->id};
        else
            break;
    }
    return frequency;
}

std::optional<UnmarkedCode::Frequency> UnmarkedCode::frequency_of(Flow::Index at,
                                                                  bool is_first) const {
    const std::vector<InstancePlace>& places = function_.places_of(at);
    const auto source =
        places.empty() ? std::nullopt : FunctionSource::of(function_, places[0].instance);
    const Token* token = source ? source->token_at(places[0].source) : nullptr;
    if (token == nullptr ||
        (!is_first && source->may_be_macro(*token) && !source->is_plain_macro(*token)))
        return std::nullopt;
    // A sanitiser's call stands for a load, which can be moved or dropped.
    if (flow_.instructions()[at].kind == Instruction::Kind::Call && *token != "asm" &&
        !source->may_be_macro(*token) && !source->has_arguments(*token))
        return std::nullopt;
    const SourceRegion& region = source->region_of(*token);
    if (region.may_hold_later_test && is_test(at))
        return std::nullopt;
    return outermost({places[0].instance, region.id}, is_first);
}

// A loop can be vectorised, become a call of memset(), or be unrolled with only its last store
// left. A test can move out of it.
bool UnmarkedCode::keeps_its_loops(Flow::Index witness) const {
    u32 loops = 0;
    for (const InstancePlace& place : function_.places_of(witness))
        if (const auto source = FunctionSource::of(function_, place.instance))
            if (const Token* token = source->token_at(place.source))
                loops += source->region_of(*token).loops;
    return loops == 0 ||
           (loop_depth(flow_, witness) >= loops && !flow_.effects(witness).stores_vector);
}

// A copy that was merged with another statement's has lost its line.
std::vector<Flow::Index> UnmarkedCode::copies_of(Flow::Index witness) const {
    const auto action_of = [&](Flow::Index at) {
        const Instruction& own = flow_.instructions()[at];
        const Effects effects = flow_.effects(at);
        return std::pair(effects.stores, covers(function_.ranges(), own.target) ? 0 : own.target);
    };
    const std::vector<InstancePlace>& places = function_.places_of(witness);
    std::vector<Flow::Index> copies;
    for (auto [same_line, end] =
             function_.instructions_of(places[0].instance).equal_range(places[0].source.line);
         same_line != end; ++same_line)
        if (const Flow::Index at = same_line->second;
            function_.places_of(at) == places && acts(at) && action_of(at) == action_of(witness))
            copies.push_back(at);
    for (const Row& row : is_test(witness) ? std::span<const Row>{} : function_.rows())
        for (auto at = row.line == 0 ? flow_.index_of(row.address) : std::nullopt;
             at && *at < flow_.instructions().size() && function_.places_of(*at).empty(); ++*at)
            if (flow_.is_reachable(*at) && !is_test(*at) && acts(*at) &&
                action_of(*at) == action_of(witness) &&
                flow_.effects(*at).refers_to == flow_.effects(witness).refers_to)
                copies.push_back(*at);
    return copies;
}

// An instruction that runs whenever the entry is passed, and only then.
std::optional<Flow::Index> UnmarkedCode::counter_of(const Entry& entry) const {
    if (entry.only_from.empty())
        return entry.at;
    return entry.only_from.size() == 1 && flow_.successors(entry.only_from[0]).size() == 1
               ? std::optional(entry.only_from[0])
               : std::nullopt;
}

bool UnmarkedCode::pairs_with(const std::vector<Flow::Index>& copies) const {
    if (copies.size() != entries_.size())
        return false;
    std::set<Flow::Index> unpaired(copies.begin(), copies.end());
    return std::ranges::all_of(entries_, [&](const Entry& entry) {
        const auto counter = counter_of(entry);
        return counter && std::erase_if(unpaired, [&](Flow::Index copy) {
                              return function_.frequencies().are_equal(*counter, copy);
                          }) == 1;
    });
}

// Unrolling a loop copies its calls, tests and accesses to memory, and vectorising widens those.
bool UnmarkedCode::has_every_turn(Flow::Index counter) const {
    const auto action_of = [&](Flow::Index at) {
        const Effects& effects = flow_.effects(at);
        return std::tuple(flow_.instructions()[at].kind, effects.stores, effects.load_size);
    };
    const auto is_single = [&](Flow::Index at) {
        const Effects& effects = flow_.effects(at);
        const std::vector<InstancePlace>& places = function_.places_of(at);
        if (places.empty() || effects.stores_vector || effects.load_size > 8 ||
            (!acts(at) && (effects.load_size == 0 || effects.uses_stack)))
            return false;
        const auto source = FunctionSource::of(function_, places[0].instance);
        const Token* token = source ? source->token_at(places[0].source) : nullptr;
        if (token == nullptr || (!own_.contains(at) && source->region_of(*token).statement.empty()))
            return false;
        const auto [first, end] =
            function_.instructions_of(places[0].instance).equal_range(places[0].source.line);
        return std::count_if(first, end, [&](const auto& other) {
                   return function_.places_of(other.second) == places &&
                          action_of(other.second) == action_of(at);
               }) == 1;
    };
    for (Flow::Index at = 0; at < flow_.instructions().size(); at++)
        if ((own_.contains(at) || function_.frequencies().are_equal(counter, at)) && is_single(at))
            return true;
    return false;
}

bool UnmarkedCode::is_placed_by_tests(const Token* statement) const {
    const auto counter = provable_counter();
    const size_t owner = statement != nullptr ? instance_ : function_.instances[instance_].parent;
    const auto source = FunctionSource::of(function_, owner);
    const Token* place = statement != nullptr || !source ? statement : source->call_of(instance_);
    if (!counter || !source || place == nullptr || entries_.size() != 1 || !flow_.complete() ||
        flow_.instructions()[entries_[0].at].kind == Instruction::Kind::Jump)
        return false;
    u32 loops = source->region_of(*place).loops;
    for (size_t call = owner; call != 0; call = function_.instances[call].parent) {
        const SourceRegion* region = region_of_call(call, false);
        if (region == nullptr)
            return false;
        loops += region->loops;
    }
    return !follows_merged_action(*counter) &&
           has_matching_tests(function_, *counter, owner, *place) &&
           loop_depth(flow_, *counter) == loops && (loops == 0 || has_every_turn(*counter));
}

std::optional<Flow::Index> UnmarkedCode::provable_counter() const {
    return entries_.empty() || function_.unit.by_gcc || is_merged(instance_)
               ? std::nullopt
               : counter_of(entries_[0]);
}

bool UnmarkedCode::is_proved(const Token* statement) const {
    return has_witness(statement) || is_placed_by_tests(statement);
}

bool UnmarkedCode::has_witness(const Token* statement) const {
    const auto counter = provable_counter();
    if (!counter)
        return false;
    const auto source =
        statement != nullptr ? FunctionSource::of(function_, instance_) : std::nullopt;
    const Frequency wanted = outermost(
        {instance_, source ? source->region_of(*statement).id : SourceRegion::once_per_call},
        false);
    if (const auto start = flow_.index_of(function_.entry());
        wanted == Frequency{0, SourceRegion::once_per_call} && start && !flow_.is_join(*start) &&
        pairs_with({*start}))
        return true;

    // A path on which a test's outcome is known skips it. After the first test of a call, such a
    // path would enter the rest of the call's code, and so show as another entry.
    const auto is_witness = [&](Flow::Index at, bool is_first) {
        return acts(at) && (!is_test(at) || (is_first && statement == nullptr)) &&
               frequency_of(at, is_first) == wanted &&
               !may_have_merged_twin(function_.places_of(at)[0].instance) && keeps_its_loops(at) &&
               pairs_with(copies_of(at));
    };
    if (std::ranges::any_of(flow_.rest_of_block(*counter),
                            [&](Flow::Index at) { return is_witness(at, own_.contains(at)); }))
        return true;
    for (Flow::Index at = 0; at < flow_.instructions().size(); at++)
        if (function_.frequencies().are_equal(*counter, at) && is_witness(at, false))
            return true;
    return false;
}

} // namespace probec
