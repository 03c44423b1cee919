#include "probes/locations/recovery.h"

#include "common/base/text.h"
#include "common/model/limits.h"
#include "probes/code/store_order.h"
#include "probes/code/symbolic.h"
#include "probes/locations/c_expression.h"
#include "probes/locations/capture.h"
#include "probes/locations/described.h"
#include "probes/locations/frame.h"
#include "probes/locations/stale.h"
#include "probes/sites/entry_markers.h"
#include "probes/sites/function_source.h"
#include "probes/sites/joins.h"
#include "probes/sites/split_functions.h"

#include <algorithm>

namespace probec {
namespace {

// The lines of one function's statements that may begin in a stretch of code.
class PassedLines {
public:
    explicit PassedLines(const Candidate& candidate)
        : function_(*candidate.function), instance_(candidate.instance),
          files_(files_of(function_, instance_)) {}

    // The rows at `address` whose views are in [first, end).
    void add(u64 address, u64 first = 0, u64 end = Position::last_view) {
        for (const Row& row : function_.rows_at(address))
            if (row.is_statement && row.view >= first && row.view < end) {
                add_line(std::ranges::count(files_, row.file) != 0 ? row.line : 0);
                markers_.insert(row.position());
            }
    }
    void add_line(u64 line) { lines_.insert(line); }

