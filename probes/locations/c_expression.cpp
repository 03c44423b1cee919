#include "probes/locations/c_expression.h"

#include "common/base/text.h"
#include "common/model/errno_names.h"
#include "probes/locations/operand.h"
#include "probes/spec/literals.h"

#include <algorithm>

namespace probec {
namespace {

constexpr int deepest_expression = 100;

struct NotUnderstood : std::exception {};

void require(bool condition) {
    if (!condition)
        throw NotUnderstood();
}

class CExpression {
public:
    CExpression(Tokens text, const Candidate& statement, const Recovery& recovery)
        : text_(text), image_(statement.function->image), unit_(statement.function->unit),
          scope_(scope_at(image_, statement, expr::reg(image_.arch().program_counter), &recovery)),
          context_{spec_, *scope_, image_.space(), 0, types_, recovery.names, warnings_} {}

    SourceValue read_as(const Type& type) {
        Value whole = choice();
        require(at_ == text_.size());
        if (!type.is_record())
            return {converted(std::move(whole), &type).operand.storage, used_, loads_};
        const Operand& own = whole.operand;
        require(own.type->is_record() && own.type->size == type.size);
        return {address_of(own.storage).value ? missing(Reason::OptimisedOut) : own.storage, used_,
                loads_};
    }

private:
    struct Value {
        Operand operand;
        bool is_local = false; // a variable by its name
    };

    [[nodiscard]] std::string_view peek(size_t ahead = 0) const {
        return at_ + ahead < text_.size() ? text_[at_ + ahead].text : "";
    }
    std::string_view take() {
        require(at_ < text_.size());
        return text_[at_++].text;
    }
    bool accept(std::string_view word) {
        const bool is_next = peek() == word;
        at_ += is_next ? 1 : 0;
        return is_next;
    }

    [[nodiscard]] OperandEditor editor(Operand operand) const {
        return {std::move(operand), context_};
    }

    [[nodiscard]] Value made(const Type* type, const Reading& reading) const {
        return {{.type = type,
                 .storage = reading.value ? value_storage(reading.value) : missing(reading.reason),
                 .pointee_space = image_.space(),
                 .is_computed = true}};
    }
    Value integer(const Expr& value, IntegerType type) {
        return made(types_.integer(type.is_long ? 8 : 4, !type.is_unsigned), {value});
    }
    [[nodiscard]] Value variable(const Variable& found, bool is_local) const {
        // To the source, a per-CPU variable's address is not that of this CPU's copy.
        require(std::ranges::none_of(found.storage, [](const Piece& piece) {
            return piece.kind == Piece::Kind::Memory && uses(piece.expression, Op::Cpu);
        }));
        return {{.type = found.type, .storage = found.storage, .pointee_space = image_.space()},
                is_local};
    }

    // Reads a scalar. An array becomes a pointer.
    OperandEditor loaded(Value value) {
        OperandEditor scalar = editor(std::move(value.operand));
        scalar.need_scalar({});
        const Operand& own = scalar.operand;
        require(own.type->size <= 8 && own.bit_size <= 32);
        if (own.storage[0].kind == Piece::Kind::Memory && !value.is_local) {
            require(own.type->kind == Type::Kind::Pointer ||
                    own.type->name.find("volatile") == npos);
            if (const Expr load = scalar.scalar().value)
                loads_.push_back(load);
        }
        return scalar;
    }

    Value converted(Value value, const Type* type) {
        require(type->is_scalar() && type->kind != Type::Kind::Float && type->size <= 8);
        Reading number = loaded(std::move(value)).trusted_scalar();
        if (number.value && type->kind == Type::Kind::Bool)
            number.value = expr::binary(Op::NotEqual, number.value, 0);
        return made(type, number);
    }

    // Names

    std::optional<Die> declared(std::string_view name, std::initializer_list<int> tags) const {
        for (const Die entry : unit_.declarations_of(name))
            if (std::ranges::count(tags, tag_of(entry)) != 0)
                return entry;
        return std::nullopt;
    }

    const std::optional<Variable>& local(std::string_view name) {
        const auto [known, is_new] = locals_.try_emplace(name);
        if (is_new)
            known->second = scope_->local(std::string(name));
        return known->second;
    }

