#include "probes/locations/access.h"

#include "probes/locations/capture.h"
#include "probes/locations/sequences.h"
#include "probes/names/kernel_names.h"

#include <fmt/core.h>

namespace probec {
namespace {

using Kind = Type::Kind;

// Room for `longest` characters, a NUL, and one more byte to tell truncation from an exact fit.
ValueTypePtr string_type(u64 longest) {
    return std::make_shared<const ValueType>(
        ValueType{ValueType::Kind::String, "string", longest + 2});
}

class Presenter {
public:
    Presenter(const ArgumentSpec& spec, const AccessContext& context)
        : spec_(spec), context_(context),
          value_(operand_of(spec, context, context.space), context) {}

    Access present() {
        const Type* reached = own_.type;
        Argument argument = finish();
        if (context_.space != Space::User && context_.spec.names_flags)
            argument.type = context_.names.styled(argument.type);
        argument.name = spec_.name;
        argument.found_as = own_.found_as;
        return {std::move(argument),
                spec_.format.kind == Format::Kind::Natural ? own_.type : reached, own_.moment};
    }

private:
    // With its NUL. GCC describes a string literal that no code needs by its bytes.
    [[nodiscard]] std::optional<u64> size_of_literal(const Storage& text) const {
        for (u64 at = 0; at < context_.string_bytes; at++) {
            const Expr byte = read_bits(slice(text, at * 8), 8).value;
            if (!byte || !constant_of(byte))
                break;
            if (constant_of(byte) == 0)
                return at + 1;
        }
        return std::nullopt;
    }

    Argument as_string(std::optional<Space> space) {
        const Span span = spec_.format.span;
        if (own_.type->kind == Kind::Array && own_.type->count > 1 &&
            own_.type->size <= context_.string_bytes && own_.type->target->size == 1)
            return capture(
                *context_.types.array_of(context_.types.built_in("char"), own_.type->count),
                own_.storage, 0);
        if (own_.type->kind == Kind::Array || own_.is_untyped) {
            space = own_.storage.empty() ? space : own_.storage[0].space;
            value_.take_address(span);
        }
        value_.need_scalar(span);
        if (own_.type->size != 8)
            fail_at(span, fmt::format("'{}' cannot be a string", own_.type->name),
                    "a string needs a pointer or a char array");
        if (const Storage text = dereference(own_.storage, 0, own_.pointee_space);
            const auto size = own_.storage[0].pointee ? size_of_literal(text) : std::nullopt)
            return capture(*context_.types.array_of(context_.types.built_in("char"), *size), text,
                           0);
        const Reading address = value_.scalar();
        Argument argument{.type = string_type(context_.string_bytes), .reason = address.reason};
        if (address.value)
            argument.location = StringAt{address.value, space};
        return argument;
    }

    Argument as_number() {
        value_.convert(spec_.format);
        Argument argument = capture(*own_.type, own_.storage, own_.bit_size, !own_.is_computed);
        if (spec_.format.kind == Format::Kind::Hex)
            argument.type = in_hex(*argument.type);
        return argument;
    }

    static Argument with_style(Argument argument, ValueType::Style style,
                               std::vector<Enumerator> names = {}) {
        ValueType type = *argument.type;
        if (type.kind == ValueType::Kind::Enum)
            type.kind = ValueType::Kind::Integer;
        type.style = style;
        type.enumerators = std::move(names);
        argument.type = std::make_shared<const ValueType>(std::move(type));
        return argument;
    }

    Argument as_named_number(ValueType::Style style) {
        value_.need_scalar(spec_.format.span);
        Argument argument = capture(*own_.type, own_.storage, own_.bit_size, !own_.is_computed);
        if (style == ValueType::Style::Errno)
            return with_style(std::move(argument), style);
        return with_style(std::move(argument), style,
                          context_.names.flags(spec_.format, context_.scope, context_.space));
    }

    Argument as_ip() {
        const Span span = spec_.format.span;
        if (own_.type->kind == Kind::Pointer)
            value_.index(0, span);
        const u64 size = own_.is_untyped ? 4 : value_.complete(own_.type, span)->size;
        if (size != 4 && size != 16)
            fail_at(
                span, fmt::format("'{}' is not an IP address", own_.type->name),
                "name 4 or 16 bytes, such as a __be32 or a struct in6_addr, or a pointer to them");
        return with_style(capture(*context_.types.array_of(context_.types.integer(1, false), size),
                                  own_.storage, 0),
                          ValueType::Style::Ip);
    }

