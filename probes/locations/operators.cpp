// The roots of expressions: names, literals, operators and what Clang made of a macro.
#include "common/model/errno_names.h"
#include "probes/locations/operand.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

namespace probec {
namespace {

using Root = ArgumentSpec::Root;

class RootFinder {
public:
    RootFinder(const ArgumentSpec& expression, const AccessContext& context, Space pointee_space)
        : expression_(expression), context_(context), space_(pointee_space),
          span_(expression.root_span) {}

    Operand find() {
        switch (expression_.root) {
        case Root::Constant:
            return integer(literal_number(expression_.number, expression_.literal));
        case Root::Operator: return operation();
        case Root::SizeOf: return size_of();
        case Root::Alternatives: return first_alternative();
        case Root::Translated: return translation();
        case Root::Macro: throw NeedsMacros();
        case Root::Text:
            fail_at(span_, "a string can only be compared with a variable",
                    "write NAME == \"text\" or NAME != \"text\"");
        case Root::TaskName:
            fail_at(span_, "$comm cannot be a part of this expression", "write current->comm");
        default: return named();
        }
    }

private:
    [[nodiscard]] Operand integer(const Number& number) const {
        return {.type = context_.types.integer(8, !number.is_unsigned_long()),
                .storage = value_storage(number.value),
                .pointee_space = space_,
                .number = number};
    }

    [[nodiscard]] std::optional<Operand> constant(const std::string& name) const {
        const Type* owner = context_.scope.enum_with(name);
        const auto value =
            owner != nullptr
                ? std::ranges::find(*owner->enumerators, name, &Enumerator::name)->value
            : name == "NULL" ? 0
                             : errno_number(name);
        if (!value)
            return std::nullopt;
        const bool is_int = extend_bits(*value, 32, true) == *value &&
                            (owner == nullptr || owner->is_signed || *value >> 63 == 0);
        return integer(literal_number(
            *value, is_int ? IntegerType{} : IntegerType{owner->size > 4, !owner->is_signed}));
    }

    Operand named() {
        const std::string& name = expression_.root_name;
        const bool is_word = expression_.root == Root::Variable && expression_.root_file.empty();
        if (auto found = context_.find(expression_)) {
            found->pointee_space = space_;
            found->is_untyped = expression_.root == Root::Symbol;
            return std::move(*found);
        }
        if (const Type* task = is_word && name == "current" && context_.space == Space::Kernel
                                   ? context_.scope.type_named("struct task_struct")
                                   : nullptr) {
            Operand current =
                context_.find({.root = Root::Task, .at_return = expression_.at_return})
                    .value_or(Operand{});
            current.type = context_.types.pointer_to(task);
            current.pointee_space = space_;
            return current;
        }
        // Other names are rarely constants, and the search for one is not worth its cost at each
        // site.
        if (is_word && std::ranges::any_of(name, [](char c) { return c >= 'A' && c <= 'Z'; })) {
            if (auto known = constant(name))
                return std::move(*known);
            if (!context_.spec.has_macros_expanded && is_in_capitals(name))
                throw NeedsMacros();
        }
        throw UnknownName(expression_);
    }

    Operand size_of() {
        OperandEditor sized({}, context_);
        try {
            sized.operand = expression_.operands.empty()
                                ? Operand{sized.type_called(expression_.sized, span_)}
                                : inner_operand(expression_.operands[0], context_, space_);
        } catch (const UnknownName& unknown) {
            sized.operand.type = expression_.operands[0].is_bare(Root::Variable)
                                     ? context_.scope.type_named(unknown.leaf.root_name)
                                     : nullptr;
            if (sized.operand.type == nullptr)
                throw;
        }
        const auto& number = sized.operand.number;
        const u64 size = number ? (number->type.is_long ? 8 : 4)
                                : sized.complete(sized.operand.type, span_)->size;
        if (sized.operand.bit_size != 0 || (size == 0 && !sized.operand.type->is_record()))
            fail_at(span_, fmt::format("this '{}' has no size in bytes", sized.operand.type->name),
                    "take the size of an element, or of the struct");
        return integer(literal_number(size, {true, true}));
    }

    Operand first_alternative() {
        for (size_t i = 0; i + 1 < expression_.operands.size(); i++) {
            const size_t warnings = context_.warnings.size();
            try {
                return inner_operand(expression_.operands[i], context_, space_);
            } catch (const UnknownName&) {
                context_.warnings.resize(warnings);
            } catch (const Error&) {
                context_.warnings.resize(warnings);
            }
        }
        return inner_operand(expression_.operands.back(), context_, space_);
    }

