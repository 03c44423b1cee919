#include "probes/sites/vanished_calls.h"

#include "probes/elf/sources.h"
#include "probes/sites/code_effects.h"
#include "probes/sites/split_functions.h"
#include "probes/sites/written_calls.h"

#include <algorithm>

namespace probec {
namespace {

using Names = std::set<std::string_view>;

// The function's own and the unit's .c files. For a header's, also those with inline functions.
std::vector<const SourceFile*> calling_files(Image& image, const Unit& unit,
                                             const std::string& own) {
    std::set<std::string> paths{own};
    std::set<u64> numbers;
    for (u64 number = 0; number < unit.lines().file_count(); number++)
        if (unit.lines().file_name(number).ends_with(".c"))
            numbers.insert(number);
    if (!own.ends_with(".c"))
        for (const Die entry : Children(unit.root))
            if (tag_of(entry) == DW_TAG_subprogram && has_own(entry, DW_AT_inline))
                numbers.insert(number_of(entry, DW_AT_decl_file).value_or(0));
    for (const u64 number : numbers)
        paths.insert(unit.lines().path(number));
    std::vector<const SourceFile*> files;
    for (const std::string& path : paths)
        if (const SourceFile* found = image.sources->local_file(image, path))
            files.push_back(found);
    return files;
}

// Fills in the chain's names, and gives all that call one of them. The chain goes on only through
// those that `may_vanish`.
Names find_callers(CallChain& chain, const std::function<bool(std::string_view)>& may_vanish) {
    Names callers;
    chain.names = {chain.callee};
    for (std::vector pending{chain.callee}; !pending.empty();) {
        const std::string_view name = pending.back();
        pending.pop_back();
        for (const SourceFile* file : chain.files)
            for (const std::string_view caller : file->callers_of(name))
                if (callers.insert(caller).second &&
                    (file->macros().contains(caller) || may_vanish(caller)) &&
                    chain.names.insert(caller).second)
                    pending.push_back(caller);
    }
    return callers;
}

struct MadeCall {
    size_t instance = 0; // that makes it
    TextPlace place;
    std::string_view callee;
};

class CallCheck {
public:
    CallCheck(const Function& function, const CallChain& chain, KernelNames* names,
              SourceEffects& effects)
        : function_(function), chain_(chain), names_(names), effects_(effects) {
        for (size_t i = 1; i < function.instances.size(); i++)
            if (const char* name = name_of(function.instances[i].die); chain.names.contains(name))
                made_.push_back({whole_call(function, function.instances[i].parent),
                                 text_place(function.unit.call_of(function.instances[i].die)),
                                 name});
    }

    std::vector<Candidate> vanished_in(size_t instance) {
        std::vector<Candidate> all;
        const auto source = FunctionSource::of(function_, instance);
        const Tokens body = source ? source->body() : Tokens{};
        for (size_t at = 0; source && at < body.size(); at++) {
            const SourceStatement* statement =
                chain_.is_used_at(body, at) ? source->statement_with(body[at]) : nullptr;
            if (statement == nullptr)
                continue;
            const Use use{instance, *source, *statement, body[at]};
            if (fate_of(use) == Fate::Made || (add_real_calls() && fate_of(use) == Fate::Made))
                continue;
            WrittenCalls found = stand_ins_for(use);
            std::ranges::move(found.stand_ins, std::back_inserter(all));
            if (!found.is_complete)
                all.push_back(skipped_call(use));
            at = static_cast<size_t>(found.end - body.data());
        }
        return all;
    }

private:
    // Of one of the chain's names.
    struct Use {
        size_t instance;
        const FunctionSource& source;
        const SourceStatement& statement;
        const Token& name;

        // The statement without those inside it.
        [[nodiscard]] Tokens clause() const {
            const Tokens all = statement.tokens;
            if (&statement == &source.statements().back() ||
                !statement.holds((&statement)[1].tokens[0]))
                return all;
            return all[0] == "do" ? use_of_last_test(all) : all.first(past_brackets(all, 1));
        }
    };
    enum class Fate : u8 { Made, Vanished, OneOfSeveral };

    static Tokens use_of_last_test(Tokens loop) {
        return {std::find(loop.rbegin(), loop.rend(), "while").base() - 1, loop.end()};
    }