    Value enumerator(Die enumeration, std::string_view name) {
        const Type* type = image_.types().type(enumeration);
        const auto found = std::ranges::find(*type->enumerators, name, &Enumerator::name);
        require(found != type->enumerators->end());
        const auto fits_int = [&](const Enumerator& one) {
            return extend_bits(one.value, 32, true) == one.value &&
                   (type->is_signed || one.value >> 63 == 0);
        };
        // Otherwise its type depends on the compiler's version, which matters to an operator.
        const bool is_int = std::ranges::all_of(*type->enumerators, fits_int);
        require(is_int || text_.size() == 1);
        return integer(expr::constant(found->value), {.is_long = !is_int});
    }

    // In a program, a function's address may be that of a stub.
    Value function_address(Die function) {
        const std::string name = name_of(function);
        const auto symbols = image_.symbols().named(name);
        require(!image_.is_program() && symbols.size() == 1 &&
                (has_flag(function, DW_AT_external) ||
                 covers(ranges_of(unit_.root), symbols[0]->address)));
        return made(types_.pointer_to(types_.built_in("void")),
                    {scope_->symbol_address(name).value_or(nullptr), Reason::OptimisedOut});
    }

    Value named(std::string_view name) {
        if (name == "get_current" && !image_.is_program() && accept("(") && accept(")"))
            name = "current";
        require(is_identifier(name) && peek() != "(");
        if (const auto& own = local(name)) {
            used_.push_back(name);
            return variable(*own, true);
        }
        if (name == "true" || name == "false" || name == "NULL")
            return integer(expr::constant(name == "true"), {});
        if (const Type* task = name == "current" && !image_.is_program()
                                   ? scope_->type_named("struct task_struct")
                                   : nullptr)
            return made(types_.pointer_to(task), {expr::task()});
        const auto entry =
            declared(name, {DW_TAG_variable, DW_TAG_enumeration_type, DW_TAG_subprogram});
        if (const auto number = entry ? std::nullopt : errno_number(std::string(name)))
            return integer(expr::constant(*number), {});
        if (entry && tag_of(*entry) == DW_TAG_subprogram)
            return function_address(*entry);
        if (entry && tag_of(*entry) == DW_TAG_enumeration_type && name != name_of(*entry))
            return enumerator(*entry, name);
        const auto global = entry ? scope_->global(std::string(name), "") : std::nullopt;
        if (!global || !global->foreign_file.empty())
            throw NotUnderstood();
        return variable(*global, false);
    }

    // Types

    void skip_qualifiers() {
        while (is_one_of(peek(), {"const", "__const", "restrict", "__restrict", "__extension__"}))
            at_++;
    }

    const Type* basic_type() {
        std::string name;
        for (; is_one_of(peek(), {"void", "char", "short", "int", "long", "signed", "unsigned"});
             skip_qualifiers())
            name += (name.empty() ? "" : " ") + std::string(take());
        if (name != "char")
            return name.empty() ? nullptr : types_.built_in(name);
        const auto own = declared(name, {DW_TAG_base_type}); // whose sign depends on the flags
        require(own.has_value());
        return own ? image_.types().type(*own) : nullptr;
    }

    // Null, with no move but past qualifiers, if no type is next.
    const Type* type_specifier() {
        skip_qualifiers();
        const std::string_view word = peek();
        if (is_one_of(word, {"typeof", "__typeof__", "__typeof"})) {
            at_++;
            return type_of_operand();
        }
        if (const Type* basic = basic_type())
            return basic;
        std::optional<Die> entry;
        if (is_one_of(word, {"struct", "union", "enum"})) {
            at_++;
            entry = declared(peek(),
                             {DW_TAG_structure_type, DW_TAG_union_type, DW_TAG_enumeration_type});
            require(entry && peek() == name_of(*entry));
        } else if (is_identifier(word) && !local(word)) {
            entry = declared(word, {DW_TAG_typedef, DW_TAG_base_type});
        }
        at_ += entry ? 1U : 0U;
        return entry ? image_.types().type(*entry) : nullptr;
    }

    const Type* type_name() {
        const Type* type = type_specifier();
        for (skip_qualifiers(); type != nullptr && accept("*"); skip_qualifiers())
            type = types_.pointer_to(type);
        return type;
    }

