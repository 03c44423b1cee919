// What the user wrote, parsed. docs/specs.md has the grammar.
#pragma once

#include "common/model/expr.h"
#include "common/model/filter.h"
#include "common/model/limits.h"
#include "common/model/trigger.h"
#include <functional>

namespace probec {

struct ProbePoint {
    std::string function; // a name or a glob; empty for file:line and for an address
    std::string file;
    std::optional<u64> line;   // counted from the declaration when there is a function
    std::optional<u64> offset; // from the function's symbol, or else a link-time address
    std::string pattern;       // a glob over source lines
    std::string label;         // a C label in the function
    std::string record;        // as in "struct inode", for the stores to its `member`
    std::string member;
    std::string usdt;         // PROVIDER:NAME, a glob over a program's USDT probes
    std::string usdt_program; // the PATH of usdt:PATH:PROVIDER:NAME
    bool at_return = false;
    bool every_line = false;    // probe each line of the function too
    std::string parameter_type; // only out-of-line functions that take a pointer to this
    Span span;
    // If set, the text that the file must have been compiled from.
    std::shared_ptr<const std::vector<std::string>> source;

    // So that each event has to say where it is from.
    [[nodiscard]] bool names_several() const;
};

struct TypeName {
    std::string base; // "unsigned long", "struct file", "pid_t"
    u32 pointers = 0;
    bool user = false;
};

struct ArgumentSpec;

struct Step {
    enum class Kind : u8 {
        Arrow,
        Dot,
        Index,
        Dereference,
        AddressOf,
        Cast,
        MarkUser,
        RawLoad,
        ContainerOf
    };
    Kind kind = Kind::Arrow;
    Span span;
    std::string member;
    i64 number = 0; // an index, or a raw load's offset
    TypeName type;
    std::vector<ArgumentSpec> index; // one element, if the index is not a number
};

// The `:type` suffix.
struct Format {
    enum class Kind : u8 {
        Natural,
        Unsigned,
        Signed,
        Hex,
        String,
        UserString,
        Bitfield,
        Path,
        Errno,
        Ip,
        BigEndian,
        Flags
    };
    Kind kind = Kind::Natural;
    u64 bits = 0; // 0 keeps the value's own width
    u64 bit_offset = 0;
    u64 container_bits = 0;
    u64 count = 0; // the 16 of :u8[16]
    Span span;
    std::string prefix; // of :flags(PREFIX)
};

// An expression: a root, then steps from it, then a format. A root may have expressions of its own.
struct ArgumentSpec {
    enum class Root : u8 {
        Variable,
        Register,
        Symbol,
        Constant,
        ReturnValue,
        Duration,
        AbiArgument,
        Stack,
        TaskName,
        Task, // Task, Time and Typed have no syntax; commands add them
        Time,
        Typed,        // the number-th parameter that points at the point's parameter_type
        Operator,     // `root_name`, such as "+" or "?", applied to the operands
        SizeOf,       // of the operand or, without one, of `sized`
        Text,         // a string literal
        Alternatives, // the first operand whose names and types exist at the site
        Macro,        // `root_name` is a call that only Clang can read
        Translated,   // `translation`, whose Op::Payload nodes stand for the operands
        Parameters,
        Variables,
    };
    std::string name;
    Root root = Root::Variable;
    std::string root_name;
    std::string root_file;
    u64 number = 0;
    IntegerType literal; // of a constant
    std::vector<ArgumentSpec> operands;
    TypeName sized;
    Expr translation;
    std::vector<Step> steps;
    Format format;
    bool user = false;
    bool at_return = false;
    Span span;
    Span root_span;
    Span body; // without the name and the suffixes
    bool hidden = false;
    bool names_constant = false; // for a word in a condition, which may not need debug info

    bool optional = false;         // no error if it is missing at every site
    bool in_any_space = false;     // a pointer's value decides between kernel and user memory
    bool searches_members = false; // look for a member in nested structs too

