#include "probes/sites/find_candidates.h"

#include "common/base/report.h"
#include "common/base/text.h"
#include "probes/dwarf/name_search.h"
#include "probes/dwarf/outline.h"
#include "probes/sites/line_checks.h"
#include "probes/sites/line_stand_ins.h"
#include "probes/sites/member_stores.h"
#include "probes/sites/qualified_names.h"
#include "probes/sites/source_check.h"
#include "probes/sites/symbol_candidates.h"
#include "probes/sites/unmarked_lines.h"
#include "probes/sites/vanished_calls.h"
#include "probes/sites/written_calls.h"

#include <algorithm>

namespace probec {
namespace {

std::string without_spaces(std::string text) {
    std::erase_if(text, is_space);
    return text;
}

class Finder {
public:
    Finder(Image& image, const CandidateSearch& search, const CandidateVisitor& visit)
        : image_(image), search_(search), point_(search.point), visit_(visit),
          qualified_(point_.function.find("::") != npos), leaf_(unqualified(point_.function)),
          wants_lines_((point_.line && (point_.line != 0 || point_.function.empty())) ||
                       !point_.pattern.empty() || !point_.label.empty() || point_.every_line) {}

    SearchReport run() {
        if (!point_.member.empty())
            report_.name_exists = report_.in_a_header = find_member_stores(image_, point_, emit_);
        else if (!point_.usdt.empty())
            find_usdt_probes(image_, point_, report_, emit_);
        else if (point_.function.empty() && point_.offset)
            find_at_address(image_, point_, report_, emit_);
        else if (point_.function.empty())
            search_files();
        else if (!point_.offset)
            search_functions();
        if (!point_.function.empty() && !wants_lines_)
            find_by_symbols(image_, point_, described_, report_, emit_);
        if (!report_.name_exists && is_identifier(point_.function))
            search_functions_without_code();
        for (const Candidate& lost : lost_lines_)
            if (probed_lines_.contains({lost.file, lost.line}))
                emit(lost);
        for (const Candidate& unseen : unseen_lines_)
            if (stood_in_lines_.contains({unseen.file, unseen.line}))
                emit(unseen);
        return report_;
    }

private:
    void emit(const Candidate& candidate) {
        const bool inlined = candidate.function != nullptr && candidate.instance != 0;
        if ((inlined && !search_.inlines) || !image_.holds_code(candidate.position.address))
            return;
        if (const Symbol* symbol =
                candidate.kind == Candidate::Kind::Entry && candidate.function != nullptr
                    ? candidate.function->symbol()
                    : nullptr)
            described_.insert(symbol->address);
        // Skip repeats: every C++ unit describes the one copy of an inline function that was kept.
        const u64 view = inlined || wants_lines_ ? candidate.position.view : 0;
        if (candidate.stand_in || seen_
                                      .emplace(candidate.position.address, view,
                                               inlined || wants_lines_ ? candidate.line : 0)
                                      .second)
            visit_(candidate);
    }

    void in_units(const std::vector<NamingUnit>& units,
                  const std::function<void(const Unit&, const NamingUnit&)>& visit) {
        Progress progress("searching compilation units");
        for (const NamingUnit& found : units) {
            progress.update(static_cast<u64>(&found - units.data()), units.size());
            visit(Unit(*image_.dwarf(), found.root), found);
        }
    }

    [[nodiscard]] bool names(const Unit& unit, Die die) const {
        if (leaf_.starts_with("_Z") || (unit.is_rust && leaf_.starts_with("_R")))
            return name_matches(leaf_, string_of(die, DW_AT_linkage_name));
        return name_matches(leaf_, name_of(die)) &&
               (!qualified_ ||
                qualified_matches(point_.function, unit.debug.qualified_name(die))) &&
               (point_.file.empty() || path_ends_with(unit.declaring_file(die), point_.file) ||
                path_ends_with(normal_path(name_of(unit.root)), point_.file));
    }

    void search_functions() {
        const DebugInfo* debug = image_.dwarf();
        if (debug == nullptr)
            return;
        naming_units_ = search_.every_unit ? all_units(*debug) : units_naming(*debug, leaf_);
        in_units(naming_units_, [&](const Unit& unit, const NamingUnit& found) {
            if (qualified_ && unit.is_c)
                return;
            std::map<const void*, bool> matches;
            const auto chosen = unit.is_c && !found.names.empty()
                                    ? functions_using(*debug, unit.root, found.names)
                                    : std::nullopt;
            for_each_function(
                image_, unit, [&](const Function& function) { search_function(function, matches); },
                chosen);
            if (!wants_lines_ && is_identifier(point_.function) && search_.inlines)
                search_vanished_calls(unit);
            report_lost_calls(unit);
        });
    }

