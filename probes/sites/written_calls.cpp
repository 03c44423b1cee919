#include "probes/sites/written_calls.h"

#include "probes/locations/parameters.h"
#include "probes/names/expanded_source.h"
#include "probes/names/kernel_names.h"
#include "probes/sites/split_functions.h"

#include <algorithm>

namespace probec {
namespace {

constexpr int most_followed_calls = 64; // from one marker

// A function's body, or the expansion of a macro in one.
struct CallingText {
    const Statement& syntax;
    const Token& start;
    const Token* macro = nullptr; // the one that was expanded
    bool may_expand = false;
};

bool are_same_call(const Candidate& one, const Candidate& other) {
    const StandIn& first = *one.stand_in;
    const StandIn& second = *other.stand_in;
    const auto are_same = [](const auto& left, const auto& right) {
        return are_same_value(left.second.storage, right.second.storage);
    };
    return (first.guard && second.guard ? equal(first.guard, second.guard)
                                        : first.guard == second.guard) &&
           std::ranges::equal(first.variables, second.variables, are_same);
}

class CallFollower {
public:
    CallFollower(const Function& function, const CallChain& chain, KernelNames& names,
                 WrittenCalls& found, int& calls)
        : function_(function), chain_(chain), names_(names), found_(found), calls_(calls) {}

    // Gives the last token that is accounted for.
    const Token* follow(SourceWalk walk, const CallingText& text, const Token& use) {
        const auto route = route_to_call(text.syntax, text.start, use, [&](const Token& name) {
            return is_opaque(name, text, walk);
        });
        if (route && route->end == nullptr)
            return &use;
        if (route)
            walk.take(route->steps, text.macro != nullptr);
        if (walk.never_arrives())
            return &use;
        if (!route || walk.is_lost() || ++calls_ > most_followed_calls) {
            found_.is_complete = false;
            return &use;
        }
        const Tokens whole = use_at(*route->end, text.syntax.tokens);
        if (route->end == &use && !is_opaque(use, text, walk)) {
            found_.is_complete &= call(std::move(walk), whole, text.macro);
            return &use;
        }
        found_.is_complete &= text.may_expand && expand(walk, whole);
        return &whole.back();
    }

private:
    [[nodiscard]] bool is_opaque(const Token& name, const CallingText& text,
                                 const SourceWalk& walk) const {
        if (!chain_.names.contains(name.text) &&
            evaluates_each_argument(name.text, function_.image))
            return false;
        const auto source = FunctionSource::of(function_, walk.subprogram());
        if (text.macro == nullptr &&
            (!source || source->file().macros().contains(name.text) ||
             chain_.is_macro(name.text)) &&
            !is_its_own_expansion(use_at(name, text.syntax.tokens), walk))
            return true;
        return std::ranges::none_of(function_.unit.declarations_of(name.text),
                                    [](Die one) { return tag_of(one) == DW_TAG_subprogram; });
    }

    // As where the macro of that name is for another config.
    [[nodiscard]] bool is_its_own_expansion(Tokens use, const SourceWalk& walk) const {
        const std::vector<Expansion> all =
            ExpandedSource(function_, walk.subprogram(), names_.macros()).expansions_of(use);
        return all.size() == 1 && std::ranges::equal(all[0], use);
    }

    void follow_all(const SourceWalk& walk, const CallingText& text) {
        const Tokens tokens = text.syntax.tokens;
        for (size_t at = 0; at < tokens.size(); at++)
            if (chain_.is_used_at(tokens, at))
                at = static_cast<size_t>(follow(walk, text, tokens[at]) - tokens.data());
    }

    // A macro may have several definitions, which must then agree.
    bool expand(const SourceWalk& walk, Tokens use) try {
        std::optional<std::vector<Candidate>> agreed;
        for (Expansion& text :
             ExpandedSource(function_, walk.subprogram(), names_.macros()).expansions_of(use)) {
            text.push_back({";"});
            const Statement syntax = parse_statement(text);
            WrittenCalls own;
            CallFollower(function_, chain_, names_, own, calls_)
                .follow_all(walk, {syntax, text[0], use.data()});
            if (syntax.tokens.size() + 1 < text.size() || !own.is_complete ||
                (agreed && !std::ranges::equal(*agreed, own.stand_ins, are_same_call)))
                return false;
            agreed = std::move(own.stand_ins);
        }
        if (agreed)
            std::ranges::move(*agreed, std::back_inserter(found_.stand_ins));
        return agreed.has_value();
    } catch (const Error&) {
        return false;
    }

    bool call(SourceWalk walk, Tokens use, const Token* macro) {
        const auto callee = inline_function(function_.unit, use[0].text);
        auto arguments = use.size() > 1 ? arguments_at(use, 1) : std::nullopt;
        if (!callee || !arguments)
            return false;
        std::erase_if(*arguments, [](Tokens one) { return one.empty(); });
        const Die caller = walk.subprogram();
        walk.call(*callee, *arguments, macro != nullptr);
        if (walk.is_lost())
            return false;
        if (use[0] == chain_.callee)
            found_.stand_ins.push_back(
                stand_in_candidate(walk, function_.unit.declaring_file(caller),
                                   (macro != nullptr ? *macro : use[0]).line));
        const auto source = FunctionSource::of(function_, *callee);
        if (source)
            follow_all(walk, {source->syntax(), source->body()[0], nullptr, chain_.uses.empty()});
        return source || use[0] == chain_.callee;
    }

