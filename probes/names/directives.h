// The preprocessor's directives in source files, each file read once for all compilation units.
#pragma once

#include "common/kernel/facts.h"
#include "probes/names/macro.h"

#include <deque>
#include <map>
#include <memory>
#include <unordered_map>

namespace probec {

struct DirectiveFile;

// An #if's answer, with the state of each name that it came from.
struct KnownCondition {
    struct Input {
        u32 name = 0;
        Meanings meanings;
        Answer is_defined = Answer::Unknown;
        bool operator==(const Input&) const = default;
    };
    std::vector<Input> inputs;
    Answer answer = Answer::Unknown;
};

struct Directive {
    enum class Kind : u8 {
        If,
        IfDefined,
        IfNotDefined,
        ElseIf,
        Else,
        EndIf,
        Define,
        Undefine,
        Include
    };

    Kind kind = Kind::If;
    u32 line = 0;
    u32 name = 0;          // as numbered by DirectiveFiles
    u32 next_branch = 0;   // the index of the #elif, #else or #endif that ends this branch
    std::string_view rest; // after the name, if there is one

    // `rest` as a macro. For a condition, the body is all of it.
    [[nodiscard]] const Macro& parsed() const;

    mutable std::unique_ptr<KnownCondition> condition;    // a cache
    mutable std::unique_ptr<Macro> macro;                 // a cache
    mutable std::optional<const DirectiveFile*> included; // a cache
};

struct DirectiveFile {
    std::string path;
    std::string text;
    u64 modified = 0;
    std::vector<Directive> directives; // without those of its include guard
    bool is_read_once = false;
    std::optional<u32> guard; // the macro that it defines to that end
};

class DirectiveFiles {
public:
    // Null if there is no such file, or its conditionals do not nest.
    const DirectiveFile* open(const std::string& path);
    // The first in `directories`, which must be the same each time.
    const DirectiveFile* find(const std::string& name, const std::vector<std::string>& directories);
    const DirectiveFile* from_text(const std::string& text);

    u32 number_of(std::string_view name);
    [[nodiscard]] std::string_view name_of(u32 number) const { return names_[number]; }

private:
    std::unique_ptr<DirectiveFile> parse(std::string path, std::string text);
    std::optional<Directive> parse(const Token& token);

    std::map<std::string, std::unique_ptr<DirectiveFile>> files_; // by path, or by text
    std::unordered_map<std::string, const DirectiveFile*> found_;
    std::unordered_map<std::string_view, u32> numbers_;
    std::deque<std::string> names_;
};

} // namespace probec
