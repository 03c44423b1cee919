// A location is an expression: a tree that computes 64 bits from what a probe can see.
//
// A register plus offsets cannot describe half of the parameters of inlined calls, because the
// optimiser leaves DWARF expressions ("this register plus 8, masked") where it did not keep values.
// So DWARF, the calling convention and the user's `->` all build this one tree, and one compiler
// turns it into BPF. The builders simplify as they go, so equal locations tend to be equal trees.
//
// Evaluation can fail: a load can fault and a divisor can be zero. The simplifier therefore never
// drops an operand that can fail.
#pragma once

#include "common/base/ints.h"

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace probec {

struct Arch;

enum class Space : u8 { Kernel, User, Any }; // Any: chosen at run time, from the address

enum class Op : u8 {
    Constant, // `value` itself
    Register, // the register in pt_regs whose DWARF number is `value`
    Address,  // the run-time address of `base`, plus value
    Cpu,      // the current CPU's number
    Task,     // the address of the current task_struct
    Time,     // CLOCK_MONOTONIC, in nanoseconds
    Saved,    // word number `value` of those saved at function entry for the return
    Payload,  // the word at byte `value` of the fetched payload
    Context,  // the address of a tracepoint's record
    Section,  // the run-time address of the module's section with the ID `value`; fails if unknown
    ThreadPointer, // of the current task, in user space; fails if unknown
    Fail,
    Load,   // `value` bytes at operand 0 in `space`, zero-extended
    Kept,   // the word with the ID `value` that `keepers` kept for the stack frame in operand 0
    Extend, // the low `value` bits of operand 0, sign- or zero-extended
    Select, // operand 0 ? operand 1 : operand 2; only the chosen one is evaluated
    Add,
    Subtract,
    Multiply,
    DivideSigned,
    DivideUnsigned,
    ModuloUnsigned,
    And,
    Or,
    Xor,
    ShiftLeft, // shifting by 64 or more shifts everything out, as in DWARF
    ShiftRight,
    ShiftRightSigned,
    Equal,
    NotEqual,
    LessSigned,
    LessUnsigned,
};

struct Node;
using Expr = std::shared_ptr<const Node>;

// An address that is known only once its code or data is loaded. With no base, `offset` is a
// link-time address in vmlinux. Otherwise it is relative to a section (".text") or a symbol of the
// site's module.
struct RelativeAddress {
    std::string base;
    u64 offset = 0;
    bool operator==(const RelativeAddress&) const = default;
};

// A second probe, earlier in the same call, that keeps a word for a site. Its trees are evaluated
// at its own address.
struct Keeper {
    RelativeAddress attach_at;
    std::string place; // as SYMBOL+OFFSET
    Expr frame;        // tells the call from the task's others
    Expr value;        // if it fails, the word is forgotten
};

struct Node {
    Op op = Op::Constant;
    u64 value = 0;
    Space space = Space::Kernel;
    bool is_signed = false;
    std::string base; // for Op::Address; see RelativeAddress
    std::vector<Expr> operands;
    u64 weight = 1; // the number of nodes in the tree, counting shared ones each time
    bool can_fail = false;
    std::vector<Keeper> keepers; // for Op::Kept
};

namespace expr {

Expr constant(u64 value);
Expr reg(u32 number);
Expr address(RelativeAddress where);
Expr cpu();
Expr task();
Expr time();
Expr saved(u64 index);
Expr payload(u64 offset);
Expr context();
Expr section(u64 id);
Expr thread_pointer();
// Reading the word forgets it if `is_read_once`, and then no other site shares it.
Expr kept(Expr frame, std::vector<Keeper> keepers, bool is_read_once = false);
Expr failure();
// `size` is any number of bytes from 1 to 8.
Expr load(Expr from, u64 size, Space space);
Expr extend(Expr value, u64 bits, bool is_signed);
Expr select(Expr condition, Expr then, Expr otherwise);
Expr binary(Op op, Expr left, Expr right);
Expr binary(Op op, Expr left, u64 right);
Expr plus(Expr left, u64 right);
// Reverses the order of the low `size` bytes.
Expr swap_bytes(const Expr& value, u64 size);
// A node like `like`, which is no leaf, with other operands.
Expr with_operands(const Node& like, std::vector<Expr> operands);

} // namespace expr

// The result of a binary operator. Nothing for a division by zero.
std::optional<u64> fold(Op op, u64 a, u64 b);
std::optional<u64> constant_of(const Expr& value);
// A load's address, as a pointer and a constant offset.
std::pair<Expr, u64> base_and_offset(const Expr& load);
bool equal(const Expr& a, const Expr& b);
// Whether any node of `tree` is an `op`.
bool uses(const Expr& tree, Op op);
// `tree` with each node replaced that `replace` gives a tree for. Where it gives nothing, the
// node's operands are tried. If it gives a null tree, so is the result.
Expr substitute(const Expr& tree, const std::function<std::optional<Expr>(const Node&)>& replace);
// C-like text: `(s32)user32[%dx+8]`.
std::string to_text(const Expr& tree, const Arch& arch);

} // namespace probec
