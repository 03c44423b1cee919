// Programs whose functions are never inlined, and invite the compiler to change their signatures.
// Parameters, members and results go unused, arguments are constant, and pointers are only read.
// Some calls are through a pointer.

#include "common/base/text.h"
#include "proof/program_writer.h"

namespace probec::proof {
namespace {

class SignatureGenerator : ProgramWriter {
public:
    explicit SignatureGenerator(u64 seed) : ProgramWriter(seed) {}

    Program run() {
        constexpr int functions = 12;
        for (int i = 0; i < functions; i++)
            add_function(fmt::format("func{}", i));
        line("int main(void) {");
        for (const Callee& callee : callees_)
            for (u64 calls = below(2) + 1; calls != 0; calls--)
                call(callee);
        return end_main();
    }

private:
    struct Callee {
        Function function;
        std::set<std::string> constant; // the parameters for which all callers pass the same
        std::vector<std::string> used;  // the parts of `result` that they read
    };

    std::string any_type() {
        constexpr const char* records[] = {"struct pair", "struct two",  "struct three",
                                           "struct bits", "struct tiny", "struct mixed"};
        return chance(40) ? any(records) : any(integer_types);
    }

    std::vector<std::string> some_of(std::vector<std::string> values) {
        std::erase_if(values, [&](const std::string&) { return chance(30); });
        return values;
    }

    // Declares a variable, whose parts all differ from each other unless they are constant.
    void define(const Variable& variable, bool is_constant) {
        line(fmt::format("{} {} = {{0}};", variable.type, variable.name));
        for (const std::string& part : variable.values())
            line(fmt::format("{} = {};", part, is_constant ? "41" : "++tick * 0x0101010101010101"));
    }

    std::string arguments_for(const Callee& callee) {
        std::vector<std::string> arguments;
        for (const Variable& parameter : callee.function.parameters) {
            const std::string name = fmt::format("argument{}", names_++);
            define({name, parameter.type.substr(0, parameter.type.find('*'))},
                   callee.constant.contains(parameter.name));
            arguments.push_back(parameter.is_pointer() ? '&' + name : name);
        }
        return join(arguments, ", ");
    }

    void call(const Callee& callee) {
        const std::string& name = callee.function.name;
        const std::string target =
            chance(25) ? fmt::format("((__typeof__(&{0}) volatile){{{0}}})", name) : name;
        const std::string text = fmt::format("{}({});", target, arguments_for(callee));
        if (callee.used.empty()) {
            line(text);
            return;
        }
        line(fmt::format("{{ {} result = {} sink += U {}; }}", callee.function.result, text,
                         join(callee.used, " + U ")));
    }

    void add_body(const Function& function) {
        // A member that nothing reads need not be in memory, so only the others are logged.
        std::vector<Variable> logged;
        std::vector<std::string> read;
        for (const Variable& parameter : function.parameters) {
            for (const std::string& part : some_of(parameter.values())) {
                read.push_back(part);
                if (parameter.is_pointer())
                    logged.push_back({part, "long"});
            }
            if (!parameter.is_pointer())
                logged.push_back(parameter);
        }
        line("{ " + log(function.name, function.name, logged));
        for (size_t i = 0; i < read.size(); i++)
            line(fmt::format("unsigned long copy{} = {};", i, read[i]));
        if (read.size() > 1 && chance(50)) // which keeps the reads at the very start
            line("if (copy0 != copy1 * 3 + 7)");
        line("{ tick++;");
        for (size_t i = 0; i < read.size(); i++)
            line(fmt::format("sink += copy{};", i));
        line("}");
        if (!callees_.empty() && chance(40))
            call(any(callees_));
        const Variable result{"result", function.result};
        define(result, chance(20));
        line(log(function.name + "_exit__return", function.name + "%return", {result}) +
             "return result; }");
        for (std::string& value : program_.points.back().values)
            value.replace(0, result.name.size(), "$retval");
    }

    void add_function(const std::string& name) {
        Callee callee{{name, any_type()}};
        std::vector<std::string> declarations;
        for (u64 count = below(10) + 1; count != 0; count--) {
            Variable added{fmt::format("parameter{}", names_++), chance(8) ? "double" : any_type()};
            if (added.type.starts_with("struct") && chance(50))
                added.type += '*';
            if (chance(12))
                callee.constant.insert(added.name);
            declarations.push_back(added.type + ' ' + added.name);
            callee.function.parameters.push_back(std::move(added));
        }
        callee.used = some_of(Variable{"result", callee.function.result}.values());
        line(fmt::format("{} __attribute__((noinline)) {} {}({})", chance(75) ? "static" : "",
                         callee.function.result, name, join(declarations, ", ")));
        add_body(callee.function);
        callees_.push_back(std::move(callee));
    }

    std::vector<Callee> callees_;
    int names_ = 0;
};

} // namespace

Program generate_signatures(u64 seed) {
    return SignatureGenerator(seed).run();
}

} // namespace probec::proof
