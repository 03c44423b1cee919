#include "probes/locations/dead_variables.h"

#include "probes/sites/code_effects.h"
#include "probes/sites/source_effects.h"

#include <algorithm>

namespace probec {
namespace {

std::optional<size_t> step_of_marker(const Candidate& marker, const FunctionSource& source) {
    const SourceStatement* statement = source.first_statement_on(marker.line);
    const SourceStep* step = statement != nullptr ? source.step_of(*statement) : nullptr;
    return step != nullptr ? std::optional(static_cast<size_t>(step - source.flow().data()))
                           : std::nullopt;
}

const Assigning* assignment_in(const SourceStep& step, const std::vector<Assigning>& assignments) {
    const auto found =
        std::find_if(assignments.rbegin(), assignments.rend(),
                     [&](const Assigning& one) { return is_part_of(one.clause[0], step.text); });
    return found != assignments.rend() ? &*found : nullptr;
}

// Visits each step once. A path ends where `visit` gives false.
void walk_steps(const SourceFlow& flow, std::vector<size_t> pending,
                std::vector<size_t> SourceStep::* edges,
                const std::function<bool(const SourceStep&)>& visit) {
    for (std::set<size_t> seen; !pending.empty();) {
        const size_t step = pending.back();
        pending.pop_back();
        if (seen.insert(step).second && visit(flow[step]))
            std::ranges::copy(flow[step].*edges, std::back_inserter(pending));
    }
}

// How the steps of the source use one variable.
class Uses {
public:
    Uses(const DescribedVariable& described, const FunctionSource& source,
         const std::vector<Assigning>& assignments)
        : marker_(described.marker), flow_(source.flow()), assignments_(assignments),
          name_(name_of(described.variable)) {}

    [[nodiscard]] bool may_assign(const SourceStep& step) const {
        return &step == flow_.data() || assignment_in(step, assignments_) != nullptr ||
               std::ranges::any_of(step.text, [&](const Token& token) {
                   return is_variable(token) && is_assignment((&token)[1]) && !is_followed(token);
               });
    }

    [[nodiscard]] bool overwrites(const SourceStep& step) const {
        const Assigning* assignment = assignment_in(step, assignments_);
        return assignment != nullptr && !assignment->is_update;
    }

    [[nodiscard]] bool updates(const SourceStep& step) const {
        return step.text[0] == name_ && assignment_in(step, assignments_) != nullptr &&
               !overwrites(step);
    }

    // An update is no read, since only a later read needs its result.
    [[nodiscard]] bool reads(const SourceStep& step) const {
        const auto& code = marker_.function->instructions_of(marker_.instance);
        const Assigning* assignment = assignment_in(step, assignments_);
        const bool only_updates = assignment != nullptr && step.text[0] == name_;
        return !only_updates &&
               (step.text[0] == "return" ||
                code.lower_bound(step.text[0].line) != code.upper_bound(step.text.back().line)) &&
               std::ranges::any_of(step.text, [&](const Token& token) {
                   return is_variable(token) && ((&token)[1] != "=" || is_followed(token));
               });
    }

    // Whether it is an `if` with a single test, of the variable.
    [[nodiscard]] bool tests(const SourceStep& step) const {
        return step.text[0] == "if" && std::ranges::none_of(step.text, is_conditional) &&
               std::ranges::any_of(step.text, [&](const Token& one) { return is_variable(one); });
    }

    // The steps that may have assigned the variable last when `start` begins.
    [[nodiscard]] std::set<const SourceStep*> reaching(const SourceStep& start) const {
        std::set<const SourceStep*> found;
        walk_steps(flow_, start.previous, &SourceStep::previous, [&](const SourceStep& step) {
            if (may_assign(step))
                found.insert(&step);
            return assignment_in(step, assignments_) == nullptr;
        });
        return found;
    }

    // Such a read needed the values of all those in one place.
    [[nodiscard]] bool has_read_before(const SourceStep& start,
                                       const std::set<const SourceStep*>& assigning) const {
        bool found = false;
        walk_steps(flow_, start.previous, &SourceStep::previous, [&](const SourceStep& step) {
            if (may_assign(step))
                return false;
            found = found || (reads(step) && reaching(step) == assigning);
            return !found;
        });
        return found;
    }

private:
    [[nodiscard]] bool is_variable(const Token& token) const {
        return token == name_ && !is_one_of((&token)[-1].text, {".", "->"});
    }