    void search_function(const Function& function, std::map<const void*, bool>& matches) {
        std::set<const void*> done;
        for (size_t i = 0; i < function.instances.size(); i++) {
            const Instance& instance = function.instances[i];
            const auto [match, added] = matches.try_emplace(instance.origin);
            if (added)
                match->second = names(function.unit, instance.die);
            if (!match->second)
                continue;
            if (const auto line =
                    point_.source ? first_misfit(function, files_of(function, i), *point_.source)
                                  : std::nullopt)
                throw Error(misfit_diagnostic(point_.file, name_of(function.die()), *line));
            report_.name_exists = true;
            named_ = instance.die;
            report_.is_global |= attribute_of(instance.die, DW_AT_external).has_value();
            report_.in_a_header |=
                function.unit.declaration_of(instance.die).file_name.ends_with(".h");
            if (!wants_lines_ || (point_.every_line && i == 0))
                std::ranges::for_each(uses_stand_ins_
                                          ? entries_or_stand_ins(function, i, *search_.names)
                                          : entry_candidates(function, i),
                                      emit_);
            if (wants_lines_ && done.insert(instance.origin).second)
                search_lines(function, files_of(function, i), &instance);
        }
    }

    // GCC describes a function even if none of its inlined calls left any code.
    void search_functions_without_code() {
        in_units(naming_units_, [&](const Unit& unit, const NamingUnit& /*found*/) {
            for (const Die die : Children(unit.root))
                report_.left_no_code |= tag_of(die) == DW_TAG_subprogram &&
                                        has_own(die, DW_AT_inline) && names(unit, die);
        });
    }

    void search_files() {
        if (image_.dwarf() == nullptr)
            return;
        report_.in_a_header = point_.file.ends_with(".h");
        report_.is_global = true;
        std::vector<NamingUnit> holders;
        const auto known = image_.units_by_file.find(point_.file);
        in_units(known != image_.units_by_file.end() ? known->second : all_units(*image_.dwarf()),
                 [&](const Unit& unit, const NamingUnit& found) {
                     const LineTable& table = unit.lines();
                     std::map<std::string, std::vector<u32>> by_path;
                     for (u32 file = 0; file < table.file_count(); file++)
                         if (table.file_name(file) == base_name(point_.file) &&
                             path_ends_with(table.path(file), point_.file))
                             by_path[table.path(file)].push_back(file);
                     report_.file_exists |= !by_path.empty();
                     if (!by_path.empty())
                         holders.push_back(found);
                     for (const auto& entry : by_path)
                         for_each_function(image_, unit, [&](const Function& function) {
                             search_lines(function, entry.second, nullptr);
                         });
                     report_lost_calls(unit);
                 });
        image_.units_by_file[point_.file] = std::move(holders);
    }

    // All the lines of the function's file that the point's pattern matches.
    const std::set<u64>& matching_lines(const Function& function, const std::vector<u32>& files) {
        const std::string path = function.unit.lines().path(files[0]);
        const std::vector<std::string>& text = search_.sources.lines(image_, path);
        if (text.empty())
            report_.missing_source = path;
        else if (const auto line = first_misfit(function, files, text))
            throw Error(misfit_diagnostic(path, name_of(function.die()), *line));
        const auto [matches, is_new] = matches_.try_emplace(path);
        for (size_t i = 0; is_new && i < text.size(); i++)
            if (glob_matches(without_spaces(point_.pattern), without_spaces(text[i]).c_str()))
                matches->second.insert(i + 1);
        return matches->second;
    }

    // All of `lines`, unless the point is a label. Then the one that has its statement, if any
    // does.
    std::vector<u64> at_label(const Function& function, const Instance* owner,
                              std::vector<u64> lines) {
        if (point_.label.empty())
            return lines;
        u64 found = 0;
        for (size_t i = 0; i < function.instances.size(); i++)
            if (owner != nullptr && function.instances[i].origin == owner->origin)
                for (const auto& [name, line] : labels_of(function, i)) {
                    report_.labels.insert(name);
                    found = name == point_.label && found == 0 ? line : found;
                }
        std::erase_if(lines, [&](u64 line) { return line != found; });
        return lines;
    }

    // With an `owner`, only those in its function.
    std::vector<Candidate> candidates_at(const Function& function, const std::vector<u32>& files,
                                         const Instance* owner, u64 line) {
        auto [candidates, unseen] =
            uses_stand_ins_ ? line_candidates_or_stand_ins(function, files, line, *search_.names)
                            : LineCandidates{line_candidates(function, files, line)};
        std::ranges::move(unseen, std::back_inserter(unseen_lines_));
        std::erase_if(candidates, [&](const Candidate& candidate) {
            return owner != nullptr && candidate.has_instance() &&
                   function.instances[candidate.instance].origin != owner->origin;
        });
        return candidates;
    }

    // Gives whether one of them is a stand-in.
    bool emit_line(std::vector<Candidate> candidates, const std::string& file, u64 line) {
        bool has_stand_in = false;
        for (Candidate& candidate : candidates) {
            candidate.file = file;
            candidate.line = line;
            emit(candidate);
            probed_lines_.emplace(file, line);
            if (candidate.has_instance()) {
                const Instance& instance = candidate.function->instances[candidate.instance];
                probed_functions_.emplace(instance.origin, instance.die);
            }
            has_stand_in |= candidate.stand_in != nullptr;
        }
        if (has_stand_in)
            stood_in_lines_.emplace(file, line);
        return has_stand_in;
    }

