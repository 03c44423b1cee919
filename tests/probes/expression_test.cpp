// The same random expressions go through probec's parser, through its Clang, and through a native
// compiler.
#include "common/base/text.h"
#include "probes/resolver.h"
#include "support/evaluate.h"
#include "support/shell.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <random>

namespace probec::testing {
namespace {

// The text as it is written, and with every value made 64 bits wide.
struct Formula {
    std::string plain;
    std::string wide;
};

class FormulaMaker {
public:
    explicit FormulaMaker(u64 seed) : random_(seed) {}

    Formula make(int depth) {
        if (depth == 0) {
            const std::string leaf =
                pick("a b c d e f a b c d e f 0 1 3 7 31 -1 -9 5u 010 0x80000000 0xffffffff "
                     "2147483648 2L 9UL 'x' SEVEN sizeof(c)");
            return widened({leaf, leaf});
        }
        const Formula x = make(depth - 1);
        const Formula y = make(static_cast<int>(random_() % static_cast<u64>(depth)));
        const Formula z = make(0);
        const std::string sign = pick("+ - * / % & | ^ << >> < <= > >= == != && ||");
        const std::string prefix = pick("- ~ ! (u8) (s8) (s16) (u32) (int) (long) (u64)");
        const std::string form = pick("({0}{3}{1}) ({0}{3}{1}) ({0}{3}{1}) ({4}{0}) ({0}?{1}:{2})");
        const auto text = [&](const std::string Formula::* side) {
            return fmt::format(fmt::runtime(form), x.*side, y.*side + ' ', z.*side,
                               ' ' + sign + ' ', prefix + ' ');
        };
        return widened({text(&Formula::plain), text(&Formula::wide)});
    }

    u64 word() {
        return std::array<u64, 4>{random_() % 5, -(random_() % 5), random_(),
                                  random_() >> 32}[random_() % 4];
    }

private:
    static Formula widened(const Formula& formula) {
        return {formula.plain, "(0L + " + formula.wide + ')'};
    }

    std::string pick(std::string_view choices) {
        const auto all = words(choices);
        return std::string(all[random_() % all.size()]);
    }

    std::mt19937_64 random_;
};

// Prints a line for each formula: both values, or ? for what C leaves undefined.
constexpr const char* native_program = R"(
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
typedef unsigned char u8; typedef signed char s8; typedef short s16; typedef unsigned u32; typedef unsigned long u64;
enum {{ SEVEN = 7 }} seven = SEVEN;
static sigjmp_buf again;
static void trapped(int number) {{ siglongjmp(again, number); }}
#define SHOW(x) if (sigsetjmp(again, 1)) printf("? "); else printf("%lu ", (u64)(x))
__attribute__((noipa)) void probed(s8 a, u8 b, int c, u32 d, long e, u64 f) {{ {} }}
int main(int count, char** v) {{
 signal(SIGILL, trapped);
 signal(SIGTRAP, trapped);
 probed(strtoul(v[1], 0, 0), strtoul(v[2], 0, 0), strtoul(v[3], 0, 0), strtoul(v[4], 0, 0), strtoul(v[5], 0, 0), strtoul(v[6], 0, 0));
}})";

bool has_warning(const Probe& probe, Span argument) {
    return std::ranges::any_of(probe.warnings, [&](const Diagnostic& one) {
        return one.span.value_or(Span{}).begin - argument.begin < argument.size;
    });
}

TEST(Expression, BothRoutesGiveWhatCDoes) {
    const std::string program = fmt::format("{}/formulas-{}", ::testing::TempDir(), getpid());
    size_t as_in_c = 0;
    size_t warned = 0;
    for (u64 seed = 1; seed <= 3; seed++) {
        FormulaMaker maker(seed);
        std::vector<Formula> formulas;
        std::string shows;
        std::string direct = "probed";
        std::string by_clang = "probed";
        for (int i = 0; i < 100; i++) {
            const Formula& formula = formulas.emplace_back(maker.make(1 + (i % 3)));
            shows += fmt::format("SHOW({}); SHOW({}); puts(\"\");\n", formula.plain, formula.wide);
            direct += ' ' + formula.plain;
            by_clang += " READ_ONCE" + formula.plain;
        }
        write_text(program + ".c", fmt::format(native_program, shows));
        shell(fmt::format("{1} -w -O0 -g -Dnoipa=noinline "
                          "-fsanitize=signed-integer-overflow,shift,integer-divide-by-zero "
                          "-fsanitize-trap=all {0}.c -o {0}.checked && gcc -w -O1 -g {0}.c -o {0}",
                          program, PROBEC_TEST_CLANG));
        Resolver resolver({.program = program});
        const Spec spec = parse_spec(direct, SpecSource::CommandLine);
        const Probe ours = resolver.resolve(spec);
        const Probe clangs = resolver.resolve(parse_spec(by_clang, SpecSource::CommandLine));
        const Arch& arch = *ours.sites.at(0).target->arch;
        for (int round = 0; round < 12; round++) {
            std::array<u64, 6> inputs{};
            std::ranges::generate(inputs, [&] { return maker.word(); });
            const World world{[&](u32 number) {
                return inputs.at(
                    static_cast<size_t>(std::ranges::find(arch.argument_registers, number) -
                                        arch.argument_registers.begin()));
            }};
            const std::string answers =
                shell(fmt::format("{}.checked {}", program, fmt::join(inputs, " ")));
            const auto lines = split(answers, '\n');
            for (size_t i = 0; i < formulas.size(); i++) {
                SCOPED_TRACE(fmt::format("{} with {}", formulas[i].plain, fmt::join(inputs, " ")));
                const auto value_in = [&](const Probe& probe) {
                    return evaluate(std::get<Expr>(probe.sites[0].arguments[i].location.value()),
                                    world);
                };
                const auto in_c = parse_number(words(lines.at(i)).at(0));
                const auto wide = parse_number(words(lines[i]).at(1));
                const bool is_warned = has_warning(ours, spec.arguments[i].span);
                ASSERT_TRUE(!wide || value_in(ours) == wide);
                ASSERT_TRUE(!in_c || value_in(clangs) == in_c);
                ASSERT_TRUE(!in_c || is_warned || value_in(ours) == in_c);
                as_in_c += in_c && !is_warned ? 1U : 0U;
                warned += in_c && is_warned && value_in(ours) != in_c ? 1U : 0U;
            }
        }
    }
    EXPECT_GT(as_in_c, 1800U);
    EXPECT_GT(warned, 10U);
    shell(fmt::format("rm {0} {0}.c {0}.checked", program));
}

// GCC locates no value that has the address of another file's symbol in it.
constexpr const char* inlined_call = R"(
#ifdef NATIVE
#define PASS(x) SHOW(x); puts("");
#else
extern char elsewhere[];
volatile int sink;
static inline __attribute__((always_inline)) void takes(u64 base, u64 sum) { sink = 1; }
#define PASS(x) takes((u64)elsewhere, (u64)elsewhere + (x));
#endif
)";