    // Makes `parts_` of the operands, as scalars that can be used together.
    void gather(std::span<const ArgumentSpec> operands) {
        std::vector<Operand*> all;
        for (const ArgumentSpec& operand : operands) {
            OperandEditor& part =
                parts_.emplace_back(inner_operand(operand, context_, space_), context_);
            if (part.operand.type->is_reference)
                part.index(0, operand.span);
            part.need_scalar(operand.span);
            if (part.operand.type->size > 8)
                fail_at(operand.span,
                        fmt::format("'{}' is wider than 64 bits", part.operand.type->name),
                        "cast it to (u64)");
            all.push_back(&part.operand);
        }
        moment_ = bring_together(all, span_, context_);
    }

    Number number_of(const OperandEditor& part) {
        const Reading reading = part.trusted_scalar();
        if (!reading.value && !lack_)
            lack_ = reading.reason;
        const Operand& own = part.operand;
        Number number = own.number.value_or(
            promoted(reading.value ? reading.value : expr::failure(),
                     own.bit_size != 0 ? own.bit_size : own.type->size * 8, own.type->is_signed));
        number.value = reading.value ? reading.value : expr::failure();
        return number;
    }

    [[nodiscard]] Operand finished(Operand made) const {
        made.moment = moment_;
        made.is_computed = true;
        if (lack_)
            made.storage = missing(lack_);
        return made;
    }

    [[nodiscard]] bool is_pointer(size_t index) const {
        return parts_[index].operand.type->kind == Type::Kind::Pointer;
    }

    [[nodiscard]] Operand like_pointer(size_t index, Expr value) const {
        return finished({.type = parts_[index].operand.type,
                         .storage = value_storage(std::move(value)),
                         .pointee_space = parts_[index].operand.pointee_space});
    }

    [[nodiscard]] u64 stride(size_t index) const {
        const Type* element = parts_[index].complete(parts_[index].operand.type->target, span_);
        if (element->size == 0 && element->kind != Type::Kind::Void)
            fail_at(span_, fmt::format("the size of '{}' is not known", element->name),
                    "cast the pointer to (char *)");
        return std::max<u64>(element->size, 1);
    }

    // Each byte is read only if those before it match, so nothing is read past the string's end.
    Operand string_comparison(size_t literal) {
        gather({&expression_.operands[1 - literal], 1});
        const Expr start = number_of(parts_[0]).value;
        const std::string& text = expression_.operands[literal].root_name;
        if (!is_pointer(0))
            fail_at(span_, fmt::format("'{}' is not a string", parts_[0].operand.type->name),
                    "compare it with a number");
        const Space space =
            parts_[0].operand.pointee_space == Space::User ? Space::User : Space::Any;
        Expr same = expr::constant(1);
        for (size_t at = text.size() + 1; at-- > 0;)
            same = expr::select(expr::binary(Op::Equal, expr::load(expr::plus(start, at), 1, space),
                                             static_cast<u8>(text[at])),
                                same, expr::constant(0));
        return finished(
            integer({expression_.root_name == "==" ? same : expr::binary(Op::Equal, same, 0)}));
    }

    Operand operation() {
        const std::string& sign = expression_.root_name;
        for (const size_t side : {0U, 1U})
            if ((sign == "==" || sign == "!=") && expression_.operands[side].is_bare(Root::Text))
                return string_comparison(side);
        gather(expression_.operands);
        std::vector<Number> numbers;
        numbers.reserve(parts_.size());
        for (const OperandEditor& part : parts_)
            numbers.push_back(number_of(part));
        const bool moves = numbers.size() == 2 && (sign == "+" || sign == "-");
        if (moves && is_pointer(0) && is_pointer(1) && sign == "-")
            return finished(integer(promoted(
                expr::binary(Op::DivideSigned,
                             expr::binary(Op::Subtract, numbers[0].value, numbers[1].value),
                             stride(0)),
                64, true)));
        if (const size_t base = is_pointer(0) ? 0 : 1;
            moves && is_pointer(0) != is_pointer(1) && (base == 0 || sign == "+"))
            return like_pointer(
                base, expr::binary(sign == "+" ? Op::Add : Op::Subtract, numbers[base].value,
                                   expr::binary(Op::Multiply,
                                                whole_value(numbers[1 - base], context_.warnings),
                                                stride(base))));
        const Number result = apply_operator(sign, span_, numbers, context_.warnings);
        if (numbers.size() == 3 && (is_pointer(1) || is_pointer(2)))
            return like_pointer(is_pointer(1) ? 1 : 2, result.value);
        return finished(integer(result));
    }

