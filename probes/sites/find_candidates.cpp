#include "probes/sites/find_candidates.h"

#include "common/base/report.h"
#include "common/base/text.h"
#include "probes/dwarf/name_search.h"
#include "probes/dwarf/outline.h"
#include "probes/sites/function_index.h"
#include "probes/sites/marker_checks.h"
#include "probes/sites/member_stores.h"
#include "probes/sites/source_check.h"
#include "probes/sites/stand_ins.h"
#include "probes/sites/unmarked_lines.h"
#include "probes/sites/usdt.h"
#include "probes/sites/vanished_calls.h"
#include "probes/sites/written_calls.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

std::string without_spaces(std::string text) {
    std::erase_if(text, is_space);
    return text;
}

std::string without_template_arguments(std::string_view name) {
    std::string plain;
    int depth = 0;
    for (const char c : name) {
        depth += c == '<';
        if (depth == 0)
            plain += c;
        depth -= c == '>' && depth > 0;
    }
    return plain;
}

// "Class::method" also names "ns::Class<int>::method".
bool qualified_matches(const std::string& pattern, const std::string& name) {
    return std::ranges::any_of(std::array{name, without_template_arguments(name)},
                               [&](const std::string& form) {
                                   return glob_matches(pattern, form.c_str()) ||
                                          glob_matches("*::" + pattern, form.c_str());
                               });
}

class Finder {
public:
    Finder(Image& image, const CandidateSearch& search, const CandidateVisitor& visit)
        : image_(image), search_(search), point_(search.point), visit_(visit),
          qualified_(point_.function.find("::") != npos),
          leaf_(qualified_ ? point_.function.substr(point_.function.rfind("::") + 2)
                           : point_.function),
          prefix_(leaf_.substr(0, leaf_.find_first_of("*?[."))),
          wants_lines_((point_.line && (point_.line != 0 || point_.function.empty())) ||
                       !point_.pattern.empty() || !point_.label.empty() || point_.every_line) {}

    SearchReport run() {
        if (!point_.member.empty())
            report_.name_exists = report_.in_a_header =
                find_member_stores(image_, point_, [&](const Candidate& store) { emit(store); });
        else if (!point_.usdt.empty())
            search_usdt();
        else if (point_.function.empty() && point_.offset)
            at_address(*point_.offset);
        else if (point_.function.empty())
            search_files();
        else if (!point_.offset)
            search_functions();
        if (!point_.function.empty() && !wants_lines_)
            search_symbols();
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
                                      [&](const Candidate& candidate) { emit(candidate); });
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