    // A statement whose marker the compiler dropped is still between those that it kept.
    [[nodiscard]] bool may_assign(Die variable, u64 line_of_site) const {
        // A second inlined call from the same place has another variable.
        if (instance_ != 0 &&
            std::ranges::any_of(entry_markers(function_, instance_), [&](const EntryMarker& entry) {
                return entry.instance.value_or(instance_) == instance_ &&
                       markers_.contains(entry.position);
            }))
            return true;
        if (lines_.empty() && function_.unit.has_markers)
            return false;
        const auto source = FunctionSource::of(function_, instance_);
        if (!source || !function_.unit.has_markers)
            return !source || source->may_assign(name_of(variable));
        const auto first = lines_.lower_bound(function_.declaration_of(instance_).line);
        const auto end = lines_.upper_bound(source->last_line());
        if (first == end)
            return false;
        u64 low = std::min(*first, line_of_site);
        u64 high = std::max(*std::prev(end), line_of_site - 1);
        // So is all of a loop that has gone round.
        for (const SourceStatement& loop : source->statements())
            if (const u64 head = loop.tokens[0].line;
                loop.is_loop() && (lines_.contains(head) ||
                                   (lines_.contains(line_of_site) && loop.spans(line_of_site)))) {
                low = std::min(low, head);
                high = std::max<u64>(high, loop.tokens.back().line);
            }
        return source->may_assign(name_of(variable), low, high);
    }

private:
    const Function& function_;
    size_t instance_;
    std::vector<u32> files_;
    std::set<u64> lines_; // 0 for one of another file
    std::set<Position> markers_;
};

u64 line_of_site(const Candidate& candidate) {
    const Function& function = *candidate.function;
    return candidate.kind == Candidate::Kind::Statement
               ? candidate.line
               : function.declaration_of(candidate.instance).line + 1;
}

// Whether the statement that begins the line does.
bool assigns_twice(const Candidate& candidate, u64 line, Die variable) {
    const auto source = FunctionSource::of(*candidate.function, candidate.instance);
    return source && std::ranges::count_if(source->statement_at(line), [&](const Token& token) {
                         return token == name_of(variable) && is_assignment((&token)[1]);
                     }) > 1;
}

// Null unless the variable is a scalar that has a value at `address`.
Expr scalar_at(const Candidate& candidate, u64 address, Die variable, bool may_keep) {
    const Function& function = *candidate.function;
    const Image::KnownPc vantage{expr::reg(function.image.arch().program_counter), address};
    const Type& type = *function.image.types().type_of(variable);
    if (!type.is_scalar() || type.size > 8)
        return nullptr;
    const Storage storage = Frame(function, {address}, vantage, may_keep).locate_local(variable);
    const Expr value = read_bits(storage, type.size * 8).value;
    if (value && uses(value, Op::Kept) && is_in_inlined_part(function, candidate.instance))
        return nullptr;
    Candidate moved = candidate;
    moved.position = {address};
    moved.only_from.clear();
    return value && !uses(value, Op::Fail) && !uses_upper_bits(value) &&
                   value->weight <= limits::expression_nodes && !staleness(moved, variable, storage)
               ? value
               : nullptr;
}

} // namespace

std::optional<Storage> value_from_later(const Candidate& candidate, Die variable) {
    const Function& function = *candidate.function;
    const Flow& flow = function.flow();
    const Position site = candidate.position;
    const auto start = flow.index_of(site.address);
    // An assignment may have been moved out of a loop, and have lost its marker.
    const auto source = FunctionSource::of(function, candidate.instance);
    if (!start || !flow.complete() || !candidate.only_from.empty() ||
        (source && source->may_assign(name_of(variable))))
        return std::nullopt;
    PassedLines passed(candidate);
    passed.add(site.address, site.view + (candidate.kind == Candidate::Kind::Statement ? 0 : 1));
    std::vector<InstructionStep> steps;
    for (const Flow::Index at : flow.rest_of_block(*start)) {
        const u64 address = flow.instructions()[at].address;
        if (at != *start)
            passed.add(address);
        // Padding has the locations of the label that it aligns.
        if (flow.instructions()[at].kind == Instruction::Kind::Padding)
            continue;
        if (Expr value = scalar_at(candidate, address, variable, false)) {
            for (auto step = steps.rbegin(); step != steps.rend() && value; ++step)
                value = step->before(value);
            const u32 counter = function.image.arch().program_counter;
            if (!value || passed.may_assign(variable, line_of_site(candidate)))
                return std::nullopt;
            return value_storage(with_register(
                value, counter, expr::plus(expr::reg(counter), address - site.address)));
        }
        if (!steps.emplace_back(function, at).is_known())
            break;
    }
    return std::nullopt;
}

std::optional<Storage> value_from_earlier(const Candidate& candidate, Die variable) {
    const Function& function = *candidate.function;
    const Flow& flow = function.flow();
    const std::vector<LocationRange> ranges = location_ranges(function, variable);
    const auto site = flow.index_of(candidate.position.address);
    if (!site || !flow.complete() || !flow.is_reachable(*site) || !function.unit.has_markers)
        return std::nullopt;
    Flow::Index source = *site;
    const auto is_tracked = [&](Flow::Index at) {
        const u64 address = flow.instructions()[at].address;
        return std::ranges::any_of(
                   ranges, [&](const LocationRange& range) { return range.contains({address}); }) &&
               !function.image.refusal(address);
    };
    for (bool found = false; !found; found = is_tracked(source)) {
        if (flow.dominator_of(source) == source)
            return std::nullopt;
        source = flow.dominator_of(source);
    }
    const u64 address = flow.instructions()[source].address;
    const Expr value = scalar_at(candidate, address, variable, true);
    PassedLines passed(candidate);
    passed.add(candidate.position.address, 0, candidate.position.view);
    flow.walk_back(*site, [&](Flow::Index at) {
        if (at != source)
            passed.add(flow.instructions()[at].address);
        return at != source;
    });
    // The statement that is under way at the keeper may assign the variable when it ends.
    for (const Row* row : last_markers(function, source))
        if (std::ranges::any_of(ranges, [&](const LocationRange& range) {
                return range.contains(row->position());
            })) {
            passed.add_line(row->line);
            for (const SourceLine& line : function.lines_at(address))
                passed.add_line(line.second);
        }
    // Its last marker may be of a function that it calls.
    const auto is_own = [&](const Row& row) {
        return function.origin_of_line({function.unit.lines().file_name(row.file), row.line}) ==
               function.instances[candidate.instance].origin;
    };
    const LocationRange* range = range_at(ranges, {address});
    for (const Row* row : last_markers(function, source, is_own)) {
        if ((range != nullptr && range->contains(row->position())) ||
            assigns_twice(candidate, row->line, variable))
            passed.add_line(row->line);
        // So may those after it that have lost their markers.
        if (row->line + 1 < candidate.line)
            passed.add_line(row->line + 1);
    }
    if (!value || loads_beyond_the_stack(value, function.image.arch()) ||
        passed.may_assign(variable, line_of_site(candidate)))
        return std::nullopt;
    const Expr kept = Frame(function, candidate.position).kept_from({{address, value}});
    return kept ? std::optional(value_storage(kept)) : std::nullopt;
}

std::optional<Storage> inlined_result(const Candidate& entry, const Recovery& recovery) {
    const Function& function = *entry.function;
    const Type& type = *function.image.types().type_of(function.instances[entry.instance].die);
    const auto source = recovery.may_keep && function.unit.has_markers && type.is_scalar()
                            ? FunctionSource::of(function, entry.instance)
                            : std::nullopt;
    if (!source)
        return std::nullopt;
    // The entry forgets the last call's result, in case this one returns where none is kept.
    std::map<u64, Expr> values{{entry.position.address, expr::failure()}};
    const Recovery plain{recovery.names, false};
    bool has_value = false;
    for (const auto& [line, text] : source->results())
        for (const Candidate& statement :
             line_candidates(function, files_of(function, entry.instance), line)) {
            if (statement.instance != entry.instance ||
                statement.kind != Candidate::Kind::Statement || statement.doubt ||
                statement.skipped || !statement.only_from.empty() ||
                function.image.refusal(statement.position.address))
                continue;
            const auto found = value_of(text, type, statement, plain);
            const Expr value = found ? read_bits(found->storage, type.size * 8).value : nullptr;
            if (!value || found->may_lack_a_store(statement) ||
                (loads_beyond_the_stack(value, function.image.arch()) &&
                 moved_stores(statement).elsewhere))
                continue;
            values[statement.position.address] = value;
            has_value = true;
        }
    const Expr kept =
        has_value ? Frame(function, entry.position).kept_from({values.begin(), values.end()})
                  : nullptr;
    return kept ? std::optional(value_storage(kept)) : std::nullopt;
}

} // namespace probec
