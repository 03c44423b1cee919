#include "probes/sites/candidate.h"

#include <algorithm>

namespace probec {
namespace {

Candidate candidate_of(const Function& function, size_t instance, Position position) {
    const Die die = function.instances[instance].die;
    Candidate candidate{instance == 0 ? Candidate::Kind::Entry : Candidate::Kind::InlinedEntry,
                        &function, instance, position, name_of(die)};
    candidate.file = instance == 0
                         ? function.unit.declaring_file(die)
                         : function.unit.lines().path(number_of(die, DW_AT_call_file).value_or(0));
    candidate.line = number_of(die, instance == 0 ? DW_AT_decl_line : DW_AT_call_line).value_or(0);
    return candidate;
}

std::vector<Candidate> out_of_line_candidates(const Function& function) {
    const Symbol* symbol = function.symbol();
    // A deleting destructor (D0) calls the ordinary one, so probing both would fire twice.
    if (function.symbol_name().is_piece || (symbol == nullptr && !function.image.is_program()) ||
        (function.unit.is_cpp && symbol != nullptr &&
         std::string_view(symbol->name).ends_with("D0Ev") && name_of(function.die())[0] == '~'))
        return {};
    Candidate candidate = candidate_of(function, 0, {function.entry(), 0});
    const auto first = function.flow().index_of(function.entry());
    if (first && function.flow().is_join(*first))
        candidate.doubt = Reason::LoopToEntry;
    return {candidate};
}

// In a function that a macro defines, every DIE has the macro's own line and column.
bool may_be_from_a_macro(const Unit& unit, Die die) {
    for (const Die child : Children(origin_of(die)))
        if (tag_of(child) == DW_TAG_formal_parameter)
            return unit.declaration_of(child) == unit.declaration_of(die);
    return true;
}

// Detects tail merging (cross-jumping): paths that end in the same instructions share one copy,
// which has only one path's markers. The others jump into it, often in mid-statement.
bool is_in_merged_code(const Function& function, Flow::Index at) {
    const Flow& flow = function.flow();
    const Flow::Index start = flow.basic_block_start(at);
    const Instruction& first = flow.instructions()[start];
    const auto is_plain_jump = [&](Flow::Index from) {
        return !flow.instructions()[from].falls_through();
    };
    return flow.is_shared_case(start) ||
           (flow.is_join(start) && std::ranges::any_of(flow.predecessors(start), is_plain_jump) &&
            std::ranges::none_of(function.unit.lines().rows_in({first.address, first.end()}),
                                 &Row::is_statement));
}

class InlinedCall {
public:
    InlinedCall(const Function& function, size_t instance)
        : function_(function), unit_(function.unit), instance_(instance),
          self_(function.instances[instance]), declared_(unit_.declaration_of(self_.die)) {}

    std::vector<Candidate> candidates() {
        // GCC describes an inlined .part as a call located at the function's own declaration.
        const Instance& parent = function_.instances[self_.parent];
        const bool like_a_part = unit_.by_gcc && unit_.call_of(self_.die) == declared_;
        if (like_a_part && parent.origin == self_.origin)
            return {};
        const auto marked = function_.marked_entry(instance_);
        if (!marked)
            return unmarked();
        entries_.push_back(*marked);
        if (like_a_part && unit_.declaration_of(parent.die) != declared_)
            doubt_ = Reason::SplitCall;
        add_copies();
        check_coverage();

        std::vector<Candidate> all;
        for (const Position& entry : entries_) {
            all.push_back(candidate_of(function_, instance_, entry));
            all.back().doubt = owns_address(entry.address) ? doubt_ : Reason::SharedAddress;
        }
        return all;
    }

private:
    [[nodiscard]] bool inside(u64 address) const {
        return covers(function_.ranges(instance_), address);
    }

    [[nodiscard]] std::vector<Candidate> unmarked() const {
        const std::vector<Range>& ranges = function_.ranges(instance_);
        if (ranges.empty())
            return {};
        u64 address = own_address(self_.die, DW_AT_entry_pc).value_or(ranges[0].begin);
        // Unoptimised Clang code may first store the parameters, on the declaration's line or on
        // line 0. Skip those rows.
        if (!unit_.by_gcc && !function_.is_optimised())
            for (const Row& row : unit_.lines().rows_in(ranges[0]))
                if (row.line != 0 &&
                    (row.line != declared_.line || row.column > declared_.column) &&
                    row.is_statement) {
                    address = row.address;
                    break;
                }
        Candidate candidate = candidate_of(function_, instance_, {address});
        const auto at = function_.flow().index_of(address);
        if (function_.is_optimised() || !at)
            candidate.doubt = Reason::NoMarkers;
        else
            for (const Flow::Index before : function_.flow().predecessors(*at))
                if (before >= *at && inside(function_.flow().instructions()[before].address))
                    candidate.doubt = Reason::BeginsWithLoop;
        return {candidate};
    }