    // Decoding the function is put off until a call is missed. False if it was done before.
    bool add_real_calls() {
        if (std::exchange(has_real_calls_, true))
            return false;
        std::set<const Symbol*> examined;
        for (const Instruction& call : function_.flow().instructions()) {
            const auto callees = call.target != 0 && (call.kind == Instruction::Kind::Call ||
                                                      !covers(function_.ranges(), call.target))
                                     ? function_.image.symbols().functions_at(call.target)
                                     : std::vector<const Symbol*>{};
            const Row* row =
                callees.empty() ? nullptr : function_.unit.lines().row_of(call.address);
            for (const Symbol* callee :
                 row != nullptr ? std::span(callees) : std::span<const Symbol* const>{})
                if (const std::string_view name = parse_symbol_name(callee->name).function;
                    chain_.names.contains(name)) {
                    made_.push_back({whole_call(function_, function_.innermost_at(call.address)),
                                     text_place(*row), name});
                    // Such a call is never removed, but two may be merged under one's line. A
                    // recursive one may become a loop.
                    if (name != name_of(function_.die()) && examined.insert(callee).second &&
                        has_side_effects(function_.image, *callee))
                        kept_.insert(name);
                }
        }
        return true;
    }

    [[nodiscard]] std::vector<MadeCall> made_by(const Use& use) const {
        const Tokens clause = use.clause();
        std::vector<MadeCall> made;
        std::ranges::copy_if(made_, std::back_inserter(made), [&](const MadeCall& one) {
            const TextPlace first = one.place.second != 0 ? text_place(clause.front())
                                                          : TextPlace{clause.front().line, 0};
            return one.instance == use.instance && first <= one.place &&
                   one.place <= text_place(clause.back());
        });
        return made;
    }

    [[nodiscard]] Fate fate_of(const Use& use) const {
        std::vector<MadeCall> made = made_by(use);
        if (kept_.contains(use.name.text))
            return Fate::Made;
        const auto is_of_another = [&](const MadeCall& one) { return use.name != one.callee; };
        if (chain_.is_macro(use.name.text) && std::ranges::all_of(made, is_of_another))
            return std::ranges::any_of(made,
                                       [&](const MadeCall& one) {
                                           return chain_.macro_calls(use.name.text, one.callee);
                                       })
                       ? Fate::Made
                       : Fate::Vanished;
        std::erase_if(made, is_of_another);
        const Tokens clause = use.clause();
        if (std::ssize(made) >= std::ranges::count(clause, use.name))
            return Fate::Made;
        // GCC gives a call that is the argument of another the place of that one.
        const auto is_told_apart = [&](const MadeCall& one) {
            return std::ranges::any_of(clause, [&](const Token& token) {
                return token == use.name && text_place(token) == one.place &&
                       std::ranges::count(use_at(token, clause), token) == 1;
            });
        };
        if (!std::ranges::all_of(made, is_told_apart))
            return Fate::OneOfSeveral;
        return std::ranges::count(made, text_place(use.name), &MadeCall::place) != 0
                   ? Fate::Made
                   : Fate::Vanished;
    }

    // Another call that stands for two would fire beside the stand-in.
    [[nodiscard]] bool may_be_merged(const Use& use) const {
        return use.name == name_of(function_.die()) ||
               std::ranges::any_of(made_, [&](const MadeCall& one) {
                   return (use.name == one.callee || chain_.is_macro(use.name.text)) &&
                          has_code_that_acts(function_, one.callee);
               });
    }

    [[nodiscard]] WrittenCalls stand_ins_for(const Use& use) const {
        const Tokens body = use.source.body();
        const bool is_marked = may_run(use.instance, body, use.name.line);
        // A statement that acts has code, unless it can never run or has another branch's.
        if (!is_marked && effects_.of(use.clause()) == SourceEffects::Effect::Acts)
            return {.is_complete = !is_branch_of_live_test(use), .end = &use.name};
        WrittenCalls unknown{.is_complete = !is_marked && !follows_live_statement(use),
                             .end = &use.name};
        if (names_ == nullptr || fate_of(use) != Fate::Vanished || may_be_merged(use))
            return unknown;
        std::optional<WrittenCalls> best;
        any_marked_statement_up_to(
            function_, use.instance, use.source, use.statement, [&](const MarkedStatement& marked) {
                WrittenCalls found = written_calls(marked, use.name, made_by(use).empty(), chain_,
                                                   *names_, effects_);
                const bool serves = found.is_complete && marked.is_sure();
                if (serves || !best)
                    best = std::move(found);
                return serves;
            });
        return best.value_or(unknown);
    }

    [[nodiscard]] bool follows_live_statement(const Use& use) const {
        for (const SourceStatement* one = &use.statement; one->region == use.statement.region;) {
            if (!one->dominator)
                return true;
            one = &use.source.statements()[one->dominator.value_or(0)];
            if (may_run(use.instance, use.source.body(), one->tokens[0].line))
                return true;
        }
        return false;
    }

