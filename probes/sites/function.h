#pragma once

#include "probes/code/frequencies.h"
#include "probes/dwarf/unit.h"
#include "probes/elf/image.h"
#include "probes/elf/source_file.h"
#include "probes/sites/source_regions.h"

namespace probec {

// One copy of a function's body: a DW_TAG_subprogram or a DW_TAG_inlined_subroutine.
struct Instance {
    Die die;
    size_t parent = 0;
    const void* origin = nullptr; // equal for all instances of one function
};

// A place in the source of one instance.
struct InstancePlace {
    size_t instance = 0;
    LineAndColumn source;
    bool operator==(const InstancePlace&) const = default;
};

// A line of a file that is named without its directory.
using SourceLine = std::pair<std::string_view, u64>;

// A marker at which an inlined call begins.
struct EntryMarker {
    Position position;
    std::optional<size_t> instance; // of the function's calls; none if they cannot be told apart
    bool is_certain = true;         // or it may be a later statement of the call
};

// A function's body in its source file. The tokens are empty if that is not at hand.
struct SourceBody {
    const SourceFile* file = nullptr;
    std::string_view file_name;
    Tokens tokens;     // with the braces
    SourceShape shape; // once it is asked for
};

struct CallSite;
struct KnownAssignments;
struct KnownCandidates;

// One out-of-line function, with everything that was inlined into it.
class Function {
public:
    Function(Image& owner, const Unit& home, std::vector<Instance> all);
    Function(const Function&) = delete;
    Function& operator=(const Function&) = delete;
    ~Function() = default;

    [[nodiscard]] Die die() const { return instances[0].die; }
    [[nodiscard]] const std::vector<Range>& ranges(size_t instance = 0) const;
    [[nodiscard]] u64 entry() const { return *entry_; }
    // Null in a file without symbols, and for a weak function that another one replaced.
    [[nodiscard]] const Symbol* symbol() const;
    [[nodiscard]] SymbolName symbol_name() const;
    [[nodiscard]] bool is_optimised() const;
    // Without variable tracking (-fno-var-tracking), GCC gives each variable of an optimised
    // function a single location, which is valid in only part of the function.
    [[nodiscard]] bool lacks_var_tracking() const { return *has_vague_locations_; }
    // The call of __fentry__ that the function begins with, with any endbr64, or an empty range.
    // GCC gives the address before it to the changes of location among the markers after it.
    [[nodiscard]] Range profiling_call() const;
    // Where the stack frame is ready and the parameters are in it, if the compiler says.
    [[nodiscard]] u64 prologue_end() const { return *prologue_end_; }

    [[nodiscard]] const Flow& flow() const { return **flow_; }
    [[nodiscard]] const Frequencies& frequencies() const { return **frequencies_; }
    // Where an instance's function is declared.
    [[nodiscard]] const LineAndColumn& declaration_of(size_t instance) const;
    // The function's own rows of the line table.
    [[nodiscard]] const std::vector<Row>& rows() const { return *rows_; }
    [[nodiscard]] size_t innermost_at(u64 address) const;
    [[nodiscard]] std::span<const Row> rows_at(u64 address) const;
    // The lines that the instruction at `address` is part of: its own, then those of inlined calls.
    [[nodiscard]] std::vector<SourceLine> lines_at(u64 address) const;
    // The places of an instruction, from its own out through the inlined calls. None if it has no
    // line: Clang gives line 0 to an instruction that it moved to another block, or merged from
    // two.
    [[nodiscard]] const std::vector<InstancePlace>& places_of(Flow::Index at) const;
    // Null unless one of those is in the instance.
    [[nodiscard]] const InstancePlace* place_in(size_t instance, Flow::Index at) const;
    // The instructions of an instance that can run and have a place, by the line of that in it.
    [[nodiscard]] const std::multimap<u64, Flow::Index>& instructions_of(size_t instance) const;
    // The last line of an instance that has code in one of its lexical blocks.
    [[nodiscard]] u64 last_line_of(Die block, size_t instance) const;
    // The origin of the function that is declared nearest above the line, or null.
    [[nodiscard]] const void* origin_of_line(const SourceLine& line) const;
    // Whether a marker is in `instance`'s function, or one that is inlined into it.
    [[nodiscard]] bool is_within(const Row& marker, size_t instance) const;
    [[nodiscard]] bool has_instance_named(std::string_view name) const;
    // The parameters and locals of an instance, with those of its blocks.
    [[nodiscard]] std::vector<Die> variables_of(size_t instance) const;
    // Whether a location list of one of those has an entry for `position`.
    [[nodiscard]] bool tracks_variable(size_t instance, Position position) const;
    // Where an instance begins, from DW_AT_entry_pc and DW_AT_GNU_entry_view, if GCC marked it.
    [[nodiscard]] std::optional<Position> marked_entry(size_t instance) const;

    Image& image;
    const Unit& unit;
    const std::vector<Instance> instances; // the function itself, then the rest in preorder
    mutable std::map<const void*, std::vector<EntryMarker>> entry_markers; // a cache, by origin
    mutable std::map<std::string, bool> fitting_sources;   // a cache of first_misfit(), by path
    mutable std::map<const void*, std::vector<u32>> files; // a cache of files_of(), by origin
    mutable std::shared_ptr<KnownCandidates> candidates;   // a cache of candidate.h's functions
    mutable std::shared_ptr<KnownAssignments> assignments; // a cache of value_from_assignments()
    mutable std::shared_ptr<std::vector<CallSite>> calls;  // a cache of calls_of()
    mutable std::map<size_t, bool> splits;                 // a cache of is_split()
    mutable std::map<const void*, SourceBody> bodies;      // a cache of FunctionSource, by origin
    mutable std::map<const void*, std::vector<std::vector<Token>>>
        macro_bodies; // a cache, likewise

private:
    [[nodiscard]] u64 find_entry() const;
    [[nodiscard]] u64 find_prologue_end() const;
    [[nodiscard]] bool find_vague_locations() const;

    mutable std::vector<std::optional<std::vector<Range>>> ranges_;
    mutable std::vector<std::optional<LineAndColumn>> declarations_{instances.size()};
    Lazy<u64> entry_;
    Lazy<u64> prologue_end_{[this] { return find_prologue_end(); }};
    Lazy<std::unique_ptr<Flow>> flow_;
    Lazy<std::unique_ptr<Frequencies>> frequencies_{
        [this] { return std::make_unique<Frequencies>(flow()); }};
    mutable std::map<Flow::Index, std::vector<InstancePlace>> places_;
    mutable std::map<size_t, std::multimap<u64, Flow::Index>> instructions_;
    mutable std::map<const void*, u64> last_lines_; // by block
    mutable std::set<std::string_view> names_;      // of the instances
    Lazy<std::vector<Row>> rows_;
    mutable std::map<SourceLine, const void*> origins_; // by where they are declared
    Lazy<bool> has_vague_locations_{[this] { return find_vague_locations(); }};
};

// As for the function's unit, with the changes that follow a profiling call at their own address.
std::vector<LocationRange> location_ranges(const Function& function, Die variable);

// As Function::variables_of(), for any DIE of a function.
std::vector<Die> variables_in(Die function);

using FunctionVisitor = std::function<void(const Function&)>;
// Visits every out-of-line function of the unit, or only the `chosen` DIEs.
void for_each_function(Image& image, const Unit& unit, const FunctionVisitor& visit,
                       const std::optional<std::vector<Die>>& chosen = std::nullopt);

} // namespace probec
