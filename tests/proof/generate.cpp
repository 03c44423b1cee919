// Programs with loops, branches and inlined calls, which log at entries, lines and returns.

#include "common/base/text.h"
#include "proof/program_writer.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec::proof {
namespace {

// Every function and every logged line touches something volatile, so that none can be removed.
class Generator : ProgramWriter {
public:
    explicit Generator(u64 seed) : ProgramWriter(seed) {}

    Program run() {
        constexpr int functions = 7;
        for (int i = 0; i < functions; i++)
            add_function(i);
        line("int main(void) {");
        line("for (int round = 0; round < 3; round++) {");
        scope_ = {{"round", "int"}};
        current_ = {"main"};
        for (const Function& function : functions_)
            if (&function == &functions_.back() || chance(60))
                call(function);
        line("}");
        return end_main();
    }

private:
    [[nodiscard]] auto next_line() const { return std::ranges::count(program_.source, '\n') + 1; }
    std::string fresh_name() { return fmt::format("{}_v{}", current_.name, names_++); }

    // Without those that an inner one hides.
    [[nodiscard]] std::vector<Variable> visible() const {
        std::vector<Variable> seen;
        for (auto it = scope_.rbegin(); it != scope_.rend(); ++it)
            if (std::ranges::count(seen, it->name, &Variable::name) == 0)
                seen.push_back(*it);
        return seen;
    }

    std::string value(int depth = 2) {
        constexpr const char* operators[] = {"+", "+", "-", "*", "^", "&", "|"};
        const u64 kind = below(depth == 0 ? 4 : 10);
        if (kind == 0 || scope_.empty())
            return std::to_string(chance(80) ? below(200) : random_()) + "ul";
        if (kind < 4)
            return "U " + std::string(any(any(visible()).values()));
        const std::string left = value(depth - 1);
        if (kind == 4)
            return fmt::format("({} {} {})", left, chance(50) ? ">>" : "<<", below(20));
        if (kind == 5)
            return fmt::format("U ((long){} {} {})", left, chance(50) ? '/' : '%', below(9) + 2);
        const std::string right = value(depth - 1);
        if (kind == 6)
            return fmt::format("({0} < {1} ? {0} : {1})", left, right);
        return fmt::format("({} {} {})", left, any(operators), right);
    }

    void logged(const std::string& statement) {
        line(log(fmt::format("line{}", next_line()), fmt::format("program.c:{}", next_line()),
                 visible()) +
             statement);
    }

    std::string argument(const Variable& parameter) {
        if (!parameter.type.starts_with("struct"))
            return chance(25) ? "tick" : value(1);
        const std::string name = fresh_name();
        std::vector<std::string> members;
        for (size_t i = 0; i < parameter.values().size(); i++)
            members.push_back(value(1) + (parameter.is_pointer() ? " + zero" : ""));
        line(fmt::format("{} {} = {{{}}};", parameter.type.substr(0, 11), name,
                         join(members, ", ")));
        return parameter.is_pointer() ? '&' + name : name;
    }

    void call(const Function& callee) {
        std::vector<std::string> arguments;
        arguments.reserve(callee.parameters.size());
        for (const Variable& parameter : callee.parameters)
            arguments.push_back(argument(parameter));
        const std::string text = fmt::format("{}({});", callee.name, join(arguments, ", "));
        const std::string note = "ONLY_IN_TRUTH(caller = __LINE__;) ";
        if (chance(40)) {
            line(note + text);
            return;
        }
        const std::string name = fresh_name();
        line(fmt::format("{}{} {} = {}", note, callee.result, name, text));
        scope_.push_back({name, callee.result});
    }

    void declare() {
        // At the start of a block, a variable may take an outer one's name.
        const Variable outer = any(visible());
        const bool hides =
            scope_.size() == block_start_ && !outer.name.ends_with("_i") && chance(50);
        const Variable added{hides ? outer.name : fresh_name(), any(integer_types)};
        line(fmt::format("{} {} = {};", added.type, added.name, hides ? "tick * 3" : value()));
        scope_.push_back(added);
    }

    [[nodiscard]] std::string initialiser(const Variable& record) {
        std::vector<std::string> members;
        for (size_t i = 0; i < record.values().size(); i++)
            members.push_back(value(1));
        return fmt::format("{{{}}}", join(members, ", "));
    }

    void declare_record() {
        const Variable added{fresh_name(), chance(50) ? "struct pair" : "struct bits"};
        line(fmt::format("{} {} = {};", added.type, added.name, initialiser(added)));
        scope_.push_back(added);
    }

    void assign() {
        const Variable target = any(visible());
        if (!target.is_pointer() && target.type.starts_with("struct") && chance(40))
            line(fmt::format("{} = ({}){};", target.name, target.type, initialiser(target)));
        else if (!target.is_pointer() && !target.name.ends_with("_i"))
            line(fmt::format("{} {} {};", any(target.values()), chance(50) ? "+=" : "=",
                             chance(50) ? "1" : value()));
    }

