#include "common/base/reader.h"
#include "probes/spec/spec.h"
#include "prologue/plan.h"
#include "prologue/prologue.h"
#include "support/interpreter.h"
#include "support/property.h"

namespace probec::testing {
namespace {

// A tree from the simplifying builders, and its value worked out step by step without them.
struct Sample {
    Expr tree;
    std::optional<u64> value;
};

Sample random_sample(const World& world, int depth) {
    const u64 kind = Choices::below(depth == 0 ? 2 : 9);
    if (kind == 0) {
        const u64 value = Choices::word();
        return {expr::constant(value), value};
    }
    if (kind == 1) {
        const auto number = static_cast<u32>(Choices::below(7));
        return number < 6 ? Sample{expr::reg(number), world.reg(number)}
                          : Sample{expr::cpu(), world.cpu};
    }
    const Sample a = random_sample(world, depth - 1);
    if (kind == 2) {
        const u64 size = Choices::below(8) + 1;
        const Space space = Choices::below(2) == 0 ? Space::Kernel : Space::User;
        return {expr::load(a.tree, size, space),
                a.value ? world.load(*a.value, size, space) : a.value};
    }
    if (kind == 3) {
        const u64 bits = Choices::below(64) + 1;
        const bool is_signed = Choices::below(2) == 0;
        return {expr::extend(a.tree, bits, is_signed),
                a.value ? extend_bits(*a.value, bits, is_signed) : a.value};
    }
    const Sample b = random_sample(world, depth - 1);
    if (kind == 4) {
        const Sample c = random_sample(world, depth - 1);
        const auto chosen = a.value != 0 ? b.value : c.value;
        return {expr::select(a.tree, b.tree, c.tree), a.value ? chosen : a.value};
    }
    constexpr u64 operations = static_cast<u64>(Op::LessUnsigned) - static_cast<u64>(Op::Add) + 1;
    const auto op = static_cast<Op>(static_cast<u64>(Op::Add) + Choices::below(operations));
    return {expr::binary(op, a.tree, b.tree),
            a.value && b.value ? apply(op, *a.value, *b.value) : std::nullopt};
}

Argument scalar(std::optional<Location> location) {
    return {"a", std::make_shared<ValueType>(ValueType{.size = 8, .bits = 64}),
            std::move(location)};
}

Site site_with(std::vector<Argument> arguments, const Arch& arch = x86_64()) {
    return {.target = std::make_shared<Target>(Target{.arch = &arch}),
            .arguments = std::move(arguments)};
}

World plain_world() {
    return {[](u32 number) { return u64{0x1f0} + number; },
            [](u64, u64, Space) { return std::optional<u64>(); }};
}

TEST(Expr, SimplifyingKeepsValuesAndFailures) {
    for_all([] {
        const World world = random_world();
        const Sample sample = random_sample(world, 4);
        return evaluate(sample.tree, world) == sample.value &&
               (sample.value || sample.tree->can_fail);
    });
}

TEST(Prologue, RecordsEachValueOrItsErrBit) {
    for_all([] {
        const World world = random_world();
        const Arch& arch = Choices::below(2) == 0 ? x86_64() : arm64();
        std::vector<Sample> samples(Choices::below(10) == 0 ? 70 : Choices::below(4) + 1);
        std::vector<Argument> arguments;
        for (Sample& sample : samples) {
            sample = random_sample(world, samples.size() > 4 ? 1 : 4);
            arguments.push_back(scalar(sample.tree));
        }
        const Site site = site_with(arguments, arch);
        const std::vector<u8> payload =
            interpret(prologue(site, nullptr), arch, world, 0).recorded.value_or(std::vector<u8>{});
        Reader reader(payload, "the payload");
        for (size_t i = 0; i < samples.size(); i++)
            if ((reader.seek(i / 8).byte() >> i % 8 & 1) != !samples[i].value ||
                reader.seek(payload_layout(site).word_at(i)).read<u64>() !=
                    samples[i].value.value_or(0))
                return false;
        return true;
    });
}

TEST(Prologue, DropsAUserPointersTagOnArm64) {
    const World world{[](u32) { return u64{0xa5} << 56 | 0x1000; },
                      [](u64 address, u64, Space space) {
                          return address == 0x1000 && space == Space::User ? std::optional<u64>(42)
                                                                           : std::nullopt;
                      }};
    for (const Space space : {Space::User, Space::Any})
        for (const Arch* arch : {&x86_64(), &arm64()}) {
            const Site site = site_with({scalar(expr::load(expr::reg(1), 1, space))}, *arch);
            const std::vector<u8> payload = interpret(prologue(site, nullptr), *arch, world, 0)
                                                .recorded.value_or(std::vector<u8>{});
            EXPECT_EQ(
                Reader(payload, "the payload").seek(payload_layout(site).word_at(0)).read<u64>(),
                arch == &arm64() ? 42U : 0U);
        }
}

// Members of a few objects that point at each other, in memory with holes at any byte.
TEST(Prologue, SharedReadsGiveWhatSeparateOnesDo) {
    for_all([] {
        const u64 hole = Choices::below(400);
        const World world{[](u32 number) { return u64{number} * 40; },
                          [&](u64 address, u64 size, Space) -> std::optional<u64> {
                              u64 value = 0;
                              for (u64 i = 0; i < size; i++)
                                  value |=
                                      ((address + i) % 8 == 0 ? ((address + i) * 37 / 8) & 255 : 0)
                                      << (i * 8);
                              return hole - address < size ? std::nullopt : std::optional(value);
                          }};
        std::vector<Expr> pointers{expr::reg(1), expr::reg(2)};
        std::vector<Argument> arguments;
        for (u64 count = Choices::below(24) + 1; count > 0; count--) {
            const u64 size = u64{1} << Choices::below(4);
            const Expr base = pointers[Choices::below(std::min<u64>(pointers.size(), 4))];
            pointers.push_back(
                expr::load(expr::plus(base, (Choices::below(12) - 3) * size), size, Space::Kernel));
            arguments.push_back(scalar(pointers.back()));
        }
        const Site site = site_with(arguments);
        const std::vector<u8> payload = interpret(prologue(site, nullptr), x86_64(), world, 0)
                                            .recorded.value_or(std::vector<u8>{});
        Reader reader(payload, "the payload");
        for (size_t i = 0; i < arguments.size(); i++)
            if (const auto value = evaluate(pointers[i + 2], world);
                (reader.seek(i / 8).byte() >> i % 8 & 1) != !value ||
                reader.seek(payload_layout(site).word_at(i)).read<u64>() != value.value_or(0))
                return false;
        return true;
    });
}

TEST(Prologue, SharedPointerAndNeighboursTakeOneReadEach) {
    const Expr inode = expr::load(expr::plus(expr::reg(5), 32), 8, Space::Kernel);
    const auto member = [&](u64 offset, u64 size) {
        return scalar(expr::load(expr::plus(inode, offset), size, Space::Kernel));
    };
    const World world{[](u32) { return u64{0}; }, [](u64, u64, Space) { return u64{1}; }};
    const Site site = site_with({member(0, 2), member(4, 4), member(8, 4), member(500, 4)});
    EXPECT_EQ(interpret(prologue(site, nullptr), x86_64(), world, 0).reads, 3U);
}

// C text with its value, which is nothing where it needs `c`, the argument that is unavailable.
std::pair<std::string, std::optional<i64>> random_condition(int depth) {
    using Number = std::optional<i64>;
    if (depth == 0)
        return std::array<std::pair<std::string, Number>, 6>{{{"a", -7},
                                                              {"b", 3},
                                                              {"c", {}},
                                                              {"0", 0},
                                                              {"010", 8},
                                                              {"-EINVAL", -22}}}[Choices::below(6)];
    const auto [left_text, left] = random_condition(depth - 1);
    const auto [right_text, right] = random_condition(depth - 1);
    const i64 x = left.value_or(0);
    const i64 y = right.value_or(0);
    const auto strict = [&](i64 value) { return left && right ? Number(value) : Number(); };
    const Number truth = right ? Number(y != 0) : Number();
    const std::pair<const char*, Number> choices[] = {{"+ 2 *", strict(x + (2 * y))},
                                                      {"-", strict(x - y)},
                                                      {"& 6 |", strict((x & 6) | y)},
                                                      {"<", strict(x < y)},
                                                      {">=", strict(x >= y)},
                                                      {"== !", strict(x == (y == 0))},
                                                      {"/", y != 0 ? strict(x / y) : Number()},
                                                      {"%", y != 0 ? strict(x % y) : Number()},
                                                      {"&&", !left || x == 0 ? left : truth},
                                                      {"||", !left    ? left
                                                             : x != 0 ? Number(1)
                                                                      : truth}};
    const auto& [sign, value] = choices[Choices::below(std::size(choices))];
    return {"(" + left_text + ' ' + sign + ' ' + right_text + ")", value};
}

TEST(Prologue, ConditionMeansWhatItDoesInC) {
    for_all([] {
        const auto [text, value] = random_condition(static_cast<int>(Choices::below(3)) + 1);
        Spec spec = parse_spec("f a b c", SpecSource::CommandLine);
        const Filter filter{add_condition(spec, text)};
        Site site = site_with(
            {scalar(expr::constant(-u64{7})), scalar(expr::constant(3)), scalar(std::nullopt)});
        for (size_t i = 0; i < site.arguments.size(); i++) {
            site.arguments[i].name = spec.arguments[i].name;
            site.arguments[i].type = std::make_shared<ValueType>(
                ValueType{ValueType::Kind::Integer, "int", 4, 32, true});
        }
        return interpret(prologue(site, nullptr, filter), x86_64(), plain_world(), 0)
                   .recorded.has_value() == (value.value_or(0) != 0);
    });
}

TEST(Prologue, HandlerGetsErrAndConvertedParameters) {
    const Site site = site_with({scalar(expr::reg(0)), scalar(std::nullopt), scalar(expr::reg(1))});
    const Signature signature{
        {{.size = 1, .is_signed = true}, {}, {.kind = Parameter::Kind::Bool, .size = 1}}, true};
    const Code code = prologue(site, &signature);
    const auto arguments = interpret(code, x86_64(), plain_world(), 0)
                               .handler_arguments.value_or(std::array<u64, 5>{});
    EXPECT_EQ(arguments[1], 0b010U);
    EXPECT_EQ(static_cast<i64>(arguments[2]), -16);
    EXPECT_EQ(arguments[3], 0U);
    EXPECT_EQ(arguments[4], 1U);
    EXPECT_TRUE(interpret(code, x86_64(), plain_world(), 2).recorded);
    // The upper half of an int result is garbage.
    EXPECT_FALSE(interpret(code, x86_64(), plain_world(), u64{1} << 32).recorded);
}

TEST(Prologue, RejectedHitSkipsTheTaskFilterOnlyIfOtherTasksPayLittleAndSeeNoEffect) {
    const auto filters = [](const Expr& value, bool only_computes, u64 result) {
        Signature signature{{{}}, true};
        signature.only_computes = only_computes;
        return interpret(prologue(site_with({scalar(value)}), &signature), x86_64(), plain_world(),
                         result)
            .task_filters;
    };
    const Expr once = expr::load(expr::reg(0), 8, Space::Kernel);
    EXPECT_EQ(filters(once, true, 0), 0U);
    EXPECT_EQ(filters(once, true, 1), 1U);
    EXPECT_EQ(filters(once, false, 0), 1U);
    EXPECT_EQ(filters(expr::load(once, 8, Space::Kernel), true, 0), 1U);
}

TEST(Prologue, GuardThatIsFalseOrFailsEndsTheHit) {
    const auto is_recorded = [](Expr guard) {
        Site site = site_with({scalar(expr::reg(0))});
        site.guard = std::move(guard);
        return interpret(prologue(site, nullptr), x86_64(), plain_world(), 0).recorded.has_value();
    };
    EXPECT_TRUE(is_recorded(expr::binary(Op::Equal, expr::reg(1), expr::reg(1))));
    EXPECT_FALSE(is_recorded(expr::binary(Op::NotEqual, expr::reg(1), expr::reg(1))));
    EXPECT_FALSE(is_recorded(expr::binary(Op::Equal, expr::failure(), 0)));
}

TEST(Prologue, GuardThatCannotReadItsMemoryCountsTheHit) {
    Site site = site_with({scalar(expr::reg(0))});
    site.guard = expr::binary(Op::Equal, expr::load(expr::constant(0), 8, Space::Kernel), 0);
    const auto run = interpret(prologue(site, nullptr), x86_64(), plain_world(), 0);
    EXPECT_FALSE(run.recorded.has_value());
    EXPECT_EQ(run.undecided, 1U);
}

TEST(Prologue, CopyIsWholeOrZero) {
    const auto record = [](const std::vector<Chunk>& chunks) {
        const Argument copy{
            "s", std::make_shared<ValueType>(ValueType{ValueType::Kind::Struct, "s", 11}), chunks};
        const auto payload =
            interpret(prologue(site_with({copy}), nullptr), x86_64(), plain_world(), 0)
                .recorded.value_or(std::vector<u8>(27));
        return std::pair(int{payload[0]}, std::string(text_of(payload).substr(16, 11)));
    };
    EXPECT_EQ(
        record({{0, 8, expr::constant(0x6867666564636261)}, {8, 3, expr::constant(0xff6b6a69)}}),
        std::pair(0, std::string("abcdefghijk")));
    EXPECT_EQ(record({{0, 8, expr::reg(0)}, {8, 3, expr::reg(0), Space::Kernel}}),
              std::pair(1, std::string(11, '\0')));
}

TEST(Plan, EqualProloguesShareAVariantAndSkippedSitesHaveNone) {
    PlannedProbe probe;
    for (const u32 number : {5U, 4U, 5U, 3U})
        probe.probe.sites.push_back(site_with({scalar(expr::reg(number))}));
    probe.probe.sites[3].skipped = Reason::KprobeRefused;
    Plan plan;
    plan.add_probe(probe);
    EXPECT_EQ(plan.variants.size(), 2U);
    EXPECT_EQ(plan.sites[0].variant, plan.sites[2].variant);
    EXPECT_FALSE(plan.sites[3].variant);
}

} // namespace
} // namespace probec::testing
