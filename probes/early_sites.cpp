#include "probes/early_sites.h"

#include "common/base/text.h"
#include "common/kernel/running.h"
#include "common/model/section_id.h"

#include <fmt/core.h>

#include "common/kernel/tracefs.h"
#include <algorithm>
#include <bit>

namespace probec {
namespace {

bool is_init_code(const Site& site) {
    return site.target->kind == Target::Kind::Module && site.attach_at.base.starts_with(".init");
}

// kprobe_events takes a symbol and an offset, and every address must be one from the site's symbol.
bool can_be_early(const Site& site) {
    const auto is_near = [&](const RelativeAddress& address) {
        return address.base == site.attach_at.base &&
               address.offset + site.offset >= site.attach_at.offset;
    };
    return site.has_unique_symbol && !site.needs_breakpoint && site.target->build_id.size() >= 16 &&
           std::ranges::all_of(site.exits, is_near, &Exit::attach_at) &&
           std::ranges::all_of(kept_words(site), [&](const Expr& word) {
               return std::ranges::all_of(word->keepers, is_near, &Keeper::attach_at);
           });
}

Expr section_of(const Target& module, const std::string& name) {
    char names[PROBEC_MODULE_NAME_BYTES + PROBEC_SECTION_NAME_BYTES] = {};
    module.name.copy(names, PROBEC_MODULE_NAME_BYTES - 1);
    name.copy(names + PROBEC_MODULE_NAME_BYTES, PROBEC_SECTION_NAME_BYTES - 1);
    return expr::section(probec_section_id(std::bit_cast<probec_section_names>(names).words));
}

// Per-CPU variables, which are relative to a symbol, stay unavailable.
Expr with_sections(const Expr& tree, const Target& module) {
    return substitute(tree, [&](const Node& node) -> std::optional<Expr> {
        if (node.op == Op::Kept) {
            std::vector<Keeper> keepers = node.keepers;
            for (Keeper& keeper : keepers)
                keeper.value = with_sections(keeper.value, module);
            return expr::kept(node.operands[0], std::move(keepers),
                              (node.value & PROBEC_READ_ONCE) != 0);
        }
        if (node.op != Op::Address || node.base.empty())
            return std::nullopt;
        return node.base.starts_with('.') ? expr::plus(section_of(module, node.base), node.value)
                                          : expr::failure();
    });
}

bool reads_per_cpu(const Site& site) {
    bool found = false;
    for (const Expr& tree : trees_of(site, true))
        substitute(tree, [&](const Node& node) {
            found |= node.op == Op::Address && !node.base.empty() && !node.base.starts_with('.');
            return std::optional<Expr>();
        });
    return found;
}

void make_early(Site& site) {
    constexpr u64 note_header = 16;
    const Target& module = *site.target;
    change_trees(site, [&](const Expr& tree) { return with_sections(tree, module); }, true);
    const Expr is_same_build = expr::binary(
        Op::Equal,
        expr::load(expr::plus(section_of(module, ".note.gnu.build-id"), note_header), 8,
                   Space::Kernel),
        __builtin_bswap64(parse_number(module.build_id.substr(0, 16), 16).value_or(0)));
    site.guard = site.guard ? expr::binary(Op::And, site.guard, is_same_build) : is_same_build;
    site.awaits_module = true;
    site.jump_at.reset();
}

} // namespace

void prepare_early_sites(Probe& probe, const std::function<bool()>& has_kernel_types) {
    std::map<std::string, std::vector<Site*>> by_module;
    for (Site& site : probe.sites)
        if (site.target->kind == Target::Kind::Module && !site.skipped)
            by_module[site.target->name].push_back(&site);
    for (const auto& [module, sites] : by_module) {
        const bool is_loaded = module_is_loaded(module);
        const bool is_early =
            !is_loaded && has_kernel_types() && can_write_kprobe_events() &&
            std::ranges::all_of(sites, [](const Site* site) {
                return can_be_early(*site) && (is_init_code(*site) || !reads_per_cpu(*site));
            });
        for (Site* site : sites)
            if (is_early)
                make_early(*site);
            else if (is_init_code(*site))
                site->skipped = is_loaded ? Reason::ModuleIsLoaded : Reason::ModuleInitCode;
        if (!is_loaded)
            probe.warnings.push_back(diagnose(
                fmt::format("{}: module {} is not loaded", probe.name, module),
                is_early ? "the probe is armed as it loads, before its init code"
                         : "the probe is armed just after it loads, too late for its init code"));
    }
}

std::vector<Site> without_init_code(std::vector<Site> sites) {
    for (Site& site : sites)
        if (is_init_code(site) && !site.skipped)
            site.skipped = Reason::ModuleInitCode;
    return sites;
}

} // namespace probec
