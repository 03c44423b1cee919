#pragma once

#include "common/arch/arch.h"
#include "common/model/cookie.h"
#include "common/model/expr.h"
#include "common/model/reason.h"
#include "common/model/trigger.h"
#include "common/model/value_type.h"

#include "common/model/path_walk.h"
#include <array>
#include <variant>

namespace probec {

// One piece of a copied struct or array: `size` bytes at the address `value` if `memory` is set, or
// else the low `size` bytes of `value` itself.
struct Chunk {
    u64 offset = 0;
    u64 size = 0;
    Expr value;
    std::optional<Space> memory;
    Expr length; // if set, no more than so many bytes of the memory are copied
};

struct PathWalk {
    Expr mount;
    std::array<u64, PROBEC_PATH_MEMBERS> offsets{};
};

struct StringAt {
    Expr address;
    std::optional<Space> space;   // nullopt: chosen at run time, from the address
    std::optional<PathWalk> path; // if set, the string is the path of the dentry at `address`
};

struct TaskName {};

// Where an argument is at one site: a scalar, a string, or the parts of an array or a struct.
using Location = std::variant<Expr, StringAt, TaskName, std::vector<Chunk>>;

std::vector<Expr> trees_of(const Location& location);
std::string to_text(const Location& location, const Arch& arch);

// The memory that holds an argument: what the last load of its location reads.
struct Footprint {
    Expr address;
    u64 size = 0;
};

struct Argument {
    std::string name;
    ValueTypePtr type;
    std::optional<Location> location;
    Reason reason;         // why there is no location
    bool on_entry = false; // at a return site: fetched at function entry
    bool hidden = false;   // not printed; fetched for a condition, a tally or the like
    std::string found_as;  // the full path of a member that was found by searching
    size_t own_order = 0;  // its index before the probe's sites were put in one order
};

std::optional<Footprint> footprint_of(const Argument& argument);
// Null if none has the name.
const Argument* find_argument(const std::vector<Argument>& arguments, const std::string& name);
// Whether it is the target of another argument, which probec added by itself.
inline bool is_pointee(const Argument& argument) {
    return argument.name.starts_with('*');
}

// An instruction that is probed to catch a function's return; see probes/code/exits.h.
struct Exit {
    RelativeAddress attach_at;
    probec_exit_kind kind = PROBEC_EXIT_RETURN;
    // Only the site's function returns here, so a hit counts even if the entry was not seen.
    bool is_own = false;
    i16 stack_offset = 0; // added to the stack pointer here, it gives that of the entry
};

// The binary that a site is in: vmlinux, a module, or a user-space program or library.
struct Target {
    enum class Kind : u8 { Kernel, Module, Program };
    Kind kind = Kind::Kernel;
    std::string name; // a module's name or a program's path
    std::string build_id;
    const Arch* arch = nullptr;
    u64 text_address = 0; // for vmlinux: the link-time address of _text
};

struct Site {
    std::shared_ptr<const Target> target;
    std::string function; // in the source; differs from `symbol` where it was inlined
    std::string symbol;
    u64 offset = 0;            // from `symbol`
    u64 address = 0;           // link-time; in a module, from the start of its section
    RelativeAddress attach_at; // where the probe goes; for a uprobe, a file offset
    std::string file;
    u64 line = 0;
    bool inlined = false;
    Reason skipped; // why it is not probed
    Reason doubt;   // why it may not fire exactly once, at the right moment
    std::vector<Argument> arguments;

    // A return site has the address of the function's entry, and fires when the call returns.
    bool at_return = false;
    std::vector<Exit> exits; // if empty, a kretprobe or uretprobe is used
    Reason unseen_exit;      // why some returns, such as those after a tail call, are missed
    Expr call_key;           // pairs a return with its entry; if null, the stack pointer does
    std::vector<Expr> saved; // evaluated on entry, for Op::Saved; 0 on failure

    Trigger trigger; // unless this is an address, `symbol` holds the trigger's name
    u64 view = 0;    // the location view, which orders the statements at one address

    // If set, a hit counts only if this is not 0 and does not fail. It singles out one edge of the
    // control flow, or has a stand-in's conditions. A return site tests it on entry.
    Expr guard;
    bool is_stand_in = false; // at an earlier statement than the call or the line that it is for
    bool is_at_call = false;  // on a direct call of `function`, which cannot be probed itself
    // The kernel refuses a kprobe here, but not a hardware breakpoint.
    bool needs_breakpoint = false;
    // No other in its module, or for an entry in vmlinux, has that name.
    bool has_unique_symbol = false;
    bool awaits_module = false; // armed by the kernel as the module loads, before its init code
    // An address near by at which the site would see the same, and where the kernel can turn a
    // kprobe's breakpoint into a jump, as it cannot at `attach_at`.
    std::optional<RelativeAddress> jump_at;
    u64 semaphore = 0; // for a USDT probe: the file offset of the counter that enables it, or 0
};

// Replaces each tree that is evaluated at the site's own address and, if `at_exits`, the others
// too. False, with the site half changed, if `change` gives null.
bool change_trees(Site& site, const std::function<Expr(const Expr&)>& change,
                  bool at_exits = false);
std::vector<Expr> trees_of(const Site& site, bool at_exits = false);
// The distinct Op::Kept nodes of all the site's trees.
std::vector<Expr> kept_words(const Site& site);

} // namespace probec