    [[nodiscard]] bool owns_address(u64 address) const {
        // If the marker was duplicated, one copy may belong to just one path that joins here.
        return marker_owns_address(function_, address,
                                   [&](u64 code) { return entries_.size() == 1 && inside(code); });
    }

    // Finds duplicates of the entry marker: each is an is_stmt row at the function's declaration.
    void add_copies() {
        const Flow& flow = function_.flow();
        std::vector<Position> known;
        for (size_t i = 0; i < function_.instances.size(); i++)
            if (function_.instances[i].origin == self_.origin)
                known.push_back(function_.marked_entry(i).value_or(Position{}));
        const auto follows_an_entry = [&](const Row& row) {
            return std::ranges::any_of(known, [&](const Position& entry) {
                const auto from = flow.index_of(entry.address);
                const auto to = flow.index_of(row.address);
                return from && to && flow.dominates(*from, *to);
            });
        };
        for (const Row& row : function_.rows()) {
            if (row.line != declared_.line || !row.is_statement ||
                unit_.source_of(row) != declared_ || std::ranges::count(known, row.position()) != 0)
                continue;
            const bool certain = !may_be_from_a_macro(unit_, self_.die);
            if (certain && known.size() == 1)
                entries_.push_back(row.position());
            else if (certain || !follows_an_entry(row))
                doubt_ = Reason::CopyNotProbed;
        }
    }

    // Checks that the call's code cannot run without passing an entry, unless it was hoisted there.
    void check_coverage() {
        const Flow& flow = function_.flow();
        std::vector<Flow::Index> barriers;
        for (const Position& entry : entries_)
            if (const auto at = flow.index_of(entry.address))
                barriers.push_back(*at);
        if (barriers.size() != entries_.size() || !flow.complete()) {
            doubt_ = Reason::Undecodable;
            return;
        }
        const std::vector<bool> bypassed = flow.reachable_without(barriers);
        const auto hoisted = [&](Flow::Index at) {
            return std::ranges::any_of(
                barriers, [&](Flow::Index entry) { return flow.dominates(at, entry); });
        };
        for (const Range& range : function_.ranges(instance_))
            for (auto at = flow.index_of(range.begin).value_or(~Flow::Index{0});
                 at < bypassed.size() && flow.instructions()[at].address < range.end; at++)
                if (bypassed[at] && flow.instructions()[at].kind != Instruction::Kind::Padding &&
                    !hoisted(at))
                    doubt_ = Reason::EntryBypassed;
    }

    const Function& function_;
    const Unit& unit_;
    size_t instance_;
    const Instance& self_;
    LineAndColumn declared_;
    std::vector<Position> entries_;
    Reason doubt_;
};

} // namespace

// At a join, the marker may belong to only one of the incoming paths. The one safe join is a loop
// header that is the marker's own code, with every back edge coming from other code.
bool marker_owns_address(const Function& function, u64 address,
                         const std::function<bool(u64)>& belongs) {
    const Flow& flow = function.flow();
    const auto at = flow.index_of(address);
    if (!at || is_in_merged_code(function, *at))
        return false;
    if (!flow.is_join(*at))
        return true;
    return belongs(address) && address != function.entry() &&
           std::ranges::all_of(flow.predecessors(*at), [&](Flow::Index before) {
               const Instruction& from = flow.instructions()[before];
               return from.end() == address ||
                      (flow.dominates(*at, before) && !belongs(from.address));
           });
}

std::vector<Candidate> entry_candidates(const Function& function, size_t instance) {
    if (!function.image.holds_code(function.entry()))
        return {}; // the linker dropped it
    return instance == 0 ? out_of_line_candidates(function)
                         : InlinedCall(function, instance).candidates();
}

Candidate instruction_candidate(const Function& function, u64 address) {
    if (address == function.entry() && !function.symbol_name().is_piece)
        return candidate_of(function, 0, {address, 0});
    Candidate candidate{
        Candidate::Kind::Instruction, &function, 0, {address}, name_of(function.die())};
    if (const Row* row = function.unit.lines().row_of(address)) {
        candidate.file = function.unit.lines().path(row->file);
        candidate.line = row->line;
    }
    return candidate;
}

} // namespace probec
