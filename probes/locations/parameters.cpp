#include "probes/locations/parameters.h"

#include "probes/locations/abi.h"

#include <algorithm>
#include <cstring>

namespace probec {
namespace {

void gather_parameters(Die parent, std::vector<Die>& found) {
    for (const Die child : Children(parent)) {
        // Go lists a function's results among its parameters.
        if (tag_of(child) == DW_TAG_formal_parameter && !has_flag(child, DW_AT_variable_parameter))
            found.push_back(child);
        else if (tag_of(child) == DW_TAG_GNU_formal_parameter_pack)
            gather_parameters(child, found);
    }
}

Prototype prototype_of(const Function& function) {
    DwarfTypes& types = function.image.types();
    Prototype prototype{types.type_of(function.die())};
    prototype.regular = function.unit.is_c || function.unit.is_cpp;
    for (const Die parameter : parameters_of(function.die())) {
        const std::string name = name_of(parameter);
        // Constructors and destructors list artificial parameters that not all their copies take.
        if (attribute_of(parameter, DW_AT_artificial) && !prototype.parameters.empty())
            prototype.regular = false;
        prototype.parameters.emplace_back(name, types.type_of(parameter));
    }
    return prototype;
}

bool keeps_its_signature(const Function& function) {
    const SymbolName name = function.symbol_name();
    return function.symbol() != nullptr && !name.is_clone && !name.is_piece &&
           number_of(function.die(), DW_AT_calling_convention).value_or(DW_CC_normal) ==
               DW_CC_normal;
}

// ThinLTO renames a static function and makes it global, after it was optimised as a static one.
bool is_external(const Function& function) {
    return function.symbol() != nullptr && function.symbol()->is_global &&
           std::strstr(function.symbol()->name, ".llvm.") == nullptr;
}

bool has_missing(const Storage& storage, const Type& type) {
    return std::ranges::any_of(slice(storage, 0, type.size * 8), [](const Piece& piece) {
        return piece.kind == Piece::Kind::Missing;
    });
}

std::optional<u64> sole_register_of(const Storage& storage) {
    if (storage.empty() || storage[0].kind != Piece::Kind::Value ||
        storage[0].expression->op != Op::Register)
        return std::nullopt;
    return storage[0].expression->value;
}

bool mentions(const Expr& tree, u64 number) {
    return tree && ((tree->op == Op::Register && tree->value == number) ||
                    std::ranges::any_of(tree->operands,
                                        [&](const Expr& part) { return mentions(part, number); }));
}

bool mentions(const Storage& storage, u64 number) {
    return std::ranges::any_of(
        storage, [&](const Piece& piece) { return mentions(piece.expression, number); });
}

// Detects ms_abi, which GCC does not record. Unoptimised code begins by storing every parameter,
// and ms_abi passes none in the System V ABI's first argument register.
bool ignores_first_register(const Function& function) {
    const Flow& flow = function.flow();
    const u64 first = u64{1} << function.image.arch().argument_registers[0];
    const auto end = flow.index_of(function.prologue_end());
    auto at = flow.index_of(function.entry());
    if (!at || at >= end)
        return false;
    for (; at < end; ++*at)
        if ((flow.effects(*at).reads & first) != 0)
            return false;
    return true;
}

// Detects a non-standard calling convention in optimised code: the function reads an argument
// register that the standard convention would leave unset.
bool reads_unpassed_register(const Function& function, const std::vector<Storage>& storages) {
    u64 unset = 0;
    for (const u32 number : function.image.arch().argument_registers)
        if (std::ranges::none_of(storages,
                                 [&](const Storage& storage) { return mentions(storage, number); }))
            unset |= u64{1} << number;
    // A large result is returned through a hidden pointer in the first argument register.
    if (function.image.types().type_of(function.die())->size > 16)
        unset &= ~(u64{1} << function.image.arch().argument_registers[0]);
    for (const Die child : Children(origin_of(function.die())))
        if (tag_of(child) == DW_TAG_unspecified_parameters)
            return false;
    const Flow& flow = function.flow();
    for (auto at = flow.index_of(function.entry()).value_or(0); at < flow.instructions().size();
         at++) {
        const Effects effects = flow.effects(at);
        if ((effects.reads & unset) != 0)
            return true;
        unset &= ~effects.writes;
        if (flow.instructions()[at].kind == Instruction::Kind::Call ||
            !flow.instructions()[at].falls_through())
            break;
    }
    return false;
}

std::vector<Storage> conventional_storages(const Function& function) {
    const Arch& arch = function.image.arch();
    std::vector<Storage> storages =
        parameter_storages(prototype_of(function), arch, function.image.space());
    const auto uses_first = [&](const Storage& storage) {
        return mentions(storage, arch.argument_registers[0]);
    };
    if ((arch.convention.result_address_is_argument && !function.is_optimised() &&
         std::ranges::any_of(storages, uses_first) && ignores_first_register(function)) ||
        (function.lacks_var_tracking() && reads_unpassed_register(function, storages)))
        storages.assign(storages.size(), missing(Reason::IrregularConvention));
    return storages;
}

// How many integer registers Rust passes a value in: one for a scalar, also if a struct wraps it,
// and two for a pair of words such as &str. 0 for any other type.
size_t rust_registers(const Type& type, int depth = 0) {
    if (!type.is_record())
        return type.is_scalar() && type.kind != Type::Kind::Float && type.size <= sizeof(u64);
    const std::vector<Member>& members = *type.members;
    const auto is_one_part = [&](const Member& member) {
        return member.type->size * members.size() == type.size && depth < 4 &&
               rust_registers(*member.type, depth + 1) == 1;
    };
    return !type.has_variants &&
                   (members.size() == 1 || (members.size() == 2 && type.size == 16)) &&
                   std::ranges::all_of(members, is_one_part)
               ? members.size()
               : 0;
}

// Rust has no stable convention, but passes a global function's leading integers and pointers as C
// does. This is only good for confirming what DWARF says.
std::vector<Storage> likely_rust_storages(const Function& function) {
    const Prototype prototype = prototype_of(function);
    const Arch& arch = function.image.arch();
    std::span<const u32> free = arch.argument_registers;
    if (arch.convention.result_address_is_argument && prototype.result->size > 16)
        free = free.subspan(1);
    else if (prototype.result->size > sizeof(u64) && rust_registers(*prototype.result) == 0)
        free = {}; // whether its address is passed depends on the compiler's version
    std::vector<Storage> storages;
    for (const auto& [name, type] : prototype.parameters) {
        const size_t count = rust_registers(*type);
        if (count == 0 || count > free.size())
            break;
        Storage& storage = storages.emplace_back();
        for (const u32 number : free.first(count))
            storage.push_back(slice(value_storage(expr::reg(number)), 0, 64)[0]);
        free = free.subspan(count);
    }
    storages.resize(prototype.parameters.size(), missing(Reason::IrregularConvention));
    return storages;
}

// Whether a location is valid only after the function's prologue. On entry, only the caller's part
// of the stack is filled, and Clang describes even that part from a stack or frame pointer that the
// prologue has yet to set.
bool needs_the_prologue(const Function& function, const Storage& storage) {
    const Arch& arch = function.image.arch();
    const bool uses_preserved = std::ranges::any_of(
        arch.preserved_registers, [&](u32 number) { return mentions(storage, number); });
    if (uses_preserved || !function.unit.by_gcc)
        return uses_preserved || mentions(storage, arch.stack_pointer);
    return std::ranges::any_of(storage, [&](const Piece& piece) {
        if (!mentions(piece.expression, arch.stack_pointer))
            return false;
        const Node& address = *piece.expression;
        const auto offset = address.op == Op::Add ? constant_of(address.operands[1]) : u64{0};
        return piece.kind == Piece::Kind::Memory &&
               static_cast<i64>(offset.value_or(0)) < static_cast<i64>(arch.pushed_by_call);
    });
}

// Chooses between DWARF and the calling convention at the entry of Clang's optimised code. Callers
// pass garbage for an unused parameter, and Clang folds a first statement such as `n++` into the
// entry location. So the convention's register is used if the DWARF location is based on it, and
// the DWARF location only if it is a register that no other parameter shares.
class ClangEntry {
public:
    ClangEntry(const Function& function, const std::vector<Storage>& described,
               bool convention_holds)
        : function_(function), described_(described), convention_holds_(convention_holds) {}