    [[nodiscard]] u64 offset_in(const std::string& record, std::string_view path) const {
        const Span span = spec_.format.span;
        const auto member = value_.member_at(*value_.type_called({record}, span), path, span);
        if (!member)
            fail_at(span, fmt::format("this kernel's '{}' has no '{}'", record, path),
                    "follow the members yourself, and end with :string");
        return member->bit_offset / 8;
    }

    Argument as_path() {
        const Span span = spec_.format.span;
        if (own_.type->kind == Kind::Pointer)
            value_.index(0, span);
        const std::string& tag = own_.type->tag;
        if ((tag != "file" && tag != "path" && tag != "dentry") || context_.space == Space::User)
            fail_at(span, fmt::format("'{}' has no path", own_.type->name),
                    "name the kernel's struct file, path or dentry, or a pointer to one");
        const auto pointer = [&](const std::string& member) {
            return read_bits(
                slice(own_.storage,
                      offset_in("struct " + tag, (tag == "file" ? "f_path." : "") + member) * 8),
                64);
        };
        const Reading dentry = tag == "dentry" ? address_of(own_.storage) : pointer("dentry");
        const Reading mount = tag == "dentry" ? Reading{expr::constant(0)} : pointer("mnt");
        const u64 inner = offset_in("struct mount", "mnt");
        const PathWalk walk{
            mount.value,
            {offset_in("struct dentry", "d_name.name"), offset_in("struct dentry", "d_parent"),
             offset_in("struct dentry", "d_sb"), offset_in("struct super_block", "s_id"),
             offset_in("struct vfsmount", "mnt_root"),
             offset_in("struct mount", "mnt_parent") - inner,
             offset_in("struct mount", "mnt_mountpoint") - inner, inner}};
        Argument argument{.type = string_type(context_.string_bytes),
                          .reason = dentry.value ? mount.reason : dentry.reason};
        if (dentry.value && mount.value)
            argument.location = StringAt{dentry.value, Space::Kernel, walk};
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
        const bool wants_text = spec_.format.kind == Format::Kind::String ||
                                spec_.format.kind == Format::Kind::UserString;
        if (wants_text ||
            (spec_.format.kind == Format::Kind::Natural && !context_.spec.keeps_classes))
            if (auto sequence = capture_sequence(own_, context_, wants_text))
                return std::move(*sequence);
        if (own_.type->is_reference && own_.type->target->is_scalar())
            value_.index(0, spec_.span);
        const std::optional<Space> string_space =
            own_.pointee_space == Space::User ? std::optional(Space::User) : std::nullopt;
        switch (spec_.format.kind) {
        case Format::Kind::Natural: break;
        case Format::Kind::String: return as_string(string_space);
        case Format::Kind::UserString: return as_string(Space::User);
        case Format::Kind::Path: return as_path();
        case Format::Kind::Ip: return as_ip();
        case Format::Kind::Errno: return as_named_number(ValueType::Style::Errno);
        case Format::Kind::Flags: return as_named_number(ValueType::Style::Flags);
        default: return as_number();
        }
        if (own_.number)
            whole_value(*own_.number, context_.warnings);
        if (own_.type->kind == Kind::Array && own_.type->target->is_character &&
            (own_.type->count == 0 || own_.type->size > context_.spec.copy_bytes))
            return as_string(string_space);
        if (own_.type->kind == Kind::Array && own_.type->count == 0)
            value_.decay(spec_.span);
        own_.type = value_.complete(own_.type, spec_.span);
        if (own_.type->size > context_.spec.copy_bytes)
            fail_at(spec_.span,
                    fmt::format("'{}' has {} bytes, and at most {} are copied", own_.type->name,
                                own_.type->size, context_.spec.copy_bytes),
                    "name the members that you want, or take its address with '&'");
        return capture(*own_.type, own_.storage, own_.bit_size, !own_.is_computed);
    }

    const ArgumentSpec& spec_;
    const AccessContext& context_;
    OperandEditor value_;
    Operand& own_ = value_.operand;
};

} // namespace

Access access(const ArgumentSpec& expression, const AccessContext& context) {
    constexpr u64 longest_name = 15;
    if (expression.root != ArgumentSpec::Root::TaskName)
        return Presenter(expression, context).present();
    return {{.name = expression.name, .type = string_type(longest_name), .location = TaskName{}}};
}

} // namespace probec
