#include "probes/locations/borrowed_values.h"

#include "probes/code/symbolic.h"
#include "probes/locations/capture.h"
#include "probes/locations/dead_variables.h"
#include "probes/locations/frame.h"

#include <algorithm>
#include <bit>

namespace probec {
namespace {

bool is_copy_at(Tokens text, size_t at) {
    return text[at + 1] == "=" && is_one_of(text[at + 3].text, {";", ","}) &&
           !is_one_of((&text[at])[-1].text, {".", "->"}) && !is_followed(text[at]);
}

// Whether the text has `to = from` as a whole assignment or initialiser.
bool has_copy(Tokens text, std::string_view to, std::string_view from) {
    for (size_t at = 0; at + 3 < text.size(); at++)
        if (is_copy_at(text, at) && text[at] == to && text[at + 2] == from)
            return true;
    return false;
}

// What a function's source does with whole values.
struct Moves {
    std::set<std::pair<std::string_view, std::string_view>> copies; // to, and from
    std::set<std::string_view> returned;

    explicit Moves(Tokens body) {
        for (size_t at = 0; at + 3 < body.size(); at++)
            if (is_copy_at(body, at))
                copies.emplace(body[at].text, body[at + 2].text);
            else if (body[at] == "return" && body[at + 2] == ";")
                returned.insert(body[at + 1].text);
    }
};

// Without any widening. Null if it has none.
Expr bare_value_in(const Storage& storage, const Type& type) {
    if (!type.is_scalar() || type.size > 8)
        return nullptr;
    const Expr value = read_bits(storage, type.size * 8).value;
    if (const auto constant = value ? constant_of(value) : std::nullopt)
        return expr::constant(extend_bits(*constant, type.size * 8, true));
    return value ? without_extension(value) : nullptr;
}

bool leads_to_marker(const DescribedVariable& described, const LocationRange& range) {
    const Flow& flow = described.marker.function->flow();
    const auto start = flow.index_of(range.begin.address);
    return start &&
           (range.contains(described.marker.position) || flow.leads_to(*start, described.at));
}

// A value that is only moved about stays in registers and the stack frame, or is an entry value.
bool may_be_bound_again(const DescribedVariable& described, const Expr& value) {
    const Arch& arch = described.marker.function->image.arch();
    const auto is_new = [&](const LocationRange& range) {
        return !std::ranges::equal(range.expression, described.ranges[0].expression);
    };
    const auto is_in_object = [&](const LocationRange& range) {
        const auto base = base_register_of(range);
        return base && !described.marker.function->flow().is_stack_base(base) &&
               range.expression.back() != DW_OP_stack_value && is_new(range) &&
               leads_to_marker(described, range);
    };
    const LocationRange* range = described.range_at_marker();
    return range != nullptr &&
           ((is_new(*range) && (constant_of(value) || loads_beyond_the_stack(value, arch))) ||
            (register_of(*range) && std::ranges::any_of(described.ranges, is_in_object)));
}

// The parameter of the out-of-line function whose passed value the variable always has.
std::optional<Die> outer_parameter_of(const Function& function, size_t instance, Die variable) {
    const auto source = tag_of(variable) == DW_TAG_formal_parameter
                            ? FunctionSource::of(function, instance)
                            : std::nullopt;
    if (!source || source->may_assign(name_of(variable)))
        return std::nullopt;
    if (instance == 0)
        return variable;
    const size_t caller = function.instances[instance].parent;
    const auto passed =
        variable_named(function, caller, argument_for(function, instance, variable));
    return passed ? outer_parameter_of(function, caller, *passed) : std::nullopt;
}

} // namespace

bool is_in_register_of_result(const DescribedVariable& described) {
    const Candidate& marker = described.marker;
    const LocationRange* range = described.range_at_marker();
    const auto number = range != nullptr ? register_of(*range) : std::nullopt;
    const auto outer =
        number ? outer_parameter_of(*marker.function, marker.instance, described.variable)
               : std::nullopt;
    if (!number || !outer)
        return false;
    const std::vector<LocationRange> ranges = location_ranges(*marker.function, *outer);
    const LocationRange* original = range_at(ranges, marker.position);
    const Flow& flow = marker.function->flow();
    const auto is_computed = [&](Flow::Index at) {
        const Expr value = InstructionStep(*marker.function, at).before(expr::reg(*number));
        return value && !uses(value, Op::Load) &&
               (constant_of(value) || std::popcount(registers_in(value)) > 1);
    };
    const std::set<Flow::Index> writers = flow.writers_of(*number, described.at);
    const auto has_value_of_entry = [&] {
        return flow.is_reached_without(described.at, [&](Flow::Index at) {
            return at != described.at && writers.contains(at);
        });
    };
    return (writers.size() > 1 || (writers.size() == 1 && has_value_of_entry())) &&
           (std::ranges::any_of(writers, is_computed) ||
            (original != nullptr && register_of(*original).value_or(*number) != *number));
}

bool is_in_register_of_update(const DescribedVariable& described) {
    const Candidate& marker = described.marker;
    const Function& function = *marker.function;
    const LocationRange* range = described.range_at_marker();
    const auto number = range != nullptr ? register_of(*range) : std::nullopt;
    if (!number || marker.instance == 0 || tag_of(described.variable) != DW_TAG_formal_parameter)
        return false;
    const size_t caller = function.instances[marker.instance].parent;
    const auto source = FunctionSource::of(function, caller);
    const Token* call = source ? source->call_of(marker.instance, true) : nullptr;
    if (!source || call == nullptr)
        return false;
    const Flow& flow = function.flow();
    return std::ranges::any_of(flow.writers_of(*number, described.at), [&](Flow::Index at) {
        const std::vector<InstancePlace>& places = function.places_of(at);
        const Token* token = !places.empty() && places[0].instance == caller
                                 ? source->token_at(places[0].source)
                                 : nullptr;
        const SourceRegion* region = token != nullptr ? &source->region_of(*token) : nullptr;
        const Tokens update = region != nullptr ? region->statement : Tokens{};
        return update.size() > 3 && update[1] == "=" && update[2] == update[0] &&
               region->loops > source->region_of(*call).loops && flow.leads_to(at, at) &&
               std::ranges::count(use_at(*call, source->body()), update[0]) == 0;
    });
}

bool steps_with_copy(const DescribedVariable& described, const FunctionSource& source,
                     const std::vector<Assigning>& assignments) {
    const Function& function = *described.marker.function;
    const Flow& flow = function.flow();
    const LocationRange* own = described.range_at_marker();
    const auto steps = [&](const LocationRange& before, const LocationRange& after) {
        const Bytes sum = after.expression;
        const auto number = register_of(before);
        const Flow::Index at = flow.index_of(after.begin.address).value_or(0);
        return number && at != 0 && number == base_register_of(after) &&
               number == register_of(*own).value_or(base_register_of(*own).value_or(~0U)) &&
               before.end == after.begin && sum.back() == DW_OP_stack_value &&
               (sum[sum.size() - 2] == DW_OP_plus || sum[sum.size() - 2] == DW_OP_minus) &&
               flow.predecessors(at) == std::vector{at - 1} &&
               (flow.effects(at - 1).writes >> *number & 1) == 0 &&
               leads_to_marker(described, after);
    };
    return own != nullptr && assignments.size() <= 1 &&
           std::ranges::none_of(assignments, &Assigning::is_update) &&
           std::ranges::adjacent_find(described.ranges, steps) != described.ranges.end() &&
           !source.may_assign(name_of(described.variable),
                              assignments.empty() ? 0 : assignments[0].clause.back().line + 1);
}

bool may_have_borrowed_value(const DescribedVariable& described, const FunctionSource& source,
                             const std::vector<Assigning>& assignments) {
    const Candidate& marker = described.marker;
    const Function& function = *marker.function;
    DwarfTypes& types = function.image.types();
    const Image::KnownPc vantage{expr::reg(function.image.arch().program_counter),
                                 marker.position.address};
    const std::string_view name = name_of(described.variable);
    const Moves moves(source.body());
    const std::vector<Die> variables = function.variables_of(marker.instance);
    const bool is_result = std::ranges::any_of(variables, [&](Die one) {
        return (name == name_of(one) || moves.copies.contains({name_of(one), name})) &&
               moves.returned.contains(name_of(one));
    });
    // The two are described alike, or the other not at all, though the source may have parted them.
    const auto shares_value_with = [&](Die variable) {
        const std::string_view other = name_of(variable);
        const bool is_original = moves.copies.contains({other, name});
        if (other == name || !(is_original || moves.copies.contains({name, other}) ||
                               (is_result && moves.returned.contains(other))))
            return false;
        const Expr own = bare_value_in({described.piece}, *types.type_of(described.variable));
        const Expr others =
            bare_value_in(Frame(function, marker.position, vantage).locate_local(variable),
                          *types.type_of(variable));
        if (!own || (others ? !equal(own, others) : !may_be_bound_again(described, own)))
            return false;
        const auto is_copy = [&](const Assigning* one) {
            return one == nullptr || has_copy(one->clause, other, name) ||
                   has_copy(one->clause, name, other);
        };
        std::vector<Assigning> both = assignments_of(source, other);
        both.insert(both.end(), assignments.begin(), assignments.end());
        const auto gives_constant = [&](const Assigning* one) {
            return one != nullptr && one->literal && one->literal == constant_of(own);
        };
        return !std::ranges::all_of(last_assignments(described, source, both), is_copy) &&
               !std::ranges::all_of(last_assignments(described, source, assignments),
                                    gives_constant) &&
               ((others && is_original && assignments.empty()) ||
                is_dead(described, source, assignments));
    };
    return std::ranges::any_of(variables, shares_value_with);
}

} // namespace probec
