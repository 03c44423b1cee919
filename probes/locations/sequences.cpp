#include "probes/locations/sequences.h"

#include "common/base/text.h"

#include <algorithm>

namespace probec {
namespace {

struct SequenceClass {
    std::string_view tag_start;
    std::string_view pointer;
    std::string_view length;
    bool is_text = true;
};

// libc++'s std::string is left out, since it keeps a short string in place of both members.
constexpr SequenceClass sequence_classes[] = {
    {"basic_string<char,", "_M_dataplus._M_p", "_M_string_length"},
    {"basic_string_view<char,", "_M_str", "_M_len"},
    {"basic_string_view<char,", "__data_", "__size_"},
    {"&str", "data_ptr", "length"},
    {"&mut str", "data_ptr", "length"},
    {"&[", "data_ptr", "length", false},
    {"&mut [", "data_ptr", "length", false},
};

// Compilers leave the definition of std::string to the C++ library's own debug info. Its ABI fixes
// the layout: the pointer, and then the length.
bool is_declared_string(const Type& type) {
    return type.only_declared && type.tag.starts_with(sequence_classes[0].tag_start) &&
           type.is_in_cxx11_abi;
}

Argument copy_of(const Reading& pointer, const Reading& length, const Type* element,
                 const AccessContext& context) {
    constexpr u64 most_elements = 32;
    const u64 unit = element != nullptr ? element->size : 1;
    const u64 room = element != nullptr
                         ? std::clamp<u64>(context.spec.copy_bytes / unit, 1, most_elements) * unit
                         : context.string_bytes + 1;
    const ValueType type = element != nullptr ? ValueType{.kind = ValueType::Kind::Array,
                                                          .name = "[" + element->name + "]",
                                                          .size = sizeof(u64) + room,
                                                          .element = value_type_of(*element),
                                                          .style = ValueType::Style::Counted}
                                              : ValueType{.kind = ValueType::Kind::String,
                                                          .name = "string",
                                                          .size = room + 1,
                                                          .shows_tail = true};
    Argument argument{.type = std::make_shared<const ValueType>(type),
                      .reason = pointer.value ? length.reason : pointer.reason};
    if (!pointer.value || !length.value)
        return argument;
    std::vector<Chunk> chunks;
    if (element != nullptr)
        chunks.push_back({0, sizeof(u64), length.value});
    chunks.push_back({element != nullptr ? sizeof(u64) : 0, room, pointer.value, context.space,
                      expr::binary(Op::Multiply, length.value, unit)});
    argument.location = std::move(chunks);
    return argument;
}

} // namespace

std::optional<Argument> capture_sequence(const Operand& operand, const AccessContext& context,
                                         bool follows_pointers) {
    const bool is_indirect = operand.type->kind == Type::Kind::Pointer &&
                             (operand.type->is_reference || follows_pointers);
    const Type& type = is_indirect ? *operand.type->target : *operand.type;
    if (!type.is_record())
        return std::nullopt;
    const auto word_at = [&](u64 bit_offset) {
        return read_bits(slice(is_indirect ? dereference(operand.storage, 0, operand.pointee_space)
                                           : operand.storage,
                               bit_offset),
                         64);
    };
    if (is_declared_string(type))
        return copy_of(word_at(0), word_at(64), nullptr, context);
    const OperandEditor editor(operand, context);
    for (const SequenceClass& known : sequence_classes) {
        if (!type.tag.starts_with(known.tag_start) || type.only_declared)
            continue;
        const auto pointer = editor.member_at(type, known.pointer, {});
        const auto length = editor.member_at(type, known.length, {});
        const Type* element = pointer ? pointer->type->target : nullptr;
        if (length && element != nullptr && element->size != 0 &&
            element->size <= context.spec.copy_bytes && !holds_unknown_variants(*element))
            return copy_of(word_at(pointer->bit_offset), word_at(length->bit_offset),
                           known.is_text ? nullptr : element, context);
    }
    return std::nullopt;
}

} // namespace probec
