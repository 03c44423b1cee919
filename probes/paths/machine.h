// Runs a function's instructions on what is known of the registers and the stack.
//
// Each value carries where it was made, so that a result can be traced to a constant or a call. An
// unknown value remembers what the branches have shown of it: that it is not 0, or not the error.
#pragma once

#include "probes/paths/machine_code.h"

namespace probec {

struct Fact {
    enum class Source : u8 {
        Unknown,
        Parameter, // `at` is the register's number
        Constant,  // made of immediate operands alone
        Computed,
        Result, // of the call at `at`
        Stored, // by that call, through a pointer in the argument register `argument`
        Stack,  // an address in the stack, whose `bits` are made up
    };

    u64 bits = 0;
    Flow::Index at = 0;
    u32 call = 0; // 1 + the index of the traced call that it depends on, or 0
    u8 width = 0; // how many of the low bits are known
    Source source = Source::Unknown;
    u8 copied = 64; // how many of the low bits are those that the source made
    u8 nonzero = 0; // if not 0, one of so many low bits is set
    u8 argument = 0;
    bool is_not_error = false;

    auto operator<=>(const Fact&) const = default;
    [[nodiscard]] bool is_known(u64 low_bits) const {
        return width >= low_bits && source != Source::Stack;
    }
    [[nodiscard]] bool has_source_of(const Fact& other) const {
        return source == other.source && at == other.at && call == other.call &&
               argument == other.argument && source != Source::Unknown;
    }
};

using RegisterFacts = std::array<Fact, host_general_registers>;

struct MachineState {
    struct Slot {
        u64 address = 0;
        u64 size = 0;
        Fact fact;
        auto operator<=>(const Slot&) const = default;
    };

    RegisterFacts registers;
    std::vector<Slot> slots; // in order of address
    u64 escaped = ~u64{0};   // the lowest address in the stack that a pointer was made to
    std::optional<Flow::Index> compared_at; // the instruction that set the flags, from these two
    Fact left;
    Fact right;

    auto operator<=>(const MachineState&) const = default;
    [[nodiscard]] Fact slot_at(u64 address) const;
    // Replaces each fact for which `is_dropped` holds by an unknown one.
    void forget(const std::function<bool(const Fact&)>& is_dropped);
};

// Made-up addresses: the stack pointer on entry, and an object of the caller's.
constexpr u64 stack_on_entry = 0x5a5a'0000'0010'0008;
constexpr u64 callers_object = stack_on_entry + 0x1000;

class Machine {
public:
    // `error` is the value that is being traced, sign-extended.
    Machine(const MachineCode& code, u64 error)
        : code_(code), arch_(code.image.arch()), error_(error) {}

    // Runs an instruction that is no call. `holds` is the outcome of its condition, if it has one.
    void run(MachineState& state, Flow::Index at, bool holds) const;
    // `call` is as in Fact.
    void run_call(MachineState& state, Flow::Index at, u32 call) const;
    // For the edge to an exception's fix-up, which sets a register to an error.
    void fault(MachineState& state, Flow::Index at) const;
    // Adds what follows if the instruction's condition has this outcome. False if it cannot.
    bool assume(MachineState& state, Flow::Index at, bool holds) const;
    // Makes the comparison that a branch such as arm64's cbz has in itself. Any other has none.
    void compare_in_branch(MachineState& state, Flow::Index at) const;
    // Drops what no path from `at` reads.
    void drop_dead(MachineState& state, Flow::Index at) const;

private:
    [[nodiscard]] bool condition_holds(Flow::Index at, u64 flags) const;
    void compare(MachineState& state, Flow::Index at) const;
    [[nodiscard]] Fact evaluate(const Expr& tree, MachineState& state, Flow::Index at) const;
    [[nodiscard]] Fact extended(Fact fact, const Node& extension) const;
    [[nodiscard]] Fact combined(Op op, const Fact& left, const Fact& right, MachineState& state,
                                Flow::Index at) const;
    void store(MachineState& state, const Fact& address, u64 size, const Fact& value) const;
    void doubt_escaped(MachineState& state) const;

    const MachineCode& code_;
    const Arch& arch_;
    u64 error_;
};

} // namespace probec