    Expr filled_in(const Expr& tree) {
        if (tree->op == Op::Payload)
            return number_of(parts_[tree->value]).value;
        if (tree->operands.empty())
            return tree;
        std::vector<Expr> operands;
        for (const Expr& operand : tree->operands)
            operands.push_back(filled_in(operand));
        return tree->op == Op::Load && context_.space == Space::User
                   ? expr::load(operands[0], tree->value, Space::User)
                   : expr::with_operands(*tree, std::move(operands));
    }

    Operand translation() {
        gather(expression_.operands);
        return finished({.type = context_.types.raw_word(),
                         .storage = value_storage(filled_in(expression_.translation)),
                         .pointee_space = space_});
    }

    const ArgumentSpec& expression_;
    const AccessContext& context_;
    Space space_;
    Span span_;
    std::deque<OperandEditor> parts_;
    Moment moment_ = Moment::Any;
    Reason lack_; // why a part is unavailable
};

bool follows_pointer(const ArgumentSpec& expression) {
    const auto reads = [](const Step& step) {
        return step.kind != Step::Kind::Cast && step.kind != Step::Kind::MarkUser;
    };
    const Format::Kind format = expression.format.kind;
    return std::ranges::any_of(expression.steps, reads) || expression.format.count != 0 ||
           format == Format::Kind::String || format == Format::Kind::UserString ||
           format == Format::Kind::Path;
}

// Makes a value of the entry usable at the return.
void save_for_return(OperandEditor& value, Span span, const AccessContext& context) {
    value.need_scalar(span);
    Reading kept = value.scalar();
    if (kept.value && kept.value->can_fail)
        kept.value = expr::select(
            context.save(expr::binary(Op::Or, expr::binary(Op::And, kept.value, 0), 1)),
            context.save(kept.value), expr::failure());
    else if (kept.value)
        kept.value = context.save(kept.value);
    const std::optional<Number> number = value.operand.number;
    value.become(value.operand.type, kept);
    value.operand.number = number;
    value.operand.moment = Moment::Return;
}

void defer_to_return(OperandEditor& root, const ArgumentSpec& expression,
                     const AccessContext& context) {
    if (!follows_pointer(expression))
        fail_at(
            expression.span,
            fmt::format(
                "@return reads what a pointer points at, and '{}' itself is known only on entry",
                context.spec.text.substr(expression.body.begin, expression.body.size)),
            "remove it to get the value on entry, or probe the line that returns");
    if (root.operand.type->size != 8 || !root.operand.type->is_scalar())
        fail_at(expression.span,
                fmt::format("@return needs a pointer, not '{}'", root.operand.type->name),
                "remove it to get the value on entry");
    save_for_return(root, expression.span, context);
}

} // namespace

Moment bring_together(const std::vector<Operand*>& operands, Span span,
                      const AccessContext& context) {
    Moment latest = Moment::Any;
    for (const Operand* operand : operands)
        latest = std::max(latest, operand->moment);
    for (Operand* operand : operands)
        if (operand->moment == Moment::Entry && latest == Moment::Return) {
            OperandEditor early(*operand, context);
            save_for_return(early, span, context);
            *operand = early.operand;
        }
    return latest;
}

Operand operand_of(const ArgumentSpec& expression, const AccessContext& context,
                   Space pointee_space) {
    if (expression.user)
        pointee_space = Space::User;
    else if (expression.in_any_space && pointee_space == Space::Kernel)
        pointee_space = Space::Any;
    OperandEditor value(RootFinder(expression, context, pointee_space).find(), context);
    value.searches_members = expression.searches_members;
    if (expression.at_return && value.operand.moment == Moment::Entry)
        defer_to_return(value, expression, context);
    for (auto step = expression.steps.begin(); step != expression.steps.end(); ++step)
        if (step->kind == Step::Kind::AddressOf && step + 1 != expression.steps.end() &&
            step[1].kind == Step::Kind::RawLoad && value.take_bytes(step[1].number))
            ++step;
        else
            value.apply(*step);
    return std::move(value.operand);
}

Operand inner_operand(const ArgumentSpec& expression, const AccessContext& context,
                      Space pointee_space) {
    OperandEditor value(operand_of(expression, context, pointee_space), context);
    switch (expression.format.kind) {
    case Format::Kind::Natural: break;
    case Format::Kind::Unsigned:
    case Format::Kind::Signed:
    case Format::Kind::Hex:
    case Format::Kind::Bitfield:
    case Format::Kind::BigEndian: value.convert(expression.format); break;
    case Format::Kind::UserString: value.operand.pointee_space = Space::User; [[fallthrough]];
    case Format::Kind::String:
        if (value.operand.is_untyped)
            value.take_address(expression.span);
        break;
    default:
        fail_at(expression.format.span, "this type says how to print a whole argument",
                "move it to the end, or remove it");
    }
    return std::move(value.operand);
}

} // namespace probec
