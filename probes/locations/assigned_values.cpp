// Recovers a variable from keepers at the assignments that reach the site.
//
// By the source's control flow, each path from an assignment to the site must pass a statement at
// which the new value can be had, and no other assignment after it. The machine code must agree: no
// path back from the site may meet any other statement's marker before a keeper.
#include "probes/locations/recovery.h"

#include "common/model/limits.h"
#include "probes/code/pointer_types.h"
#include "probes/code/store_order.h"
#include "probes/code/symbolic.h"
#include "probes/locations/c_expression.h"
#include "probes/locations/capture.h"
#include "probes/locations/described.h"
#include "probes/locations/frame.h"
#include "probes/locations/reaching_assignments.h"
#include "probes/names/kernel_names.h"
#include "probes/sites/merged_tests.h"
#include "probes/sites/split_functions.h"

#include <algorithm>

namespace probec {

namespace {

constexpr size_t most_keepers = 12;

class AssignedValue {
public:
    AssignedValue(const Candidate& site, const FunctionSource& source, Die variable,
                  const ReachingAssignments& reaching, const Recovery& recovery)
        : site_(site), function_(*site.function), flow_(function_.flow()), source_(source),
          steps_(source.flow()), variable_(variable),
          type_(*function_.image.types().type_of(variable)), reaching_(reaching),
          recovery_(recovery) {}

    Expr value() {
        const Steps& all = reaching_.assignments();
        Expr again = all.size() == 1 ? recomputed(*all.begin()) : nullptr;
        if (again && !uses(again, Op::Kept))
            return again;
        const Expr kept =
            std::ranges::all_of(all, [&](size_t step) { return keep(step); }) ? word() : nullptr;
        return kept ? kept : again;
    }

private:
    // The variable's value at one copy of a step.
    struct Kept {
        Candidate marker;
        Expr value;
    };
    struct Keepers {
        std::vector<Kept> all;
        Steps steps;
        bool is_whole = true; // no path avoids them
    };

    [[nodiscard]] u64 address_of(Flow::Index at) const { return flow_.instructions()[at].address; }

    // Also those whose instance is not known.
    [[nodiscard]] std::vector<Candidate> markers_of(size_t step) const {
        std::vector<Candidate> own =
            step == opening_brace ? entry_candidates(function_, site_.instance)
                                  : line_candidates(function_, files_of(function_, site_.instance),
                                                    steps_[step].text[0].line);
        std::erase_if(own, [&](const Candidate& one) {
            return one.has_instance() && one.instance != site_.instance;
        });
        return own;
    }

    // A statement without code can be left in place of its whole test.
    [[nodiscard]] bool may_have_lost_test(const Candidate& marker) const {
        return marker.kind == Candidate::Kind::Statement && marker.has_instance() &&
               !function_.instructions_of(marker.instance).contains(marker.line) &&
               merged_test_before(function_, marker.instance, marker.position) !=
                   MergedTest::None &&
               merged_test_before(function_, site_.instance, site_.position) == MergedTest::None;
    }

    // Whether every path through the step passes a marker of it.
    [[nodiscard]] bool is_marked(size_t step) const {
        const std::vector<Candidate> all = markers_of(step);
        return !all.empty() && std::ranges::all_of(all, [&](const Candidate& one) {
            return !one.skipped && (!one.doubt || one.doubt == Reason::SharedAddress) &&
                   !may_have_lost_test(one) &&
                   (step == opening_brace || reaching_.step_at(one.position) == step);
        });
    }

    [[nodiscard]] Expr trusted(const Storage& storage, const Candidate& marker) const {
        const Expr value = read_bits(storage, type_.size * 8).value;
        return value && !uses(value, Op::Fail) && !uses_upper_bits(value) &&
                       value->weight <= limits::expression_nodes &&
                       !(loads_beyond_the_stack(value, function_.image.arch()) &&
                         moved_stores(marker).elsewhere)
                   ? value
                   : nullptr;
    }

    [[nodiscard]] Keepers keepers_at(size_t step,
                                     const std::function<Expr(const Candidate&)>& value_at) const {
        Keepers found;
        for (const Candidate& marker : markers_of(step)) {
            const bool is_usable =
                !marker.doubt && !marker.skipped && marker.has_instance() &&
                !may_have_lost_test(marker) &&
                (step == opening_brace || reaching_.is_at_start(marker.position, step));
            const Kept own{marker, is_usable ? value_at(marker) : nullptr};
            if (own.value && (marker.position.address == site_.position.address || placed(own)))
                found.all.push_back(own);
            else
                found.is_whole = false;
        }
        if (!found.all.empty())
            found.steps = {step};
        found.is_whole &= !found.all.empty();
        return found;
    }

    [[nodiscard]] Expr remembered(const Candidate& marker, int assignments_left,
                                  const std::function<Expr()>& find) const {
        const auto [known, is_new] = KnownAssignments::of(function_).values.try_emplace(
            {variable_.addr, site_.instance, marker.position, assignments_left});
        if (is_new)
            known->second = find();
        return known->second;
    }

