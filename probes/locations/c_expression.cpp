#include "probes/locations/c_expression.h"

#include "common/base/text.h"
#include "common/model/errno_names.h"
#include "probes/code/store_order.h"
#include "probes/locations/operand.h"
#include "probes/locations/parameters.h"
#include "probes/names/expanded_source.h"
#include "probes/names/kernel_names.h"
#include "probes/sites/dropped_stores.h"
#include "probes/sites/source_effects.h"
#include "probes/spec/literals.h"

#include <algorithm>

namespace probec {
namespace {

constexpr int deepest_expression = 100;
constexpr int most_calls = 32;

struct NotUnderstood : std::exception {};

void require(bool condition) {
    if (!condition)
        throw NotUnderstood();
}

// As a static assertion, or a check that the config has switched off.
bool does_nothing(const Statement& statement) {
    if (statement.kind == Statement::Kind::Block || is_do_while_zero(statement))
        return std::ranges::all_of(statement.children, does_nothing);
    return statement.tokens.empty() || statement.tokens[0] == "_Static_assert" ||
           !has_side_effects(statement.tokens);
}

class CExpression {
public:
    CExpression(Tokens text, bool is_expanded, const Candidate& statement, const Recovery& recovery,
                const Bindings& bindings)
        : text_(text), is_expanded_(is_expanded), is_in_callee_(bindings.callee.has_value()),
          function_(*statement.function), image_(function_.image), unit_(function_.unit),
          scope_(scope_at(image_, statement, expr::reg(image_.arch().program_counter), &recovery)),
          context_{spec_, *scope_, image_.space(), 0, types_, recovery.names, warnings_} {
        for (const auto& [name, own] : bindings.variables)
            bound_.emplace_back(name, variable(name, own, true));
    }