    [[nodiscard]] Storage choose(size_t parameter, const Storage& conventional,
                                 const Type& type) const {
        const Storage& described = described_[parameter];
        if (needs_the_prologue(function_, described))
            return convention_holds_ ? conventional : missing(Reason::SlotNotWritten);
        Storage chosen;
        for (u64 at = 0; at < type.size * 8; at += 64) {
            const u64 bits = std::min<u64>((type.size * 8) - at, 64);
            const Storage word =
                choose_word(slice(described, at, bits), slice(conventional, at, bits));
            chosen.insert(chosen.end(), word.begin(), word.end());
        }
        return chosen;
    }

private:
    [[nodiscard]] Storage choose_word(Storage described, const Storage& conventional) const {
        const auto passed_in = sole_register_of(conventional);
        if (passed_in && described.size() == 1 && keeps_its_signature(function_) &&
            mentions(described, *passed_in))
            return conventional;
        for (Piece& piece : described) {
            const auto number = sole_register_of({piece});
            const auto holders = std::ranges::count_if(described_, [&](const Storage& storage) {
                return number && mentions(storage, *number);
            });
            if (piece.kind != Piece::Kind::Missing &&
                (holders != 1 || (is_external(function_) && number != passed_in)))
                piece = {.bits = piece.bits, .reason = Reason::PerhapsChanged};
        }
        return described;
    }