    [[nodiscard]] Expr located_at(const Candidate& marker) const {
        return remembered(marker, 0, [&] {
            return trusted(storage_at(marker, variable_, {recovery_.names, true, 0}), marker);
        });
    }

    // At the first statements after the assignment at which DWARF locates the variable.
    [[nodiscard]] Keepers keepers_after(size_t assignment) const {
        Keepers found;
        std::ignore = reaching_.steps_after({assignment}, [&](size_t step) {
            if (reaching_.is_at_site(step)) {
                found.is_whole = false;
                return false;
            }
            Keepers own = keepers_at(step, [&](const Candidate& at) { return located_at(at); });
            found.all.insert(found.all.end(), own.all.begin(), own.all.end());
            found.steps.merge(own.steps);
            return !own.is_whole || steps_[step].is_loop_head;
        });
        return found;
    }

    [[nodiscard]] Expr computed_at(const Candidate& marker, Tokens value) const {
        const auto found = value_of(value, type_, marker, for_operands());
        return found && !found->may_lack_a_store(marker) ? trusted(found->storage, marker)
                                                         : nullptr;
    }

    // At the site itself, if the assignment reads no memory and its operands are as they were.
    [[nodiscard]] Expr recomputed(size_t assignment) const {
        const std::vector<Token> text = reaching_.value_in(assignment);
        const auto found = value_of(text, type_, site_, for_operands());
        return found && found->loads.empty() &&
                       reaching_.keeps_meaning(assignment, text, found->locals)
                   ? trusted(found->storage, site_)
                   : nullptr;
    }

    [[nodiscard]] Recovery for_operands() const {
        return {recovery_.names, true, recovery_.assignments_left - 1};
    }

    // They compute what the step is about to assign. A local's word is forgotten at the entry.
    [[nodiscard]] Keepers keepers_of(size_t assignment) const {
        const std::vector<Token> value = reaching_.value_in(assignment);
        return keepers_at(assignment, [&](const Candidate& marker) {
            if (assignment != opening_brace)
                return remembered(marker, recovery_.assignments_left,
                                  [&] { return computed_at(marker, value); });
            return tag_of(variable_) == DW_TAG_variable ? expr::failure() : located_at(marker);
        });
    }

    // Some paths from the assignment may be left without a keeper, if the machine code will show
    // whether they lead to this copy of the site.
    bool keep(size_t assignment) {
        Keepers found =
            assignment != opening_brace ? keepers_after(assignment) : Keepers{.is_whole = false};
        if (Keepers own = found.is_whole ? Keepers{} : keepers_of(assignment);
            !found.is_whole && own.is_whole)
            found = std::move(own);
        kept_.insert(kept_.end(), found.all.begin(), found.all.end());
        keeping_.merge(found.steps);
        return found.is_whole || is_marked(assignment);
    }

    // Where a probe can stand for the marker, with the value there. A marker that only one edge
    // passes needs the instruction before.
    [[nodiscard]] std::optional<std::pair<u64, Expr>> placed(const Kept& kept) const {
        const Image& image = function_.image;
        std::pair place(kept.marker.position.address, kept.value);
        if (!kept.marker.only_from.empty()) {
            const Flow::Index from = kept.marker.only_from[0];
            const bool is_fixed = constant_of(kept.value) || kept.value->op == Op::Fail;
            if (kept.marker.only_from.size() != 1 || flow_.successors(from).size() != 1 ||
                uses(kept.value, Op::Kept) ||
                (registers_in(kept.value) >> image.arch().program_counter & 1) != 0)
                return std::nullopt;
            place = {address_of(from),
                     is_fixed ? kept.value : InstructionStep(function_, from).before(kept.value)};
        }
        return place.second && !image.refusal(place.first) &&
                       !image.tables().is_alternative(place.first)
                   ? std::optional(place)
                   : std::nullopt;
    }

    // Of another step than those, before `end` at its address and after any keeper's there.
    [[nodiscard]] bool has_stray_marker(Position end, const Steps& expected) const {
        u64 first_view = 0;
        for (const Kept& kept : kept_)
            if (kept.marker.position.address == end.address && kept.marker.position < end)
                first_view = std::max(first_view, kept.marker.position.view + 1);
        return std::ranges::any_of(function_.rows_at(end.address), [&](const Row& row) {
            const auto step = row.view >= first_view && row.view < end.view &&
                                      source_.has_marker(site_.instance, row)
                                  ? reaching_.step_of(row)
                                  : std::nullopt;
            return step && !expected.contains(*step);
        });
    }

    // Between a keeper and the site.
    [[nodiscard]] Steps expected_steps() const {
        Steps expected = reaching_.steps_after(keeping_);
        // In a loop, the site's own step may be an assignment.
        std::erase_if(expected,
                      [&](size_t step) { return reaching_.assignments().contains(step); });
        expected.insert(keeping_.begin(), keeping_.end());
        return expected;
    }

