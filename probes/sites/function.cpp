#include "probes/sites/function.h"
#include "probes/dwarf/expression.h"

#include <algorithm>

namespace probec {
namespace {

constexpr int deepest_nesting = 200;

// With -fpatchable-function-entry, as in arm64's kernel, DW_AT_low_pc is past the patchable nops.
bool is_padding(const Image& image, Range range) {
    while (range.begin < range.end) {
        const auto instruction =
            image.arch().code.decode(image.code()->bytes_at(range.begin), range.begin);
        if (!instruction || instruction->kind != Instruction::Kind::Padding)
            return false;
        range.begin = instruction->end();
    }
    return true;
}

// Sets a bit in `registers` for each register that is a parameter's only location. Returns false as
// soon as any variable has a location list.
bool gather_sole_registers(Die scope, u64& registers, int depth = 0) {
    for (const Die child : Children(scope)) {
        const int tag = tag_of(child);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) {
            if (depth < deepest_nesting && !gather_sole_registers(child, registers, depth + 1))
                return false;
        } else if (const auto location = own_attribute(child, DW_AT_location)) {
            if (!is_block(*location))
                return false;
            if (const auto number = sole_register(block_of(*location));
                number && *number < 64 && depth == 0 && tag == DW_TAG_formal_parameter)
                registers |= u64{1} << *number;
        }
    }
    return true;
}

void gather_variables(Die scope, std::vector<Die>& found, int depth = 0) {
    for (const Die child : Children(scope)) {
        const int tag = tag_of(child);
        if (tag == DW_TAG_formal_parameter || tag == DW_TAG_variable)
            found.push_back(child);
        else if (tag == DW_TAG_lexical_block && depth < deepest_nesting)
            gather_variables(child, found, depth + 1);
    }
}

class Walker {
public:
    Walker(Image& image, const Unit& unit, const FunctionVisitor& visit)
        : image_(image), unit_(unit), visit_(visit) {}

    // C++ has functions inside namespaces, classes and other functions.
    void search(Die parent, int depth) {
        for (const Die& child : Children(parent))
            consider(child, depth);
    }

    void consider(Die die, int depth) {
        const int tag = dwarf_tag(&die);
        if (depth > deepest_nesting)
            return;
        if (tag == DW_TAG_subprogram &&
            (has_own(die, DW_AT_low_pc) || has_own(die, DW_AT_ranges))) {
            std::vector<Instance> instances{{die, 0, origin_of(die).addr}};
            gather(die, 0, instances, depth + 1);
            visit_(Function(image_, unit_, std::move(instances)));
        } else if (!unit_.is_c && (tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
                                   tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
                                   tag == DW_TAG_union_type || tag == DW_TAG_lexical_block)) {
            search(die, depth + 1);
        }
    }

private:
    void gather(Die parent, size_t owner, std::vector<Instance>& instances, int depth) {
        for (Die& child : Children(parent)) {
            const int tag = depth > deepest_nesting ? 0 : dwarf_tag(&child);
            if (tag == DW_TAG_inlined_subroutine) {
                instances.push_back({child, owner, origin_of(child).addr});
                gather(child, instances.size() - 1, instances, depth + 1);
            } else if (tag == DW_TAG_lexical_block) {
                gather(child, owner, instances, depth + 1);
            } else {
                consider(child, depth);
            }
        }
    }

    Image& image_;
    const Unit& unit_;
    const FunctionVisitor& visit_;
};

// As `movslq %edi,%rdi`, after which the parameter is still in its register.
bool only_extends(const Function& function, Flow::Index at, u64 written) {
    Image& image = function.image;
    const auto assigned = image.arch().code.assignments(
        image.code()->bytes_at(function.flow().instructions()[at].address), image.space());
    const Node* moved = assigned.size() == 1 ? assigned[0].value.get() : nullptr;
    return moved != nullptr && moved->op == Op::Extend && moved->operands[0]->op == Op::Register &&
           written == u64{1} << moved->operands[0]->value;
}

} // namespace

Function::Function(Image& owner, const Unit& home, std::vector<Instance> all)
    : image(owner), unit(home), instances(std::move(all)), entry_([this] { return find_entry(); }),
      flow_([this] {
          return std::make_unique<Flow>(*image.code(), image.arch(), entry(), ranges(),
                                        image.tables().hidden_flow());
      }),
      rows_([this] {
          std::vector<Row> own;
          for (const Range& range : ranges())
              std::ranges::copy(unit.lines().rows_in(range), std::back_inserter(own));
          if (ranges().size() > 1)
              std::ranges::stable_sort(own, {}, &Row::address);
          return own;
      }) {}

