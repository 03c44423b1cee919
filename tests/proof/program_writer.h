// What the generators of programs share: seeded choices, and logging for the build that has TRUTH.
#pragma once

#include "proof/proof.h"

#include <fmt/core.h>

#include <random>

namespace probec::proof {

constexpr const char* preamble = R"(#include <stdio.h>
struct pair { long x; int y; }; struct two { long x, y; }; struct three { long x, y, z; };
struct bits { unsigned a:3; int b:7; short c; }; struct tiny { short x; signed char y; }; struct mixed { double real; long x; };
volatile unsigned long sink, seen, zero, tick, turns[1000];
#ifdef TRUTH
#include <stdarg.h>
static int caller;
static void log_values(const char *event, int from, int count, ...) {
  va_list values; va_start(values, count);
  printf("%s %d", event, from);
  while (count--) printf(" %lu", va_arg(values, unsigned long));
  puts(""); va_end(values);
}
#define ONLY_IN_TRUTH(...) __VA_ARGS__
#else
#define ONLY_IN_TRUTH(...)
#endif
#define U (unsigned long)
__attribute__((noinline, cold)) void rare(unsigned long value) { sink = value; }
__attribute__((noinline)) void escape(long *value) { *value += (long)tick; }
)";

constexpr const char* integer_types[] = {
    "signed char", "unsigned char", "short", "unsigned short", "int",  "int",
    "unsigned",    "long",          "long",  "unsigned long",  "_Bool"};

struct Variable {
    std::string name;
    std::string type;

    [[nodiscard]] bool is_pointer() const { return type.ends_with('*'); }
    // The integers in it, or behind it.
    [[nodiscard]] std::vector<std::string> values() const {
        const std::string stem = name + (is_pointer() ? "->" : ".");
        if (type.starts_with("struct bits"))
            return {stem + 'a', stem + 'b', stem + 'c'};
        if (type.starts_with("struct pair") || type.starts_with("struct two") ||
            type.starts_with("struct tiny"))
            return {stem + 'x', stem + 'y'};
        if (type.starts_with("struct three"))
            return {stem + 'x', stem + 'y', stem + 'z'};
        if (type.starts_with("struct mixed"))
            return {stem + 'x'};
        return type == "double" ? std::vector<std::string>{} : std::vector{name};
    }
};

struct Function {
    std::string name;
    std::string result;
    std::vector<Variable> parameters;
};

class ProgramWriter {
protected:
    explicit ProgramWriter(u64 seed) : random_(seed) {}

    u64 below(u64 limit) { return random_() % limit; }
    bool chance(u64 percent) { return below(100) < percent; }
    const auto& any(const auto& choices) { return choices[below(std::size(choices))]; }

    void line(const std::string& text) { program_.source += text + '\n'; }

    std::string log(const std::string& event, const std::string& point,
                    const std::vector<Variable>& variables, const std::string& from = "0") {
        LogPoint& added = program_.points.emplace_back(LogPoint{event, point});
        std::string arguments;
        for (const Variable& variable : variables)
            for (const std::string& text : variable.values()) {
                added.values.push_back(text);
                arguments += ", U " + text;
            }
        return fmt::format(R"(ONLY_IN_TRUTH(log_values("{}", {}, {}{});) )", event, from,
                           added.values.size(), arguments);
    }

    Program end_main() {
        line(R"(printf("checksum %lu %lu\n", sink, tick); return 0; })");
        return std::move(program_);
    }

    std::mt19937_64 random_;
    Program program_{preamble};
};

} // namespace probec::proof
