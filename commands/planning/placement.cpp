#include "commands/planning/placement.h"

#include "common/base/report.h"
#include "common/base/text.h"
#include "probes/sites/no_sites.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace probec {
namespace {

struct Verdict {
    bool has_site = false;
    std::string flaw; // empty if every site is sure and can be probed
};

void add_statement_lines(const Statement& statement, std::set<u64>& lines) {
    if (statement.kind == Statement::Kind::Simple || statement.kind == Statement::Kind::If)
        lines.insert(statement.tokens.empty() ? 0 : statement.tokens[0].line);
    for (const Statement& child : statement.children)
        add_statement_lines(child, lines);
}

class Placer {
public:
    Placer(const OldFile& file, Resolver& resolver) : file_(file), resolver_(resolver) {}

    void place(const Addition& addition) {
        if (addition.function == nullptr) {
            made.placed.push_back({&addition});
            return;
        }
        std::optional<PlacedAddition> unsure;
        std::string obstacle = addition.obstacle;
        for (const Anchor& anchor : addition.anchors) {
            const PlacedAddition placed{&addition, point_of(anchor, addition), anchor.tests};
            const Verdict verdict = examine(placed.point);
            if (obstacle.empty())
                obstacle = verdict.flaw;
            if (verdict.has_site && !unsure && anchor.tests.empty() && !addition.marks_a_path)
                unsure = placed;
            if (!verdict.flaw.empty() || calls_a_function(placed))
                continue;
            made.placed.push_back(placed);
            return;
        }
        if (unsure)
            made.placed.push_back(*unsure);
        else
            refuse(addition, obstacle);
    }

    Placement made;

private:
    [[nodiscard]] std::string point_of(const Anchor& anchor, const Addition& addition) const {
        return anchor.kind == Anchor::Kind::Line
                   ? fmt::format("{}:{}", file_.path, anchor.line)
                   : fmt::format("{}@{}{}", function_name(*addition.function), file_.path,
                                 anchor.kind == Anchor::Kind::Return ? "%return" : "");
    }

    Verdict examine(const std::string& point) {
        Spec spec = parse_spec(point, SpecSource::Probe);
        spec.point.source = file_.lines;
        Probe probe;
        try {
            probe = resolver_.resolve(spec);
        } catch (const NoCodeThere&) {
            return {false, "the compiler left no code for the statement after it"};
        } catch (const Error& error) {
            throw Error({error.diagnostic.message,
                         error.diagnostic.notes}); // the user wrote no spec to point at
        }
        Verdict verdict;
        for (const Site& site : probe.sites) {
            verdict.has_site |= !site.skipped;
            if (site.skipped || site.doubt)
                verdict.flaw = (site.skipped ? site.skipped : site.doubt).text();
            if (site.target->kind == Target::Kind::Module)
                made.module = site.target->name;
        }
        return verdict;
    }

    // A probe cannot repeat a condition that does.
    bool calls_a_function(const PlacedAddition& placed) {
        const Lazy<std::unique_ptr<PointScope>> scope(
            [&] { return resolver_.scope_of(parse_spec(placed.point, SpecSource::Probe)); });
        for (const Anchor::Test& test : placed.tests)
            for (size_t i = 1; i + 1 < test.condition.size(); i++) {
                const std::string name(test.condition[i].text);
                const bool is_indirect =
                    test.condition[i - 1] == "->" || test.condition[i - 1] == ".";
                if (test.condition[i + 1] == "(" && is_identifier(name) &&
                    !name.starts_with("str") && name != "memcmp" &&
                    (is_indirect || name.ends_with("_user") || name.find("_and_") != npos ||
                     (*scope)->locals.contains(name) ||
                     (*scope)->find(name).kind == Meaning::Kind::Function))
                    return true;
            }
        return false;
    }

    std::string nearest_sure_line(const Addition& addition) {
        constexpr size_t most_tries = 12;
        std::set<u64> all;
        add_statement_lines(*addition.function, all);
        std::vector<u64> lines(all.upper_bound(0), all.end());
        std::ranges::stable_sort(lines, {}, [&](u64 line) {
            return std::max(line, addition.old_line) - std::min(line, addition.old_line);
        });
        lines.resize(std::min(lines.size(), most_tries));
        for (const u64 line : lines)
            if (examine(fmt::format("{}:{}", file_.path, line)).flaw.empty())
                return fmt::format("the nearest sure place is before '{}', on line {} of the "
                                   "unpatched file; put it there, under an 'if' if need be",
                                   trim((*file_.lines)[line - 1]), line);
        return "no line near it has a sure site; put it at the start of the function, or in a "
               "caller";
    }

    void refuse(const Addition& addition, const std::string& obstacle) {
        Diagnostic& refusal = made.refusals.emplace_back(
            diagnose("no probe fires only on this path: " + obstacle, nearest_sure_line(addition)));
        refusal.position = {file_.path, addition.statements[0]->tokens[0].line};
    }

    const OldFile& file_;
    Resolver& resolver_;
};

} // namespace

Placement place(const std::vector<Addition>& additions, const OldFile& file, Resolver& resolver) {
    Placer placer(file, resolver);
    for (const Addition& addition : additions)
        placer.place(addition);
    return std::move(placer.made);
}

} // namespace probec