const std::vector<Range>& Function::ranges(size_t instance) const {
    ranges_.resize(instances.size());
    auto& known = ranges_[instance];
    if (!known)
        known = ranges_of(instances[instance].die);
    return *known;
}

// A function with a .cold part has DW_AT_ranges, which does not say which range has the entry.
u64 Function::find_entry() const {
    if (const auto address = own_address(die(), DW_AT_low_pc))
        return *address;
    for (const Range& range : ranges()) {
        const auto holders = image.symbols().functions_at(range.begin);
        if (holders.empty() ||
            std::string_view(holders[0]->name).find(".cold") == std::string_view::npos)
            return range.begin;
    }
    return ranges().empty() ? 0 : ranges()[0].begin;
}

const Symbol* Function::symbol() const {
    const auto holders = image.symbols().functions_at(entry());
    const std::string_view name = name_of(die());
    if (holders.empty() || !is_padding(image, {holders[0]->address, entry()}))
        return nullptr;
    for (const Symbol* holder : holders)
        if (holder->address == holders[0]->address &&
            parse_symbol_name(holder->name).function == name)
            return holder;
    return holders[0];
}

SymbolName Function::symbol_name() const {
    const Symbol* found = symbol();
    return found != nullptr ? parse_symbol_name(found->name) : SymbolName{};
}

bool Function::is_optimised() const {
    if (unit.by_gcc)
        return unit.gcc_optimised;
    return !(unit.is_c || unit.is_cpp) || has_own(die(), DW_AT_call_all_calls) ||
           has_own(die(), DW_AT_GNU_all_call_sites);
}

// DW_AT_producer may omit the options, and GCC also drops variable tracking in a huge function. So
// check the code too: with tracking, a parameter whose register is overwritten has a location list.
bool Function::find_vague_locations() const {
    u64 registers = 0;
    if (!unit.by_gcc || !is_optimised() || !gather_sole_registers(die(), registers))
        return false;
    if (unit.omits_tracking)
        return true;
    for (Flow::Index at = 0; registers != 0 && at < flow().instructions().size(); at++)
        if (const u64 written = flow().effects(at).writes;
            written != ~u64{0} && (written & registers) != 0 &&
            !(unit.has_markers && only_extends(*this, at, written)))
            return true;
    return false;
}

u64 Function::find_prologue_end() const {
    // Clang 22 marks that of a variadic function before the stores, on a row without a column.
    bool is_marked = false;
    for (const Row& row : rows()) {
        is_marked |= row.ends_prologue;
        if ((is_marked && (row.column != 0 || row.line != rows()[0].line || is_optimised())) ||
            (unit.by_gcc && !is_optimised() && row.is_statement && row.address > entry()))
            return row.address;
    }
    return entry();
}

const LineAndColumn& Function::declaration_of(size_t instance) const {
    std::optional<LineAndColumn>& known = declarations_[instance];
    return known ? *known : known.emplace(unit.declaration_of(instances[instance].die));
}

size_t Function::innermost_at(u64 address) const {
    size_t found = 0;
    for (size_t i = 1; i < instances.size(); i++)
        if (instances[i].parent == found && covers(ranges(i), address))
            found = i;
    return found;
}

std::span<const Row> Function::rows_at(u64 address) const {
    return std::ranges::equal_range(rows(), address, {}, &Row::address);
}

const std::vector<InstancePlace>& Function::places_of(Flow::Index at) const {
    const auto [found, is_new] = places_.try_emplace(at);
    const u64 address = flow().instructions()[at].address;
    if (const Row* row = is_new ? unit.lines().row_of(address) : nullptr;
        row != nullptr && row->line != 0) {
        size_t inner = innermost_at(address);
        found->second.push_back({inner, unit.source_of(*row)});
        for (; inner != 0; inner = instances[inner].parent)
            found->second.push_back({instances[inner].parent, unit.call_of(instances[inner].die)});
    }
    return found->second;
}

const std::multimap<u64, Flow::Index>& Function::instructions_of(size_t instance) const {
    const auto [found, is_new] = instructions_.try_emplace(instance);
    const std::vector<Instruction>& all = flow().instructions();
    for (const Range& range : is_new ? std::span(ranges(instance)) : std::span<const Range>{})
        for (auto at = flow().index_of(range.begin).value_or(~Flow::Index{0});
             at < all.size() && all[at].address < range.end; at++)
            if (flow().is_reachable(at) && all[at].kind != Instruction::Kind::Padding)
                if (const InstancePlace* place = place_in(instance, at))
                    found->second.emplace(place->source.line, at);
    return found->second;
}

const InstancePlace* Function::place_in(size_t instance, Flow::Index at) const {
    const std::vector<InstancePlace>& places = places_of(at);
    const auto own = std::ranges::find(places, instance, &InstancePlace::instance);
    return own != places.end() ? &*own : nullptr;
}