TEST(Expression, InACallersSourceGivesWhatCDoes) {
    const std::string program = fmt::format("{}/arguments-{}", ::testing::TempDir(), getpid());
    FormulaMaker maker(4);
    std::vector<std::string> formulas;
    std::string calls;
    for (int i = 0; i < 400; i++)
        calls += fmt::format("\nPASS({})", formulas.emplace_back(maker.make(1 + (i % 3)).plain));
    std::string text = fmt::format(native_program, calls + '\n');
    write_text(program + ".c", text.insert(text.find("__attribute__((noipa))"), inlined_call));
    shell(fmt::format("{1} -w -O0 -DNATIVE -Dnoipa=noinline "
                      "-fsanitize=signed-integer-overflow,shift,integer-divide-by-zero "
                      "-fsanitize-trap=all {0}.c -o {0}.checked && "
                      "gcc -w -O2 -g {0}.c -Wl,--defsym=elsewhere=sink -o {0}",
                      program, PROBEC_TEST_CLANG));
    const Probe probe = Resolver({.program = program})
                            .resolve(parse_spec("takes base sum", SpecSource::CommandLine));
    ASSERT_EQ(probe.sites.size(), formulas.size());
    const auto& registers = probe.sites[0].target->arch->argument_registers;
    size_t compared = 0;
    for (int round = 0; round < 12; round++) {
        std::array<u64, 7> inputs{}; // the last is for any other register
        std::generate_n(inputs.begin(), 6, [&] { return maker.word(); });
        const World world{[&](u32 number) {
            return inputs.at(
                static_cast<size_t>(std::ranges::find(registers, number) - registers.begin()));
        }};
        const std::string answers =
            shell(fmt::format("{}.checked {}", program, fmt::join(inputs, " ")));
        const auto lines = split(answers, '\n');
        for (size_t i = 0; i < formulas.size(); i++) {
            const auto& arguments = probe.sites[i].arguments;
            const auto in_c = parse_number(trim(lines.at(i)));
            if (!in_c || !arguments[1].location)
                continue;
            const auto value_of = [&](size_t index) {
                return evaluate(std::get<Expr>(arguments[index].location.value()), world).value();
            };
            ASSERT_EQ(value_of(1) - value_of(0), in_c)
                << formulas[i] << fmt::format(" with {}", fmt::join(inputs, " "));
            compared++;
        }
    }
    EXPECT_GT(compared, 3600U);
    shell(fmt::format("rm {0} {0}.c {0}.checked", program));
}

} // namespace
} // namespace probec::testing
