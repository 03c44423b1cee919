#include "probes/sites/candidate.h"

#include "probes/sites/entry_markers.h"
#include "probes/sites/function_source.h"
#include "probes/sites/joins.h"
#include "probes/sites/line_checks.h"
#include "probes/sites/removed_tests.h"
#include "probes/sites/split_functions.h"
#include "probes/sites/unmarked_lines.h"
#include <algorithm>
#include <set>

namespace probec {
namespace {

// GCC gives the line of a body's opening brace a marker in an out-of-line copy, and not in an
// inlined one.
bool opens_on_own_line(const FunctionSource& source) {
    return source.body()[1].line != source.first_line();
}

std::set<u64> opening_lines(const Function& function, const std::vector<u32>& files) {
    std::set<u64> lines;
    if (function.unit.has_markers)
        for (const size_t i : instances_declared_in(function, files))
            if (const auto source = FunctionSource::of(function, i);
                source && opens_on_own_line(*source))
                lines.insert(source->first_line());
    return lines;
}

class LineSearch {
public:
    LineSearch(const Function& function, const std::vector<u32>& files, u64 line)
        : function_(function), unit_(function.unit), files_(files), line_(line) {}

    std::vector<Candidate> checked_candidates() {
        std::vector<Candidate> all = candidates();
        if (unit_.has_markers && !starts_.empty() && !is_entry_ && function_.flow().complete())
            check_line(function_, owners_, line_, all);
        return all;
    }

    std::vector<Candidate> candidates() {
        if (files_.empty() || !function_.image.holds_code(function_.entry()))
            return {};
        for (const Row& row : function_.rows())
            if (row.is_statement && on_line(row))
                starts_.push_back(&row);
        if (!find_owner())
            return {};
        const auto source = FunctionSource::of(function_, owners_[0]);
        const bool opens_body = unit_.has_markers && source && opens_on_own_line(*source) &&
                                source->first_line() == line_;
        if (starts_.empty() && !opens_body &&
            !lines_of_unmarked_code(function_, files_).contains(line_))
            return without_marker();
        is_entry_ = line_ == owner_line_ || opens_body;
        if (is_entry_)
            return entries();
        if (const SourceStatement* statement = source ? source->first_statement_on(line_) : nullptr;
            statement != nullptr &&
            (statement->tokens[0] == "while" || statement->tokens[0] == "for"))
            loop_ = statement->tokens;
        has_source_ = source.has_value();
        // Of the statements on one line, the leftmost runs whenever the line is reached.
        if (unit_.has_markers) {
            const u32 column = (*std::ranges::min_element(starts_, {}, &Row::column))->column;
            std::erase_if(starts_, [&](const Row* row) { return row->column != column; });
        }
        if (source && !unit_.by_gcc)
            skip_closing_brace(source->statement_at(line_));
        std::vector<Candidate> all;
        for (const Row* row : starts_)
            if (auto candidate = unit_.has_markers ? from_marker(*row) : from_instruction(*row))
                all.push_back(std::move(*candidate));
        if (!unit_.by_gcc && function_.is_optimised() && function_.flow().complete())
            for (const size_t instance : owners_)
                use_entries_of_code(instance, all);
        if (!function_.is_optimised()) {
            add_calls_within_rows(all);
            move_to_join_in_row(all);
        }
        return all;
    }

private:
    // In `} else if (...)`, Clang gives the brace the jump that ends the branch before.
    void skip_closing_brace(Tokens statement) {
        const auto is_before = [&](const Row* row) {
            return !statement.empty() && row->column != 0 && row->column < statement[0].column;
        };
        for (const Row*& row : starts_)
            if (is_before(row) && row != &function_.rows().back() && on_line(row[1]))
                row++;
        std::erase_if(starts_, is_before);
        starts_.erase(std::ranges::unique(starts_).begin(), starts_.end());
    }

    // Two inlined calls that follow each other share a row, if each has code on this line only.
    void add_calls_within_rows(std::vector<Candidate>& all) const {
        for (const size_t instance : owners_) {
            const std::vector<Range>& code = function_.ranges(instance);
            const Row* row =
                instance != 0 && !code.empty() ? unit_.lines().row_of(code[0].begin) : nullptr;
            if (row != nullptr && on_line(*row) &&
                std::ranges::count(all, instance, &Candidate::instance) == 0)
                all.push_back(candidate_of(*row, instance, {code[0].begin}));
        }
    }