    // Those of `places` at which the paths back from the site end. None if one of them strays.
    [[nodiscard]] std::map<u64, Expr> last_passed(const std::map<u64, Expr>& places) const {
        const Steps expected = expected_steps();
        const Position site = site_.position;
        bool strays = has_stray_marker(site, expected) || site.address == function_.entry();
        std::map<u64, Expr> last;
        flow_.walk_back(flow_.index_of(site.address).value_or(0), [&](Flow::Index at) {
            const auto place = places.find(address_of(at));
            if (place != places.end())
                last.insert(*place);
            else
                strays |= address_of(at) == function_.entry();
            const bool is_moved =
                place != places.end() && std::ranges::none_of(kept_, [&](const Kept& kept) {
                    return kept.marker.position.address == place->first;
                });
            strays |= !is_moved && has_stray_marker({address_of(at)}, expected);
            return !strays && place == places.end();
        });
        return strays ? std::map<u64, Expr>{} : last;
    }

    // The same value at the site, if it is a constant or an address in the stack frame. The checks
    // of what a pointer leads to know a local only by such an address.
    [[nodiscard]] Expr without_keeper(const std::pair<u64, Expr>& place) const try {
        if (constant_of(place.second))
            return place.second;
        const auto own = register_and_offset(place.second);
        const auto frame =
            register_and_offset(Frame(function_, {place.first}).call_frame_address());
        return own && frame && own->first == frame->first
                   ? expr::plus(Frame(function_, site_.position).call_frame_address(),
                                own->second - frame->second)
                   : nullptr;
    } catch (const ValueUnavailable&) {
        return nullptr;
    }

    // The keeper at the site's own address that comes last before it, on all of its paths.
    [[nodiscard]] const Kept* last_at_site() const {
        const Kept* last = nullptr;
        for (const Kept& kept : kept_)
            if (kept.marker.position.address == site_.position.address &&
                kept.marker.position < site_.position &&
                (last == nullptr || last->marker.position < kept.marker.position))
                last = &kept;
        return last;
    }

    [[nodiscard]] Expr word() const {
        const u64 own = site_.position.address;
        if (const Kept* last = last_at_site()) {
            const auto& edges = last->marker.only_from;
            return (edges.empty() || edges == site_.only_from) && last->value->op != Op::Fail &&
                           !has_stray_marker(site_.position, expected_steps())
                       ? last->value
                       : nullptr;
        }
        // At one address, the kernel runs every keeper before the site, and in any order.
        std::map<u64, Expr> places;
        for (const Kept& kept : kept_) {
            const auto place = placed(kept);
            if (!place || place->first == own || kept.marker.position.address == own ||
                !equal(places.insert(*place).first->second, place->second))
                return nullptr;
        }
        places = last_passed(places);
        // A site that the kernel refuses may move on to where one of its keepers is.
        const auto follows_site = [&](const auto& place) {
            return flow_.leads_to(flow_.index_of(own).value_or(0),
                                  flow_.index_of(place.first).value_or(0));
        };
        if (places.size() > most_keepers ||
            std::ranges::all_of(places,
                                [](const auto& one) { return one.second->op == Op::Fail; }) ||
            (function_.image.refusal(own) && std::ranges::any_of(places, follows_site)))
            return nullptr;
        Expr first = without_keeper(*places.begin());
        if (first && std::ranges::all_of(places, [&](const auto& one) {
                const Expr other = without_keeper(one);
                return other && equal(other, first);
            }))
            return first;
        return Frame(function_, site_.position).kept_from({places.begin(), places.end()});
    }

    const Candidate& site_;
    const Function& function_;
    const Flow& flow_;
    const FunctionSource& source_;
    const SourceFlow& steps_;
    Die variable_;
    const Type& type_;
    const ReachingAssignments& reaching_;
    const Recovery& recovery_;
    Steps keeping_;
    std::vector<Kept> kept_;
};

} // namespace

std::optional<Storage> value_from_assignments(const Candidate& candidate, Die variable,
                                              const Recovery& recovery) {
    const Function& function = *candidate.function;
    const Type& type = *function.image.types().type_of(variable);
    const auto source = function.unit.has_markers && type.is_scalar() && type.size <= 8
                            ? FunctionSource::of(function, candidate.instance)
                            : std::nullopt;
    if (!source || !function.flow().complete() ||
        !function.flow().index_of(candidate.position.address) ||
        is_split(function, candidate.instance))
        return std::nullopt;
    const ReachingAssignments reaching(candidate, *source, variable, recovery.names.macros());
    if (reaching.finds_none())
        return missing(Reason::NotAssignedYet);
    const Expr value =
        reaching.assignments().empty()
            ? nullptr
            : AssignedValue(candidate, *source, variable, reaching, recovery).value();
    return value ? std::optional(value_storage(value)) : std::nullopt;
}

} // namespace probec
