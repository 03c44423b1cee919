// Compares two versions of a file statement by statement, to find what a patch adds and where.
//
// A diff's own lines cannot tell that. It may pair an added brace with an old one, and adding
// braces changes a line without changing what it does.
#pragma once

#include "compiler/patch/syntax.h"

#include <optional>
#include <string>

namespace probec {

// A place in the old file at which added statements could run.
struct Anchor {
    enum class Kind : u8 { Line, Entry, Return };
    struct Test {
        Tokens condition; // of an `if` of the new file, with its brackets
        bool holds = true;
    };

    Kind kind = Kind::Line;
    u64 line = 0;
    std::vector<Test> tests; // what must hold there for control to go on to the added statements
};

// Statements that are added in a row.
struct Addition {
    std::vector<const Statement*> statements;
    std::vector<const Statement*> borrowed; // declarations that were added elsewhere
    const Statement* function = nullptr;    // of the old file; null at file scope
    u64 old_line = 0;                       // about where it goes
    std::vector<Anchor> anchors;            // the best first
    std::string obstacle;                   // why the next statement is no anchor
    // It is there to show that a branch was taken, so an unsure site is of no use.
    bool marks_a_path = false;
};

// Fails if `after` does more than add statements. `path` is for messages.
std::vector<Addition> find_additions(const std::string& path, const Statement& before,
                                     const Statement& after);

// An error at a token of the patched file.
[[noreturn]] void fail_at_token(const std::string& path, const Token& token, std::string message,
                                std::string note);

} // namespace probec
