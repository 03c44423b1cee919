#include "loader/attach/trampoline.h"

#include "common/base/text.h"

namespace probec {
namespace {

// The parts of the kernel's source that have the functions which BPF helpers call.
bool helpers_may_call(const Site& site) {
    const std::string path = '/' + site.file;
    return site.file.empty() ||
           std::ranges::any_of(words("/arch/ /lib/ /kernel/bpf/ /kernel/trace/ /kernel/locking/ "
                                     "/kernel/rcu/ /kernel/time/ /kernel/irq_work.c /mm/maccess.c "
                                     "/mm/usercopy.c"),
                               [&](std::string_view part) { return path.find(part) != npos; });
}

// Probes at one address must run in their order, which holds only within one mechanism.
bool clashes(const Site& site, const PlannedSite& other) {
    if (other.site.symbol != site.symbol || other.site.skipped || &other.site == &site)
        return false;
    return site.at_return ? other.site.at_return || !kept_words(other.site).empty() ||
                                other.site.trigger.kind == Trigger::Kind::Kretprobe
                          : other.site.offset == 0 && !other.site.at_return;
}

// Nothing for a type that takes another register than one for integers. The size is 0 if older
// verifiers do not let a program read the word.
std::optional<TrampolineWord> word_of(const btf* types, u32 id, u32 number, u64 index) {
    const btf_type* type = btf_underlying(types, id);
    if ((btf_is_int(type) || btf_is_any_enum(type)) && type->size <= sizeof(u64))
        return TrampolineWord{number, index, type->size};
    if (!btf_is_ptr(type))
        return std::nullopt;
    const btf_type* target = btf_underlying(types, type->type);
    const bool is_readable = type->type == 0 || btf_is_int(target) || btf_is_composite(target);
    return TrampolineWord{number, index, is_readable ? sizeof(u64) : 0, btf_is_struct(target)};
}

bool is_saved(const Node& tree, const TrampolineContext& context, u64 bits = 64) {
    if (tree.op == Op::Register) {
        const TrampolineWord* word = context.word_for(tree.value);
        return word != nullptr && bits <= word->size * 8;
    }
    return std::ranges::all_of(tree.operands, [&](const Expr& operand) {
        return is_saved(*operand, context, tree.op == Op::Extend ? tree.value : 64);
    });
}

bool saves_all(const Trampoline& trampoline, const Site& site) {
    const auto are_saved = [](const std::vector<Expr>& trees, const TrampolineContext& context) {
        return std::ranges::all_of(trees,
                                   [&](const Expr& tree) { return is_saved(*tree, context); });
    };
    return are_saved(site.saved, trampoline.entry) &&
           std::ranges::all_of(site.arguments, [&](const Argument& one) {
               return !one.location ||
                      are_saved(trees_of(*one.location), site.at_return && !one.on_entry
                                                             ? trampoline.exit
                                                             : trampoline.entry);
           });
}

} // namespace

const char* trampoline_obstacle(const Plan& plan, size_t site_index) {
    const PlannedSite& planned = plan.sites[site_index];
    const Site& site = planned.site;
    if (!site.trigger.is_address() || site.target->kind != Target::Kind::Kernel ||
        !site.target->arch->kernel.has_ftrace_call_at_entry || site.offset != 0 || site.inlined ||
        site.is_at_call || site.needs_breakpoint || site.guard || site.call_key ||
        !kept_words(site).empty())
        return "it is not the entry or the return of a traceable function in x86-64's vmlinux";
    if (!site.has_unique_symbol || site.symbol.find('.') != npos)
        return "its function is a clone, or its name is not known to be unique";
    if (plan.probes[planned.probe].signature.uses_context)
        return "its handler uses ctx";
    if (helpers_may_call(site))
        return "BPF helpers may call its function";
    if (std::ranges::any_of(plan.sites, [&](const PlannedSite& one) { return clashes(site, one); }))
        return "another probe in its function would be disturbed";
    return nullptr;
}

std::optional<Trampoline> trampoline_for(const Site& site, const btf* types) {
    const Arch& arch = *site.target->arch;
    const int id =
        types != nullptr ? btf__find_by_name_kind(types, site.symbol.c_str(), BTF_KIND_FUNC) : -1;
    if (id <= 0)
        return std::nullopt;
    const btf_type* prototype =
        btf__type_by_id(types, btf__type_by_id(types, static_cast<u32>(id))->type);
    if (prototype == nullptr || !btf_is_func_proto(prototype) ||
        btf_vlen(prototype) > arch.argument_registers.size())
        return std::nullopt;
    Trampoline made{{static_cast<u32>(id)}, {static_cast<u32>(id)}};
    for (u64 i = 0; i < btf_vlen(prototype); i++) {
        const auto word =
            word_of(types, btf_params(prototype)[i].type, arch.argument_registers[i], i);
        if (!word)
            return std::nullopt;
        made.entry.words.push_back(*word);
    }
    if (const auto result =
            word_of(types, prototype->type, arch.result_registers[0], btf_vlen(prototype)))
        made.exit.words.push_back(*result);
    return saves_all(made, site) ? std::optional(std::move(made)) : std::nullopt;
}

} // namespace probec