    const Function& function_;
    const std::vector<Storage>& described_;
    bool convention_holds_;
};

// The first instruction that does anything: past an endbr64, the ftrace call and nops.
u64 first_working_address(const Function& function) {
    const Flow& flow = function.flow();
    const auto entry = flow.index_of(function.entry());
    for (Flow::Index at = entry.value_or(0); entry && at < flow.instructions().size(); at++) {
        const Instruction& own = flow.instructions()[at];
        const Effects effects = flow.effects(at);
        if (!function.image.tables().is_ftrace_call(own.address) &&
            (own.kind > Instruction::Kind::Padding || effects.writes != 0 || effects.stores ||
             flow.is_join(at)))
            return own.address;
    }
    return function.entry();
}

// Clang may begin a parameter's location list only there.
Storage described_on_entry(const Function& function, Frame& frame, Die parameter) {
    Storage storage = frame.locate_local(parameter);
    if (function.unit.by_gcc || storage.size() != 1 || storage[0].reason != Reason::NotKeptHere)
        return storage;
    const u64 address = first_working_address(function);
    const auto at = function.flow().index_of(address);
    Storage later = Frame(function, {address}).locate_local(parameter);
    // At the head of a loop, the location is that of every turn.
    return !at || function.flow().is_join(*at) ||
                   mentions(later, function.image.arch().program_counter)
               ? storage
               : later;
}

// Whether DWARF has every parameter in just the register that the convention gives it.
bool describes_convention(const Function& function) {
    Frame frame(function, {function.entry()});
    return std::ranges::equal(
        parameters_of(function.die()), conventional_storages(function),
        [&](Die parameter, const Storage& conventional) {
            const auto passed_in = sole_register_of(conventional);
            return passed_in && conventional.size() == 1 &&
                   passed_in == sole_register_of(described_on_entry(function, frame, parameter));
        });
}

bool reads_result(const Function& function, u64 address) {
    constexpr int furthest = 24;
    const Arch& arch = function.image.arch();
    const u64 result = u64{1} << arch.result_registers[0];
    for (int step = 0; step < furthest; step++) {
        const Bytes code = function.image.code()->bytes_at(address);
        const auto instruction = arch.code.decode(code, address);
        const Effects effects = arch.code.effects(code, address);
        if (!instruction || (effects.reads & result) != 0)
            return instruction.has_value();
        if ((effects.writes & result) != 0 || instruction->kind == Instruction::Kind::Call ||
            !instruction->falls_through())
            break;
        address = instruction->end();
    }
    return false;
}

// A caller may keep a value of its own in a register that it knows the function to leave alone.
bool may_write_result(const Function& function) {
    const Flow& flow = function.flow();
    const u32 result = function.image.arch().result_registers[0];
    for (Flow::Index at = 0; at < flow.instructions().size(); at++)
        if ((flow.effects(at).writes >> result & 1) != 0 &&
            !function.image.tables().is_ftrace_call(flow.instructions()[at].address))
            return true;
    return !flow.complete() || flow.may_tail_call();
}

// A compiler that sees every caller drops a result that none of them uses: GCC in an .isra clone,
// and Clang without renaming the function. Clang also drops the unused half of a pair, which moves
// the other, and need not return the address of a result in memory.
bool may_have_dropped_result(const Function& function, const Type& type) {
    const bool suspect =
        function.unit.by_gcc
            ? function.symbol() == nullptr ||
                  std::string_view(function.symbol()->name).find(".isra") != std::string_view::npos
            : function.is_optimised() && !is_external(function);
    if (!suspect)
        return false;
    if (function.unit.by_gcc && type.kind != Type::Kind::Void && !may_write_result(function))
        return true;
    const bool is_pair = type.size > sizeof(u64) && type.size <= 2 * sizeof(u64);
    // A method takes its calling convention from its declaration, which is never marked.
    const bool is_seen_whole = function.unit.marks_dropped_results &&
                               keeps_its_signature(function) &&
                               !has_own(origin_of(function.die()), DW_AT_specification);
    if (is_pair && !function.unit.by_gcc)
        return !is_seen_whole;
    if (is_seen_whole && type.size <= sizeof(u64))
        return false;
    const std::vector<CallSite>& calls = calls_of(function);
    if (calls.empty())
        return !keeps_its_signature(function);
    return std::ranges::none_of(
        calls, [&](const CallSite& call) { return reads_result(function, call.return_address); });
}

} // namespace

std::vector<Die> parameters_of(Die instance) {
    std::vector<Die> own;
    std::vector<Die> all;
    gather_parameters(instance, own);
    gather_parameters(origin_of(instance), all);
    for (Die& parameter : all)
        for (const Die candidate : own)
            if (origin_of(candidate).addr == parameter.addr) {
                parameter = candidate;
                break;
            }
    return all;
}

bool has_standard_convention(const Function& function) {
    return keeps_its_signature(function) &&
           (function.unit.by_gcc || !function.is_optimised() || is_external(function) ||
            describes_convention(function));
}

bool convention_places_all(const Function& function) {
    return std::ranges::none_of(conventional_storages(function), [](const Storage& storage) {
        return !storage.empty() && storage[0].kind == Piece::Kind::Missing;
    });
}

std::vector<Storage> entry_storages(const Function& function, Frame& frame) {
    const std::vector<Die> parameters = parameters_of(function.die());
    const std::vector<Storage> conventional = conventional_storages(function);
    std::vector<Storage> storages;
    bool agree = keeps_its_signature(function);
    for (size_t i = 0; i < parameters.size(); i++) {
        storages.push_back(described_on_entry(function, frame, parameters[i]));
        const auto described = sole_register_of(storages[i]);
        const auto passed_in = sole_register_of(conventional[i]);
        agree &= !function.is_optimised() || !described || !passed_in || described == passed_in;
    }
    const std::vector<Storage> described = storages;
    const bool is_global_rust =
        function.unit.is_rust && function.is_optimised() && is_external(function);
    const auto likely = is_global_rust ? likely_rust_storages(function) : std::vector<Storage>{};
    for (size_t i = 0; i < parameters.size(); i++) {
        const Type& type = *function.image.types().type_of(parameters[i]);
        // Go describes a parameter at the entry by the register that its convention passes it in.
        if (function.unit.is_go && type.size <= sizeof(u64) && sole_register_of(storages[i]))
            continue;
        if (is_global_rust) {
            storages[i] = ClangEntry(function, described, false).choose(i, likely[i], type);
            continue;
        }
        if (function.is_optimised() && !function.unit.by_gcc) {
            storages[i] = ClangEntry(function, described, agree).choose(i, conventional[i], type);
            // Clang may pass a static function what a parameter points to instead, in several
            // words.
            agree &= is_external(function) || !has_missing(described[i], type) ||
                     (type.is_scalar() && type.kind != Type::Kind::Pointer);
            continue;
        }
        if (!function.is_optimised() || needs_the_prologue(function, storages[i]))
            storages[i] = agree ? conventional[i] : missing(Reason::SlotNotWritten);
        else if (agree && has_missing(storages[i], type) && !has_missing(conventional[i], type))
            storages[i] = conventional[i];
    }
    return storages;
}

std::optional<Storage> passed_to_callback(const Function& function, size_t parameter) {
    if (function.unit.by_gcc || !function.is_optimised() || !keeps_its_signature(function) ||
        !convention_places_all(function) || !function.flow().complete() ||
        function.image.program_map().may_be_called_directly(function.symbol()->address))
        return std::nullopt;
    return conventional_storages(function)[parameter];
}

bool spills_parameters(const Function& function) {
    if (!function.unit.is_rust)
        return false;
    const Flow& flow = function.flow();
    const auto first = flow.index_of(function.entry());
    const auto end = flow.index_of(function.prologue_end());
    if (!first || !end)
        return false;
    Frame frame(function, {function.prologue_end()});
    const auto is_stored = [&](Die parameter) {
        const auto location = own_attribute(parameter, DW_AT_location);
        const Storage storage = frame.locate_local(parameter);
        if (!location || !is_block(*location) || storage.size() != 1 ||
            storage[0].kind != Piece::Kind::Memory)
            return function.image.types().type_of(parameter)->size == 0 ||
                   (location && !is_block(*location));
        // A large parameter is passed by its address, which is then what the slot holds.
        const Expr& own = storage[0].expression;
        const Expr& slot = own->op == Op::Load ? own->operands[0] : own;
        for (Flow::Index at = *first; at < *end; at++)
            if (const Effects effects = flow.effects(at);
                effects.store_base &&
                equal(slot, expr::plus(expr::reg(*effects.store_base), effects.refers_to)))
                return true;
        return false;
    };
    const std::vector<Die> parameters = parameters_of(function.die());
    return std::ranges::all_of(parameters, is_stored) &&
           std::ranges::any_of(parameters, [](Die one) {
               const auto location = own_attribute(one, DW_AT_location);
               return location && is_block(*location);
           });
}

Variable function_result(const Function& function) {
    const Type* type = function.image.types().type_of(function.die());
    if (static TypeStore words; function.unit.is_go)
        return {words.raw_word(), missing(Reason::GoResult)};
    // Rust returns a lone integer or pointer as C does.
    const bool is_like_c = function.unit.is_rust && type->is_scalar() && type->size <= sizeof(u64);
    if (!function.unit.is_c && !function.unit.is_cpp && !is_like_c)
        return {type, missing(Reason::IrregularConvention)};
    if (may_have_dropped_result(function, *type))
        return {type, missing(Reason::ResultUnused)};
    return {type, result_storage(*type, function.image.arch(), function.image.space())};
}

} // namespace probec