    // With an `owner`, line numbers are relative to its declaration, and only its lines match.
    void search_lines(const Function& function, const std::vector<u32>& files,
                      const Instance* owner) {
        const u64 first = owner != nullptr ? function.unit.declaration_of(owner->die).line : 0;
        const std::vector<u64> with_code = statement_lines(function, files);
        std::set<u64> written = written_lines(function, files);
        written.insert(with_code.begin(), with_code.end());
        const std::vector<u64> lines(written.begin(), written.end());
        // A line that has no code may be one because the file is another, so its function is
        // checked too.
        if (point_.source && point_.line && !lines.empty() && lines.front() <= *point_.line &&
            *point_.line <= lines.back())
            if (const auto line = first_misfit(function, files, *point_.source))
                throw Error(misfit_diagnostic(point_.file, name_of(function.die()), *line));
        const std::set<u64>* matches =
            point_.pattern.empty() || lines.empty() ? nullptr : &matching_lines(function, files);
        if (matches != nullptr)
            for (const u64 line : *matches)
                if (owner == nullptr || (line >= first && line <= lines.back()))
                    report_.matched_lines.insert(line - first);
        std::set<u64> stood_in_for;
        for (const u64 line : at_label(function, owner, lines)) {
            if (line < first)
                continue;
            const u64 number = line - first;
            if (point_.line && number != *point_.line) {
                auto& nearest = number < *point_.line ? report_.line_before : report_.line_after;
                const bool closer = !nearest || (number > *nearest) == (number < *point_.line);
                if (closer && nearest != number && std::ranges::binary_search(with_code, line) &&
                    (owner == nullptr || !candidates_at(function, files, owner, line).empty()))
                    nearest = number;
            } else if ((matches == nullptr || matches->contains(line)) &&
                       emit_line(candidates_at(function, files, owner, line),
                                 function.unit.lines().path(files[0]), line)) {
                stood_in_for.insert(line);
            }
        }
        find_lost_lines(function, files, owner,
                        point_.line ? std::optional(first + *point_.line) : std::nullopt, matches,
                        stood_in_for);
    }

    // Only the line `wanted`, if there is one, and only those of `matches`, unless that is null.
    void find_lost_lines(const Function& function, const std::vector<u32>& files,
                         const Instance* owner, std::optional<u64> wanted,
                         const std::set<u64>* matches, const std::set<u64>& stood_in_for) {
        for (Candidate& lost : lines_without_code(function, files, wanted, owner))
            lost_lines_.push_back(std::move(lost));
        const auto is_wanted = [&](size_t instance, u64 line) {
            return (owner == nullptr || owner->origin == function.instances[instance].origin) &&
                   !stood_in_for.contains(line) && line == wanted.value_or(line) &&
                   (matches == nullptr || matches->contains(line));
        };
        std::ranges::move(lines_without_marker(function, files, is_wanted),
                          std::back_inserter(lost_lines_));
    }

    // The lines of a call that left no code are lost with it.
    void report_lost_calls(const Unit& unit) {
        for (const auto& [origin, die] : std::exchange(probed_functions_, {}))
            find_vanished_calls(image_, unit, die, search_.names,
                                [&](const Candidate& call) { emit(as_skipped_call(call)); });
    }

    void search_vanished_calls(const Unit& unit) {
        std::optional<Die> function = std::exchange(named_, std::nullopt);
        if (!function && unit.is_c)
            function = inline_function(unit, leaf_);
        if (!function || !names(unit, *function))
            return;
        find_vanished_calls(image_, unit, *function, search_.names, [&](const Candidate& call) {
            report_.name_exists = true;
            report_.in_a_header |= unit.declaration_of(*function).file_name.ends_with(".h");
            emit(uses_stand_ins_ ? call : as_skipped_call(call));
        });
    }

    Image& image_;
    const CandidateSearch& search_;
    const ProbePoint& point_;
    const CandidateVisitor& visit_;
    bool qualified_;
    std::string leaf_;
    bool wants_lines_;
    bool uses_stand_ins_ = search_.names != nullptr && search_.has_guards && !point_.at_return;
    std::vector<NamingUnit> naming_units_;
    std::optional<Die> named_; // an instance of the function, once the current unit has shown one
    std::set<std::tuple<u64, u64, u64>> seen_;
    std::set<u64> described_;                      // symbols whose entry was found through DWARF
    std::map<std::string, std::set<u64>> matches_; // the lines that match the pattern, by file
    std::set<std::pair<std::string, u64>> probed_lines_; // with their files
    std::map<const void*, Die> probed_functions_;        // of those in the current unit, by origin
    std::vector<Candidate> lost_lines_; // to be reported if the line is probed elsewhere
    std::set<std::pair<std::string, u64>> stood_in_lines_;
    std::vector<Candidate> unseen_lines_; // likewise, if it has a stand-in elsewhere
    SearchReport report_;
    CandidateVisitor emit_ = [this](const Candidate& candidate) { emit(candidate); };
};

} // namespace

SearchReport find_candidates(Image& image, const CandidateSearch& search,
                             const CandidateVisitor& visit) {
    image.sources = &search.sources;
    return Finder(image, search, visit).run();
}

} // namespace probec