    const Function& function_;
    const CallChain& chain_;
    KernelNames& names_;
    WrittenCalls& found_;
    int& calls_;
};

// Where the caller's source has the inlined call. Null if another call may be taken for it.
const Token* name_of_call(const Function& function, size_t instance, const FunctionSource& caller) {
    const Instance& call = function.instances[instance];
    const LineAndColumn place = function.unit.call_of(call.die);
    const Token* start = caller.token_at(place);
    const auto is_at_same_place = [&](const Instance& other) {
        return other.parent == call.parent && other.origin == call.origin &&
               function.unit.call_of(other.die) == place;
    };
    // GCC gives a call that is the argument of another the place of that one.
    const Tokens use = start != nullptr ? use_at(*start, caller.body()) : Tokens{};
    const std::string_view name = name_of(call.die);
    return std::ranges::count(use, name, &Token::text) == 1 && !is_split(function, instance) &&
                   !is_split(function, call.parent) &&
                   std::ranges::count_if(function.instances, is_at_same_place) == 1
               ? &*std::ranges::find(use, name, &Token::text)
               : nullptr;
}

bool has_every_parameter(const Candidate& call) {
    return std::ranges::all_of(call.stand_in->variables, [](const auto& parameter) {
        return has_any_value(parameter.second.storage);
    });
}

// Whether a parameter that an entry has is lacking only on the paths that have no marker.
bool lose_no_parameter(const std::vector<Candidate>& stand_ins,
                       const std::vector<Candidate>& entries, KernelNames& names) {
    const std::vector<Die> parameters =
        parameters_of(entries[0].function->instances[entries[0].instance].die);
    for (size_t i = 0; i < parameters.size(); i++) {
        const auto is_at_stand_in = [&](const Candidate& one) {
            return has_any_value(one.stand_in->variables[i].second.storage);
        };
        const auto is_lost = [&](const Candidate& one) {
            return !is_at_stand_in(one) && !one.stand_in->marker.stand_in;
        };
        const auto is_at_entry = [&](const Candidate& entry) {
            return !entry.skipped && has_any_value(storage_at(entry, parameters[i], {names, true}));
        };
        if ((std::ranges::any_of(stand_ins, is_lost) ||
             std::ranges::none_of(stand_ins, is_at_stand_in)) &&
            std::ranges::any_of(entries, is_at_entry))
            return false;
    }
    return true;
}

// The debug info puts a call that is the argument of another on the line of that one.
std::vector<Candidate> on_line_of(const Candidate& entry, std::vector<Candidate> stand_ins) {
    for (Candidate& one : stand_ins)
        one.line = entry.line;
    return stand_ins;
}

} // namespace

bool CallChain::is_macro(std::string_view name) const {
    return std::ranges::any_of(files,
                               [&](const SourceFile* one) { return one->macros().contains(name); });
}

bool CallChain::macro_calls(std::string_view macro, std::string_view function) const {
    std::set<std::string_view> reached;
    for (std::vector pending{function}; !pending.empty();) {
        const std::string_view name = pending.back();
        pending.pop_back();
        for (const SourceFile* file : files)
            for (const std::string_view caller : file->callers_of(name))
                if (file->macros().contains(caller) && reached.insert(caller).second)
                    pending.push_back(caller);
    }
    return reached.contains(macro);
}

WrittenCalls written_calls(const MarkedStatement& marked, const Token& use, bool may_expand,
                           const CallChain& chain, KernelNames& names, SourceEffects& effects) {
    WrittenCalls found{.end = &use};
    for (const Candidate& marker : marked.markers) {
        const auto source = FunctionSource::of(*marker.function, marker.instance);
        if (!source || marker.skipped) {
            found.is_complete = false;
            continue;
        }
        int calls = 0;
        found.end = std::max(
            found.end, CallFollower(*marker.function, chain, names, found, calls)
                           .follow({marker, names, effects},
                                   {source->syntax(), *marked.start, nullptr, may_expand}, use));
    }
    return found;
}

std::vector<Candidate> entries_or_stand_ins(const Function& function, size_t instance,
                                            KernelNames& names) {
    std::vector<Candidate> entries = entry_candidates(function, instance);
    const MarkedStatement marks{nullptr, entries};
    if (instance == 0 || entries.empty() || (marks.is_sure() && !marks.may_precede_test()) ||
        !std::ranges::all_of(entries, &Candidate::has_instance))
        return entries;
    CallChain chain{.callee = name_of(function.instances[instance].die)};
    SourceEffects effects(function.image, function.unit);
    std::vector<Candidate> second_best;
    for (size_t call = instance; call != 0; call = function.instances[call].parent) {
        const size_t caller = function.instances[call].parent;
        const auto own = FunctionSource::of(function, call);
        const auto source = FunctionSource::of(function, caller);
        const Token* use = source ? name_of_call(function, call, *source) : nullptr;
        const SourceStatement* statement = use != nullptr ? source->statement_with(*use) : nullptr;
        if (!own || !source || statement == nullptr || !chain.names.insert(use->text).second)
            break;
        chain.uses.insert(use);
        chain.files.push_back(&own->file());
        WrittenCalls found;
        const auto serves = [&](const MarkedStatement& marked) {
            found = marked.is_sure() ? written_calls(marked, *use, false, chain, names, effects)
                                     : WrittenCalls{};
            if (!found.is_complete || found.stand_ins.empty() ||
                (marks.is_sure() && !has_guard(found.stand_ins)))
                return false;
            if (std::ranges::all_of(found.stand_ins, has_every_parameter))
                return true;
            if (second_best.empty() && lose_no_parameter(found.stand_ins, entries, names))
                second_best = std::move(found.stand_ins);
            return false;
        };
        if (any_marked_statement_up_to(function, caller, *source, *statement, serves))
            return on_line_of(entries[0], std::move(found.stand_ins));
    }
    return second_best.empty() ? entries : on_line_of(entries[0], std::move(second_best));
}

} // namespace probec