u64 Function::last_line_of(Die block, size_t instance) const {
    const auto [last, is_new] = last_lines_.try_emplace(block.addr);
    const std::string_view file = declaration_of(instance).file_name;
    for (const Range& range : is_new ? ranges_of(block) : std::vector<Range>{})
        for (const Row& row : unit.lines().rows_in(range)) {
            if (!row.owns_code)
                continue;
            size_t inner = innermost_at(row.address);
            LineAndColumn source = unit.source_of(row);
            for (; inner != instance && inner != 0; inner = instances[inner].parent)
                source = unit.call_of(instances[inner].die);
            if (inner == instance && source.file_name == file)
                last->second = std::max(last->second, source.line);
        }
    return last->second;
}

std::vector<SourceLine> Function::lines_at(u64 address) const {
    std::vector<SourceLine> lines;
    if (const Row* row = unit.lines().row_of(address))
        lines.emplace_back(unit.lines().file_name(row->file), row->line);
    for (size_t i = innermost_at(address); i != 0; i = instances[i].parent) {
        const LineAndColumn call = unit.call_of(instances[i].die);
        lines.emplace_back(call.file_name, call.line);
    }
    return lines;
}

const void* Function::origin_of_line(const SourceLine& line) const {
    if (origins_.empty())
        for (const Instance& one : instances) {
            const LineAndColumn declared = unit.declaration_of(one.die);
            origins_[{declared.file_name, declared.line}] = one.origin;
        }
    auto above = origins_.upper_bound(line);
    return above != origins_.begin() && (--above)->first.first == line.first ? above->second
                                                                             : nullptr;
}

bool Function::is_within(const Row& marker, size_t instance) const {
    const SourceLine line{unit.lines().file_name(marker.file), marker.line};
    const void* origin = origin_of_line(line);
    // One macro may define several functions.
    const auto has_marker = [&](size_t one) {
        return instances[one].origin == origin || (declaration_of(one).line == line.second &&
                                                   declaration_of(one).file_name == line.first);
    };
    // Instances are in preorder, so those inside one follow it.
    for (size_t i = instance;
         i < instances.size() && (i == instance || instances[i].parent >= instance); i++)
        if (has_marker(i))
            return true;
    return false;
}

// It has the function's first row to itself, and no marker is before it.
Range Function::profiling_call() const {
    constexpr std::array<u64, 4> sizes{5, 6, 9, 10}; // direct or not, and without or with endbr64
    const std::span<const Row> first = unit.has_markers ? rows_at(entry()) : std::span<const Row>{};
    const auto next = std::ranges::upper_bound(rows(), entry(), {}, &Row::address);
    return first.size() == 1 && next != rows().end() &&
                   std::ranges::count(sizes, next->address - entry()) != 0
               ? Range{entry(), next->address}
               : Range{};
}

std::vector<LocationRange> location_ranges(const Function& function, Die variable) {
    std::vector<LocationRange> all = location_ranges(function.unit, variable);
    for (LocationRange& range : all)
        for (Position* bound : {&range.begin, &range.end})
            if (bound->address == function.entry() && bound->view != 0)
                bound->address = std::max(bound->address, function.profiling_call().end);
    return all;
}

std::vector<Die> variables_in(Die function) {
    std::vector<Die> found;
    gather_variables(function, found);
    return found;
}

bool Function::has_instance_named(std::string_view name) const {
    if (names_.empty())
        for (const Instance& one : instances)
            names_.insert(name_of(one.die));
    return names_.contains(name);
}

std::vector<Die> Function::variables_of(size_t instance) const {
    return variables_in(instances[instance].die);
}

bool Function::tracks_variable(size_t instance, Position position) const {
    return std::ranges::any_of(variables_of(instance), [&](Die variable) {
        return std::ranges::any_of(
            location_ranges(*this, variable),
            [&](const LocationRange& range) { return range.contains(position); });
    });
}

std::optional<Position> Function::marked_entry(size_t instance) const {
    if (instance == 0)
        return Position{entry(), 0};
    const Die inlined = instances[instance].die;
    const auto address = own_address(inlined, DW_AT_entry_pc);
    if (!address || !unit.has_markers)
        return std::nullopt;
    return Position{*address, number_of(inlined, DW_AT_GNU_entry_view).value_or(0)};
}

void for_each_function(Image& image, const Unit& unit, const FunctionVisitor& visit,
                       const std::optional<std::vector<Die>>& chosen) {
    Walker walker(image, unit, visit);
    if (!chosen)
        walker.search(unit.root, 0);
    else
        for (const Die die : *chosen)
            walker.consider(die, 0);
}

} // namespace probec