    // Null, with no move, unless a type in brackets is next.
    const Type* bracketed_type() {
        const size_t start = at_;
        const Type* type = accept("(") ? type_name() : nullptr;
        require(type == nullptr || accept(")"));
        if (type == nullptr)
            at_ = start;
        return type;
    }

    // Of sizeof or typeof, which is not evaluated.
    const Type* type_of_operand() {
        const size_t loads = loads_.size();
        const size_t used = used_.size();
        const Type* type = bracketed_type();
        if (type == nullptr) {
            require(peek() != "NULL" && peek(1) != "NULL");
            type = unary().operand.type;
        }
        loads_.resize(loads);
        used_.resize(used);
        return type;
    }

    u64 size_of(const Type* type) const {
        const u64 size = type->kind == Type::Kind::Void ? 1 : editor({}).complete(type, {})->size;
        require(size != 0);
        return size;
    }

    // The `type, member)` that ends offsetof and container_of.
    std::pair<const Type*, u64> member_offset() {
        const Type* record = type_name();
        require(record != nullptr && accept(","));
        std::string path;
        while (!accept(")"))
            path += take();
        const auto member = editor({}).member_at(*record, path, {});
        if (!member)
            throw NotUnderstood();
        return {record, member->bit_offset / 8};
    }

    // Operators

    Value pointed_at(Value pointer) {
        OperandEditor object = loaded(std::move(pointer));
        object.index(0, {});
        return {object.operand};
    }

    [[nodiscard]] Value member_of(const Value& record, std::string_view name) const {
        OperandEditor part = editor(record.operand);
        const auto member = part.member_at(*record.operand.type, name, {});
        if (!member)
            throw NotUnderstood();
        part.become(member->type, slice(part.operand.storage, member->bit_offset));
        part.operand.bit_size = member->bit_size;
        return {part.operand};
    }

    Value element_of(Value base, Value index) {
        OperandEditor element = editor(base.operand);
        const Expr number = editor(index.operand).scalar().value;
        // An array may be in registers.
        if (base.operand.type->kind != Type::Kind::Array ||
            address_of(base.operand.storage).value || !index.operand.type->is_scalar() || !number ||
            !constant_of(number))
            return pointed_at(operation("+", {std::move(base), std::move(index)}));
        element.index(static_cast<i64>(number->value), {});
        return {element.operand};
    }

    static Number in_type(const Number& number, IntegerType type) {
        const u64 bits = type.is_long ? 64 : 32;
        return promoted(expr::extend(number.value, bits, !type.is_unsigned), bits,
                        !type.is_unsigned);
    }

    // apply_operator() computes with 64 bits, and gives the type that C would have.
    static Number exactly(std::string_view sign, std::vector<Number> numbers) {
        std::vector<Diagnostic> unused;
        if (numbers.size() > 1 && !is_one_of(sign, {"<<", ">>", "&&", "||"})) {
            const std::span<Number> pair = std::span(numbers).last(2);
            const IntegerType common = common_type(pair[0].type, pair[1].type);
            for (Number& one : pair)
                one = in_type(one, common);
        }
        const Number result = apply_operator(sign, {}, numbers, unused);
        return in_type(result, result.type);
    }

    Value operation(std::string_view sign, std::vector<Value> operands) {
        std::vector<Number> numbers;
        std::vector<const Type*> pointers; // null for an integer
        Reason lack;
        for (Value& operand : operands) {
            const OperandEditor part = loaded(std::move(operand));
            const Operand& own = part.operand;
            const Reading reading = part.trusted_scalar();
            lack = reading.value ? lack : reading.reason;
            numbers.push_back(promoted(reading.value ? reading.value : expr::failure(),
                                       own.bit_size != 0 ? own.bit_size : own.type->size * 8,
                                       own.type->is_signed));
            pointers.push_back(own.type->kind == Type::Kind::Pointer ? own.type : nullptr);
        }
        const Type* pointer = nullptr;
        Number result;
        if (sign == "?") {
            require((pointers[1] == nullptr && pointers[2] == nullptr) ||
                    pointers[1] == pointers[2]);
            pointer = pointers[1];
        } else if (numbers.size() == 2 && is_one_of(sign, {"+", "-"})) {
            pointer = pointers[0] != nullptr ? pointers[0] : pointers[1];
        }
        if (pointer == nullptr || sign == "?") {
            result = exactly(sign, numbers);
        } else if (const Number size = literal_number(size_of(pointer->target), {true, false});
                   pointers[0] != nullptr && pointers[1] != nullptr) {
            result = exactly("/", {in_type(exactly(sign, numbers), size.type), size});
            pointer = nullptr;
        } else {
            Number& distance = numbers[pointers[0] != nullptr ? 1 : 0];
            distance = exactly("*", {distance, size});
            result = exactly(sign, numbers);
        }
        return made(pointer != nullptr ? pointer : integer(result.value, result.type).operand.type,
                    {lack ? nullptr : result.value, lack});
    }

