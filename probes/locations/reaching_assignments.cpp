#include "probes/locations/reaching_assignments.h"

#include <algorithm>

namespace probec {
namespace {

// The new value in `name = value`, `name += value` or `name++`, if the statement has no other
// effect than to initialise other variables.
std::vector<Token> new_value_in(Tokens statement, std::string_view name) {
    const bool declares = !declared_names({.tokens = statement}).empty();
    std::vector<Token> value;
    for (size_t begin = 0, end = 0; begin < statement.size(); begin = ++end) {
        while (end < statement.size() && statement[end] != "," && statement[end] != ";")
            end = std::max(past_brackets(statement, end), end + 1);
        const Tokens part = statement.subspan(begin, end - begin);
        const auto sign = std::ranges::find_if(part, is_assignment);
        if (sign == part.end() && declares)
            continue;
        if (declares && !value.empty() && !may_change(part, name))
            continue;
        if (sign == part.begin() || sign == part.end() || !value.empty() || part[0] == "static")
            return {};
        const Tokens right(sign + 1, part.end());
        if (sign[-1] != name || (!declares && sign != part.begin() + 1)) {
            if (!declares || has_side_effects(right))
                return {};
            continue;
        }
        if (*sign != "=")
            value = {{name, sign->line}, {sign->text.substr(0, sign->text.size() - 1)}};
        value.push_back({"(", sign->line});
        if (is_step(*sign))
            value.push_back({"1"});
        value.insert(value.end(), right.begin(), right.end());
        value.push_back({")"});
    }
    return value;
}

size_t variables_named(Die scope, std::string_view name) {
    size_t count = 0;
    for (const Die child : Children(scope))
        count += tag_of(child) == DW_TAG_lexical_block ? variables_named(child, name)
                 : tag_of(child) == DW_TAG_variable || tag_of(child) == DW_TAG_formal_parameter
                     ? size_t{name == name_of(child)}
                     : 0;
    return count;
}

} // namespace

KnownAssignments& KnownAssignments::of(const Function& function) {
    if (!function.assignments)
        function.assignments = std::make_shared<KnownAssignments>();
    return *function.assignments;
}

ReachingAssignments::ReachingAssignments(const Candidate& site, const FunctionSource& source,
                                         Die variable, UnitMacros& macros)
    : site_(site), function_(*site.function), source_(source), steps_(source.flow()),
      variable_(variable), name_(name_of(variable)), expanded_(function_, site.instance, macros) {
    find_own_steps();
    unchanged_ = own_;
    for (std::vector<size_t> pending(own_.begin(), own_.end()); !pending.empty();) {
        const size_t step = pending.back();
        pending.pop_back();
        for (const size_t before : steps_[step].previous)
            if (may_assign(before, name_))
                assignments_.insert(before);
            else if (unchanged_.insert(before).second)
                pending.push_back(before);
    }
}

void ReachingAssignments::find_own_steps() {
    for (size_t step = 1; step < steps_.size(); step++) {
        const Tokens text = steps_[step].text;
        if (text.front().line > site_.line || text.back().line < site_.line)
            continue;
        if (!steps_[step].is_loop_head && is_at_start(site_.position, step)) {
            own_ = {step};
            return;
        }
        own_.insert(step);
    }
    if (std::ranges::any_of(own_, [&](size_t step) { return may_assign(step, name_); }))
        own_.clear();
}

bool ReachingAssignments::may_assign(size_t step, std::string_view name) const {
    auto& known = KnownAssignments::of(function_)
                      .steps[{function_.instances[site_.instance].origin, std::string(name)}];
    if (known.empty())
        known = changes_through_pointers(name);
    const Tokens text = steps_[step].text;
    if (!known[step])
        known[step] = step == opening_brace ||
                      (!text[0].is_directive() && expanded_.may_assign_by_name(name, text));
    return known[step].value_or(true);
}

// True for each step that may call or store, after one that has taken the variable's address.
std::vector<std::optional<bool>>
ReachingAssignments::changes_through_pointers(std::string_view name) const {
    std::vector<std::optional<bool>> changes(steps_.size());
    std::vector<size_t> pending;
    for (size_t step = 0; step < steps_.size(); step++)
        if (source_.takes_address(name, steps_[step].text))
            pending.push_back(step);
    for (Steps seen; !pending.empty();) {
        const SourceStep& step = steps_[pending.back()];
        pending.pop_back();
        for (const size_t next : step.next) {
            if (seen.insert(next).second)
                pending.push_back(next);
            const Tokens text = steps_[next].text;
            if (has_side_effects(text.subspan(text[0] == "if" ? 1 : 0)) ||
                std::ranges::any_of(text, is_in_capitals, &Token::text))
                changes[next] = true;
        }
    }
    return changes;
}

bool ReachingAssignments::finds_none() const {
    const Token* name = source_.token_at(function_.unit.declaration_of(variable_));
    return assignments_ == Steps{opening_brace} && tag_of(variable_) == DW_TAG_variable &&
           name != nullptr && *name == name_ && // and not a macro that declares it
           std::ranges::count(source_.region_of(*name).statement, "static", &Token::text) == 0;
}

size_t ReachingAssignments::variables_called(std::string_view name) const {
    return variables_named(origin_of(function_.instances[site_.instance].die), name);
}

std::vector<Token> ReachingAssignments::value_in(size_t assignment) const {
    const Tokens text = steps_[assignment].text;
    const bool is_own_name = variables_called(name_) == 1 ||
                             (tag_of(variable_) == DW_TAG_variable &&
                              text.front().line == function_.unit.declaration_of(variable_).line);
    return is_own_name ? new_value_in(text, name_) : std::vector<Token>{};
}

bool ReachingAssignments::keeps_meaning(size_t assignment, Tokens value,
                                        std::span<const std::string_view> operands) const {
    Steps since = steps_after({assignment});
    since.insert(assignment);
    const auto may_differ = [&](std::string_view operand) {
        return variables_called(operand) > 1 ||
               std::ranges::any_of(since, [&](size_t step) { return may_assign(step, operand); });
    };
    // A local may have gone out of scope, and left its name to a global.
    const auto may_be_global = [&](const Token& token) {
        return variables_called(token.text) != 0 &&
               std::ranges::any_of(function_.unit.declarations_of(token.text),
                                   [](Die one) { return tag_of(one) != DW_TAG_structure_type; });
    };
    return std::ranges::none_of(operands, may_differ) && std::ranges::none_of(value, may_be_global);
}

Steps ReachingAssignments::steps_after(const Steps& first,
                                       const std::function<bool(size_t)>& is_passed) const {
    Steps seen;
    Steps passed;
    for (std::vector<size_t> pending(first.begin(), first.end()); !pending.empty();) {
        const size_t step = pending.back();
        pending.pop_back();
        for (const size_t next : steps_[step].next)
            if (unchanged_.contains(next) && seen.insert(next).second &&
                (!is_passed || is_passed(next))) {
                passed.insert(next);
                if (!may_assign(next, name_))
                    pending.push_back(next);
            }
    }
    return passed;
}

std::optional<size_t> ReachingAssignments::step_of(const Row& row) const {
    const auto after =
        std::ranges::upper_bound(steps_.begin() + 1, steps_.end(), text_place(row), {},
                                 [](const SourceStep& step) { return text_place(step.text[0]); });
    return text_place(row) <= text_place(after[-1].text.back())
               ? std::optional(static_cast<size_t>(after - steps_.begin() - 1))
               : std::nullopt;
}

std::optional<size_t> ReachingAssignments::step_at(Position marker) const {
    const std::span<const Row> rows = function_.rows_at(marker.address);
    const auto row = std::ranges::find(rows, marker, &Row::position);
    return row != rows.end() ? step_of(*row) : std::nullopt;
}

bool ReachingAssignments::is_at_start(Position marker, size_t step) const {
    return std::ranges::any_of(function_.rows_at(marker.address), [&](const Row& row) {
        return row.position() == marker && text_place(row) == text_place(steps_[step].text[0]);
    });
}

} // namespace probec
