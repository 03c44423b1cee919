#include "compiler/patch/script_writer.h"

#include "common/base/file.h"
#include "common/base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace probec {
namespace {

class ScriptWriter {
public:
    ScriptWriter(const PatchedFile& file, bool includes)
        : file_(file), includes_(includes && file.has_headers),
          is_header_(file.path.ends_with(".h")) {
        text_ = fmt::format("#undef KBUILD_MODNAME\n#define KBUILD_MODNAME {}\n",
                            probec::quoted(file.module));
        for (const Token& token : file.includer)
            if (token.is_directive())
                add_directive(token);
        if (is_header_ && includes_ && file.includer.empty())
            text_ += fmt::format("#include <linux/kernel.h>\n#include <{}>\n",
                                 file.path.substr(file.path.rfind("include/") == npos
                                                      ? 0
                                                      : file.path.rfind("include/") + 8));
    }

    std::string write(const std::vector<PlacedAddition>& additions) {
        const Token* next = file_.tokens.data();
        const auto directives_until = [&](const Token* end) {
            for (; next < end; next++)
                if (next->is_directive() && !is_header_)
                    add_directive(*next);
        };
        for (const PlacedAddition& placed : additions) {
            directives_until(placed.addition->statements[0]->tokens.data());
            add(placed);
            next = std::max(next, &placed.addition->statements.back()->tokens.back() + 1);
        }
        directives_until(file_.tokens.data() + file_.tokens.size());
        return text_ + (includes_ ? "#include <linux/kernel.h>\n" : "") + ending_;
    }

private:
    void go_to(u64 line) {
        text_ += fmt::format("#line {} {}\n", line, probec::quoted(file_.path));
    }

    void add_tokens(Tokens tokens) {
        go_to(tokens[0].line);
        text_ += fmt::format("{:{}}{}\n", "", tokens[0].column - 1, source_of(tokens));
    }

    void add_include(const Token& directive, std::string_view name) {
        const std::string_view bare = name.substr(1, name.size() - 2);
        const std::string beside =
            (std::filesystem::path(file_.path).parent_path() / bare).lexically_normal();
        if (!includes_ || !bare.ends_with(".h"))
            return;
        // As a system header, its functions are parsed only if they are used. One that needs the
        // Makefile's -I is left out.
        const std::string found =
            name[0] == '"' && is_file(file_.root + '/' + beside) ? beside : std::string(bare);
        text_ += fmt::format("#if __has_include(<{0}>)\n", found);
        go_to(directive.line);
        text_ += fmt::format("#include <{}>\n#endif\n", found);
    }

    // Without the headers, CONFIG_ macros are unknown, so only what is outside any #if is kept.
    void add_directive(const Token& directive) {
        const auto [kind, subject] = directive_parts(directive);
        const bool is_conditional =
            kind.starts_with("if") || kind.starts_with("el") || kind == "endif";
        depth_ += kind.starts_with("if") ? 1 : kind == "endif" ? -1 : 0;
        if ((!file_.has_headers && (depth_ > 0 || is_conditional)) ||
            subject == "CREATE_TRACE_POINTS")
            return;
        if (kind == "include" && subject.size() > 2)
            add_include(directive, subject);
        if (kind == "define")
            forget_after_file(subject);
        if (kind == "define" || kind == "undef" || is_conditional)
            add_tokens({&directive, 1});
    }

    // The mark tells whether the #define was under an #if that holds.
    void forget_after_file(std::string_view macro) {
        text_ += fmt::format("#undef {0}\n#define PROBEC_OWN_{0}\n", macro);
        ending_ +=
            fmt::format("#ifdef PROBEC_OWN_{0}\n#undef PROBEC_OWN_{0}\n#undef {0}\n{1}#endif\n",
                        macro, macro == "pr_fmt" ? "#define pr_fmt(format) format\n" : "");
    }

    void add(const PlacedAddition& placed) {
        const Addition& addition = *placed.addition;
        if (placed.point.empty()) {
            for (const Statement* statement : addition.statements)
                if (statement->kind == Statement::Kind::Directive)
                    add_directive(statement->tokens[0]);
                else
                    add_tokens(statement->tokens);
            return;
        }
        const u64 line = addition.statements[0]->tokens[0].line;
        const std::string mark = fmt::format("PROBEC_PLACED_{:x}_{}",
                                             std::hash<std::string>()(file_.path), text_.size());
        text_ += fmt::format("#define {}\n", mark);
        ending_ += fmt::format("#ifndef {}\n#line {} {}\n#error this is under an #if that is false "
                               "here; give its macro with -D\n#endif\n",
                               mark, line, probec::quoted(file_.path));
        go_to(line);
        text_ += fmt::format("PROBE({}) {{\n", probec::quoted(placed.point));
        for (const Anchor::Test& test : placed.tests) {
            text_ += test.holds ? "if (!\n" : "if (\n";
            add_tokens(test.condition);
            text_ += ") return;\n";
        }
        if (!placed.has_only_tests) {
            for (const Statement* declaration : addition.borrowed)
                add_tokens(declaration->tokens);
            for (const Statement* statement : addition.statements)
                add_tokens(statement->tokens);
        }
        text_ += placed.has_only_tests ? "probec_printk(\"kept\"); }\n" : "}\n";
    }

    const PatchedFile& file_;
    bool includes_; // whether #include lines are kept
    bool is_header_;
    std::string text_;
    std::string ending_;
    int depth_ = 0; // of #if
};

} // namespace

std::string script_for(const PatchedFile& file, const std::vector<PlacedAddition>& additions) {
    return ScriptWriter(file, false).write(additions);
}

std::string includes_of(const PatchedFile& file) {
    return ScriptWriter(file, true).write({});
}

} // namespace probec