    // A `goto` may jump to a nop that follows it in its row, where a `break` comes to it too.
    void move_to_join_in_row(std::vector<Candidate>& all) const {
        const std::vector<Instruction>& code = function_.flow().instructions();
        for (Candidate& one : all)
            if (const auto at = function_.flow().index_of(one.position.address);
                at && one.only_from.empty() && *at + 1 < code.size() &&
                code[*at].kind == Instruction::Kind::Jump && code[*at].target == code[*at].end() &&
                code[*at + 1].kind == Instruction::Kind::Padding &&
                function_.rows_at(code[*at].target).empty())
                one.position = {code[*at].target};
    }

    [[nodiscard]] std::vector<Candidate> without_marker() const {
        std::vector<Candidate> all;
        for (const size_t instance : owners_)
            if (unit_.has_markers && has_code_for(function_, instance, line_))
                use_entries_of_code(instance, all);
        for (Candidate& candidate : all)
            candidate.position.view = Position::last_view;
        return all;
    }

    // The entries into the line's code take the place of its rows if they are proved, or if there
    // is no row.
    void use_entries_of_code(size_t instance, std::vector<Candidate>& all) const {
        const std::vector<Candidate> entries = unmarked_line_candidates(function_, instance, line_);
        const auto is_own = [&](const Candidate& one) { return one.instance == instance; };
        if (entries.empty() || (entries[0].doubt && std::ranges::any_of(all, is_own)))
            return;
        std::erase_if(all, is_own);
        all.insert(all.end(), entries.begin(), entries.end());
    }

    [[nodiscard]] bool in_file(const Row& row) const {
        return std::ranges::count(files_, row.file) != 0;
    }
    [[nodiscard]] bool on_line(const Row& row) const { return row.line == line_ && in_file(row); }

    // 0 unless `instance` is declared in the line's file.
    [[nodiscard]] u64 declared_line(size_t instance) const {
        const LineAndColumn declared = function_.declaration_of(instance);
        const auto is_same_file = [&](u32 file) { return std::ranges::count(files_, file) != 0; };
        return declared.file_name == unit_.lines().file_name(files_[0]) &&
                       std::ranges::any_of(files_of(function_, instance), is_same_file)
                   ? declared.line
                   : 0;
    }

    // Finds the function that the line belongs to: the nearest one declared above it. Outside C,
    // the line's instructions decide first, since that nearest function may be a lambda.
    bool find_owner() {
        const auto consider = [&](size_t instance) {
            const u64 declared = declared_line(instance);
            if (declared > line_)
                next_function_line_ = std::min(next_function_line_, declared);
            if (declared > line_ || declared <= owner_line_)
                return;
            owner_line_ = declared;
            owner_ = function_.instances[instance].origin;
        };
        if (!unit_.is_c)
            for (const Row& row : function_.rows())
                if (row.owns_code && on_line(row))
                    consider(function_.innermost_at(row.address));
        if (owner_ == nullptr)
            for (size_t i = 0; i < function_.instances.size(); i++)
                consider(i);
        for (size_t i = 0; i < function_.instances.size(); i++)
            if (function_.instances[i].origin == owner_)
                owners_.push_back(i);
        return owner_ != nullptr;
    }

    [[nodiscard]] std::vector<Candidate> entries() const {
        std::vector<Candidate> all;
        for (const size_t instance : owners_)
            std::ranges::move(entry_candidates(function_, instance), std::back_inserter(all));
        return all;
    }

    // The innermost instance of the line's function that has the instruction at `address`.
    [[nodiscard]] std::optional<size_t> holder_of(u64 address) const {
        for (auto it = owners_.rbegin(); it != owners_.rend(); ++it)
            if (covers(function_.ranges(*it), address))
                return *it;
        return std::nullopt;
    }

    [[nodiscard]] bool precedes(Position earlier, Position later) const {
        const auto from = function_.flow().index_of(earlier.address);
        const auto to = function_.flow().index_of(later.address);
        return from == to ? earlier.view <= later.view
                          : from && to && function_.flow().dominates(*from, *to);
    }

    // A marker has no instruction whose address would identify its instance. Take the last instance
    // whose entry dominates it, unless the code at the marker is in another.
    [[nodiscard]] std::optional<size_t> instance_of_marker(const Row& row) const {
        if (owners_.size() == 1)
            return owners_[0];
        std::optional<size_t> latest;
        Position latest_entry;
        for (const size_t instance : owners_)
            for (const EntryMarker& entry : entry_markers(function_, instance))
                if (entry.instance.value_or(instance) == instance &&
                    precedes(entry.position, row.position()) &&
                    (latest_entry.address == 0 || precedes(latest_entry, entry.position))) {
                    latest = entry.instance;
                    latest_entry = entry.position;
                }
        const auto holder = holder_of(row.address);
        if (holder && is_resumed_by_part(function_, *holder))
            return holder;
        if (holder && holder != latest)
            return is_last_entered(*holder, row) ? holder : std::nullopt;
        return latest;
    }

