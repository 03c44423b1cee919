#include "probes/names/expand_macros.h"

#include "common/base/report.h"
#include "common/model/errno_names.h"
#include "compiler/target.h"
#include "probes/spec/cursor.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace probec {
namespace {

using Root = ArgumentSpec::Root;

class MacroExpander {
public:
    MacroExpander(PointScope& scope, KernelNames& names, const ResolverOptions& options)
        : scope_(scope), names_(names),
          request_(request_for_target(options.kernel, scope.is_in_program, options.compiler)) {
        request_.path = "expression";
        request_.colour = false;
        request_.uses_cache = options.uses_cache;
        request_.scope_of = [&scope](const std::string&, const std::string&, u64) {
            return &scope;
        };
        if (scope.is_in_program)
            request_.kernel_directories.clear();
    }

    bool is_unknown(const std::string& name) {
        return !scope_.locals.contains(name) && scope_.find(name).kind == Meaning::Kind::Unknown;
    }

    // The commonest macros need no headers, and compile several times as fast without them.
    bool expand(const std::vector<ArgumentSpec*>& uses) {
        const bool has_headers = !request_.kernel_directories.empty();
        return attempt(uses, "") ||
               (has_headers && (attempt(uses, usual_headers) || attempt(uses, headers_for(uses))));
    }

    [[noreturn]] void fail_for(const ArgumentSpec& call) const {
        const std::string_view rest =
            std::string_view(diagnostics_)
                .substr(std::min(diagnostics_.find("error: "), diagnostics_.size() - 7) + 7);
        const std::string_view message =
            rest.substr(0, std::min(rest.find('\n'), rest.find("; ISO C99")));
        fail_at(call.root_span,
                std::string(message.substr(
                    message.starts_with("in function") ? message.find("): ") + 3 : 0)),
                scope_.is_in_program
                    ? "a program's macros are not known; write out what this one does"
                : request_.kernel_directories.empty()
                    ? "most macros and inline functions need the kernel's headers; install them"
                    : "a PROBE in a script can choose its headers, and has loops");
    }

private:
    static constexpr const char* usual_headers =
        "#include <linux/fs.h>\n#include <linux/mm.h>\n#include <linux/sched.h>\n";

    // Adds the header that defines each name, if only one does. Those of asm/ come through others.
    std::string headers_for(const std::vector<ArgumentSpec*>& uses) {
        std::string text = usual_headers;
        for (const ArgumentSpec* use : uses)
            for (Cursor cursor(use->root_name, {0, use->root_name.size()}); !cursor.done();) {
                cursor.take_while([](char c) { return !is_word(c); });
                const std::string name(cursor.word());
                std::set<std::string> headers;
                if (cursor.peek() == '(' || is_in_capitals(name))
                    for (const Definition& definition : names_.definitions(name))
                        if (!definition.header.starts_with("asm"))
                            headers.insert(definition.header);
                if (headers.size() == 1)
                    text +=
                        fmt::format("#ifndef {}\n#include <{}>\n#endif\n", name, *headers.begin());
                else if (!headers.empty() && is_in_capitals(name))
                    text +=
                        fmt::format("#ifndef {0}\n#error several headers define {0}: {1}\n#endif\n",
                                    name, join_some({headers.begin(), headers.end()}, 5));
            }
        return text;
    }

    bool attempt(const std::vector<ArgumentSpec*>& uses, const std::string& headers) {
        request_.source = headers;
        for (const ArgumentSpec* use : uses)
            request_.source +=
                fmt::format("PROBE(\"\") {{ PROBEC_TRANSLATE({}); }}\n", use->root_name);
        const CompileResult result = compile(request_);
        diagnostics_ = result.diagnostics + "error: this has no value\n";
        if (result.errors != 0 || result.translations.size() != uses.size())
            return false;
        for (size_t i = uses.size(); i-- > 0;)
            fill(*uses[i], result.translations[i]);
        return true;
    }

    static void fill(ArgumentSpec& use, const Translation& translation) {
        use.root = Root::Translated;
        use.translation = translation.value;
        for (const std::string& text : translation.variables)
            for_each_part(use.operands.emplace_back(parse_argument(text, {0, text.size()})),
                          [&](ArgumentSpec& part) {
                              part.span = part.root_span = part.body = part.format.span =
                                  use.root_span;
                              for (Step& step : part.steps)
                                  step.span = use.root_span;
                          });
        use.steps.insert(use.steps.begin(), {.kind = Step::Kind::Cast,
                                             .span = use.root_span,
                                             .type = {translation.type, translation.pointers}});
    }

    PointScope& scope_;
    KernelNames& names_;
    CompileRequest request_;
    std::string diagnostics_;
};

} // namespace

Spec expand_macros(Spec spec, PointScope& scope, KernelNames& names,
                   const ResolverOptions& options) {
    const Progress progress("compiling");
    MacroExpander expander(scope, names, options);
    std::vector<ArgumentSpec*> uses;
    std::set<const ArgumentSpec*> may_fail;
    for (ArgumentSpec& argument : spec.arguments)
        for_each_part(argument, [&](ArgumentSpec& part) {
            const std::string& name = part.root_name;
            const bool is_word = part.root == Root::Variable && is_in_capitals(name) &&
                                 name != "NULL" && !errno_number(name) && expander.is_unknown(name);
            if (is_word || part.root == Root::Macro)
                uses.push_back(&part);
            if (is_word || argument.optional)
                may_fail.insert(&part);
            for (size_t i = 0; part.root == Root::Alternatives && i + 1 < part.operands.size(); i++)
                for_each_part(part.operands[i],
                              [&](const ArgumentSpec& inner) { may_fail.insert(&inner); });
        });
    spec.has_macros_expanded = true;
    if (uses.empty() || (uses.size() > 1 && expander.expand(uses)))
        return spec;
    // From the inside out, since filling in a use moves what is within it.
    for (ArgumentSpec* use : std::views::reverse(uses))
        if (!expander.expand({use})) {
            if (!may_fail.contains(use))
                expander.fail_for(*use);
            use->root = Root::Variable;
        }
    return spec;
}

} // namespace probec