    SourceValue read_as(const Type& type) {
        Value whole = choice();
        require(at_ == text_.size());
        Storage storage = passed(std::move(whole), &type).operand.storage;
        const auto may_differ = [&](const Piece& piece) {
            return piece.expression && uses(piece.expression, Op::Load);
        };
        for (const Tokens statement : skipped_)
            require(std::ranges::none_of(storage, may_differ) &&
                    std::ranges::none_of(
                        used_, [&](std::string_view name) { return may_change(statement, name); }));
        return {std::move(storage), used_, loads_, !skipped_.empty()};
    }

private:
    struct Value {
        Operand operand;
        bool is_local = false; // a variable by its name
        Lvalue place;          // by which the source would assign it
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
    [[nodiscard]] Value variable(std::string_view name, const Variable& found,
                                 bool is_local) const {
        // To the source, a per-CPU variable's address is not that of this CPU's copy.
        require(std::ranges::none_of(found.storage, [](const Piece& piece) {
            return piece.kind == Piece::Kind::Memory && uses(piece.expression, Op::Cpu);
        }));
        return {{.type = found.type, .storage = found.storage, .pointee_space = image_.space()},
                is_local,
                {Lvalue::Kind::Variable, name}};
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
                loads_.push_back({load, value.place.kind, std::string(value.place.name)});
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

    // As an argument, an initialiser or a result.
    Value passed(Value value, const Type* type) {
        if (!type->is_record())
            return converted(std::move(value), type);
        Operand& own = value.operand;
        require(own.type->is_record() && own.type->size == type->size);
        if (address_of(own.storage).value)
            own.storage = missing(Reason::OptimisedOut);
        return value;
    }

    // Names

    [[nodiscard]] const Value* bound(std::string_view name) const {
        const auto found = std::find_if(bound_.rbegin(), bound_.rend(),
                                        [&](const auto& one) { return one.first == name; });
        return found != bound_.rend() ? &found->second : nullptr;
    }

    std::optional<Die> declared(std::string_view name, std::initializer_list<int> tags) const {
        for (const Die entry : unit_.declarations_of(name))
            if (std::ranges::count(tags, tag_of(entry)) != 0)
                return entry;
        return std::nullopt;
    }

    const std::optional<Variable>& local(std::string_view name) {
        const auto [known, is_new] = locals_.try_emplace(is_in_callee_ ? "" : name);
        if (is_new && !is_in_callee_)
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
        require(is_identifier(name));
        if (accept("(")) {
            require(is_expanded_ && bound(name) == nullptr && !local(name));
            return name.starts_with("__builtin_") ? built_in(name) : call(name);
        }
        if (const Value* own = bound(name))
            return *own;
        if (const auto& own = local(name)) {
            used_.push_back(name);
            return variable(name, *own, true);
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
        return variable(name, *global, false);
    }

    // Types

    void skip_qualifiers() {
        for (;;)
            if (is_one_of(peek(), {"const", "__const", "restrict", "__restrict", "__extension__"}))
                at_++;
            else if (peek() == "__attribute__" &&
                     is_one_of(peek(3), {"unused", "__unused__", "btf_type_tag"}))
                at_ = std::max(past_brackets(text_, at_ + 1), at_ + 1);
            else
                return;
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
        if (is_one_of(word, {"typeof", "__typeof__", "__typeof", "__typeof_unqual__"})) {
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
        } else if (is_identifier(word) && bound(word) == nullptr && !local(word)) {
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
        const size_t skipped = skipped_.size();
        const Type* type = bracketed_type();
        if (type == nullptr) {
            require(peek() != "NULL" && peek(1) != "NULL");
            type = unary().operand.type;
        }
        loads_.resize(loads);
        used_.resize(used);
        skipped_.resize(skipped);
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

    static Lvalue element_place(const Lvalue& base) {
        return {base.kind == Lvalue::Kind::Member ? base.kind : Lvalue::Kind::Element, base.name};
    }

    Value pointed_at(Value pointer) {
        const Lvalue place = element_place(pointer.place);
        OperandEditor object = loaded(std::move(pointer));
        object.index(0, {});
        return {.operand = object.operand, .place = place};
    }

    [[nodiscard]] Value member_of(const Value& record, std::string_view name) const {
        OperandEditor part = editor(record.operand);
        const auto member = part.member_at(*record.operand.type, name, {});
        if (!member)
            throw NotUnderstood();
        part.become(member->type, slice(part.operand.storage, member->bit_offset));
        part.operand.bit_size = member->bit_size;
        return {.operand = part.operand, .place = {Lvalue::Kind::Member, name}};
    }

    Value element_of(const Value& base, Value index) {
        OperandEditor element = editor(base.operand);
        const Expr number = editor(index.operand).scalar().value;
        // An array may be in registers.
        if (base.operand.type->kind != Type::Kind::Array ||
            address_of(base.operand.storage).value || !index.operand.type->is_scalar() || !number ||
            !constant_of(number)) {
            Value pointer = operation("+", {base, std::move(index)});
            pointer.place = base.place;
            return pointed_at(std::move(pointer));
        }
        element.index(static_cast<i64>(number->value), {});
        return {.operand = element.operand, .place = element_place(base.place)};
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

    // Calls and blocks

    Value built_in(std::string_view name) {
        const u64 bits = name.starts_with("__builtin_bswap")
                             ? parse_number(name.substr(name.size() - 2)).value_or(0)
                             : 0;
        require(bits != 0 || name == "__builtin_expect");
        const Type* type = bits != 0 ? types_.integer(bits / 8, false) : types_.integer(8, true);
        Value first = converted(choice_up_to(bits != 0 ? ")" : ","), type);
        if (bits == 0) {
            choice_up_to(")");
            return first;
        }
        const Reading number = loaded(std::move(first)).trusted_scalar();
        return made(type, {number.value ? expr::swap_bytes(number.value, bits / 8) : nullptr,
                           number.reason});
    }

    // For one of several ways in which an expression may have been compiled.
    void agree(std::vector<Value>& earlier, Value own) const {
        if (!earlier.empty()) {
            const Type& one = *earlier[0].operand.type;
            const Type& other = *own.operand.type;
            const Expr first = editor(earlier[0].operand).scalar().value;
            const Expr second = editor(own.operand).scalar().value;
            require(one.is_scalar() && one.kind == other.kind && one.size == other.size &&
                    one.is_signed == other.is_signed &&
                    (one.kind != Type::Kind::Pointer || same_layout(*one.target, *other.target)) &&
                    (first && second ? equal(first, second) : first == second));
        }
        earlier.push_back(std::move(own));
    }

    // Types have no qualifiers here, so the choices must differ in nothing else.
    Value generic_selection() {
        require(accept("("));
        choice_up_to(",");
        std::vector<Value> agreed;
        do {
            require((accept("default") || type_name() != nullptr) && accept(":"));
            agree(agreed, choice());
        } while (accept(","));
        require(accept(")"));
        return agreed[0];
    }

    // Of an inline function whose body is a block as below.
    Value call(std::string_view name) {
        const auto callee = inline_function(unit_, name);
        const auto source = callee ? FunctionSource::of(function_, *callee) : std::nullopt;
        if (!callee || !source || ++calls_ > most_calls)
            throw NotUnderstood();
        std::vector<std::pair<std::string_view, Value>> arguments;
        for (const Die parameter : parameters_of(*callee)) {
            require(arguments.empty() || accept(","));
            arguments.emplace_back(name_of(parameter),
                                   passed(choice(), image_.types().type_of(parameter)));
        }
        require(accept(")"));
        const auto caller = std::tuple(text_, at_, bound_, is_in_callee_);
        std::vector<Value> results;
        for (Expansion& body : ExpandedSource(function_, *callee, context_.names.macros())
                                   .expansions_of(source->body())) {
            std::tie(text_, at_, bound_, is_in_callee_) =
                std::tuple(Tokens(bodies_.emplace_back(std::move(body))), 0, arguments, true);
            agree(results, block(image_.types().type_of(*callee)));
        }
        std::tie(text_, at_, bound_, is_in_callee_) = caller;
        require(!results.empty());
        return results[0];
    }

    // Of one variable, with its value. False, with no move, for any other statement.
    bool declaration() {
        const size_t start = at_;
        skip_qualifiers();
        const bool is_inferred = accept("__auto_type");
        const Type* type = is_inferred ? nullptr : type_name();
        if (type == nullptr && !is_inferred) {
            at_ = start;
            return false;
        }
        const std::string_view name = take();
        require(accept("="));
        Value value = choice_up_to(";");
        bound_.emplace_back(name, is_inferred ? passed(value, value.operand.type)
                                              : passed(std::move(value), type));
        return true;
    }

    // A function's body, with the type of its `result`, or else a statement expression.
    Value block(const Type* result) {
        const Statement whole = parse_statement(text_.subspan(at_));
        require(whole.kind == Statement::Kind::Block && whole.tokens.back() == "}");
        Value value = value_after(whole.children, result);
        at_ = static_cast<size_t>(&whole.tokens.back() - text_.data()) + 1;
        return value;
    }

    // Declarations, checks and early returns, and last the value.
    Value value_after(std::span<const Statement> statements, const Type* result) {
        require(!statements.empty() && !statements[0].tokens.empty() &&
                ++depth_ <= deepest_expression);
        const size_t outer = bound_.size();
        Value value = value_from(statements[0], statements.subspan(1), result);
        bound_.resize(outer);
        depth_--;
        return value;
    }

    Value value_from(const Statement& first, std::span<const Statement> rest, const Type* result) {
        using enum Statement::Kind;
        at_ = static_cast<size_t>(first.tokens.data() - text_.data());
        if (result != nullptr && first.kind == If && ends_with_jump(first.children[0])) {
            require(accept("if") && accept("("));
            const Value condition = choice_up_to(")");
            const std::span<const Statement> branches = first.children;
            return converted(
                operation("?",
                          {condition, value_after(branches.first(1), result),
                           value_after(branches.size() > 1 ? branches.last(1) : rest, result)}),
                result);
        }
        if (rest.empty() && first.kind == Block)
            return value_after(first.children, result);
        if (rest.empty()) {
            require(result == nullptr || accept("return"));
            const Value value = choice_up_to(";");
            return result != nullptr ? passed(value, result) : value;
        }
        if (first.kind != Simple || !declaration())
            skip(first);
        return value_after(rest, result);
    }

    void skip(const Statement& statement) {
        require(statement.kind != Statement::Kind::Label && declared_names(statement).empty() &&
                std::ranges::none_of(statement.tokens, is_jump) &&
                std::ranges::none_of(bound_, [&](const auto& variable) {
                    return may_change(statement.tokens, variable.first);
                }));
        if (!does_nothing(statement))
            skipped_.push_back(statement.tokens);
    }

    // The grammar

    Value choice() {
        Value condition = binary(1);
        if (!accept("?"))
            return condition;
        require(++depth_ <= deepest_expression);
        Value chosen =
            operation("?", {condition, accept(":") ? condition : choice_up_to(":"), choice()});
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
                value = element_of(value, choice_up_to("]"));
            else
                return value;
        }
    }

    Value primary() {
        const std::string_view word = take();
        if (const auto literal = literal_of(word))
            return integer(expr::constant(literal->number), literal->literal);
        if (word == "(" && peek() == "{" && is_expanded_) {
            const Value value = block(nullptr);
            require(accept(")"));
            return passed(value, value.operand.type);
        }
        if (word == "(")
            return choice_up_to(")");
        if (word == "_Generic")
            return generic_selection();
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
    bool is_expanded_; // so that a call is not a macro's use
    bool is_in_callee_;
    int depth_ = 0;
    int calls_ = 0;
    std::deque<Expansion> bodies_;                          // of the callees
    std::vector<std::pair<std::string_view, Value>> bound_; // their variables, and those of blocks
    std::vector<Tokens> skipped_;                           // statements that may change memory
    const Function& function_;
    Image& image_;
    const Unit& unit_;
    std::unique_ptr<Scope> scope_;
    Spec spec_;
    TypeStore types_;
    std::vector<Diagnostic> warnings_;
    AccessContext context_;
    std::map<std::string_view, std::optional<Variable>> locals_; // a cache
    std::vector<std::string_view> used_;                         // of those
    std::vector<SourceLoad> loads_;
};

std::optional<SourceValue> evaluate(Tokens text, bool is_expanded, const Type& type,
                                    const Candidate& statement, const Recovery& recovery,
                                    const Bindings& bindings) try {
    return CExpression(text, is_expanded, statement, recovery, bindings).read_as(type);
} catch (const NotUnderstood&) {
    return std::nullopt;
} catch (const Error&) {
    return std::nullopt;
} catch (const ValueUnavailable& unavailable) {
    return SourceValue{missing(unavailable.reason)};
}

} // namespace

bool SourceValue::may_lack_a_store(const Candidate& at) const {
    return std::ranges::any_of(loads, [&](const SourceLoad& one) {
        return may_read_dropped_store(at, one.load) ||
               (!one.name.empty() && may_lack_store(at, {one.kind, one.name}, one.load));
    });
}

std::optional<SourceValue> value_of_plain(Tokens text, const Type& type, const Candidate& statement,
                                          const Recovery& recovery, const Bindings& bindings) {
    return evaluate(text, false, type, statement, recovery, bindings);
}

std::optional<SourceValue> value_of_expanded(Tokens text, const Type& type,
                                             const Candidate& statement, const Recovery& recovery,
                                             const Bindings& bindings) {
    return evaluate(text, true, type, statement, recovery, bindings);
}

std::optional<SourceValue> value_of(Tokens text, const Type& type, const Candidate& statement,
                                    const Recovery& recovery, const Bindings& bindings) {
    const Function& function = *statement.function;
    const Die owner = bindings.callee.value_or(function.instances[statement.instance].die);
    const auto source = FunctionSource::of(function, owner);
    if (!source || text.empty())
        return std::nullopt;
    // The headers are read only if the text is not understood without them.
    if (std::ranges::none_of(
            text, [&](const Token& token) { return source->file().macros().contains(token.text); }))
        if (auto found = value_of_plain(text, type, statement, recovery, bindings))
            return found;
    const std::vector<Expansion> all =
        ExpandedSource(function, owner, recovery.names.macros()).expansions_of(text);
    std::optional<SourceValue> agreed;
    for (const Expansion& one : all) {
        auto own = value_of_expanded(one, type, statement, recovery, bindings);
        if (!own || (agreed && !are_same_value(agreed->storage, own->storage)))
            return std::nullopt;
        agreed = std::move(own);
    }
    return agreed;
}

} // namespace probec
