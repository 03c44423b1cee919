#include "probes/locations/abi.h"

#include <algorithm>

namespace probec {
namespace {

void add_scalar(ValueShape& shape, const Type& type, u64 bit_offset, u64 bit_size) {
    const bool is_float = type.kind == Type::Kind::Float;
    shape.irregular |= !type.is_scalar() || type.size == 0 || (is_float && type.size > 8);
    shape.alignment = std::max(shape.alignment, type.size);
    shape.misaligned |= bit_size == 0 && type.size != 0 && bit_offset % (type.size * 8) != 0;
    const u64 end = bit_offset + (bit_size != 0 ? bit_size : type.size * 8);
    for (u64 word = bit_offset / 64; word < 2 && word * 64 < end; word++)
        (is_float ? shape.word_has_float : shape.word_has_integer)[word] = true;
    (is_float ? shape.floats : shape.others)++;
    if (is_float)
        shape.float_size = shape.floats == 1 || shape.float_size == type.size ? type.size : ~u64{0};
}

void add_parts(ValueShape& shape, const Type& type, u64 bit_offset, u64 bit_size, int depth) {
    constexpr u64 enough_elements = 16;
    shape.irregular |= type.irregular || type.only_declared || depth > 16;
    if (shape.irregular)
        return;
    if (type.is_record())
        for (const Member& member : *type.members)
            add_parts(shape, *member.type, bit_offset + member.bit_offset, member.bit_size,
                      depth + 1);
    else if (type.kind == Type::Kind::Array)
        for (u64 i = 0; i < std::min(type.count, enough_elements); i++)
            add_parts(shape, *type.target, bit_offset + (i * type.target->size * 8), 0, depth + 1);
    else
        add_scalar(shape, type, bit_offset, bit_size);
}

ValueShape shape_of(const Type& type) {
    ValueShape shape{type.size};
    add_parts(shape, type, 0, 0, 0);
    const size_t words = (type.size + 7) / 8;
    for (size_t word = 0; word < words && words <= 2; word++)
        shape.irregular |= !shape.word_has_integer[word] && !shape.word_has_float[word];
    return shape;
}

// Assigns argument registers and stack slots to a call's values, in order.
class Allocator {
public:
    Allocator(const Arch& arch, const std::vector<u32>& registers, Space stack)
        : arch_(arch), free_{registers}, stack_(stack), offset_(arch.pushed_by_call) {}

    void skip_register() { free_.take(); }
    void give_up() { lost_ = true; }

    Storage next(const Type& type) {
        const ValueShape shape = shape_of(type);
        const Passing passing =
            lost_ || shape.irregular ? Passing{} : arch_.convention.pass(shape, free_);
        Storage storage;
        switch (passing.kind) {
        case Passing::Kind::Unknown: give_up(); return missing(Reason::IrregularConvention);
        case Passing::Kind::FloatRegisters: return missing(Reason::FloatRegister);
        case Passing::Kind::Stack: storage = on_stack(passing.by_reference ? 8 : type.size); break;
        case Passing::Kind::Registers:
            for (const std::optional<u32>& number : passing.words)
                storage.push_back(number ? slice(value_storage(expr::reg(*number)), 0, 64)[0]
                                         : Piece{.bits = 64, .reason = Reason::FloatRegister});
        }
        return passing.by_reference ? dereference(storage, 0, stack_) : storage;
    }

private:
    Storage on_stack(u64 size) {
        const u64 at = std::exchange(offset_, offset_ + round_up(size, 8));
        return memory_storage(expr::plus(expr::reg(arch_.stack_pointer), at), stack_);
    }

    const Arch& arch_;
    FreeRegisters free_;
    Space stack_;
    u64 offset_;
    bool lost_ = false;
};

} // namespace

std::vector<Storage> parameter_storages(const Prototype& prototype, const Arch& arch, Space stack) {
    Allocator allocator(arch, arch.argument_registers, stack);
    if (!prototype.regular)
        allocator.give_up();
    if (arch.convention.result_address_is_argument && prototype.result->is_record()) {
        const ValueShape shape = shape_of(*prototype.result);
        if (prototype.result->size > 16 || (!shape.irregular && shape.misaligned))
            allocator.skip_register();
        else if (shape.irregular)
            allocator.give_up();
    }
    std::vector<Storage> storages;
    storages.reserve(prototype.parameters.size());
    for (const auto& [name, type] : prototype.parameters)
        storages.push_back(allocator.next(*type));
    return storages;
}

Storage result_storage(const Type& type, const Arch& arch, Space stack) {
    Allocator allocator(arch, arch.result_registers, stack);
    const ValueShape shape = shape_of(type);
    if (shape.irregular || !arch.convention.needs_memory(shape))
        return allocator.next(type);
    if (arch.convention.result_address_is_argument)
        return memory_storage(expr::reg(arch.result_registers[0]), stack);
    return missing(Reason::ResultAddressLost);
}

} // namespace probec
