#include "probes/value/abi.h"

#include <algorithm>

namespace probec {
namespace {

constexpr size_t float_registers = 8;

// What decides how a value is passed.
struct Shape {
    bool irregular = false;
    bool misaligned = false;
    u64 alignment = 1;
    bool word_has_integer[2] = {false, false};
    bool word_has_float[2] = {false, false};
    size_t floats = 0;
    size_t others = 0;
    u64 float_size = 0; // ~0 where they differ
};

void add_scalar(Shape& shape, const Type& type, u64 bit_offset, u64 bit_size) {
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

void add_parts(Shape& shape, const Type& type, u64 bit_offset, u64 bit_size, int depth) {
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

Shape shape_of(const Type& type) {
    Shape shape;
    add_parts(shape, type, 0, 0, 0);
    const size_t words = (type.size + 7) / 8;
    for (size_t word = 0; word < words && words <= 2; word++)
        shape.irregular |= !shape.word_has_integer[word] && !shape.word_has_float[word];
    return shape;
}

class Allocator {
public:
    Allocator(const Arch& arch, const std::vector<u32>& registers, Space stack)
        : arch_(arch), registers_(registers), stack_(stack), offset_(arch.pushed_by_call) {}

    void skip_register() { integers_++; }
    void give_up() { lost_ = true; }

    [[nodiscard]] bool in_memory(const Type& type, const Shape& shape) const {
        if (&arch_ == &x86_64())
            return type.size > 16 || shape.misaligned;
        return type.size > 16 && !only_floats(type, shape);
    }

    Place next(const Type& type) {
        const Shape shape = shape_of(type);
        // Compilers have disagreed about 16-byte alignment, in registers and on the stack.
        lost_ |= shape.irregular ||
                 (shape.alignment > 8 &&
                  (type.size > 16 || &arch_ != &x86_64() || integers_ + 2 > registers_.size()));
        if (lost_)
            return missing(irregular_call);
        return &arch_ == &x86_64() ? next_x86(type, shape) : next_arm64(type, shape);
    }

private:
    // A union's members overlap, so it is the size that counts them.
    static bool only_floats(const Type& type, const Shape& shape) {
        return shape.others == 0 && shape.floats != 0 && shape.float_size <= 8 &&
               type.size <= 4 * shape.float_size;
    }

    Piece next_register() {
        return slice(value_place(expr::reg(registers_[integers_++])), 0, 64)[0];
    }

    Place on_stack(u64 size) {
        const u64 at = std::exchange(offset_, offset_ + round_up(size, 8));
        return memory_place(expr::plus(expr::reg(arch_.stack_pointer), at), stack_);
    }

    Place next_x86(const Type& type, const Shape& shape) {
        const size_t words = (type.size + 7) / 8;
        const auto integers = static_cast<size_t>(std::ranges::count(shape.word_has_integer, true));
        if (in_memory(type, shape) || integers_ + integers > registers_.size() ||
            floats_ + words - integers > float_registers)
            return on_stack(type.size);
        Place place;
        floats_ += words - integers;
        for (size_t word = 0; word < words; word++)
            place.push_back(shape.word_has_integer[word]
                                ? next_register()
                                : Piece{.bits = 64, .reason = reasons::floating_point});
        return place;
    }

    Place next_arm64(const Type& type, const Shape& shape) {
        if (only_floats(type, shape)) {
            floats_ += type.size / shape.float_size;
            return floats_ <= float_registers ? missing(reasons::floating_point)
                                              : on_stack(type.size);
        }
        const bool by_reference = in_memory(type, shape);
        const size_t words = by_reference ? 1 : (type.size + 7) / 8;
        Place place;
        if (integers_ + words > registers_.size()) {
            integers_ = registers_.size();
            place = on_stack(words * 8);
        } else {
            for (size_t word = 0; word < words; word++)
                place.push_back(next_register());
        }
        return by_reference ? dereference(place, 0, stack_) : place;
    }

    const Arch& arch_;
    const std::vector<u32>& registers_;
    Space stack_;
    u64 offset_;
    size_t integers_ = 0;
    size_t floats_ = 0;
    bool lost_ = false;
};

} // namespace

std::vector<Place> parameter_places(const Prototype& prototype, const Arch& arch, Space stack) {
    Allocator allocator(arch, arch.argument_registers, stack);
    if (!prototype.regular)
        allocator.give_up();
    // On x86-64, a result that goes to memory makes its address the first argument.
    if (&arch == &x86_64() && prototype.result->is_record()) {
        const Shape shape = shape_of(*prototype.result);
        if (prototype.result->size > 16 || (!shape.irregular && shape.misaligned))
            allocator.skip_register();
        else if (shape.irregular)
            allocator.give_up();
    }
    std::vector<Place> places;
    places.reserve(prototype.parameters.size());
    for (const auto& [name, type] : prototype.parameters)
        places.push_back(allocator.next(*type));
    return places;
}

Place result_place(const Type& type, const Arch& arch, Space stack) {
    Allocator allocator(arch, arch.result_registers, stack);
    const Shape shape = shape_of(type);
    if (shape.irregular || !allocator.in_memory(type, shape))
        return allocator.next(type);
    if (&arch == &x86_64())
        return memory_place(expr::reg(arch.result_registers[0]), stack);
    return missing("returned through memory whose address is not kept");
}

} // namespace probec
