#include "probes/locations/access.h"

#include "common/base/text.h"
#include "probes/locations/capture.h"

#include "common/model/limits.h"
#include <fmt/core.h>

namespace probec {
namespace {

using Kind = Type::Kind;

// Room for `longest` characters, a NUL, and one more byte to tell truncation from an exact fit.
ValueTypePtr string_type(u64 longest) {
    return std::make_shared<const ValueType>(
        ValueType{ValueType::Kind::String, "string", longest + 2});
}

class Walker {
public:
    Walker(const Variable& root, const ArgumentSpec& spec, const AccessContext& context)
        : spec_(spec), context_(context), type_(root.type), storage_(root.storage),
          user_(spec.user || context.space == Space::User) {}

    Argument walk() {
        for (auto step = spec_.steps.begin(); step != spec_.steps.end(); ++step)
            if (step->kind == Step::Kind::AddressOf && step + 1 != spec_.steps.end() &&
                step[1].kind == Step::Kind::RawLoad && is_inside(step[1].number))
                take_bytes(*++step);
            else
                apply(*step);
        Argument argument = finish();
        argument.name = spec_.name;
        argument.found_as = found_as_;
        if (context_.reached != nullptr)
            *context_.reached = type_;
        return argument;
    }

private:
    [[nodiscard]] Space pointee_space() const {
        return user_ ? Space::User : spec_.in_any_space ? Space::Any : Space::Kernel;
    }

    void become(const Type* type, Storage storage) {
        type_ = type;
        storage_ = std::move(storage);
        bit_size_ = 0;
        untyped_ = false;
    }

    void become(const Type* type, const Reading& reading) {
        become(type, reading.value ? value_storage(reading.value) : missing(reading.reason));
    }

    [[nodiscard]] Reading scalar() const {
        const u64 bits = std::min<u64>(bit_size_ != 0 ? bit_size_ : type_->size * 8, 64);
        Reading reading = read_bits(storage_, bits);
        if (reading.value)
            reading.value = expr::extend(reading.value, bits, type_->is_signed);
        return reading;
    }

    const Type* complete(const Type* type, Span span) {
        if (!type->only_declared)
            return type;
        const std::string name = (type->kind == Kind::Union ? "union " : "struct ") + type->tag;
        const Type* defined = context_.scope.type_named(name);
        if (defined == nullptr || defined->only_declared)
            fail_at(span,
                    fmt::format("'{}' is declared, but defined nowhere in the debug info", name),
                    "cast the pointer to a type that is, as in ((struct other *)p)->member");
        return defined;
    }

    void apply(const Step& step) {
        if (type_->is_reference)
            index(0, step.span);
        switch (step.kind) {
        case Step::Kind::Arrow:
            if (type_->is_record())
                fail_at(step.span, fmt::format("'{}' is not a pointer", type_->name),
                        fmt::format("write '.{}'", step.member));
            index(0, step.span);
            select(step);
            break;
        case Step::Kind::Dot:
            if (type_->kind == Kind::Pointer)
                fail_at(step.span, fmt::format("'{}' is a pointer", type_->name),
                        fmt::format("write '->{}'", step.member));
            select(step);
            break;
        case Step::Kind::Index:
        case Step::Kind::Dereference: index(step.number, step.span); break;
        case Step::Kind::AddressOf: take_address(step.span); break;
        case Step::Kind::Cast: cast(step); break;
        case Step::Kind::MarkUser: user_ = true; break;
        case Step::Kind::RawLoad:
            need_scalar(step.span);
            become(type_, scalar());
            become(types_.raw_word(), dereference(storage_, step.number, pointee_space()));
            untyped_ = true;
            break;
        }
    }

    [[nodiscard]] bool is_inside(i64 offset) const {
        return !type_->is_reference && bit_size_ == 0 && static_cast<u64>(offset) < type_->size &&
               address_of(storage_).value == nullptr;
    }

    // +8(&variable) of a variable that has no address, because it is in registers.
    void take_bytes(const Step& load) {
        become(types_.raw_word(), slice(storage_, static_cast<u64>(load.number) * 8));
        untyped_ = true;
    }