    // With an `owner`, line numbers are relative to its declaration, and only its lines match.
    void search_lines(const Function& function, const std::vector<u32>& files,
                      const Instance* owner) {
        const u64 first = owner != nullptr ? function.unit.declaration_of(owner->die).line : 0;
        const auto candidates_at = [&](u64 line) {
            auto [candidates, unseen] =
                uses_stand_ins_
                    ? line_candidates_or_stand_ins(function, files, line, *search_.names)
                    : LineCandidates{line_candidates(function, files, line)};
            std::ranges::move(unseen, std::back_inserter(unseen_lines_));
            std::erase_if(candidates, [&](const Candidate& candidate) {
                return owner != nullptr && candidate.instance < function.instances.size() &&
                       function.instances[candidate.instance].origin != owner->origin;
            });
            return candidates;
        };
        const std::vector<u64> lines = statement_lines(function, files);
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
        std::set<u64> all = written_lines(function, files);
        all.insert(lines.begin(), lines.end());
        std::set<u64> stood_in_for;
        for (const u64 line : at_label(function, owner, {all.begin(), all.end()})) {
            if (line < first)
                continue;
            const u64 number = line - first;
            if (point_.line && number != *point_.line) {
                if (!std::ranges::binary_search(lines, line))
                    continue;
                auto& nearest = number < *point_.line ? report_.line_before : report_.line_after;
                const bool closer = !nearest || (number > *nearest) == (number < *point_.line);
                if (closer && nearest != number &&
                    (owner == nullptr || !candidates_at(line).empty()))
                    nearest = number;
            } else if (matches == nullptr || matches->contains(line)) {
                for (Candidate& candidate : candidates_at(line)) {
                    candidate.file = function.unit.lines().path(files[0]);
                    candidate.line = line;
                    emit(candidate);
                    probed_lines_.emplace(candidate.file, line);
                    if (candidate.has_instance())
                        probed_functions_.emplace(function.instances[candidate.instance].origin,
                                                  function.instances[candidate.instance].die);
                    if (candidate.stand_in) {
                        stood_in_for.insert(line);
                        stood_in_lines_.emplace(candidate.file, line);
                    }
                }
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

    [[nodiscard]] bool names(const Symbol& symbol) const {
        const std::string_view name = symbol.name;
        if (is_go_) // whose dots are not a compiler's suffixes
            return name == point_.function || glob_matches(point_.function, symbol.name);
        if (name.starts_with("_Z") && !leaf_.starts_with("_Z")) {
            if (image_.dwarf() != nullptr || name.find(prefix_) == npos)
                return false;
            const std::string plain = demangle(symbol.name);
            return name.find('.') == npos &&
                   qualified_matches(point_.function, plain.substr(0, plain.find_first_of("([")));
        }
        if (name == point_.function)
            return true;
        const SymbolName parts = parse_symbol_name(name);
        return !parts.is_piece && !(point_.offset && parts.is_clone) &&
               !name.starts_with("__pfx_") && !name.starts_with("__cfi_") &&
               glob_matches(point_.function, std::string(parts.function).c_str());
    }

    // Finds what DWARF does not name: assembly, aliases, clones by their symbols, and everything
    // in a file without DWARF.
    void search_symbols() {
        if (!image_.is_program() && is_identifier(point_.function)) {
            for (const Symbol* symbol : image_.symbols().sharing_stem(point_.function))
                consider(*symbol);
            return;
        }
        for (const Symbol& symbol : image_.symbols().all())
            if (image_.is_program() || begins_with(symbol.name, prefix_))
                consider(symbol);
    }

    void consider(const Symbol& symbol) {
        const bool is_label = symbol.kind == Symbol::Kind::Marker && image_.is_program() &&
                              symbol.name == point_.function && image_.holds_code(symbol.address);
        if ((!symbol.is_function() && !is_label) || !names(symbol) ||
            (!point_.offset && described_.contains(symbol.address)) || !in_file(symbol))
            return;
        report_.name_exists = true;
        report_.is_global |= symbol.is_global;
        if (point_.offset.value_or(0) >= std::max<u64>(symbol.size, 1))
            fail_at(point_.span,
                    fmt::format("{} has only {}", symbol.name, counted(symbol.size, "byte")),
                    "choose a smaller offset");
        at_address(symbol.address + point_.offset.value_or(0), &symbol);
    }

    [[nodiscard]] bool in_file(const Symbol& symbol) const {
        const auto unit = point_.file.empty() ? std::nullopt : image_.unit_holding(symbol.address);
        return point_.file.empty() ||
               (unit && path_ends_with(normal_path(name_of(*unit)), point_.file));
    }

    void search_usdt() {
        for (const UsdtProbe& probe : usdt_probes(image_)) {
            if (!glob_matches(point_.usdt, probe.name.c_str()) || !image_.holds_code(probe.address))
                continue;
            report_.name_exists = true;
            Candidate candidate = candidate_at(probe.address, false);
            candidate.name = probe.name;
            candidate.extras = usdt_arguments(image_, probe);
            candidate.usdt_semaphore = probe.semaphore;
            emit(candidate);
        }
    }

    // The functions whose addresses an IFUNC's resolver takes, one of which the program then calls.
    // None if the resolver may get an address from elsewhere.
    [[nodiscard]] std::set<u64> implementations_of(const Symbol& resolver) const {
        const InstructionSet& code = image_.arch().code;
        const Range own{resolver.address, resolver.address + resolver.size};
        std::set<u64> found;
        for (u64 at = own.begin; at < own.end && !code.has_one_size();) {
            const Bytes bytes = image_.code()->bytes_at(at);
            const auto instruction = code.decode(bytes, at);
            if (!instruction || instruction->kind == Instruction::Kind::IndirectJump ||
                (instruction->is_direct_jump() && !own.contains(instruction->target)))
                return {};
            if (const u64 address = code.effects(bytes, at).refers_to;
                instruction->kind == Instruction::Kind::Plain && image_.holds_code(address) &&
                code.may_begin_displacement(bytes, instruction->size - sizeof(i32)))
                found.insert(address);
            at = instruction->end();
        }
        return found;
    }

    // A uprobe's breakpoint in the middle of an instruction would corrupt the program.
    void check_boundary(const Symbol& symbol, u64 address) const {
        u64 at = symbol.address;
        u64 previous = at;
        while (image_.code() != nullptr && at < address) {
            const auto instruction = image_.arch().code.decode(image_.code()->bytes_at(at), at);
            if (!instruction)
                fail_at(point_.span,
                        fmt::format("the code at {}+{} cannot be decoded, so this may be in the "
                                    "middle of an instruction",
                                    symbol.name, at - symbol.address),
                        "probe an earlier offset, or a line");
            previous = std::exchange(at, instruction->end());
        }
        if (at > address)
            fail_at(point_.span, "this is in the middle of an instruction",
                    fmt::format("the nearest ones begin at {0}+{1} and {0}+{2}", symbol.name,
                                previous - symbol.address, at - symbol.address));
    }

    void at_address(u64 address, const Symbol* symbol = nullptr) {
        if (symbol == nullptr) {
            const auto holders = image_.symbols().functions_at(address);
            if (holders.empty())
                return;
            symbol = holders[0];
        }
        check_boundary(*symbol, address);
        const std::string name(is_go_ ? symbol->name : parse_symbol_name(symbol->name).function);
        const bool is_resolver = symbol->kind == Symbol::Kind::IndirectFunction;
        const std::set<u64> chosen = is_resolver && address == symbol->address
                                         ? implementations_of(*symbol)
                                         : std::set<u64>{};
        for (const u64 one : chosen.empty() ? std::set{address} : chosen) {
            Candidate candidate = candidate_at(one, !chosen.empty() || is_start(*symbol, address));
            candidate.name = name;
            if (is_resolver && chosen.empty())
                candidate.skipped = Reason::IfuncResolver;
            emit(candidate);
        }
    }

    // A label may be inside a function.
    [[nodiscard]] bool is_start(const Symbol& symbol, u64 address) const {
        const auto holders =
            symbol.is_function() ? std::vector{&symbol} : image_.symbols().functions_at(address);
        return address == (holders.empty() ? symbol.address : holders[0]->address);
    }

    Candidate candidate_at(u64 address, bool is_entry) {
        if (const Function* function = functions_.holding(image_, address))
            return instruction_candidate(*function, address);
        return {.kind = is_entry ? Candidate::Kind::Entry : Candidate::Kind::Instruction,
                .position = {address, 0}};
    }

    Image& image_;
    const CandidateSearch& search_;
    const ProbePoint& point_;
    const CandidateVisitor& visit_;
    bool qualified_;
    std::string leaf_;
    std::string prefix_;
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
    FunctionIndex functions_;
    bool is_go_ = image_.is_program() && image_.code()->section(".go.buildinfo") != nullptr;
};

} // namespace

SearchReport find_candidates(Image& image, const CandidateSearch& search,
                             const CandidateVisitor& visit) {
    image.sources = &search.sources;
    return Finder(image, search, visit).run();
}

} // namespace probec