    // The grammar

    Value choice() {
        Value condition = binary(1);
        if (!accept("?"))
            return condition;
        require(++depth_ <= deepest_expression);
        Value chosen = operation("?", {std::move(condition), choice_up_to(":"), choice()});
        depth_--;
        return chosen;
    }

    Value choice_up_to(std::string_view end) {
        Value value = choice();
        require(accept(end));
        return value;
    }

    Value binary(int lowest) {
        Value left = unary();
        while (precedence_of(peek()) >= lowest) {
            const std::string_view sign = take();
            left = operation(sign, {std::move(left), binary(precedence_of(sign) + 1)});
        }
        return left;
    }

    Value unary() {
        require(++depth_ <= deepest_expression);
        Value value = prefixed();
        depth_--;
        return value;
    }

    Value prefixed() {
        if (const Type* type = bracketed_type())
            return converted(unary(), type);
        if (is_one_of(peek(), {"-", "+", "~", "!"})) {
            const std::string_view sign = take();
            return operation(sign, {unary()});
        }
        if (accept("sizeof"))
            return integer(expr::constant(size_of(type_of_operand())), {true, true});
        if (accept("*"))
            return pointed_at(unary());
        if (!accept("&"))
            return postfix();
        const Value object = unary();
        require(!object.operand.is_computed || address_of(object.operand.storage).value ||
                object.operand.storage[0].kind == Piece::Kind::Missing);
        OperandEditor address = editor(object.operand);
        address.take_address({});
        return {address.operand};
    }

    Value postfix() {
        for (Value value = primary();;) {
            if (accept("->"))
                value = member_of(pointed_at(std::move(value)), take());
            else if (accept("."))
                value = member_of(value, take());
            else if (accept("["))
                value = element_of(std::move(value), choice_up_to("]"));
            else
                return value;
        }
    }

    Value primary() {
        const std::string_view word = take();
        if (const auto literal = literal_of(word))
            return integer(expr::constant(literal->number), literal->literal);
        if (word == "(")
            return choice_up_to(")");
        if (word == "__builtin_offsetof" && accept("("))
            return integer(expr::constant(member_offset().second), {true, true});
        if (word != "container_of" || image_.is_program() || !accept("("))
            return named(word);
        Reading address = loaded(choice_up_to(",")).trusted_scalar();
        const auto [record, offset] = member_offset();
        if (address.value)
            address.value = expr::plus(address.value, -offset);
        return made(types_.pointer_to(record), address);
    }

    Tokens text_;
    size_t at_ = 0;
    int depth_ = 0;
    Image& image_;
    const Unit& unit_;
    std::unique_ptr<Scope> scope_;
    Spec spec_;
    TypeStore types_;
    std::vector<Diagnostic> warnings_;
    AccessContext context_;
    std::map<std::string_view, std::optional<Variable>> locals_; // a cache
    std::vector<std::string_view> used_;                         // of those
    std::vector<Expr> loads_;
};

} // namespace

std::optional<SourceValue> value_of(Tokens text, const Type& type, const Candidate& statement,
                                    const Recovery& recovery) try {
    return CExpression(text, statement, recovery).read_as(type);
} catch (const NotUnderstood&) {
    return std::nullopt;
} catch (const Error&) {
    return std::nullopt;
} catch (const ValueUnavailable& unavailable) {
    return SourceValue{missing(unavailable.reason)};
}

} // namespace probec
