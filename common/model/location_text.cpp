#include "common/base/text.h"
#include "common/model/expr.h"
#include "common/model/site.h"

#include <fmt/core.h>

namespace probec {
namespace {

const char* symbol_of(Op op) {
    switch (op) {
    case Op::Subtract: return "-";
    case Op::Multiply: return "*";
    case Op::DivideSigned: return "s/";
    case Op::DivideUnsigned: return "/";
    case Op::ModuloUnsigned: return "%";
    case Op::And: return "&";
    case Op::Or: return "|";
    case Op::Xor: return "^";
    case Op::ShiftLeft: return "<<";
    case Op::ShiftRight: return ">>";
    case Op::ShiftRightSigned: return "s>>";
    case Op::Equal: return "==";
    case Op::NotEqual: return "!=";
    case Op::LessSigned: return "s<";
    case Op::LessUnsigned: return "<";
    default: return "+";
    }
}

const char* name_of(Space space) {
    return space == Space::User ? "user" : space == Space::Any ? "any" : "kernel";
}

bool is_small_negative(u64 value) {
    return value != 0 && -value <= 0x10000;
}

std::string number_text(u64 value) {
    if (value < 0x10000 || is_small_negative(value))
        return std::to_string(static_cast<i64>(value));
    return fmt::format("{:#x}", value);
}

std::string operand_text(const Expr& operand, const Arch& arch) {
    const std::string text = to_text(operand, arch);
    return operand->operands.size() > 1 ? '(' + text + ')' : text;
}

std::string kept_text(const Node& kept, const Arch& arch) {
    if ((kept.value & PROBEC_READ_ONCE) != 0)
        return fmt::format("passed({})", kept.keepers.at(0).place);
    std::vector<std::string> sources;
    for (const Keeper& keeper : kept.keepers)
        if (keeper.value->op != Op::Fail)
            sources.push_back(fmt::format("{} at {}", to_text(keeper.value, arch), keeper.place));
    return fmt::format("kept({})", join(sources, ", or "));
}

std::string chunk_text(const Chunk& chunk, const Arch& arch) {
    std::string value = to_text(chunk.value, arch);
    if (!chunk.memory)
        return value;
    const std::string size = counted(chunk.size, "byte");
    return fmt::format(
        "{} at {}[{}]",
        chunk.length ? fmt::format("{} of up to {}", to_text(chunk.length, arch), size) : size,
        name_of(*chunk.memory), value);
}

} // namespace

std::string to_text(const Expr& tree, const Arch& arch) {
    const auto operand = [&](size_t i) { return operand_text(tree->operands[i], arch); };
    switch (tree->op) {
    case Op::Constant: return number_text(tree->value);
    case Op::Register: return '%' + arch.find_register(tree->value)->name;
    case Op::Address:
        return fmt::format("address({}{}{:#x})", tree->base, tree->base.empty() ? "" : "+",
                           tree->value);
    case Op::Cpu: return "cpu";
    case Op::Task: return "task";
    case Op::Time: return "time";
    case Op::Context: return "record";
    case Op::Payload: return fmt::format("payload[{}]", tree->value);
    case Op::Saved: return fmt::format("saved{}", tree->value);
    case Op::ThreadPointer: return "thread_pointer";
    case Op::Section: return "section";
    case Op::Kept: return kept_text(*tree, arch);
    case Op::Fail: return "unavailable";
    case Op::Load:
        return fmt::format("{}{}[{}]", name_of(tree->space), tree->value * 8,
                           to_text(tree->operands[0], arch));
    case Op::Extend:
        return fmt::format("({}{}){}", tree->is_signed ? 's' : 'u', tree->value, operand(0));
    case Op::Select: return fmt::format("{} ? {} : {}", operand(0), operand(1), operand(2));
    default: break;
    }
    if (const auto right = constant_of(tree->operands[1]); right && tree->op == Op::Add)
        return operand(0) + (is_small_negative(*right) ? "" : "+") + operand(1);
    return fmt::format("{} {} {}", operand(0), symbol_of(tree->op), operand(1));
}

std::string to_text(const Location& location, const Arch& arch) {
    if (const auto* scalar = std::get_if<Expr>(&location))
        return to_text(*scalar, arch);
    if (const auto* string = std::get_if<StringAt>(&location); string != nullptr && string->path)
        return fmt::format("path of dentry {} on mount {}", to_text(string->address, arch),
                           to_text(string->path->mount, arch));
    if (const auto* string = std::get_if<StringAt>(&location))
        return fmt::format("string at {}[{}]", string->space ? name_of(*string->space) : "",
                           to_text(string->address, arch));
    if (std::holds_alternative<TaskName>(location))
        return "the current task's name";
    const auto& chunks = std::get<std::vector<Chunk>>(location);
    if (chunks.size() == 1)
        return chunk_text(chunks[0], arch);
    std::vector<std::string> parts;
    parts.reserve(chunks.size());
    for (const Chunk& chunk : chunks)
        parts.push_back(fmt::format("+{}: {}", chunk.offset, chunk_text(chunk, arch)));
    return '{' + join(parts, ", ") + '}';
}

} // namespace probec