    // On every path to the marker. No one entry dominates it if the call was copied.
    [[nodiscard]] bool is_last_entered(size_t instance, const Row& marker) const {
        const std::vector<EntryMarker>& entries = entry_markers(function_, instance);
        const auto entry_at = [&](const Row& row) {
            return std::ranges::find(entries, row.position(), &EntryMarker::position);
        };
        const auto is_earlier_entry = [&](const Row& row) {
            return (row.address != marker.address || row.view < marker.view) &&
                   entry_at(row) != entries.end();
        };
        const auto has_entry = [&](Flow::Index at) {
            return std::ranges::any_of(
                function_.rows_at(function_.flow().instructions()[at].address), is_earlier_entry);
        };
        const auto at = function_.flow().index_of(marker.address);
        return at && (has_entry(*at) || !function_.flow().is_reached_without(*at, has_entry)) &&
               std::ranges::all_of(
                   last_markers(function_, *at, is_earlier_entry),
                   [&](const Row* row) { return entry_at(*row)->instance == instance; });
    }

    // The last is_stmt row of the line's function at `address`, before view `before`.
    [[nodiscard]] const Row* last_statement(u64 address, u64 before) const {
        const auto rows = std::ranges::equal_range(function_.rows(), address, {}, &Row::address);
        for (auto row = rows.end(); row != rows.begin();)
            if ((--row)->is_statement && row->view < before && in_file(*row) &&
                row->line >= owner_line_ && row->line < next_function_line_ &&
                !follows_own_trap(function_, *row))
                return &*row;
        return nullptr;
    }

    struct Arrivals {
        bool from_this_line = false;
        bool from_elsewhere = false;
    };

    [[nodiscard]] Arrivals arrivals_at(const Row& start, Flow::Index at) const {
        Arrivals arrivals;
        // If a loop's own marker is lost, the leftmost is its test's, which each turn passes.
        const bool is_test = !loop_.empty() && start.column > loop_[0].column;
        const auto note = [&](const Row* previous) {
            if (previous == nullptr)
                return true;
            const bool is_later = previous->line > line_;
            const bool is_inside = previous->line == line_ ||
                                   (is_test && is_later && previous->line <= loop_.back().line);
            (is_inside ? arrivals.from_this_line : arrivals.from_elsewhere) = true;
            // Without the source, a test shows by standing further right than the body does.
            arrivals.from_this_line |= !has_source_ && is_later &&
                                       previous->column < start.column &&
                                       loop_depth(function_.flow(), at) != 0;
            return false;
        };
        if (note(last_statement(start.address, start.view)))
            function_.flow().walk_back(at, [&](Flow::Index before) {
                const u64 address = function_.flow().instructions()[before].address;
                return note(last_statement(address, Position::last_view));
            });
        return arrivals;
    }

    [[nodiscard]] Candidate candidate_of(const Row& row, size_t instance, Position position) const {
        return {Candidate::Kind::Statement,
                &function_,
                instance,
                position,
                name_of(function_.instances[instance].die),
                unit_.lines().path(row.file),
                line_};
    }

    // Where GCC replaces the end of a path by a jump to the same code, it may leave the markers.
    [[nodiscard]] bool jumps_to_copy(const Row& row, Flow::Index at) const {
        const Instruction& jump = function_.flow().instructions()[at];
        return jump.kind == Instruction::Kind::Jump && jump.target != jump.address &&
               std::ranges::any_of(starts_, [&](const Row* other) {
                   return other->address == jump.target &&
                          instance_of_marker(*other) == instance_of_marker(row) &&
                          arrival_at(function_, other->position(), std::nullopt) ==
                              Arrival::AllPaths;
               });
    }

    // Two calls that end alike may share their last statements, with the variables of one.
    [[nodiscard]] bool is_reached_from_other_call(const Candidate& marker, Flow::Index at) const {
        if (owners_.size() == 1 || marker.instance == 0)
            return false;
        std::map<u64, std::pair<u64, size_t>> last_entries; // by address, with their views
        for (const EntryMarker& entry : entry_markers(function_, marker.instance))
            if (entry.instance && (entry.position.address != marker.position.address ||
                                   entry.position.view <= marker.position.view))
                last_entries[entry.position.address] = std::max(
                    last_entries[entry.position.address], {entry.position.view, *entry.instance});
        bool found = false;
        const auto goes_past = [&](Flow::Index one) {
            const auto entry = last_entries.find(function_.flow().instructions()[one].address);
            if (entry == last_entries.end())
                return !found;
            size_t caller = entry->second.second;
            while (caller > marker.instance)
                caller = function_.instances[caller].parent;
            found |= caller != marker.instance;
            return !found && entry->second.second != marker.instance;
        };
        for (const Flow::Index from : marker.only_from.empty() ? std::vector{at} : marker.only_from)
            if (goes_past(at) && goes_past(from))
                function_.flow().walk_back(from, goes_past);
        return found;
    }

