#include "probes/sites/unique_actions.h"

#include "probes/sites/code_effects.h"
#include "probes/sites/marker_counts.h"
#include "probes/sites/source_effects.h"

#include <algorithm>

namespace probec {
namespace {

// `action` is the name of a function or a macro, or the operator of an assignment.
bool is_written_once(const FunctionSource& source, const Token& action) {
    const Tokens body = source.body();
    if (source.has_arguments(action))
        return std::ranges::count(body, action.text, &Token::text) == 1;
    const Token& target = (&action)[-1];
    return is_assignment(action) && is_identifier(target.text) &&
           std::ranges::count_if(body.first(body.size() - 1), [&](const Token& one) {
               return one == target.text && is_assignment((&one)[1]);
           }) == 1;
}

bool is_tested_once(const FunctionSource& source, const SourceStatement& choice) {
    const Tokens test = condition_of(choice);
    return choice.tokens[0] == "if" &&
           std::ranges::none_of(source.statements(), [&](const SourceStatement& other) {
               return &other != &choice && other.tokens[0] == "if" &&
                      std::ranges::equal(condition_of(other), test);
           });
}

// A call that was merged with another may have left no instance of its own.
bool is_only_copy(const Function& function, size_t instance) {
    for (; instance != 0; instance = function.instances[instance].parent) {
        const Instance& call = function.instances[instance];
        const auto caller = FunctionSource::of(function, call.parent);
        const Token* use = caller ? caller->call_of(instance, true) : nullptr;
        if (!caller || use == nullptr ||
            std::ranges::count(caller->body(), name_of(call.die), &Token::text) > 1 ||
            (!evaluates_each_argument(use->text, function.image) &&
             std::ranges::count(caller->body(), use->text, &Token::text) > 1) ||
            std::ranges::count(function.instances, call.origin, &Instance::origin) != 1)
            return false;
    }
    return true;
}

} // namespace

bool precedes_unique_action(const Candidate& marker, const SourceStatement& statement) {
    const Function& function = *marker.function;
    const auto source = FunctionSource::of(function, marker.instance);
    const SourceStep* step = source ? source->step_of(statement) : nullptr;
    if (!source || step == nullptr || step->is_loop_head || !marker.only_from.empty())
        return false;
    const Flow& flow = function.flow();
    const auto is_unique_action = [&](Flow::Index at) {
        const InstancePlace* place = function.place_in(marker.instance, at);
        const Token* token = place != nullptr ? source->token_at(place->source) : nullptr;
        const SourceStatement* owner = token != nullptr ? source->statement_with(*token) : nullptr;
        // A marker at a join may be of one path, on which its statement has ended there.
        if (owner == nullptr || owner->is_loop() ||
            (owner != &statement && (owner < &statement || owner->region != statement.region ||
                                     flow.is_join(index_of(marker)))))
            return false;
        return flow.instructions()[at].kind == Instruction::Kind::Branch
                   ? is_tested_once(*source, *owner)
                   : calls_or_stores(flow, at) && is_written_once(*source, *token);
    };
    return std::ranges::any_of(flow.rest_of_block(index_of(marker)), is_unique_action) &&
           is_only_copy(function, marker.instance);
}

bool precedes_unique_action(const Candidate& marker) {
    const Function& function = *marker.function;
    const bool is_entry = marker.kind == Candidate::Kind::InlinedEntry;
    Candidate own = marker;
    own.instance = is_entry ? function.instances[marker.instance].parent : marker.instance;
    const auto source = FunctionSource::of(function, own.instance);
    if (!source)
        return false;
    const SourceStatement* statement = is_entry ? source->statement_that_calls(marker.instance)
                                                : source->first_statement_on(marker.line);
    return statement != nullptr && precedes_unique_action(own, *statement);
}

} // namespace probec
