// Gives an expression its type and its storage at one site.
#pragma once

#include "common/model/arithmetic.h"
#include "probes/locations/scope.h"
#include "probes/spec/spec.h"

#include <functional>

namespace probec {

class KernelNames;

// At a return site, when a value is read.
enum class Moment : u8 { Any, Entry, Return };

struct Operand {
    const Type* type = nullptr;
    Storage storage;
    Moment moment = Moment::Any;
    u64 bit_size = 0; // of a bitfield
    bool is_untyped =
        false; // raw memory (@symbol or +8(%di)), whose width the user's :TYPE decides
    Space pointee_space = Space::Kernel;
    std::optional<Number> number; // if it is a literal or an operator's result
    std::string found_as;
    bool is_computed = false; // by the user's operators, and not only by DWARF's
};

// Thrown for a variable or symbol that the site does not have.
struct UnknownName : std::exception {
    explicit UnknownName(ArgumentSpec own) : leaf(std::move(own)) {}
    ArgumentSpec leaf;
};

// Thrown for what may be a macro or an inline function, until the spec's macros are expanded.
struct NeedsMacros : std::exception {};

struct AccessContext {
    const Spec& spec;
    Scope& scope;
    Space space = Space::Kernel; // of the probed code
    u64 string_bytes = 0;
    TypeStore& types;
    KernelNames& names;
    std::vector<Diagnostic>& warnings;
    // Locates a root that names something: a variable, a register, a symbol, $retval and so on.
    std::function<std::optional<Operand>(const ArgumentSpec&)> find;
    // At a return site, keeps a value from the entry. What is kept is 0 if the value fails.
    std::function<Expr(const Expr&)> save;
};

// The expression's value before its format. A step that the types do not allow throws Error.
// `pointee_space` is where pointers point, unless the expression says otherwise.
Operand operand_of(const ArgumentSpec& expression, const AccessContext& context,
                   Space pointee_space);

// The same for a part of a larger expression, converted by its format.

Operand inner_operand(const ArgumentSpec& expression, const AccessContext& context,
                      Space pointee_space);
// Gives the moment at which all can be used. If they differ, those of the entry are saved.
Moment bring_together(const std::vector<Operand*>& operands, Span span,
                      const AccessContext& context);

// An operand, with the conversions of C.
class OperandEditor {
public:
    OperandEditor(Operand own, const AccessContext& context)
        : operand(std::move(own)), context_(context) {}

    void apply(const Step& step);
    // +8(&variable) of a variable that has no address, because it is in registers. False for
    // others.
    bool take_bytes(i64 offset);
    void index(i64 number, Span span);
    void take_address(Span span);
    void decay(Span span);
    // Fails unless it is, or decays to, an integer or a pointer.
    void need_scalar(Span span);
    // Applies a format such as :u8 or :x32[4], apart from the choice of hex.
    void convert(const Format& format);

    void become(const Type* type, Storage storage);
    void become(const Type* type, const Reading& reading);
    // The value, extended to 64 bits.
    [[nodiscard]] Reading scalar() const;
    // The same for an operator, which would hide from capture() what DWARF describes wrongly.
    [[nodiscard]] Reading trusted_scalar() const;
    [[nodiscard]] const Type* complete(const Type* type, Span span) const;
    [[nodiscard]] const Type* type_called(const TypeName& name, Span span) const;
    // Takes a path such as "se.run_node". Nothing if the record lacks it.
    [[nodiscard]] std::optional<Member> member_at(const Type& record, std::string_view path,
                                                  Span span) const;

    Operand operand;
    bool searches_members = false;

private:
    void index_by(const Step& step);
    void select(const Step& step);
    bool enter_virtual_base(const Type& record, const Step& step);
    std::optional<Member> member_by_macro(const Type& record, const Step& step);
    void adjust_for_inheritance(const Type& wanted, Span span);
    void cast(const Step& step);
    void take_container(const Step& step);

    const AccessContext& context_;
};

} // namespace probec