    [[nodiscard]] bool needs_return() const {
        return at_return || root == Root::ReturnValue || root == Root::Duration;
    }
    [[nodiscard]] bool is_list() const { return root >= Root::Parameters; }
    [[nodiscard]] bool has_suffix() const {
        return format.kind != Format::Kind::Natural || user || at_return;
    }
    [[nodiscard]] bool is_bare(Root kind) const {
        return root == kind && steps.empty() && !has_suffix();
    }
};

// Visits `expression` and then each expression within it.
template <typename MaybeConstSpec, typename Visit>
void for_each_part(MaybeConstSpec& expression, const Visit& visit) {
    visit(expression);
    for (auto& operand : expression.operands)
        for_each_part(operand, visit);
    for (auto& step : expression.steps)
        for (auto& index : step.index)
            for_each_part(index, visit);
}

// Whether `name` is written as macros and enumerators are.
bool is_in_capitals(std::string_view name);

// Of one of C's binary operators, from 1 for `||`. It is 0 for any other text.
int precedence_of(std::string_view sign);

// An expression with the value of `inner`, which can take steps and suffixes of its own.
ArgumentSpec grouped(ArgumentSpec inner);

struct OtherPoint {
    ProbePoint point;
    Trigger trigger;
};

struct SiteDraft;

struct Spec {
    std::string text;
    std::string event; // may be empty outside a script
    std::string program;
    std::string module;
    Span target_span; // of exec= or module=
    bool inlines = true;
    bool out_of_line = true;
    bool is_forced = false;       // force=yes: use a uretprobe even where it is unsafe
    bool uses_breakpoints = true; // where the kernel refuses a kprobe
    bool sees_inlined_returns = true;
    bool is_plain = false; // each site is one unconditional kprobe or uprobe, with no keeper
    ProbePoint point;
    std::vector<ArgumentSpec> arguments;
    std::vector<Diagnostic> warnings;
    std::string group;
    Trigger trigger;             // unless it is an address, `point` has only its span
    bool reads_on_entry = false; // at a return, all but $retval and @return is read on entry
    bool is_probe = false;       // of a PROBE: the arguments are the variables that its body uses
    bool keeps_classes = false;  // a string class or a slice is a struct, and not what it holds
    bool handler_reads_memory = false;
    bool shows_pointees = false; // where `p` is an implicit pointer, "*p" is an argument too
    u64 copy_bytes = limits::copy_bytes;    // the most bytes copied of a struct or array
    std::function<void(SiteDraft&)> extend; // called for each site once its arguments are located
    size_t own_size = 0;                    // of `text`, before --if and the like were appended
    std::vector<OtherPoint> other_points;   // tried in order, if `point` does not exist
    bool is_optional = false;               // no error if none of them exists
    bool has_macros_expanded = false;
    bool names_flags = true; // by their types, for which the kernel's headers are compiled
};

// A section must name its event; on the command line and in a PROBE that is optional.
enum class SpecSource : u8 { Section, CommandLine, Probe };

Spec parse_spec(std::string text, SpecSource source);

// Both parse `text`, and add to the spec the hidden arguments that it needs.
Condition add_condition(Spec& spec, std::string_view text);
Term add_term(Spec& spec, std::string_view option, std::string_view text);

// The same for a list with commas.
std::vector<Term> add_terms(Spec& spec, std::string_view option, std::string_view text);
// A duplicate name gets a suffix (_2, _3), since the name is the argument's key in JSON.
void add_argument(Spec& spec, ArgumentSpec argument);

// One of libbpf's sections with another target, which may have a prefix of its own, as in
// uprobe/libc:malloc. Nothing for a spec.
std::optional<std::string> retargeted(std::string_view section, std::string_view point);

// These parse the span `where` of `text`, so that error spans are offsets in the whole text.
std::optional<Trigger> parse_trigger(std::string_view text, Span where, SpecSource source);
ProbePoint parse_point(std::string_view text, Span where);
ArgumentSpec parse_argument(std::string_view text, Span where);

// The expressions of an option such as --if, in which a suffix belongs to the nearest operand.
std::vector<ArgumentSpec> parse_expressions(std::string_view text, Span where);

} // namespace probec
