#include "probes/sites/unswitched_loops.h"

#include "probes/locations/described.h"
#include "probes/locations/frame.h"
#include "probes/sites/source_routes.h"
#include "probes/spec/spec.h"

#include <algorithm>

namespace probec {
namespace {

bool is_called_in_loop(const Function& function, size_t instance) {
    if (instance == 0)
        return false;
    const size_t caller = function.instances[instance].parent;
    const auto source = FunctionSource::of(function, caller);
    const Token* call = source ? source->call_of(instance, true) : nullptr;
    return (call != nullptr && source->region_of(*call).loops != 0) ||
           is_called_in_loop(function, caller);
}

// Whether the instruction is an assignment's store that no loop repeats within `outer`, apart from
// the loops of `outer` itself.
bool stores_once(const Function& function, size_t outer, Flow::Index at) {
    if (const Effects& effects = function.flow().effects(at); !effects.stores || effects.uses_stack)
        return false;
    const std::vector<InstancePlace>& places = function.places_of(at);
    for (const InstancePlace& place : places) {
        const auto source = FunctionSource::of(function, place.instance);
        const Token* token = source ? source->token_at(place.source) : nullptr;
        if (token == nullptr ||
            (&place == places.data() ? !is_assignment(*token) : source->may_be_macro(*token)))
            return false;
        if (place.instance == outer)
            return true;
        if (source->region_of(*token).loops != 0 ||
            std::ranges::any_of(source->statements(), [&](const SourceStatement& one) {
                return one.tokens[0] == "goto" || source->is_macro_loop(one);
            }))
            return false;
    }
    return false;
}

std::optional<u64> repeated_store(const Function& function, size_t outer, auto first, auto end,
                                  const std::set<Flow::Index>& markers) {
    const Flow& flow = function.flow();
    std::set<Flow::Index> blocks;
    for (; first != end && !markers.empty(); ++first)
        if (const Flow::Index at = first->second;
            !markers.contains(at) && stores_once(function, outer, at) &&
            blocks.insert(flow.basic_block_start(at)).second && flow.leads_to(at, at, markers))
            return flow.instructions()[at].address;
    return std::nullopt;
}

bool is_constant_parameter(const Function& function, size_t instance, const Token& name) try {
    const auto variable = variable_named(function, instance, {&name, 1});
    const auto entry = instance != 0 ? function.marked_entry(instance) : std::nullopt;
    if (!variable || !entry || tag_of(*variable) != DW_TAG_formal_parameter)
        return false;
    const Storage storage = Frame(function, *entry).locate_local(*variable);
    return storage[0].kind == Piece::Kind::Value && constant_of(storage[0].expression);
} catch (const ValueUnavailable&) {
    return false;
}

} // namespace

std::optional<u64> unmarked_turn_of_call(const Function& function, size_t instance,
                                         const std::set<Flow::Index>& markers) {
    if (!is_called_in_loop(function, instance))
        return std::nullopt;
    const auto& code = function.instructions_of(instance);
    return repeated_store(function, function.instances[instance].parent, code.begin(), code.end(),
                          markers);
}

std::optional<u64> unmarked_turn_of_statement(const Function& function, size_t instance,
                                              const SourceStatement& statement,
                                              const std::set<Flow::Index>& markers) {
    if (statement.region == SourceRegion::once_per_call)
        return unmarked_turn_of_call(function, instance, markers);
    const auto [first, end] =
        function.instructions_of(instance).equal_range(statement.tokens[0].line);
    return statement.loops != 0 && !statement.is_loop()
               ? repeated_store(function, instance, first, end, markers)
               : std::nullopt;
}

std::optional<u64> marker_of_removed_loop(const Function& function, size_t instance,
                                          const FunctionSource& source,
                                          const SourceStatement& statement,
                                          const std::set<Flow::Index>& markers) {
    const Flow& flow = function.flow();
    const SourceStatement* loop = nullptr;
    for (const SourceStatement& one : source.statements())
        if (&one != &statement && one.loops < statement.loops && one.holds(statement.tokens[0]) &&
            (one.is_loop() || source.is_macro_loop(one)))
            loop = &one;
    if (loop == nullptr || !is_one_of(loop->tokens[0].text, {"for", "while"}) || markers.empty())
        return std::nullopt;
    // A branch may do what ends the loop, and then only the other statements have turns.
    for (const Row& row : function.rows())
        if (const auto at = flow.index_of(row.address);
            at && source.has_marker(instance, row) && is_placed_in(row, loop->tokens) &&
            statement.region != loop[1].region && flow.leads_to(*at, *at))
            return std::nullopt;
    // A loop up to a constant may have been unrolled.
    const std::vector<Tokens> clauses =
        operands_of(loop->tokens.first(past_brackets(loop->tokens, 1)).subspan(2), ";");
    const u64 address = flow.instructions()[*markers.begin()].address;
    const auto is_constant = [&](const Token& token) {
        return is_digit(token.text[0]) || is_in_capitals(token.text) || token == "sizeof" ||
               is_constant_parameter(function, instance, token);
    };
    const auto leads_to_another = [&](Flow::Index at) {
        return std::ranges::any_of(markers,
                                   [&](Flow::Index other) { return flow.leads_to(at, other); });
    };
    return std::ranges::none_of(clauses[clauses.size() / 2], is_constant) &&
                   std::ranges::none_of(markers, leads_to_another)
               ? std::optional(address)
               : std::nullopt;
}

std::optional<u64> entry_of_removed_loop(const Function& function, size_t instance,
                                         const std::set<Flow::Index>& markers) {
    const size_t caller = function.instances[instance].parent;
    const auto source = instance != 0 ? FunctionSource::of(function, caller) : std::nullopt;
    const Token* call = source ? source->call_of(instance) : nullptr;
    const SourceStatement* statement = call != nullptr ? source->statement_with(*call) : nullptr;
    if (!source || statement == nullptr)
        return std::nullopt;
    return source->region_of(*call).id == SourceRegion::once_per_call
               ? entry_of_removed_loop(function, caller, markers)
               : marker_of_removed_loop(function, caller, *source, *statement, markers);
}

} // namespace probec
