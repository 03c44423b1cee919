#include "probes/sites/dropped_stores.h"

#include "probes/code/store_order.h"
#include "probes/locations/unwritten_locals.h"
#include "probes/sites/memory_reads.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

// If a member's store was dropped or put off, one to that member follows before a call.
void add_members_stored_next(WritingStatements& statements, const Function& function,
                             Flow::Index site, std::vector<MemoryRead>& reads) {
    const Flow& flow = function.flow();
    any_before_a_call(flow, site, [&](Flow::Index at) {
        const Effects& effects = flow.effects(at);
        if (!effects.stores || !effects.store_base || function.places_of(at).empty())
            return false;
        const Expr load = expr::load(expr::plus(expr::reg(*effects.store_base), effects.refers_to),
                                     std::min<u64>(effects.store_size, 8), function.image.space());
        for (const Lvalue& one : statements.at(function.places_of(at)[0]).lvalues)
            if (one.kind == Lvalue::Kind::Member)
                reads.push_back({one, "", load});
        return false;
    });
}

// A statement that writes what is read.
struct Writing {
    size_t instance = 0; // any of its function's
    Tokens clause;
    Lvalue lvalue;
    bool writes_nothing_else = false;

    [[nodiscard]] bool is_of_object() const { return lvalue.kind == Lvalue::Kind::Object; }
    bool operator==(const Writing& other) const { return clause.data() == other.clause.data(); }
};

class StoreCheck {
public:
    StoreCheck(const Candidate& site, Flow::Index at, const MemoryRead& read,
               WritingStatements& statements)
        : site_(site), function_(*site.function), flow_(function_.flow()), at_(at), read_(read),
          statements_(statements) {}

    // One that is complete at the site, and whose store is not on some path to there.
    [[nodiscard]] std::optional<Writing> unstored() {
        const auto goes_past = [&](Flow::Index at) {
            return !found_ && !settles(at) && passes_markers(at, Position::last_view);
        };
        if (!passes_markers(at_, site_.position.view))
            return found_;
        if (site_.only_from.empty())
            flow_.walk_back(at_, goes_past);
        for (const Flow::Index from : site_.only_from)
            if (goes_past(from))
                flow_.walk_back(from, goes_past);
        return found_;
    }

    // One that is still to begin, and whose store was merged into one before the site.
    [[nodiscard]] std::optional<Writing> stored_early() const {
        if (!follows_merged_store(at_, std::nullopt))
            return std::nullopt;
        std::optional<Writing> next;
        for (const Flow::Index at : flow_.rest_of_block(at_)) {
            for (const Row& row : rows_at(at))
                if (!next && row.position() >= site_.position)
                    next = begun_by(row);
            if (is_call(at))
                break;
            if (stores_what_is_read(at) || (next && is_store_of(*next, at)))
                return std::nullopt;
        }
        return next && !next->is_of_object() && !is_stored_later(*next) ? next : std::nullopt;
    }

    // For code without markers: whether it overwrites what is read before it looks at that, unless
    // the source shows that there was no earlier store to drop.
    [[nodiscard]] bool may_be_dead() const {
        const auto source = FunctionSource::of(function_, site_.instance);
        const auto writes_earlier = [&](const SourceStatement& one) {
            const Token& first = one.tokens[0];
            return (first.line < site_.line || one.loops != 0) &&
                   writing_at({site_.instance,
                               {function_.declaration_of(0).file_name, first.line, first.column}});
        };
        const auto [base, offset] = base_and_offset(read_.load);
        bool is_loaded = false;
        const auto overwrites = [&, pointer = base, distance = offset](Flow::Index at) {
            const Effects& effects = flow_.effects(at);
            is_loaded |= pointer->op == Op::Register && effects.load_base == pointer->value &&
                         distance - effects.refers_to < effects.load_size;
            return !is_loaded && stores_what_is_read(at);
        };
        return any_before_a_call(flow_, at_, overwrites) &&
               (site_.instance != 0 || !source ||
                std::ranges::any_of(source->statements(), writes_earlier));
    }

private:
    [[nodiscard]] std::optional<Writing> writing_at(const InstancePlace& place) const {
        const WritingStatement& statement = statements_.at(place);
        const auto read = std::ranges::find_if(
            statement.lvalues, [&](const Lvalue& one) { return read_.is_written_by(one); });
        const auto objects =
            std::ranges::count(statement.lvalues, Lvalue::Kind::Object, &Lvalue::kind);
        return read == statement.lvalues.end()
                   ? std::nullopt
                   : std::optional(Writing{place.instance, statement.clause, *read,
                                           std::ssize(statement.lvalues) - objects == 1});
    }