    void block(const std::string& opening, const std::string& closing, int depth,
               const std::vector<Variable>& declared = {}) {
        const size_t outer = scope_.size();
        line(opening);
        scope_.insert(scope_.end(), declared.begin(), declared.end());
        const size_t outer_start = std::exchange(block_start_, scope_.size());
        statements(depth + 1, below(3) + 1);
        block_start_ = outer_start;
        scope_.resize(outer);
        line(closing);
    }

    void control(int depth) {
        const std::string condition = chance(50) ? "tick++" : value(1);
        const std::string index = fresh_name() + "_i";
        switch (below(6)) {
        case 0: block(fmt::format("if ({} & 1) {{", condition), "}", depth); break;
        case 1:
            block(fmt::format("if ({} % 3) {{", condition), "}", depth);
            block("else {", "}", depth);
            break;
        case 2:
            block(fmt::format("for (int {0} = 0; {0} < {1}; {0}++) {{", index,
                              chance(50) ? "2" : "(int)(tick % 3)"),
                  "}", depth, {{index, "int"}});
            break;
        case 3: block("do {", fmt::format("}} while (++turns[{}] % 2);", names_), depth); break;
        case 4: block("if (__builtin_expect(tick++ % 4 == 0, 0)) {", "rare(tick); }", depth); break;
        default:
            line(fmt::format("switch ({} % 6) {{", condition));
            for (int label = 0; label < 5; label++)
                block(fmt::format("case {}: {{", label), chance(70) ? "} break;" : "}", deepest);
            line("}");
        }
    }

    void statements(int depth, u64 count) {
        for (; count != 0; count--) {
            const u64 kind = below(12);
            if (kind < 2 && chance(25)) {
                declare_record();
            } else if (kind < 2) {
                declare();
            } else if (kind < 4) {
                assign();
            } else if (kind < 7 && !functions_.empty() && calls_left_-- > 0) {
                call(any(functions_));
            } else if (kind < 9 && depth < deepest) {
                control(depth);
            } else if (kind == 9 && chance(40)) {
                const std::string name = fresh_name();
                line(fmt::format("long {} = {};", name, value(1)));
                scope_.push_back({name, "long"});
                logged(fmt::format("escape(&{});", name));
            } else {
                logged(fmt::format("sink {} {};", chance(50) ? "+=" : "=", value()));
            }
        }
    }

    void finish(const std::string& opening) {
        const std::vector<Variable> logged_values{{"result", current_.result}};
        const std::string result = value();
        const size_t known = program_.points.size();
        std::string text =
            log(current_.name + "_exit__return", current_.name + "%return", logged_values, "from");
        program_.points.back().values = {"$retval"};
        if (std::exchange(has_return_point_, true))
            program_.points.resize(known);
        line(fmt::format("{}{{ ONLY_IN_TRUTH({} result = {};) {}return {}; }}", opening,
                         current_.result, result, text, result));
    }

    void add_function(int index) {
        constexpr const char* linkages[] = {"static",
                                            "static",
                                            "static inline",
                                            "static __attribute__((noinline))",
                                            "static inline __attribute__((always_inline))",
                                            "",
                                            "__attribute__((noinline))"};
        constexpr const char* records[] = {"struct pair", "struct pair *", "struct bits",
                                           "struct bits *"};
        current_ = {fmt::format("func{}", index), any(integer_types)};
        std::vector<std::string> declarations;
        for (u64 count = chance(15) ? 8 : below(4) + 1; count != 0; count--) {
            const Variable& added = current_.parameters.emplace_back(
                Variable{fresh_name(), chance(20) ? any(records) : any(integer_types)});
            declarations.push_back(added.type + ' ' + added.name);
        }
        scope_ = current_.parameters;
        block_start_ = 0;
        calls_left_ = 2;
        has_return_point_ = false;
        line(fmt::format("{} {} {}({})", any(linkages), current_.result, current_.name,
                         join(declarations, ", ")));
        line("{ ONLY_IN_TRUTH(int from = caller;) " +
             log(current_.name, current_.name, scope_, "from"));
        // A store that nothing reads is not made, so memory would not have the source's value.
        for (const Variable& parameter : current_.parameters)
            if (parameter.is_pointer())
                line(fmt::format("seen = U {};", join(parameter.values(), " + U ")));
        if (chance(50))
            assign(); // a parameter changes right after entry
        if (chance(30))
            finish("if (__builtin_expect(tick++ % 3 != 0, 1)) "); // invites partial inlining
        statements(0, below(5) + 1);
        logged(fmt::format("sink += {};", value()));
        finish("");
        line("}");
        functions_.push_back(current_);
    }

    static constexpr int deepest = 2;
    std::vector<Function> functions_;
    Function current_;
    std::vector<Variable> scope_;
    size_t block_start_ = 0;
    int names_ = 0;
    int calls_left_ = 0;
    bool has_return_point_ = false;
};

} // namespace

Program generate(u64 seed) {
    return Generator(seed).run();
}

} // namespace probec::proof
