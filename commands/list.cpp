#include "commands/commands.h"
#include "commands/planning/script.h"
#include "common/base/output.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/tracefs.h"
#include "output/decode.h"
#include "output/json.h"

#include <fmt/core.h>

namespace probec {
namespace {

// Collects the output, as text or as JSON lines.
class Listing {
public:
    explicit Listing(bool json) : json_(json) {}

    void add(const std::string& text, const Value::Members& object) {
        out_ += json_ ? json_line(object) : printable(text) + '\n';
    }
    void add_heading(const std::string& text) {
        if (!json_)
            out_ += printable(text) + '\n';
    }
    [[nodiscard]] const std::string& text() const { return out_; }

private:
    bool json_;
    std::string out_;
};

void list_functions(Resolver& resolver, const Spec& spec, Listing& listing) {
    for (const ListedFunction& function : resolver.list_functions(spec)) {
        std::vector<std::string> facts;
        if (!function.module.empty())
            facts.push_back(fmt::format("[{}]", function.module));
        if (!function.file.empty())
            facts.push_back(fmt::format("{}:{}", function.file, function.line));
        if (function.inlined != 0)
            facts.push_back(fmt::format("({} inlined, at {})",
                                        function.out_of_line != 0 ? "also" : "only",
                                        counted(function.inlined, "site")));
        if (function.skipped == function.inlined + function.out_of_line)
            facts.emplace_back("(cannot be probed)");
        listing.add(std::string(trim(fmt::format("{:32} {}", function.name, join(facts, " ")))),
                    {{"function", word(function.name)},
                     {"module", optional_word(function.module)},
                     {"file", optional_word(function.file)},
                     {"line", function.line != 0 ? Value{function.line} : Value{}},
                     {"out_of_line_sites", {function.out_of_line}},
                     {"inlined_sites", {function.inlined}},
                     {"skipped_sites", {function.skipped}}});
    }
}

void list_stores(Resolver& resolver, const Spec& spec, Listing& listing) {
    if (spec.point.member.empty())
        fail_at(spec.point.span, "--writes takes a struct and one of its members",
                "for example: 'struct inode.i_size'");
    const Probe probe = resolver.resolve(spec);
    for (const Diagnostic& warning : probe.warnings)
        warn(warning);
    for (const Site& site : probe.sites)
        listing.add(
            fmt::format("{:40} {:28} {}:{}{}", site_name(site), site.function, site.file, site.line,
                        site.skipped ? " (cannot be probed)" : ""),
            {{"symbol", word(site.symbol)},
             {"offset", {site.offset}},
             {"function", word(site.function)},
             {"module",
              optional_word(site.target->kind == Target::Kind::Module ? site.target->name : "")},
             {"file", optional_word(site.file)},
             {"line", site.line != 0 ? Value{site.line} : Value{}},
             {"skipped", optional_word(site.skipped.text())}});
}

void list_events(const Spec& spec, Listing& listing) {
    const std::vector<std::string> names = find_tracepoints(spec.trigger.name);
    if (names.empty())
        fail_at(spec.point.span, fmt::format("there is no tracepoint '{}'", spec.trigger.name),
                suggest_tracepoint(spec.trigger.name));
    for (const std::string& name : names)
        listing.add(name, {{"tracepoint", word(name)}});
}

void list_variables(Resolver& resolver, Spec spec, Listing& listing) {
    spec.arguments = {{.root = ArgumentSpec::Root::Variables, .span = spec.point.span}};
    const Probe probe = resolver.resolve(spec);
    if (probe.sites.size() > 1 && spec.trigger.is_tracepoint())
        fail_at(spec.point.span, "each tracepoint has its own fields", "name one");
    const size_t sites = probe.sites.size();
    listing.add_heading(fmt::format("{}: {}, {}", probe.name, counted(sites, "site"),
                                    counted(probe.arguments.size(), "variable")));
    for (size_t i = 0; i < probe.arguments.size(); i++) {
        const Argument& argument = probe.arguments[i];
        size_t available = 0;
        Reason reason;
        for (const Site& site : probe.sites) {
            available += site.arguments[i].location.has_value();
            if (!site.arguments[i].location && !reason)
                reason = site.arguments[i].reason;
        }
        std::string verdict = available == sites ? "available" : "unavailable: " + reason.text();
        if (available != 0 && available != sites)
            verdict = fmt::format("available at {} of {} sites", available, sites);
        listing.add(fmt::format("  {:20} {:32} {}", argument.name, argument.type->name, verdict),
                    {{"name", word(argument.name)},
                     {"type", word(argument.type->name)},
                     {"available_sites", {available}},
                     {"sites", {sites}},
                     {"reason", optional_word(reason.text())},
                     {"reason_code", optional_word(reason.name())}});
    }
}

std::string without_tabs(std::string_view line) {
    std::string plain;
    for (const char c : line)
        plain.append(c == '\t' ? 8 - (plain.size() % 8) : 1, c == '\t' ? ' ' : c);
    return plain;
}

// perf's ranges end a point with :FIRST+COUNT or :FIRST-LAST. This takes that end off `subject`,
// and gives the last line.
std::optional<u64> take_last_line(std::string& subject) {
    const size_t colon = subject.rfind(':');
    const size_t sign = colon != npos ? subject.find_first_of("+-", colon) : npos;
    const auto first =
        sign != npos ? parse_number(subject.substr(colon + 1, sign - colon - 1), 10) : std::nullopt;
    const auto second = first ? parse_number(subject.substr(sign + 1), 10) : std::nullopt;
    if (!first || !second)
        return std::nullopt;
    if (subject[sign] == '+' ? *second == 0 : *second < *first)
        fail(fmt::format("'{}' is an empty range of lines", subject),
             "write FIRST+COUNT or FIRST-LAST");
    const u64 last = subject[sign] == '+' ? *first + *second - 1 : *second;
    subject.resize(sign);
    return last;
}

// A file's lines are shown by their own numbers, and a function's are counted from its declaration.
void list_lines(Resolver& resolver, Spec spec, std::optional<u64> last, Listing& listing) {
    const u64 first = std::exchange(spec.point.line, std::nullopt).value_or(0);
    const auto number_of = [&](const ListedLine& line) {
        return spec.point.function.empty() ? line.line : line.relative_line;
    };
    std::vector<ListedLine> lines = resolver.list_lines(spec);
    std::erase_if(lines, [&](const ListedLine& line) {
        return number_of(line) < first || number_of(line) > last.value_or(~u64{0});
    });
    if (spec.point.function.empty())
        std::ranges::stable_sort(
            lines, {}, [](const ListedLine& line) { return std::tie(line.file, line.line); });
    if (lines.empty())
        fail_at(spec.point.span, "no function has code in this range of lines",
                "widen it, or leave it out");
    std::string current;
    bool lacks_source = false;
    for (const ListedLine& line : lines) {
        const std::string heading =
            fmt::format("{} at {}:{}", line.function, line.file, line.line - line.relative_line);
        if (std::exchange(current, heading) != heading)
            listing.add_heading(heading);
        lacks_source |= !line.source;
        listing.add(fmt::format("{:>6}  {}", line.sites != 0 ? std::to_string(number_of(line)) : "",
                                line.source ? without_tabs(*line.source)
                                            : fmt::format("(line {})", line.line)),
                    {{"function", word(line.function)},
                     {"file", word(line.file)},
                     {"line", {line.line}},
                     {"relative_line", {line.relative_line}},
                     {"sites", {line.sites}},
                     {"source", line.source ? word(*line.source) : Value{}}});
    }
    if (lacks_source)
        inform("the source was not found; name its tree with --source DIR");
}

} // namespace

int list_command(const ListOptions& options) {
    Resolver resolver(with_build_tree(options.resolver));
    Listing listing(options.json);
    std::string subject = options.subject == "usdt:*" ? "usdt:*:*" : options.subject;
    const auto last_line = options.lines ? take_last_line(subject) : std::nullopt;
    with_spec(subject, [&](const Spec& spec) {
        if (!spec.arguments.empty())
            fail_at(spec.arguments[0].span, "'list' takes a point without arguments",
                    "'probec explain' shows where arguments are");
        if (options.variables)
            list_variables(resolver, spec, listing);
        else if (options.writes || !spec.point.member.empty())
            list_stores(resolver, spec, listing);
        else if (spec.trigger.is_tracepoint())
            list_events(spec, listing);
        else if (options.lines)
            list_lines(resolver, spec, last_line, listing);
        else
            list_functions(resolver, spec, listing);
    });
    print(listing.text());
    return 0;
}

} // namespace probec
