// A spec, and on the next lines a condition, a tally and perf's terms.

#include "commands/tracing/terms.h"
#include "common/base/text.h"
#include "fuzz.h"
#include "probes/spec/spec.h"
#include "prologue/prologue.h"

using namespace probec;

void try_input(Bytes input) {
    std::vector<std::string_view> lines = split(text_of(input), '\n');
    lines.resize(4);
    TraceOptions options;
    ScriptOptions script{.specs = split_events(lines[3])};
    take_terms(script, options);

    Spec spec = parse_spec(std::string(lines[0]),
                           input.size() % 2 == 0 ? SpecSource::Section : SpecSource::CommandLine);
    Filter filter;
    Sink sink;
    if (!lines[1].empty())
        filter.condition = add_condition(spec, lines[1]);
    if (!lines[2].empty())
        sink = ToTallies{{{PROBEC_TALLY_HISTOGRAM, add_term(spec, "--hist", lines[2])}}};
    Site site{.target = std::make_shared<Target>(Target{.arch = &x86_64()})};
    for (const ArgumentSpec& argument : spec.arguments)
        site.arguments.push_back(
            {argument.name,
             std::make_shared<ValueType>(ValueType{ValueType::Kind::Integer, "int", 4, 32, true}),
             expr::reg(5)});
    prologue(site, nullptr, filter, sink);
}