    [[nodiscard]] std::optional<Writing> begun_by(const Row& row) const {
        const auto place = row.is_statement ? statements_.place_of(row) : std::nullopt;
        return place ? writing_at(*place) : std::nullopt;
    }

    // The one that an instruction is part of, itself or by an inlined call.
    [[nodiscard]] std::optional<Writing> writing_of(Flow::Index at) const {
        for (const InstancePlace& place : function_.places_of(at))
            if (auto own = writing_at(place))
                return own;
        return std::nullopt;
    }

    [[nodiscard]] std::span<const Row> rows_at(Flow::Index at) const {
        return function_.rows_at(flow_.instructions()[at].address);
    }
    [[nodiscard]] bool is_call(Flow::Index at) const {
        return flow_.instructions()[at].kind == Instruction::Kind::Call;
    }
    [[nodiscard]] bool is_store(Flow::Index at) const {
        return !is_call(at) && flow_.effects(at).stores;
    }

    // Whether what the source did before the instruction no longer matters.
    [[nodiscard]] bool settles(Flow::Index at) const {
        const auto own = is_call(at) || is_store(at) ? writing_of(at) : std::nullopt;
        if (is_call(at))
            return !own || own->is_of_object() || is_under_way(*own);
        return (stores_what_is_read(at) && (own || !may_be_through_other_pointer(at))) ||
               (own && is_store_of(*own, at));
    }

    // Whether only its offset speaks for a store being to what is read.
    [[nodiscard]] bool may_be_through_other_pointer(Flow::Index store) const {
        const std::vector<InstancePlace>& places = function_.places_of(store);
        return base_and_offset(read_.load).first->op != Op::Register &&
               !stores_what_is_read(store, true) && !places.empty() &&
               !statements_.at(places[0]).lvalues.empty();
    }

    // Whether the markers before `end_view` leave that open.
    bool passes_markers(Flow::Index at, u64 end_view) {
        for (const Row& row : rows_at(at) | std::views::reverse) {
            const auto one = row.view < end_view ? begun_by(row) : std::nullopt;
            if (!one || is_under_way(*one))
                continue;
            // Part of an object's stores is dropped only for a later one.
            if (!is_stored_ahead(*one, at) && (!one->is_of_object() || is_stored_later(*one)))
                found_ = one;
            if (found_ || !one->is_of_object())
                return false;
        }
        return true;
    }

    // Whether the site is in a call that the statement makes, or on one of its later lines.
    [[nodiscard]] bool is_under_way(const Writing& one) const {
        u64 line = site_.kind == Candidate::Kind::Statement ? site_.line : 0;
        for (size_t i = site_.instance;; i = function_.instances[i].parent) {
            if (function_.instances[i].origin == function_.instances[one.instance].origin &&
                line >= one.clause[0].line + (i == site_.instance ? 1 : 0) &&
                line <= one.clause.back().line)
                return true;
            if (i == 0)
                return false;
            line = function_.unit.call_of(function_.instances[i].die).line;
        }
    }

    // Of a pointer that is in no register at the site, only the offset is compared.
    [[nodiscard]] bool stores_what_is_read(Flow::Index at, bool must_be_wider = false) const {
        const Effects& effects = flow_.effects(at);
        if (!is_store(at) || !effects.store_base)
            return false;
        const auto [base, offset] = base_and_offset(read_.load);
        return offset - effects.refers_to < effects.store_size &&
               (base->op == Op::Register ? base->value == effects.store_base
                                         : !effects.uses_stack) &&
               (!must_be_wider || effects.store_size > read_.load->value);
    }

    [[nodiscard]] bool is_store_of(const Writing& one, Flow::Index at) const {
        if (!is_store(at) || writing_of(at) != one)
            return false;
        return stores_what_is_read(at) ||
               (one.is_of_object() ? !flow_.effects(at).store_base : one.writes_nothing_else);
    }