    [[nodiscard]] std::optional<Candidate> from_marker(const Row& row) const {
        const auto at = function_.flow().index_of(row.address);
        // All the statements of a macro share one column. Only the first begins the line.
        const Arrivals arrivals = at ? arrivals_at(row, *at) : Arrivals{};
        if ((arrivals.from_this_line && !arrivals.from_elsewhere) ||
            (at && jumps_to_copy(row, *at)) || follows_own_trap(function_, row))
            return std::nullopt;
        const auto instance = instance_of_marker(row);
        if (is_repeated_by_part(function_, instance.value_or(owners_[0]), row))
            return std::nullopt;
        Candidate candidate = candidate_of(row, instance.value_or(owners_[0]), row.position());
        if (!instance) {
            candidate.instance = function_.instances.size(); // unknown, so no local is read
            candidate.doubt = Reason::AmbiguousLineOwner;
        }
        if (!at || !function_.flow().complete())
            candidate.doubt = Reason::Undecodable;
        else if (arrivals.from_this_line)
            candidate.doubt = Reason::LineRepeats;
        else
            apply_arrival(candidate, arrival_at(function_, row.position(), std::nullopt));
        if (instance && at && is_reached_from_other_call(candidate, *at)) {
            candidate.instance = function_.instances.size();
            candidate.doubt = Reason::AmbiguousLineOwner;
        }
        if (instance && may_lack_its_test(function_, *instance, row.position()))
            candidate.doubt = Reason::TestRemoved;
        return candidate;
    }

    [[nodiscard]] std::optional<Candidate> from_instruction(const Row& row) const {
        const auto instance = holder_of(row.address);
        const bool continues = std::ranges::any_of(starts_, [&](const Row* other) {
            return other != &row && holder_of(other->address) == instance &&
                   precedes(other->position(), row.position());
        });
        if (!instance || continues)
            return std::nullopt;
        Candidate candidate = row.address == function_.entry() && !function_.is_optimised()
                                  ? instruction_candidate(function_, row.address)
                                  : candidate_of(row, *instance, {row.address});
        if (function_.is_optimised())
            candidate.doubt = Reason::NoMarkers;
        else if (!loop_.empty() || is_jumped_to_from_own_line(row))
            leave_out_later_turns(candidate);
        return candidate;
    }

    // As a loop's test is from its start.
    [[nodiscard]] bool is_jumped_to_from_own_line(const Row& row) const {
        return std::ranges::any_of(starts_, [&](const Row* other) {
            const auto at = function_.flow().index_of(other->address);
            return at && other->address < row.address &&
                   function_.flow().instructions()[*at].kind == Instruction::Kind::Jump &&
                   function_.flow().instructions()[*at].target == row.address;
        });
    }

    // Without optimisation, a loop's line may begin with its test or its step.
    void leave_out_later_turns(Candidate& candidate) const {
        const Flow& flow = function_.flow();
        const auto at = flow.index_of(candidate.position.address);
        const std::vector<Flow::Index> sources =
            at ? flow.predecessors(*at) : std::vector<Flow::Index>{};
        std::vector<Flow::Index> entering;
        std::ranges::copy_if(sources, std::back_inserter(entering), [&](Flow::Index from) {
            const InstancePlace* place = function_.place_in(candidate.instance, from);
            if (place != nullptr && place->source.line == line_)
                return false;
            return loop_.empty() || place == nullptr
                       ? !flow.dominates(*at, from)
                       : place->source.line < line_ || place->source.line > loop_.back().line;
        });
        if (entering.empty() && !sources.empty())
            candidate.doubt = Reason::LineRepeats;
        else if (entering.size() != sources.size())
            candidate.only_from = std::move(entering);
    }