    void index(i64 number, Span span) {
        if (type_->kind != Kind::Pointer && type_->kind != Kind::Array)
            fail_at(span, fmt::format("'{}' is neither a pointer nor an array", type_->name),
                    "cast it if it holds an address, as in ((struct file *)value)->f_mode");
        const Type* element = complete(type_->target, span);
        if (element->kind == Kind::Void || element->kind == Kind::Code)
            fail_at(span, fmt::format("cannot read through '{}'", type_->name),
                    "cast it first, as in ((struct file *)pointer)->f_mode");
        if (element->kind == Kind::Array && element->size == 0 && number != 0)
            fail_at(span, fmt::format("the size of '{}' is known only at run time", element->name),
                    "index the first row with the whole distance, as in [0][12]");
        const u64 offset = static_cast<u64>(number) * element->size;
        if (type_->kind == Kind::Pointer) {
            become(element, dereference(storage_, static_cast<i64>(offset), pointee_space()));
            return;
        }
        // A trailing [1] is the old form of a flexible array member, so it is not bounds-checked.
        if (number < 0 || offset > ~u32{0} ||
            (type_->count > 1 && static_cast<u64>(number) >= type_->count))
            fail_at(span, fmt::format("index {} is outside '{}'", number, type_->name),
                    "cast the array to a pointer to read past it");
        become(element, slice(storage_, offset * 8));
    }

    void select(const Step& step) {
        if (!type_->is_record())
            fail_at(step.span, fmt::format("'{}' has no members", type_->name),
                    "remove the member, or cast to the struct that you mean");
        const Type* record = complete(type_, step.span);
        const std::vector<FoundMember> found = find_members(*record, step.member);
        if (found.size() > 1)
            fail_at(step.span,
                    fmt::format("'{}' is ambiguous: '{}' has it from both '{}' and '{}'",
                                step.member, record->tag, found[0].owner, found[1].owner),
                    fmt::format("cast to the one that you mean, as in ((struct {} *)pointer)->{}",
                                found[0].owner, step.member));
        auto member = found.empty() ? std::nullopt : std::optional(found[0].member);
        if (!member && spec_.searches_members)
            member = find_nested_member(*record, step.member, found_as_);
        if (!member) {
            const auto names = member_names(*record);
            const std::string hint = suggest(step.member, names);
            const std::string_view shown = record->name;
            fail_at(step.span,
                    fmt::format("'{}' has no member '{}'",
                                shown.substr(shown.starts_with("const ") ? 6 : 0), step.member),
                    !hint.empty() ? hint : "it has " + join_some({names.begin(), names.end()}, 20));
        }
        become(member->type, slice(storage_, member->bit_offset));
        bit_size_ = member->bit_size;
    }

    void take_address(Span span) {
        if (bit_size_ != 0)
            fail_at(span, "a bitfield has no address", "remove the '&'");
        become(types_.pointer_to(type_), address_of(storage_));
    }

    void decay(Span span) {
        if (type_->kind != Kind::Array)
            return;
        type_ = type_->target;
        take_address(span);
    }

    void need_scalar(Span span) {
        decay(span);
        if (!type_->is_scalar() || type_->kind == Kind::Float)
            fail_at(span, fmt::format("'{}' is neither an integer nor a pointer", type_->name),
                    "name one of its members, or take its address with '&'");
    }

    // Adjusts a pointer as static_cast does between a class and one of its bases. Null stays null.
    void adjust_for_inheritance(const Type& wanted, Span span) {
        if (!wanted.is_record() || !type_->target->is_record())
            return;
        const std::vector<u64> up = base_offsets(*type_->target, wanted.tag);
        const std::vector<u64> down = base_offsets(wanted, type_->target->tag);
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
        become(type_, pointer);
    }

    void cast(const Step& step) {
        const Type* type = types_.built_in(step.type.base);
        if (type == nullptr)
            type = context_.scope.type_named(step.type.base);
        if (type == nullptr)
            fail_at(step.span, fmt::format("unknown type '{}'", step.type.base),
                    "write it as C does, with 'struct' or 'union' where it has one");
        for (u32 i = 0; i < step.type.pointers; i++)
            type = types_.pointer_to(type);
        if (!type->is_scalar() || type->kind == Kind::Float || type->size > 8)
            fail_at(step.span, fmt::format("cannot cast to '{}'", type->name),
                    "cast to an integer or a pointer");
        need_scalar(step.span);
        user_ |= step.type.user;
        if (type->kind == Kind::Pointer && type_->kind == Kind::Pointer) {
            adjust_for_inheritance(*type->target, step.span);
            type_ = type; // keeps the storage, which may be a DW_OP_implicit_pointer
            return;
        }
        Reading value = scalar();
        if (value.value && type->kind == Kind::Bool)
            value.value = expr::binary(Op::NotEqual, value.value, 0);
        become(type, value);
    }

