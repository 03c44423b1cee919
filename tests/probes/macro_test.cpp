#include "common/base/text.h"
#include "probes/names/conditions.h"
#include "support/shell.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <deque>
#include <map>
#include <random>

namespace probec::testing {
namespace {

// A name that is defined twice has both meanings.
class Definitions {
public:
    explicit Definitions(std::string own) : text_(std::move(own)) {
        for (const Token& directive : directives_in(text_)) {
            const std::string_view name = directive_parts(directive).second;
            meanings_[name].push_back(
                &macros_.emplace_back(parse_macro({name.end(), directive.text.end()})));
        }
    }

    MacroScope scope() {
        return {[this](std::string_view name) {
                    return meanings_.contains(name) ? meanings_[name] : Meanings{nullptr};
                },
                pasted_};
    }

    std::vector<std::string> expand(std::string_view use) {
        std::vector<std::string> all;
        for (const Expansion& one : expansions_of(tokenise(use), scope()))
            all.push_back(spelt(one));
        return all;
    }

    static std::string spelt(Tokens tokens) {
        std::string text;
        for (const Token& token : tokens)
            text += fmt::format("{} ", token.text[0] == '"' ? "\"\"" : token.text);
        return text;
    }

private:
    std::string text_;
    std::deque<Macro> macros_;
    std::map<std::string_view, Meanings> meanings_;
    std::set<std::string> pasted_;
};

// Up to "@", Clang's output for each line of `text`.
std::vector<std::string> preprocessed(const std::string& text) {
    const std::string path = fmt::format("{}/macros-{}.c", ::testing::TempDir(), getpid());
    write_text(path, text);
    const std::string output =
        shell(fmt::format("{} -w -E -P {} && rm {}", PROBEC_TEST_CLANG, path, path));
    std::vector<std::string> all;
    for (const std::string_view part : split(output, '@'))
        all.push_back(Definitions::spelt(tokenise(part)));
    return all;
}

constexpr const char* definitions = R"(
#define ONE 1
#define NONE
#define SELF SELF + OTHER
#define OTHER SELF /* a comment
  of two lines */ - ONE
#define ALIAS twice
#define SPACED (x)
#define twice(x) (x) + \
    (x)
#define again(x) again(x, twice(x))
#define join(a, b) a ## b
#define three(a, b, c) a##b##c
#define joined(a, b) join(a, b)
#define spell(a) #a a
#define apply(f, ...) f(__VA_ARGS__)
#define log(format, rest...) print(format, ## rest)
#define second(a, b, ...) b
#define pair 0, twice
#define nothing() ONE
)";

std::string random_use(std::mt19937_64& random, int depth) {
    const auto pick = [&](std::string_view choices) {
        const auto all = split(choices, ';');
        return std::string(all[random() % all.size()]);
    };
    if (depth == 0)
        return pick("x;7;ONE;NONE;SELF;OTHER;SPACED;nothing();nothing;ALIAS;[(a, b)]");
    const std::string words = pick("ON, E;, ONE;tw, ice;ONE, ;, ;ONE, ONE");
    return fmt::format(
        fmt::runtime(
            pick("twice({0});ALIAS({0});again({0});join({2}) {0};joined({2})({0} 1);three({2}, x);"
                 "three(, {2});spell({0});apply(twice, {0});apply(second, {0}, {1}, 3);"
                 "log({0});log({0}, {1}, {1});apply(second, pair)({0});{0} * {1}")),
        random_use(random, depth - 1), random_use(random, depth - 1), words);
}

std::vector<std::string> random_uses(u64 seed) {
    std::mt19937_64 random(seed);
    std::vector<std::string> uses(1000);
    std::ranges::generate(uses, [&] { return random_use(random, static_cast<int>(random() % 4)); });
    return uses;
}

TEST(Macros, ExpandAsClangDoes) {
    const std::vector<std::string> uses = random_uses(1);
    const auto expected = preprocessed(fmt::format("{}{}", definitions, fmt::join(uses, " @\n")));
    Definitions macros(definitions);
    for (size_t i = 0; i < uses.size(); i++)
        ASSERT_EQ(macros.expand(uses[i]), std::vector{expected.at(i)}) << uses[i];
}

TEST(Macros, GiveEachCombinationOfMeanings) {
    Definitions macros(
        "#define A 1\n#define A B\n#define B 2\n#define B 3\n#define C 4\n#define C 4\n");
    EXPECT_EQ(macros.expand("A A C"), (std::vector<std::string>{"1 1 4 ", "2 2 4 ", "3 3 4 "}));
}

TEST(Macros, GiveNothingForMalformedOrHugeUses) {
    Definitions macros(definitions);
    std::string huge = "x";
    for (int i = 0; i < 40; i++)
        huge = "twice(" + huge + ')';
    for (const std::string& use :
         {std::string("twice(1"), std::string("twice(1, 2)"), std::string("join(1)"),
          std::string("twice(\n#ifdef X\n1)"), huge})
        EXPECT_EQ(macros.expand(use).size(), 0) << use;
}

TEST(Conditions, AreKnownOnlyIfNoUnknownNameMatters) {
    Definitions macros("#define BITS 64\n#define SOME 1\n#define SOME 2\n");
    const auto is_defined = [](std::string_view name) {
        return name == "BITS" ? Answer::Yes : name == "ABSENT" ? Answer::No : Answer::Unknown;
    };
    for (const auto& [answer, conditions] :
         {std::pair(Answer::Yes,
                    "BITS == 64;defined BITS && !defined(ABSENT);FLAG || 1 << 40 > BITS;"
                    "SOME > 0;-1 > 0u;ABSENT ? 0 : 2 + 3 * 4 == 14;~0u >> 63"),
          std::pair(Answer::No, "ABSENT;defined(FLAG) && BITS < 32;__has_attribute(x) && 0;-1 > 0"),
          std::pair(Answer::Unknown,
                    "FLAG;defined FLAG;SOME == 1;FLAG == OTHER_FLAG;1 / 0;1 +;(1;1 1;")})
        for (const std::string_view condition : split(conditions, ';'))
            EXPECT_EQ(truth_of(tokenise(condition), macros.scope(), is_defined), answer)
                << condition;
}

} // namespace
} // namespace probec::testing
