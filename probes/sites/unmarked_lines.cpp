#include "probes/sites/unmarked_lines.h"

#include "probes/sites/unmarked_code.h"

#include <algorithm>

namespace probec {
namespace {

// The instructions of `statement`, or of the whole line if that is empty.
std::set<Flow::Index> code_of(const Function& function, size_t instance, u64 line,
                              Tokens statement) {
    const auto& all = function.instructions_of(instance);
    const std::string_view file = function.declaration_of(instance).file_name;
    const auto is_in_statement = [&](const LineAndColumn& place) {
        const auto position = [](const auto& one) { return std::pair(one.line, one.column); };
        return statement.empty() || place.column == 0 ||
               (position(statement.front()) <= position(place) &&
                position(place) <= position(statement.back()));
    };
    std::set<Flow::Index> own;
    for (auto it = all.lower_bound(line),
              end = all.upper_bound(statement.empty() ? line : statement.back().line);
         it != end; ++it)
        if (const LineAndColumn& place = function.place_in(instance, it->second)->source;
            place.file_name == file && is_in_statement(place))
            own.insert(it->second);
    return own;
}

} // namespace

std::vector<Candidate> unmarked_line_candidates(const Function& function, size_t instance,
                                                u64 line) {
    const auto source = FunctionSource::of(function, instance);
    const Tokens statement = source ? source->statement_at(line) : Tokens{};
    std::set<Flow::Index> own = code_of(function, instance, line, statement);
    if (own.empty())
        return {};
    const UnmarkedCode code(function, instance, std::move(own));
    const bool is_sure = !function.unit.has_markers && source && !statement.empty() &&
                         code.is_proved(statement.data());
    const Die die = function.instances[instance].die;
    std::vector<Candidate> all;
    for (const UnmarkedCode::Entry& entry : code.entries())
        all.push_back({.kind = Candidate::Kind::Statement,
                       .function = &function,
                       .instance = instance,
                       .position = {function.flow().instructions()[entry.at].address},
                       .name = name_of(die),
                       .file = function.unit.declaring_file(die),
                       .line = line,
                       .doubt = is_sure ? Reason{} : Reason::NoMarkers,
                       .only_from = entry.only_from});
    return all;
}

std::set<u64> lines_of_unmarked_code(const Function& function, const std::vector<u32>& files) {
    std::set<u64> lines;
    if (function.unit.by_gcc || !function.is_optimised())
        return lines;
    for (size_t i = 1; i < function.instances.size(); i++)
        if (const Die call = function.instances[i].die;
            std::ranges::count(files, number_of(call, DW_AT_call_file)) != 0 &&
            !function.ranges(i).empty())
            lines.insert(number_of(call, DW_AT_call_line).value_or(0));
    for (const Row& row : function.rows())
        if (row.owns_code && std::ranges::count(files, row.file) != 0)
            lines.insert(row.line);
    lines.erase(0);
    return lines;
}

bool has_code_for(const Function& function, size_t instance, u64 line) {
    const auto source = FunctionSource::of(function, instance);
    return source && source->first_statement_on(line) != nullptr && function.flow().complete() &&
           !code_of(function, instance, line, source->statement_at(line)).empty();
}

void add_lines_with_code(const Function& function, const std::vector<u32>& files,
                         std::set<u64>& lines) {
    if (!function.unit.has_markers)
        return;
    for (const size_t i : instances_declared_in(function, files))
        if (const auto source = FunctionSource::of(function, i))
            for (u64 line = source->first_line(); line <= source->last_line(); line++)
                if (!lines.contains(line) && has_code_for(function, i, line))
                    lines.insert(line);
}

Candidate line_without_code(const Function& function, size_t instance,
                            const std::vector<u32>& files, u64 line) {
    const std::vector<Range>& code = function.ranges(instance);
    return {.kind = Candidate::Kind::Statement,
            .position = {code.empty() ? function.entry() : code[0].begin},
            .name = name_of(function.instances[instance].die),
            .file = function.unit.lines().path(files[0]),
            .line = line,
            .skipped = {Reason::NoCodeOnLine, std::to_string(line)}};
}

std::vector<Candidate> lines_without_code(const Function& function, const std::vector<u32>& files,
                                          std::optional<u64> line, const Instance* owner) {
    std::vector<Candidate> lost;
    if (function.unit.by_gcc || !function.is_optimised())
        return lost;
    for (const size_t i : instances_declared_in(function, files)) {
        if (owner != nullptr && owner->origin != function.instances[i].origin)
            continue;
        const Die die = function.instances[i].die;
        const LineAndColumn declared = function.unit.declaration_of(die);
        const auto source =
            declared.line < line.value_or(~u64{0}) ? FunctionSource::of(function, i) : std::nullopt;
        if (!source)
            continue;
        for (u64 own = line.value_or(declared.line + 1); own <= line.value_or(source->last_line());
             own++)
            if (const Tokens statement = source->statement_at(own);
                !statement.empty() && code_of(function, i, own, statement).empty())
                lost.push_back(line_without_code(function, i, files, own));
    }
    return lost;
}

} // namespace probec