    [[nodiscard]] bool is_branch_of_live_test(const Use& use) const {
        const SourceStatement* choice = &use.statement;
        while (choice->region == use.statement.region && choice->dominator)
            choice = &use.source.statements()[choice->dominator.value_or(0)];
        if (!is_one_of(choice->tokens[0].text, {"if", "switch"}) ||
            std::ranges::any_of(choice->tokens, &Token::is_directive))
            return false;
        const auto [first, end] =
            function_.instructions_of(use.instance).equal_range(choice->tokens[0].line);
        return std::any_of(first, end,
                           [&](const auto& own) { return chooses(function_, own.second); });
    }

    [[nodiscard]] Candidate skipped_call(const Use& use) const {
        return {.kind = Candidate::Kind::InlinedEntry,
                .function = &function_,
                .instance = function_.instances.size(),
                .position = {function_.entry()},
                .name = std::string(chain_.callee),
                .file = function_.unit.declaring_file(function_.instances[use.instance].die),
                .line = use.name.line,
                .skipped = {Reason::NoCodeLeft, use.name.text, std::to_string(use.name.line)}};
    }

    // GCC keeps a marker, an instruction or an inlined call of a statement, unless that can never
    // run.
    [[nodiscard]] bool may_run(size_t instance, Tokens body, u64 line) const {
        if (!function_.unit.has_markers || !function_.marked_entry(instance))
            return true;
        auto token = std::ranges::lower_bound(body, line, {}, &Token::line);
        while (token - body.begin() > 1 && token[-1] != ";" && token[-1] != "{" &&
               token[-1] != "}" && !token[-1].is_directive())
            --token;
        const std::vector<u32>& files = files_of(function_, instance);
        const auto is_on_statement = [&](const Row& row) {
            return row.line >= token->line && row.line <= line &&
                   std::ranges::count(files, row.file) != 0;
        };
        const auto is_its_call = [&](const Instance& call) {
            const u64 own = call.parent == instance ? function_.unit.call_of(call.die).line : 0;
            return own >= token->line && own <= line;
        };
        return std::any_of(function_.instances.begin() + 1, function_.instances.end(),
                           is_its_call) ||
               std::ranges::any_of(function_.rows(), [&](const Row& row) {
                   return is_on_statement(row) &&
                          (instance == 0 ||
                           (row.is_statement ? std::ranges::any_of(
                                                   unchecked_statements(function_, files, row.line),
                                                   [&](const Candidate& one) {
                                                       return one.instance == instance ||
                                                              !one.has_instance();
                                                   })
                                             : covers(function_.ranges(instance), row.address)));
               });
    }

    const Function& function_;
    const CallChain& chain_;
    KernelNames* names_;
    SourceEffects& effects_;
    std::vector<MadeCall> made_;
    bool has_real_calls_ = false;
    Names kept_;
};

} // namespace

void find_vanished_calls(Image& image, const Unit& unit, Die subprogram, KernelNames* names,
                         const std::function<void(const Candidate&)>& visit) {
    const std::string file = unit.declaring_file(subprogram);
    if (!unit.is_c || image.sources->local_file(image, file) == nullptr)
        return;
    SourceEffects effects(image, unit);
    // A kernel's header has so many callers that only the likely ones are followed.
    const bool is_widely_used = !image.is_program() && file.ends_with(".h");
    const auto may_vanish = [&](std::string_view name) {
        return !is_widely_used || (inline_function(unit, name) && !effects.acts_on_main_path(name));
    };
    if (!may_vanish(name_of(subprogram)))
        return;
    CallChain chain{.callee = name_of(subprogram), .files = calling_files(image, unit, file)};
    const Names callers = find_callers(chain, may_vanish);
    std::set<std::pair<std::string, u64>> told;
    for_each_function(image, unit, [&](const Function& function) {
        if (!function.is_optimised() || !image.holds_code(function.entry()))
            return;
        CallCheck check(function, chain, names, effects);
        for (size_t i = 0; i < function.instances.size(); i++)
            if (callers.contains(name_of(function.instances[i].die)) &&
                whole_call(function, i) == i)
                for (const Candidate& call : check.vanished_in(i))
                    if (call.stand_in || told.emplace(call.file, call.line).second)
                        visit(call);
    });
}

Candidate as_skipped_call(Candidate call) {
    if (call.stand_in) {
        call.skipped = {Reason::NoCodeLeft, call.name, std::to_string(call.line)};
        call.doubt = {};
        call.only_from.clear();
        call.stand_in.reset();
    }
    return call;
}

} // namespace probec
