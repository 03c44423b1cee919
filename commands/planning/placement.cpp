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
        u64 unsure_test = 0; // the line of an `if` that has a site, though not a sure one

        std::string obstacle = addition.obstacle;
        for (const Anchor& anchor : addition.anchors) {
            const PlacedAddition placed{&addition, point_of(anchor, addition), anchor.tests};
            const Verdict verdict = examine(placed.point);
            if (obstacle.empty())
                obstacle = verdict.flaw;
            if (verdict.has_site && !unsure && anchor.tests.empty() && !addition.marks_a_path)
                unsure = placed;
            if (verdict.has_site && !verdict.flaw.empty() && anchor.tests.size() == 1 &&
                anchor.tests[0].holds)
                unsure_test = anchor.tests[0].condition[0].line;
            if (!verdict.flaw.empty() || !can_repeat_tests(placed))
                continue;
            made.placed.push_back(placed);
            return;
        }
        if (unsure)
            made.placed.push_back(*unsure);
        else
            refuse(addition, obstacle, unsure_test);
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

    // What looks like a call in a test may be a macro that only reads. The compiler can tell.
    [[nodiscard]] bool can_repeat_tests(PlacedAddition placed) const {
        bool has_call = false;
        for (const Anchor::Test& test : placed.tests)
            for (size_t i = 1; i + 1 < test.condition.size(); i++)
                has_call |= test.condition[i + 1] == "(" && is_identifier(test.condition[i].text) &&
                            !test.condition[i].text.ends_with("likely");
        placed.has_only_tests = true;
        return !has_call || file_.compiles(placed);
    }

    std::string nearest_sure_line(const Addition& addition) {
        constexpr size_t most_tries = 12;
        std::set<u64> all;
        add_statement_lines(*addition.function, all);
        std::vector<u64> lines(all.upper_bound(0), all.end());
        // Earlier lines come first, since the path goes through them.
        std::reverse(lines.begin(), std::ranges::upper_bound(lines, addition.old_line));
        lines.resize(std::min(lines.size(), most_tries));
        for (const u64 line : lines)
            if (examine(fmt::format("{}:{}", file_.path, line)).flaw.empty())
                return fmt::format("the nearest sure place is before '{}', on line {} of the "
                                   "unpatched file; put it there, under an 'if' if need be",
                                   trim((*file_.lines)[line - 1]), line);
        return "no line near it has a sure site; put it at the start of the function, or in a "
               "caller";
    }

    void refuse(const Addition& addition, const std::string& obstacle, u64 unsure_test) {
        Diagnostic& refusal = made.refusals.emplace_back(
            diagnose("no probe fires only on this path: " + obstacle, nearest_sure_line(addition)));
        if (unsure_test != 0)
            refusal.notes.push_back(fmt::format(
                "or put it before line {}, under the same test; it is then marked [unsure]",
                unsure_test));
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
