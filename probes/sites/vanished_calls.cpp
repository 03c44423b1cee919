#include "probes/sites/vanished_calls.h"

#include "probes/elf/sources.h"
#include "probes/sites/function_source.h"
#include "probes/sites/split_functions.h"

#include <algorithm>

namespace probec {
namespace {

using Names = std::set<std::string_view>;

// A name in capitals is a macro's, which may take no arguments.
bool calls_one_of(Tokens text, size_t at, const Names& names) {
    return names.contains(text[at].text) &&
           (at == 0 || (text[at - 1] != "." && text[at - 1] != "->")) &&
           (at + 1 == text.size() || text[at + 1] == "(" || is_in_capitals(text[at].text));
}

// `name`, and the functions and macros that lead to a call of it.
Names callers_of(std::string_view name, const std::vector<const SourceFile*>& files) {
    Names names{name};
    for (size_t known = 0; std::exchange(known, names.size()) != names.size();) {
        const auto add_callers = [&](const auto& definitions) {
            for (const auto& [own, text] : definitions)
                for (size_t at = 0; at < text.size() && !names.contains(own); at++)
                    if (calls_one_of(text, at, names))
                        names.insert(own);
        };
        for (const SourceFile* file : files) {
            add_callers(file->functions());
            add_callers(file->macros());
        }
    }
    return names;
}

bool has_side_effects(const Image& image, const Symbol& symbol, int depth = 0) {
    constexpr int deepest_call = 3;
    const Flow flow(*image.code(), image.arch(), symbol.address,
                    {{symbol.address, symbol.address + symbol.size}}, image.tables().hidden_flow());
    for (Flow::Index at = 0; at < flow.instructions().size(); at++) {
        const Instruction& here = flow.instructions()[at];
        if (flow.effects(at).stores && !flow.effects(at).uses_stack &&
            here.kind != Instruction::Kind::Call)
            return true;
        if (here.kind != Instruction::Kind::Call || image.tables().is_ftrace_call(here.address))
            continue;
        const auto callees = image.symbols().functions_at(here.target);
        if (callees.empty() || depth == deepest_call ||
            has_side_effects(image, *callees[0], depth + 1))
            return true;
    }
    return false;
}

class CallCheck {
public:
    CallCheck(const Function& function, const Names& names) : function_(function), names_(names) {
        for (size_t i = 1; i < function.instances.size(); i++)
            if (const char* name = name_of(function.instances[i].die); names.contains(name))
                made_.emplace(whole_call(function, function.instances[i].parent),
                              function.unit.call_of(function.instances[i].die).line, name);
        std::set<const Symbol*> examined;
        for (const Instruction& call : function.flow().instructions()) {
            const auto callees = call.target != 0 && (call.kind == Instruction::Kind::Call ||
                                                      !covers(function.ranges(), call.target))
                                     ? function.image.symbols().functions_at(call.target)
                                     : std::vector<const Symbol*>{};
            const Row* row = callees.empty() ? nullptr : function.unit.lines().row_of(call.address);
            for (const Symbol* callee :
                 row != nullptr ? std::span(callees) : std::span<const Symbol* const>{})
                if (const std::string_view name = parse_symbol_name(callee->name).function;
                    names.contains(name)) {
                    made_.emplace(whole_call(function, function.innermost_at(call.address)),
                                  row->line, name);
                    // Such a call is never removed, but two may be merged under one's line. A
                    // recursive one may become a loop.
                    if (name != name_of(function.die()) && examined.insert(callee).second &&
                        has_side_effects(function.image, *callee))
                        kept_.insert(name);
                }
        }
    }

    // The lines and callees of the calls that `instance` is seen not to make.
    [[nodiscard]] std::vector<std::pair<u64, std::string_view>>
    missing_in(size_t instance, const std::function<bool(std::string_view)>& is_macro) const {
        const auto source = names_.contains(name_of(function_.instances[instance].die)) &&
                                    whole_call(function_, instance) == instance
                                ? FunctionSource::of(function_, instance)
                                : std::nullopt;
        const Tokens body = source ? source->body() : Tokens{};
        std::map<std::pair<u64, std::string_view>, size_t> written;
        for (size_t at = 0; at < body.size(); at++)
            if (calls_one_of(body, at, names_) && !kept_.contains(body[at].text))
                written[{body[at].line, body[at].text}]++;
        std::vector<std::pair<u64, std::string_view>> missing;
        for (const auto& [call, count] : written) {
            const auto& [line, callee] = call;
            const auto first = made_.lower_bound({instance, line, {}});
            const bool is_made = is_macro(callee)
                                     ? first != made_.lower_bound({instance, line + 1, {}})
                                     : made_.count({instance, line, callee}) >= count;
            if (!is_made && may_run(instance, body, line))
                missing.push_back(call);
        }
        return missing;
    }

private:
    // GCC keeps a marker or an instruction of a statement, unless that can never run.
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
        return std::ranges::any_of(function_.rows(), [&](const Row& row) {
            return is_on_statement(row) &&
                   (instance == 0 ||
                    (row.is_statement
                         ? std::ranges::any_of(unchecked_statements(function_, files, row.line),
                                               [&](const Candidate& one) {
                                                   return one.instance == instance ||
                                                          !one.has_instance();
                                               })
                         : covers(function_.ranges(instance), row.address)));
        });
    }

    const Function& function_;
    const Names& names_;
    std::multiset<std::tuple<size_t, u64, std::string_view>> made_; // by instance, line and callee
    Names kept_;
};

} // namespace

void find_vanished_calls(Image& image, const Unit& unit, const std::string& name,
                         const std::string& file,
                         const std::function<void(const Candidate&)>& visit) {
    std::vector<const SourceFile*> files;
    std::set<std::string> paths{file};
    for (u64 number = 0; number < unit.lines().file_count(); number++)
        if (unit.lines().file_name(number).ends_with(".c"))
            paths.insert(unit.lines().path(number));
    for (const std::string& path : paths)
        if (const SourceFile* found = unit.is_c ? image.sources->local_file(image, path) : nullptr)
            files.push_back(found);
    if (files.empty())
        return;
    const Names names = callers_of(name, files);
    const auto is_macro = [&](std::string_view word) {
        return std::ranges::any_of(
            files, [&](const SourceFile* one) { return one->macros().contains(word); });
    };
    std::set<std::pair<std::string, u64>> told;
    for_each_function(image, unit, [&](const Function& function) {
        if (!function.is_optimised() || !image.holds_code(function.entry()) ||
            std::ranges::none_of(function.instances, [&](const Instance& one) {
                return names.contains(name_of(one.die));
            }))
            return;
        const CallCheck check(function, names);
        for (size_t i = 0; i < function.instances.size(); i++)
            for (const auto& [line, callee] : check.missing_in(i, is_macro)) {
                const Candidate call{.kind = Candidate::Kind::InlinedEntry,
                                     .function = &function,
                                     .instance = function.instances.size(),
                                     .position = {function.entry()},
                                     .name = name,
                                     .file = unit.declaring_file(function.instances[i].die),
                                     .line = line,
                                     .skipped = {Reason::NoCodeLeft, callee, std::to_string(line)}};
                if (told.emplace(call.file, line).second)
                    visit(call);
            }
    });
}

} // namespace probec