    const Candidate& marker_;
    const SourceFlow& flow_;
    const std::vector<Assigning>& assignments_;
    std::string_view name_;
};

// Those of the instance whose code or markers can come after the marker's address.
std::set<u64> lines_from(const DescribedVariable& described, const FunctionSource& source) {
    const Function& function = *described.marker.function;
    const size_t instance = described.marker.instance;
    std::set<u64> lines{described.marker.line};
    const auto add = [&](Flow::Index at) {
        if (const InstancePlace* place = function.place_in(instance, at))
            lines.insert(place->source.line);
        for (const Row& row : function.rows_at(function.flow().instructions()[at].address))
            if (source.has_marker(instance, row))
                lines.insert(row.line);
        return true;
    };
    add(described.at);
    function.flow().walk_on(described.at, add);
    return lines;
}

// Whether the step's own code computes, after the marker, into the register that has the variable.
bool writes_its_register(const DescribedVariable& described, const SourceStep& step) {
    const Function& function = *described.marker.function;
    const Flow& flow = function.flow();
    const LocationRange* range = described.range_at_marker();
    const auto number = range != nullptr ? register_of(*range) : std::nullopt;
    const auto& code = function.instructions_of(described.marker.instance);
    return number.value_or(64) < 64 &&
           std::any_of(
               code.lower_bound(step.text[0].line), code.upper_bound(step.text.back().line),
               [&](const auto& own) {
                   const Effects& effects = flow.effects(own.second);
                   return flow.instructions()[own.second].kind == Instruction::Kind::Plain &&
                          ((effects.writes & effects.reads) >> number.value_or(0) & 1) != 0 &&
                          (own.second == described.at || flow.leads_to(described.at, own.second));
               });
}

// Whether the value is worked out from memory. One that the code needs is in a register or a stack
// slot, or is a constant.
bool is_worked_out(const DescribedVariable& described) {
    const Expr value = without_extension(described.piece.expression);
    return described.piece.kind == Piece::Kind::Value
               ? !described.slot && uses(value, Op::Load)
               : !described.slot || (!described.is_on_stack(*described.slot) &&
                                     described.range_at_marker() != nullptr &&
                                     described.range_at_marker()->expression[0] != DW_OP_fbreg);
}

// The inlined calls that the step makes and that have several results, with the lines of those.
std::map<size_t, std::map<u64, Tokens>> calls_with_several_results(const Candidate& marker,
                                                                   const SourceStep& step) {
    const Function& function = *marker.function;
    std::map<size_t, std::map<u64, Tokens>> calls;
    for (size_t i = marker.instance + 1;
         i < function.instances.size() && function.instances[i].parent >= marker.instance; i++)
        if (function.instances[i].parent == marker.instance &&
            is_placed_in(function.unit.call_of(function.instances[i].die), step.text))
            if (const auto callee = FunctionSource::of(function, i))
                if (auto results = callee->results(); results.size() > 1)
                    calls[i] = std::move(results);
    return calls;
}

// Whether no instruction reads what the variable's register holds.
bool is_in_dead_register(const DescribedVariable& described) {
    const Function& function = *described.marker.function;
    const Flow& flow = function.flow();
    const LocationRange* range = described.range_at_marker();
    const u32 number = range != nullptr ? register_of(*range).value_or(64) : 64;
    if (number >= 64)
        return false;
    bool is_read = false;
    const auto keeps = [&](Flow::Index at) {
        const Effects& effects = flow.effects(at);
        const bool is_call = flow.instructions()[at].kind == Instruction::Kind::Call;
        is_read |= (effects.reads >> number & 1) != 0 || leaves_function(flow, at) ||
                   (is_call && !function.image.arch().preserves(number));
        return !is_read && (is_call || (effects.writes >> number & 1) == 0);
    };
    if (keeps(described.at))
        flow.walk_on(described.at, keeps);
    return !is_read;
}

// Whether a statement may run without passing a marker. One that acts and has none never runs.
bool may_run_unmarked(const Function& function, size_t instance, u64 line, Tokens text) {
    bool is_marked = false;
    for (const Candidate& one : line_candidates(function, files_of(function, instance), line))
        if (!one.has_instance() || one.instance == instance) {
            if (one.skipped)
                return true;
            is_marked |= one.doubt != Reason::NoMarkers;
        }
    return !is_marked &&
           SourceEffects(function.image, function.unit).of(text) != SourceEffects::Effect::Acts;
}

// GCC drops the binding of a value with the marker of the statement that gives it.
bool may_lack_binding(const Candidate& marker, const SourceStep& assignment) {
    const Function& function = *marker.function;
    for (const auto& [call, results] : calls_with_several_results(marker, assignment))
        for (const auto& [line, value] : results)
            if (may_run_unmarked(function, call, line, value))
                return true;
    return may_run_unmarked(function, marker.instance, assignment.text[0].line, assignment.text);
}

} // namespace

bool is_dead(const DescribedVariable& described, const FunctionSource& source,
             const std::vector<Assigning>& assignments) {
    const Uses uses(described, source, assignments);
    const auto start = step_of_marker(described.marker, source);
    const Lazy<std::set<u64>> later{[&] { return lines_from(described, source); }};
    if (!start)
        return false;
    bool is_read = false;
    // A return may leave no trace, but one of them is reached.
    bool may_be_returned = false;
    bool may_be_dropped = false;
    walk_steps(source.flow(), {*start}, &SourceStep::next, [&](const SourceStep& step) {
        const bool reads = uses.reads(step);
        is_read |= (reads && later->lower_bound(step.text[0].line) !=
                                 later->upper_bound(step.text.back().line)) ||
                   (uses.updates(step) && writes_its_register(described, step));
        may_be_returned |= step.text[0] == "return" && reads;
        may_be_dropped |= (step.text[0] == "return" && !reads) || uses.overwrites(step);
        return !is_read && !uses.overwrites(step);
    });
    return !is_read && (!may_be_returned || may_be_dropped);
}

std::optional<u64> unmerged_assignment(const DescribedVariable& described,
                                       const FunctionSource& source,
                                       const std::vector<Assigning>& assignments) {
    const SourceFlow& flow = source.flow();
    const Uses uses(described, source, assignments);
    const auto gives_constant = [&](const SourceStep* step) {
        const Assigning* own = assignment_in(*step, assignments);
        return (own != nullptr && own->literal &&
                own->literal == constant_of(described.piece.expression)) ||
               (step == flow.data() && tag_of(described.variable) == DW_TAG_variable);
    };
    const auto start =
        described.ranges.empty() ? std::nullopt : step_of_marker(described.marker, source);
    // An update passes on what was wrong before it.
    for (const SourceStep* step = start ? &flow[*start] : nullptr; step != nullptr;) {
        const std::set<const SourceStep*> last = uses.reaching(*step);
        const auto other = std::find_if_not(last.rbegin(), last.rend(), gives_constant);
        if (other == last.rend())
            break;
        const bool has_no_value_yet =
            last.contains(flow.data()) && tag_of(described.variable) == DW_TAG_variable;
        const bool has_several = last.size() > (has_no_value_yet ? 2U : 1U) ||
                                 !calls_with_several_results(described.marker, **other).empty();
        const Assigning* own = assignment_in(**other, assignments);
        if ((!has_several && (own == nullptr || !own->is_update || *other >= step)) ||
            uses.has_read_before(*step, last))
            break;
        if (has_several)
            return is_in_dead_register(described) || is_worked_out(described) ||
                           is_dead(described, source, assignments)
                       ? std::optional<u64>((*other)->text[0].line)
                       : std::nullopt;
        step = *other;
    }
    return std::nullopt;
}

std::optional<u64> unbound_assignment(const DescribedVariable& described,
                                      const FunctionSource& source,
                                      const std::vector<Assigning>& assignments) {
    const Uses uses(described, source, assignments);
    const auto constant = described.piece.kind == Piece::Kind::Value && !described.ranges.empty()
                              ? constant_of(described.piece.expression)
                              : std::nullopt;
    const auto start = constant ? step_of_marker(described.marker, source) : std::nullopt;
    if (!start)
        return std::nullopt;
    const SourceStep& site = source.flow()[*start];
    std::set<const SourceStep*> last = uses.reaching(site);
    if (tag_of(described.variable) == DW_TAG_variable)
        last.erase(source.flow().data());
    std::optional<u64> line;
    // A test may tell the value, whichever statement gave it.
    walk_steps(source.flow(), site.previous, &SourceStep::previous, [&](const SourceStep& step) {
        const Assigning* own = assignment_in(step, assignments);
        if (!line && !uses.tests(step) && &step != source.flow().data() && uses.may_assign(step) &&
            (own == nullptr || own->literal != constant) &&
            (last.size() > 1 || !calls_with_several_results(described.marker, step).empty()) &&
            may_lack_binding(described.marker, step))
            line = step.text[0].line;
        return own == nullptr && !uses.tests(step);
    });
    return line;
}

std::set<const Assigning*> last_assignments(const DescribedVariable& described,
                                            const FunctionSource& source,
                                            const std::vector<Assigning>& assignments) {
    std::set<const Assigning*> last;
    if (const auto start = step_of_marker(described.marker, source))
        walk_steps(source.flow(), source.flow()[*start].previous, &SourceStep::previous,
                   [&](const SourceStep& step) {
                       const Assigning* assignment = assignment_in(step, assignments);
                       if (assignment != nullptr || &step == source.flow().data())
                           last.insert(assignment);
                       return assignment == nullptr;
                   });
    return last;
}

} // namespace probec
