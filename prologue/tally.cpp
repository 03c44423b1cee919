#include "prologue/tally.h"

#include "prologue/condition.h"
#include "prologue/expr_compiler.h"

#include <fmt/core.h>

namespace probec {

std::vector<size_t> key_parts(const Tally& tally, const Site& site) {
    std::vector<size_t> parts;
    parts.reserve(tally.groups.size() + 1);
    for (const Term& group : tally.groups)
        parts.push_back(argument_index(site, group.argument));
    if (tally.value)
        parts.push_back(argument_index(site, tally.value->argument));
    return parts;
}

u64 key_part_size(const Argument& argument) {
    return argument.type->is_copied() ? round_up(argument.type->size, 8) : 8;
}

u64 key_size(const Tally& tally, const Site& site) {
    u64 size = 8;
    for (const size_t index : key_parts(tally, site))
        size += key_part_size(site.arguments[index]);
    return size;
}

void add_to_tally(Assembler& out, const Tally& tally, size_t number, const Site& site,
                  const PayloadLayout& layout, Reg base, i64 key_at) {
    const std::vector<size_t> parts = key_parts(tally, site);
    const ValueType& last = *site.arguments[parts.back()].type;
    if (tally.value && tally.kind != PROBEC_TALLY_COUNT &&
        (last.is_copied() || last.kind == ValueType::Kind::Float))
        fail_at(tally.value->span,
                fmt::format("{} needs an integer, not '{}'", option_of(tally.kind), last.name),
                "use --count, or name a member");
    out.set(R1, 0);
    for (size_t i = 0; i < parts.size(); i++) {
        out.load(R0, payload_register, static_cast<i64>(parts[i] / 64 * 8));
        out.compute(BPF_RSH, R0, static_cast<i64>(parts[i] % 64));
        out.compute(BPF_AND, R0, 1);
        out.compute(BPF_LSH, R0, static_cast<i64>(i));
        out.compute(BPF_OR, R1, R0);
    }
    out.store(base, key_at, R1);
    i64 at = key_at + 8;
    for (const size_t index : parts) {
        const Argument& part = site.arguments[index];
        const i64 end = at + static_cast<i64>(key_part_size(part));
        if (!part.type->is_copied()) {
            out.load(R0, payload_register, static_cast<i64>(layout.word_at(index)));
            out.store(base, at, R0);
        } else if (end != at) {
            out.clear(base, end - 8); // the padding
            out.point(R1, base, at);
            out.set(R2, part.type->size);
            out.point(R3, payload_register, static_cast<i64>(layout.copy_at[index]));
            out.call(BPF_FUNC_probe_read_kernel);
        }
        at = end;
    }
    out.move(R1, context_register);
    out.set(R2, number);
    out.point(R3, base, key_at);
    out.set(R4, key_size(tally, site));
    out.set(R5, u64{tally.kind} * 2 + (last.is_signed ? 1 : 0));
    out.call(Routine::Tally);
}

} // namespace probec
