// Chooses the addresses for a call or a line, so that each execution fires once.
//
// Optimised code has no instruction that is "the start of a call". GCC leaves markers instead:
// is_stmt rows of the line table, with location views. They are reliable, but their addresses are
// not always:
//
//  - A marker is duplicated with its code, while DW_AT_entry_pc names only one copy. The line
//    table has the others; see entry_markers.h.
//  - A marker at the end of one branch shares its address with the basic block where the branches
//    join; see joins.h.
//  - The .part half of a function that GCC split is described as a second call of the function.
//
// With the source, the markers are also checked against each other; see marker_counts.h.
//
// A candidate that may not fire exactly once has `doubt` set. Clang leaves no markers; for its
// code, see unmarked_code.h.
#pragma once

#include "probes/locations/scope.h"
#include "probes/sites/function.h"

namespace probec {

// Which paths pass a marker; see joins.h. From Unknown on, that is not known.
enum class Arrival : u8 {
    AllPaths,
    FallThrough,
    Unknown,
    InMergedCode,
    Misplaced,     // paths on which the source does not make the call may pass it
    WithOwnValues, // its locations may hold only when falling through
};

enum class MergedTest : u8;
class MarkerGraph;
struct StandIn;
class TestMatch;

// A site before its arguments are located. It must not outlive its Function.
struct Candidate {
    enum class Kind : u8 {
        Entry,         // the first instruction of an out-of-line function
        AfterPrologue, // replaces Entry in unoptimised code, once parameters are stored
        InlinedEntry,
        Statement,
        Instruction,
    };
    Kind kind = Kind::Entry;
    const Function* function = nullptr; // null where there is no DWARF
    size_t instance = 0;
    Position position;
    std::string name;
    std::string file;
    u64 line = 0;
    Reason doubt;
    Reason skipped;
    std::vector<Flow::Index> only_from; // if not empty, only the edges from these count
    Arrival arrival = Arrival::AllPaths;
    std::vector<std::pair<std::string, Variable>> extras; // variables that the source does not have
    std::optional<u64> usdt_semaphore; // set for a USDT probe, whose parameters are the `extras`
    std::shared_ptr<const StandIn> stand_in; // set if the position is an earlier statement's

    [[nodiscard]] bool is_marker() const {
        return kind == Kind::InlinedEntry || kind == Kind::Statement;
    }
    [[nodiscard]] bool has_instance() const {
        return function != nullptr && instance < function->instances.size();
    }
};

// How the marker of one statement stands in for a later call or line; see stand_ins.h.
struct StandIn {
    Candidate marker;
    Expr guard;                // null if that is reached whenever the marker is
    std::optional<Die> callee; // for a call
    // The call's parameters, or the locals that are assigned on the way to the line.
    std::vector<std::pair<std::string, Variable>> variables;
};

// The checks of each marker ask for those of its neighbours and its callers.
struct KnownCandidates {
    using ByInstance = std::map<size_t, std::vector<Candidate>>;
    using ByLine = std::map<std::pair<std::vector<u32>, u64>, std::vector<Candidate>>;
    ByInstance entries;
    ByInstance unchecked_entries;
    ByLine statements;
    ByLine unchecked_statements;
    std::map<size_t, std::map<std::string, u64>> labels;
    std::map<size_t, std::shared_ptr<const MarkerGraph>> graphs;
    std::map<Position, Arrival> arrivals_by_source;
    std::map<std::pair<size_t, Position>, MergedTest> merged_tests;
    std::shared_ptr<TestMatch> test_match;

    static KnownCandidates& of(const Function& function) {
        if (!function.candidates)
            function.candidates = std::make_shared<KnownCandidates>();
        return *function.candidates;
    }
};

// The candidate for a call of `instance` that begins at `position`.
Candidate call_candidate(const Function& function, size_t instance, Position position);

// Where a call of `instance` begins: nowhere for a .part or .cold piece, and at several addresses
// if the compiler duplicated it.
std::vector<Candidate> entry_candidates(const Function& function, size_t instance);
// The same before the checks of call_checks.h.
std::vector<Candidate> unchecked_entries(const Function& function, size_t instance);
Candidate instruction_candidate(const Function& function, u64 address);

// Where control arrives at a line, in every instance that has it. `files` are the line table's file
// numbers for the line's file.
std::vector<Candidate> line_candidates(const Function& function, const std::vector<u32>& files,
                                       u64 line);
std::vector<Candidate> unchecked_statements(const Function& function, const std::vector<u32>& files,
                                            u64 line);
// The line table's file numbers for the file that declares `instance`.
const std::vector<u32>& files_of(const Function& function, size_t instance);
const std::vector<u32>& files_of(const Function& function, Die subprogram);
std::vector<size_t> instances_declared_in(const Function& function, const std::vector<u32>& files);
// The lines of `files` that have an is_stmt row in `function`, or open a body.
std::set<u64> marked_lines(const Function& function, const std::vector<u32>& files);
// Those, and the other statements that have code, in order.
std::vector<u64> statement_lines(const Function& function, const std::vector<u32>& files);

// The C labels of `instance`, each with the line of its statement, or 0 if that has no code.
const std::map<std::string, u64>& labels_of(const Function& function, size_t instance);

} // namespace probec
