#pragma once

#include "common/arch/arch.h"
#include "common/model/cookie.h"
#include "common/model/expr.h"
#include "common/model/reason.h"
#include "common/model/trigger.h"
#include "common/model/value_type.h"

#include <variant>

namespace probec {

// Part of a copy: `size` bytes at the address `value` in `memory`, or else of `value` itself.
struct Chunk {
    u64 offset = 0;
    u64 size = 0;
    Expr value;
    std::optional<Space> memory;
};

struct StringAt {
    Expr address;
    std::optional<Space> space; // none: the address tells
};

struct TaskName {};

// Where an argument is at one site: a scalar, a string, or the parts of an array or a struct.
using Location = std::variant<Expr, StringAt, TaskName, std::vector<Chunk>>;

std::vector<Expr> trees_of(const Location& location);
std::string to_text(const Location& location, const Arch& arch);

// The memory that a location's value is last read from.
struct Footprint {
    Expr address;
    u64 size = 0;
};

struct Argument {
    std::string name;
    ValueTypePtr type;
    std::optional<Location> location;
    Reason reason;         // why there is no location
    bool on_entry = false; // at a return: it is fetched when the call begins
    bool hidden = false;   // only a condition or a tally wants it
    std::string found_as;  // the path of a member that was searched for
    size_t own_order = 0;  // among its site's, where the sites of a probe have different ones
};

std::optional<Footprint> footprint_of(const Argument& argument);

// An instruction that is probed to see a call end. probes/code/exits.h says how they are chosen.
struct Exit {
    RelativeAddress attach_at;
    probec_exit_kind kind = PROBEC_EXIT_RETURN;
    // Only calls of the site's function end here, so one counts even if its entry was not seen.
    bool is_own = false;
};

// The code that a site is in.
struct Target {
    enum class Kind : u8 { Kernel, Module, Program };
    Kind kind = Kind::Kernel;
    std::string name; // a module's name or a program's path
    std::string build_id;
    const Arch* arch = nullptr;
    u64 text_address = 0; // of the kernel proper: the link-time address of _text
};

struct Site {
    std::shared_ptr<const Target> target;
    std::string function; // in the source; differs from `symbol` where it was inlined
    std::string symbol;
    u64 offset = 0;            // from `symbol`
    u64 address = 0;           // link-time; in a module, from the start of its section
    RelativeAddress attach_at; // what to attach to; in a program, an offset in the file
    std::string file;
    u64 line = 0;
    bool inlined = false;
    Reason skipped; // why it is not probed
    Reason doubt;   // why it may not fire exactly once, at the right moment
    std::vector<Argument> arguments;

    // A return site is the function's entry, and fires when that call returns.
    bool at_return = false;
    std::vector<Exit> exits; // with none, there is a return probe on the entry
    Reason unseen_exit;      // why the calls that end in some other way are not seen
    Expr call_key;           // tells calls apart, if the stack pointer does not
    std::vector<Expr> saved; // evaluated on entry, for Op::Saved; 0 on failure

    Trigger trigger; // where this is no address, `symbol` is its name
};

} // namespace probec
