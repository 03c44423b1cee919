// Applies what the user wrote after a root: members, indexes and casts.
#include "common/base/text.h"
#include "probes/locations/operand.h"
#include "probes/names/kernel_names.h"
#include "probes/types/dwarf_types.h"

#include <fmt/core.h>

#include "probes/locations/capture.h"
#include <algorithm>
#include <map>

namespace probec {
namespace {

// The virtual bases of the object in `storage`, at any depth, that have a member called `name`.
void find_virtual_bases(const Type& record, const Storage& storage, const std::string& name,
                        std::map<std::string, Variable>& found, int depth = 0) {
    constexpr int deepest = 8;
    if (depth == deepest)
        return;
    for (const Member& member : *record.members)
        if (member.is_base)
            find_virtual_bases(*member.type, slice(storage, member.bit_offset), name, found,
                               depth + 1);
    for (const VirtualBase& base : *record.virtual_bases) {
        Storage own = missing(address_of(storage).reason);
        if (const Expr object = address_of(storage).value) {
            const Space space = storage[0].space;
            const Expr offset =
                expr::load(expr::plus(expr::load(object, 8, space), -base.slot), 8, space);
            own = memory_storage(expr::binary(Op::Add, object, offset), space);
        }
        if (!find_members(*base.type, name).empty())
            found.try_emplace(base.type->tag, Variable{base.type, own});
        else
            find_virtual_bases(*base.type, own, name, found, depth + 1);
    }
}

} // namespace

bool OperandEditor::enter_virtual_base(const Type& record, const Step& step) {
    std::map<std::string, Variable> bases;
    find_virtual_bases(record, operand.storage, step.member, bases);
    if (bases.size() > 1)
        fail_at(step.span,
                fmt::format("'{}' is ambiguous: '{}' has it from both '{}' and '{}'", step.member,
                            record.tag, bases.begin()->first, bases.rbegin()->first),
                "probe a function that has a pointer to the one that you mean");
    if (!bases.empty())
        become(bases.begin()->second.type, bases.begin()->second.storage);
    return !bases.empty();
}

void OperandEditor::become(const Type* type, Storage storage) {
    operand.type = type;
    operand.storage = std::move(storage);
    operand.bit_size = 0;
    operand.is_untyped = false;
    operand.number.reset();
}

void OperandEditor::become(const Type* type, const Reading& reading) {
    become(type, reading.value ? value_storage(reading.value) : missing(reading.reason));
}

Reading OperandEditor::scalar() const {
    const u64 bits =
        std::min<u64>(operand.bit_size != 0 ? operand.bit_size : operand.type->size * 8, 64);
    Reading reading = read_bits(operand.storage, bits);
    if (reading.value)
        reading.value = expr::extend(reading.value, bits, operand.type->is_signed);
    return reading;
}

const Type* OperandEditor::complete(const Type* type, Span span) const {
    if (!type->only_declared)
        return type;
    const std::string name = (type->kind == Type::Kind::Union ? "union " : "struct ") + type->tag;
    const Type* defined = type->is_shuffled ? type : context_.scope.type_named(name);
    if (defined != nullptr && defined->is_shuffled)
        fail_at(span,
                fmt::format("the layout of '{}' is not known, since GCC may have shuffled it",
                            type->name),
                build_without_shuffling);
    if (defined == nullptr || defined->only_declared)
        fail_at(span, fmt::format("'{}' is declared, but defined nowhere in the debug info", name),
                "cast the pointer to a type that is, as in ((struct other *)p)->member");
    return defined;
}

void OperandEditor::apply(const Step& step) {
    if (operand.type->is_reference)
        index(0, step.span);
    switch (step.kind) {
    case Step::Kind::Arrow:
        if (operand.type->is_record())
            fail_at(step.span, fmt::format("'{}' is not a pointer", operand.type->name),
                    fmt::format("write '.{}'", step.member));
        index(0, step.span);
        select(step);
        break;
    case Step::Kind::Dot:
        if (operand.type->kind == Type::Kind::Pointer)
            fail_at(step.span, fmt::format("'{}' is a pointer", operand.type->name),
                    fmt::format("write '->{}'", step.member));
        select(step);
        break;
    case Step::Kind::Index:
    case Step::Kind::Dereference:
        if (step.index.empty())
            index(step.number, step.span);
        else
            index_by(step);
        break;
    case Step::Kind::ContainerOf: take_container(step); break;
    case Step::Kind::AddressOf: take_address(step.span); break;
    case Step::Kind::Cast: cast(step); break;
    case Step::Kind::MarkUser: operand.pointee_space = Space::User; break;
    case Step::Kind::RawLoad:
        need_scalar(step.span);
        become(operand.type, scalar());
        become(context_.types.raw_word(),
               dereference(operand.storage, step.number, operand.pointee_space));
        operand.is_untyped = true;
        break;
    }
}

void OperandEditor::index(i64 number, Span span) {
    if (operand.type->kind != Type::Kind::Pointer && operand.type->kind != Type::Kind::Array)
        fail_at(span, fmt::format("'{}' is neither a pointer nor an array", operand.type->name),
                "cast it if it holds an address, as in ((struct file *)value)->f_mode");
    const Type* element = complete(operand.type->target, span);
    if (element->kind == Type::Kind::Void || element->kind == Type::Kind::Code)
        fail_at(span, fmt::format("cannot read through '{}'", operand.type->name),
                "cast it first, as in ((struct file *)pointer)->f_mode");
    if (element->kind == Type::Kind::Array && element->size == 0 && number != 0)
        fail_at(span, fmt::format("the size of '{}' is known only at run time", element->name),
                "index the first row with the whole distance, as in [0][12]");
    const u64 offset = static_cast<u64>(number) * element->size;
    if (operand.type->kind == Type::Kind::Pointer) {
        become(element,
               dereference(operand.storage, static_cast<i64>(offset), operand.pointee_space));
        return;
    }
    // A trailing [1] is the old form of a flexible array member, so it is not bounds-checked.
    if (number < 0 || offset > ~u32{0} ||
        (operand.type->count > 1 && static_cast<u64>(number) >= operand.type->count))
        fail_at(span, fmt::format("index {} is outside '{}'", number, operand.type->name),
                "cast the array to a pointer to read past it");
    become(element, slice(operand.storage, offset * 8));
}

void OperandEditor::select(const Step& step) {
    if (!operand.type->is_record())
        fail_at(step.span, fmt::format("'{}' has no members", operand.type->name),
                "remove the member, or cast to the struct that you mean");
    const Type* record = complete(operand.type, step.span);
    const std::vector<FoundMember> found = find_members(*record, step.member);
    if (found.size() > 1)
        fail_at(step.span,
                fmt::format("'{}' is ambiguous: '{}' has it from both '{}' and '{}'", step.member,
                            record->tag, found[0].owner, found[1].owner),
                fmt::format("cast to the one that you mean, as in ((struct {} *)pointer)->{}",
                            found[0].owner, step.member));
    auto member = found.empty() ? std::nullopt : std::optional(found[0].member);
    if (!member && enter_virtual_base(*record, step)) {
        select(step);
        return;
    }
    if (!member)
        member = member_by_macro(*record, step);
    if (!member) {
        const auto names = member_names(*record);
        const std::string hint = suggest(step.member, names);
        const std::string_view shown = record->name;
        fail_at(step.span,
                fmt::format("'{}' has no member '{}'",
                            shown.substr(shown.starts_with("const ") ? 6 : 0), step.member),
                !hint.empty() ? hint : "it has " + join_some({names.begin(), names.end()}, 20));
    }
    become(member->type, slice(operand.storage, member->bit_offset));
    operand.bit_size = member->bit_size;
}

void OperandEditor::take_address(Span span) {
    if (operand.bit_size != 0)
        fail_at(span, "a bitfield has no address", "remove the '&'");
    if (!operand.storage.empty() && operand.storage[0].kind == Piece::Kind::Memory &&
        operand.storage[0].space != Space::Kernel)
        operand.pointee_space = operand.storage[0].space;
    become(context_.types.pointer_to(operand.type), address_of(operand.storage));
}

void OperandEditor::decay(Span span) {
    if (operand.type->kind != Type::Kind::Array)
        return;
    operand.type = operand.type->target;
    take_address(span);
}

void OperandEditor::need_scalar(Span span) {
    decay(span);
    if (!operand.type->is_scalar() || operand.type->kind == Type::Kind::Float)
        fail_at(span, fmt::format("'{}' is neither an integer nor a pointer", operand.type->name),
                "name one of its members, or take its address with '&'");
}

// Adjusts a pointer as static_cast does between a class and one of its bases. Null stays null.
void OperandEditor::adjust_for_inheritance(const Type& wanted, Span span) {
    if (!wanted.is_record() || !operand.type->target->is_record())
        return;
    const std::vector<u64> up = base_offsets(*operand.type->target, wanted.tag);
    const std::vector<u64> down = base_offsets(wanted, operand.type->target->tag);
    if (up.size() + down.size() > 1)
        fail_at(span, "this cast is ambiguous: the base class is there more than once",
                "cast to a class in between first");
    const u64 distance = !up.empty() ? up[0] / 8 : !down.empty() ? -(down[0] / 8) : 0;
    if (distance == 0)
        return;
    Reading pointer = scalar();
    if (pointer.value)
        pointer.value =
            expr::select(pointer.value, expr::plus(pointer.value, distance), expr::constant(0));
    become(operand.type, pointer);
}

void OperandEditor::cast(const Step& step) {
    const Type* type = type_called(step.type, step.span);
    if (!type->is_scalar() || type->kind == Type::Kind::Float || type->size > 8)
        fail_at(step.span, fmt::format("cannot cast to '{}'", type->name),
                "cast to an integer or a pointer");
    need_scalar(step.span);
    if (step.type.user)
        operand.pointee_space = Space::User;
    if (operand.number && (type->size > 4 || type->kind == Type::Kind::Bool))
        whole_value(*operand.number, context_.warnings);
    if (type->kind == Type::Kind::Pointer && operand.type->kind == Type::Kind::Pointer) {
        adjust_for_inheritance(*type->target, step.span);
        operand.type = type; // keeps the storage, which may be a DW_OP_implicit_pointer
        return;
    }
    Reading value = scalar();
    if (value.value && type->kind == Type::Kind::Bool)
        value.value = expr::binary(Op::NotEqual, value.value, 0);
    become(type, value);
}

Reading OperandEditor::trusted_scalar() const {
    const Reading reading = scalar();
    if (reading.value && reading.value->weight > limits::expression_nodes)
        return {nullptr, Reason::ExpressionTooLong};
    return reading.value && !operand.is_computed && uses_upper_bits(reading.value)
               ? Reading{nullptr, Reason::DoubtfulDivision}
               : reading;
}

bool OperandEditor::take_bytes(i64 offset) {
    if (operand.type->is_reference || operand.bit_size != 0 ||
        static_cast<u64>(offset) >= operand.type->size || address_of(operand.storage).value)
        return false;
    become(context_.types.raw_word(), slice(operand.storage, static_cast<u64>(offset) * 8));
    operand.is_untyped = true;
    return true;
}

const Type* OperandEditor::type_called(const TypeName& name, Span span) const {
    const Type* type = context_.types.built_in(name.base);
    if (type == nullptr)
        type = context_.scope.type_named(name.base);
    if (type == nullptr)
        fail_at(span, fmt::format("unknown type '{}'", name.base),
                "write it as C does, with 'struct' or 'union' where it has one");
    for (u32 i = 0; i < name.pointers; i++)
        type = context_.types.pointer_to(type);
    return type;
}

std::optional<Member> OperandEditor::member_at(const Type& record, std::string_view path,
                                               Span span) const {
    Member reached{.type = &record};
    for (const std::string_view name : split(path, '.')) {
        const auto found = reached.type->is_record()
                               ? find_members(*complete(reached.type, span), name)
                               : std::vector<FoundMember>{};
        if (found.size() != 1)
            return std::nullopt;
        const u64 outer = reached.bit_offset;
        reached = found[0].member;
        reached.bit_offset += outer;
    }
    return reached;
}

// As sk_daddr stands for __sk_common.skc_daddr. Without the headers, only the name's form tells.
std::optional<Member> OperandEditor::member_by_macro(const Type& record, const Step& step) {
    std::string path;
    const auto likely = find_nested_member(record, step.member, path);
    if (likely && searches_members) {
        operand.found_as = path;
        return likely;
    }
    if (context_.space == Space::User)
        return std::nullopt;
    if (likely && !context_.names.has_headers() && !path.ends_with('.' + step.member)) {
        context_.warnings.push_back(
            diagnose_at(step.span, fmt::format("'{}' is taken to be {}", step.member, path),
                        "write that, or install the kernel's headers, which have the macro"));
        return likely;
    }
    std::optional<Member> only;
    for (const Definition& macro : context_.names.definitions(step.member))
        if (const auto member = member_at(record, macro.body, step.span)) {
            if (only && only->bit_offset != member->bit_offset)
                return std::nullopt;
            only = member;
        }
    return only;
}

void OperandEditor::index_by(const Step& step) {
    OperandEditor position(inner_operand(step.index[0], context_, context_.space), context_);
    position.need_scalar(step.index[0].span);
    if (position.operand.number)
        whole_value(*position.operand.number, context_.warnings);
    if (const Expr known = position.scalar().value; known && constant_of(known)) {
        index(static_cast<i64>(known->value), step.span);
        return;
    }
    const u64 count = operand.type->kind == Type::Kind::Array ? operand.type->count : 0;
    decay(step.span);
    if (operand.type->kind != Type::Kind::Pointer)
        index(0, step.span); // which fails, and says why
    operand.moment = bring_together({&operand, &position.operand}, step.span, context_);
    const u64 size = complete(operand.type->target, step.span)->size;
    const Reading base = trusted_scalar();
    const Reading number = position.trusted_scalar();
    operand.is_computed = true;
    if (base.value && number.value) {
        const Expr address =
            expr::binary(Op::Add, base.value, expr::binary(Op::Multiply, number.value, size));
        // An index outside the array makes the value unavailable, and not its neighbour's.
        become(operand.type,
               Reading{count > 1 ? expr::select(expr::binary(Op::LessUnsigned, number.value, count),
                                                address, expr::failure())
                                 : address});
    } else {
        become(operand.type, base.value ? number : base);
    }
    index(size == 0 ? 1 : 0, step.span);
}

void OperandEditor::take_container(const Step& step) {
    need_scalar(step.span);
    const Type* record = type_called(step.type, step.span);
    const auto member = member_at(*record, step.member, step.span);
    if (!member)
        fail_at(step.span, fmt::format("'{}' has no member '{}'", record->name, step.member),
                "write container_of(POINTER, struct NAME, MEMBER)");
    if (const Type* pointee = operand.type->target; pointee != nullptr &&
                                                    pointee->kind != Type::Kind::Void &&
                                                    pointee->tag != member->type->tag)
        fail_at(step.span,
                fmt::format("'{}' cannot point at '{}', which is '{}'", operand.type->name,
                            step.member, member->type->name),
                "name the member that it points at, or cast it to (void *)");
    Reading pointer = scalar();
    if (pointer.value)
        pointer.value = expr::plus(pointer.value, -(member->bit_offset / 8));
    become(context_.types.pointer_to(record), pointer);
}

void OperandEditor::convert(const Format& format) {
    const bool is_bitfield = format.kind == Format::Kind::Bitfield;
    const u64 wanted = is_bitfield ? format.container_bits : format.bits;
    const Type* type = operand.type;
    const u64 size = wanted != 0 ? wanted / 8 : std::min<u64>(type->size, 8);
    const Type* number = context_.types.integer(size, format.kind == Format::Kind::Signed);
    if (operand.number && size > 4)
        whole_value(*operand.number, context_.warnings);
    if (format.count != 0)
        number = context_.types.array_of(number, format.count);
    if (format.count != 0 && type->kind == Type::Kind::Pointer)
        become(number, dereference(operand.storage, 0, operand.pointee_space));
    else if (format.count == 0 && type->is_scalar() && type->kind != Type::Kind::Float &&
             !operand.is_untyped)
        become(number, scalar());
    else if (!operand.is_untyped && (size == 0 || (type->size != 0 && number->size > type->size)))
        fail_at(format.span, fmt::format("'{}' is smaller than this type", type->name),
                "choose a smaller one, or leave it out");
    else
        become(number, operand.storage);
    if (is_bitfield) {
        operand.storage = slice(operand.storage, format.bit_offset);
        operand.bit_size = format.bits;
    }
    if (const Reading swapped = format.kind == Format::Kind::BigEndian ? scalar() : Reading{};
        swapped.value)
        become(number, Reading{expr::swap_bytes(swapped.value, size)});
}

} // namespace probec