    Argument as_string(std::optional<Space> space) {
        const Span span = spec_.format.span;
        if (type_->kind == Kind::Array && type_->count > 1 &&
            type_->size <= context_.string_bytes && type_->target->size == 1)
            return capture(*types_.array_of(types_.built_in("char"), type_->count), storage_, 0);
        if (type_->kind == Kind::Array || untyped_) {
            space = storage_.empty() ? space : storage_[0].space;
            take_address(span);
        }
        need_scalar(span);
        if (type_->size != 8)
            fail_at(span, fmt::format("'{}' cannot be a string", type_->name),
                    "a string needs a pointer or a char array");
        const Reading address = scalar();
        Argument argument{.type = string_type(context_.string_bytes), .reason = address.reason};
        if (address.value)
            argument.location = StringAt{address.value, space};
        return argument;
    }

    Argument as_number() {
        const Format& format = spec_.format;
        const bool is_bitfield = format.kind == Format::Kind::Bitfield;
        const u64 wanted = is_bitfield ? format.container_bits : format.bits;
        const u64 size = wanted != 0 ? wanted / 8 : std::min<u64>(type_->size, 8);
        const Type* number = types_.integer(size, format.kind == Format::Kind::Signed);
        if (format.count != 0) {
            number = types_.array_of(number, format.count);
            if (type_->kind == Kind::Pointer)
                become(number, dereference(storage_, 0, pointee_space()));
        }
        const bool converts = type_->is_scalar() && type_->kind != Kind::Float && !untyped_;
        if (converts && format.count == 0)
            become(number, scalar());
        else if (!untyped_ && (size == 0 || (type_->size != 0 && number->size > type_->size)))
            fail_at(format.span, fmt::format("'{}' is smaller than this type", type_->name),
                    "choose a smaller one, or leave it out");
        Argument argument = is_bitfield
                                ? capture(*number, slice(storage_, format.bit_offset), format.bits)
                                : capture(*number, storage_, 0);
        if (format.kind == Format::Kind::Hex)
            argument.type = in_hex(*argument.type);
        return argument;
    }

    static ValueTypePtr in_hex(ValueType type) {
        if (type.element)
            type.element = in_hex(*type.element);
        else
            type.kind = ValueType::Kind::Hex;
        return std::make_shared<const ValueType>(std::move(type));
    }

    Argument finish() {
        if (type_->is_reference && type_->target->is_scalar())
            index(0, spec_.span);
        const std::optional<Space> string_space = user_ ? std::optional(Space::User) : std::nullopt;
        switch (spec_.format.kind) {
        case Format::Kind::Natural: break;
        case Format::Kind::String: return as_string(string_space);
        case Format::Kind::UserString: return as_string(Space::User);
        default: return as_number();
        }
        if (type_->kind == Kind::Array && type_->target->is_character &&
            (type_->count == 0 || type_->size > context_.copy_bytes))
            return as_string(string_space);
        if (type_->kind == Kind::Array && type_->count == 0)
            decay(spec_.span);
        type_ = complete(type_, spec_.span);
        if (type_->size > context_.copy_bytes)
            fail_at(spec_.span,
                    fmt::format("'{}' has {} bytes, and at most {} are copied", type_->name,
                                type_->size, context_.copy_bytes),
                    "name the members that you want, or take its address with '&'");
        return capture(*type_, storage_, bit_size_);
    }

    const ArgumentSpec& spec_;
    const AccessContext& context_;
    TypeStore own_types_;
    TypeStore& types_ = context_.store != nullptr ? *context_.store : own_types_;
    std::string found_as_;
    const Type* type_;
    Storage storage_;
    u64 bit_size_ = 0;
    bool user_; // what the current value points at is user memory
    // The value is raw memory (@symbol or +8(%di)), whose width the user's :TYPE decides.
    bool untyped_ = spec_.root == ArgumentSpec::Root::Symbol;
};

} // namespace

Argument access(const Variable& root, const ArgumentSpec& spec, const AccessContext& context) {
    return Walker(root, spec, context).walk();
}

Argument task_name_argument(const ArgumentSpec& spec) {
    constexpr u64 longest_name = 15;
    return {.name = spec.name, .type = string_type(longest_name), .location = TaskName{}};
}

} // namespace probec