    // In the block, since the last marker of another statement than `own` that writes what is read.
    [[nodiscard]] bool follows_merged_store(Flow::Index end,
                                            const std::optional<Writing>& own) const {
        for (Flow::Index at = end, start = flow_.basic_block_start(end);
             at-- > start && !is_call(at);) {
            if (stores_what_is_read(at, true)) {
                const auto maker = writing_of(at);
                return !maker || !maker->is_of_object();
            }
            if (std::ranges::any_of(rows_at(at), [&](const Row& row) {
                    const auto other = begun_by(row);
                    return other && other != own;
                }))
                break;
        }
        return false;
    }

    // The scheduler may put a store before its marker.
    [[nodiscard]] bool is_stored_ahead(const Writing& one, Flow::Index marker) const {
        for (Flow::Index at = marker, start = flow_.basic_block_start(marker);
             at-- > start && !is_call(at);)
            if (is_store_of(one, at))
                return true;
        return follows_merged_store(marker, one);
    }

    // Whether a store to the same can follow the site before a call.
    [[nodiscard]] bool is_stored_later(const Writing& one) const {
        return any_before_a_call(flow_, at_, [&](Flow::Index at) {
            const auto own = is_store(at) && !one.is_of_object() ? writing_of(at) : std::nullopt;
            return stores_what_is_read(at) || (own && own->lvalue == one.lvalue);
        });
    }

    const Candidate& site_;
    const Function& function_;
    const Flow& flow_;
    Flow::Index at_;
    const MemoryRead& read_;
    WritingStatements& statements_;
    std::optional<Writing> found_;
};

Reason dropped_at(std::string_view name, const LineAndColumn& place) {
    return {Reason::StoreDropped, name, fmt::format("{}:{}", place.file_name, place.line)};
}

Reason doubt_of_read(const MemoryRead& read, const Candidate& site, Flow::Index at,
                     WritingStatements& statements) {
    const Function& function = *site.function;
    StoreCheck check(site, at, read, statements);
    const auto may_read_moved_store = [&] {
        return moved_stores(site).to_stack && is_local_stored_in_block(function, at, read.load);
    };
    if (!function.unit.has_markers)
        return check.may_be_dead() || may_read_moved_store() ? Reason::StoreMoved : Reason{};
    auto found = check.unstored();
    if (found = found ? found : check.stored_early(); found)
        return dropped_at(
            found->is_of_object() ? "a struct" : found->lvalue.name,
            {function.declaration_of(found->instance).file_name, found->clause[0].line});
    // The rest is for a local that the spec itself reads through a pointer, or as a member.
    if (read.root.empty() || read.name.kind == Lvalue::Kind::Variable)
        return {};
    if (const auto start = unwritten_since(function, at, read.load))
        return dropped_at(tag_of(*start) == DW_TAG_variable ? name_of(*start) : "a local",
                          function.unit.declaration_of(*start));
    return may_read_moved_store() ? Reason::StoreMoved : Reason{};
}

} // namespace

Reason dropped_store(const Candidate& candidate, const Spec& spec, const Site& site) {
    if (!candidate.is_marker() || !candidate.has_instance() || site.at_return)
        return {};
    const Function& function = *candidate.function;
    std::vector<MemoryRead> reads = reads_of(spec, site);
    const bool reads_any = function.unit.has_markers && reads_unnamed_members(spec, site);
    const auto at = (reads_any || !reads.empty()) && function.is_optimised()
                        ? function.flow().index_of(candidate.position.address)
                        : std::nullopt;
    if (!at)
        return {};
    WritingStatements statements(function);
    if (reads_any)
        add_members_stored_next(statements, function, *at, reads);
    for (const MemoryRead& read : reads)
        if (Reason doubt = doubt_of_read(read, candidate, *at, statements))
            return doubt;
    return {};
}

bool may_lack_store(const Candidate& candidate, const Lvalue& name, const Expr& load) {
    const auto at = candidate.function->flow().index_of(candidate.position.address);
    WritingStatements statements(*candidate.function);
    return !at || unwritten_since(*candidate.function, *at, load) ||
           doubt_of_read({name, "", load}, candidate, *at, statements);
}

} // namespace probec