    const Function& function_;
    const Unit& unit_;
    const std::vector<u32>& files_;
    u64 line_;
    std::vector<const Row*> starts_;
    const void* owner_ = nullptr;
    u64 owner_line_ = 0;
    u64 next_function_line_ = ~u64{0};
    std::vector<size_t> owners_;
    bool is_entry_ = false;
    bool has_source_ = false;
    Tokens loop_; // that begins on the line
};

void gather_labels(Die scope, std::vector<Die>& found) {
    for (const Die child : Children(scope))
        if (tag_of(child) == DW_TAG_label)
            found.push_back(child);
        else if (tag_of(child) == DW_TAG_lexical_block)
            gather_labels(child, found);
}

} // namespace

// A label's own address is not kept exact by the optimiser, so the next statement stands for it.
const std::map<std::string, u64>& labels_of(const Function& function, size_t instance) {
    const auto [known, is_new] = KnownCandidates::of(function).labels.try_emplace(instance);
    std::map<std::string, u64>& labels = known->second;
    std::vector<Die> all;
    std::vector<Die> own;
    if (is_new)
        gather_labels(origin_of(function.instances[instance].die), all);
    if (all.empty())
        return labels;
    gather_labels(function.instances[instance].die, own);
    const auto line_of = [&](Die label) { return function.unit.declaration_of(label).line; };
    const std::vector<u64> lines = statement_lines(function, files_of(function, instance));
    for (const Die label : all) {
        const auto next = std::ranges::lower_bound(lines, line_of(label));
        const bool has_address = std::ranges::any_of(own, [&](Die one) {
            return origin_of(one).addr == label.addr && has_own(one, DW_AT_low_pc);
        });
        // If the label's statement has no code, the next one that has is another label's, or far
        // off.
        const bool is_its_own =
            next != lines.end() && (*next <= line_of(label) + 1 ||
                                    (has_address && std::ranges::none_of(all, [&](Die other) {
                                         return line_of(other) > line_of(label) + 1 &&
                                                line_of(other) <= *next;
                                     })));
        labels[name_of(label)] = is_its_own ? *next : 0;
        // With the source, the statement need have no code, since it may get stand-ins.
        if (const auto source = FunctionSource::of(function, instance);
            source && function.unit.has_markers)
            if (const Token* name = source->token_at(function.unit.declaration_of(label));
                name != nullptr && *name == name_of(label) && name[1] == ":")
                if (const SourceStatement* first = source->first_statement_on(name[2].line);
                    first != nullptr && first->tokens.data() == &name[2])
                    labels[name_of(label)] = name[2].line;
    }
    return labels;
}

std::vector<Candidate> line_candidates(const Function& function, const std::vector<u32>& files,
                                       u64 line) {
    const auto [known, is_new] =
        KnownCandidates::of(function).statements.try_emplace({files, line});
    if (is_new)
        known->second = LineSearch(function, files, line).checked_candidates();
    return known->second;
}

std::vector<Candidate> unchecked_statements(const Function& function, const std::vector<u32>& files,
                                            u64 line) {
    const auto [known, is_new] =
        KnownCandidates::of(function).unchecked_statements.try_emplace({files, line});
    if (is_new)
        known->second = LineSearch(function, files, line).candidates();
    return known->second;
}

const std::vector<u32>& files_of(const Function& function, size_t instance) {
    const auto known = function.files.find(function.instances[instance].origin);
    return known != function.files.end() ? known->second
                                         : files_of(function, function.instances[instance].die);
}

const std::vector<u32>& files_of(const Function& function, Die subprogram) {
    const auto [known, is_new] = function.files.try_emplace(origin_of(subprogram).addr);
    if (!is_new)
        return known->second;
    const LineTable& table = function.unit.lines();
    const std::string path = function.unit.declaring_file(subprogram);
    const std::string_view name = base_name(path);
    for (u32 file = 0; file < table.file_count(); file++)
        if (table.file_name(file) == name && table.path(file) == path)
            known->second.push_back(file);
    return known->second;
}

std::vector<size_t> instances_declared_in(const Function& function, const std::vector<u32>& files) {
    std::vector<size_t> found;
    for (size_t i = 0; !files.empty() && i < function.instances.size(); i++)
        if (function.declaration_of(i).file_name == function.unit.lines().file_name(files[0]))
            found.push_back(i);
    return found;
}

std::set<u64> marked_lines(const Function& function, const std::vector<u32>& files) {
    std::set<u64> lines = opening_lines(function, files);
    for (const Row& row : function.rows())
        if (row.is_statement && row.line != 0 && std::ranges::count(files, row.file) != 0)
            lines.insert(row.line);
    return lines;
}

std::vector<u64> statement_lines(const Function& function, const std::vector<u32>& files) {
    std::set<u64> lines = marked_lines(function, files);
    lines.merge(lines_of_unmarked_code(function, files));
    add_lines_with_code(function, files, lines);
    return {lines.begin(), lines.end()};
}

} // namespace probec
