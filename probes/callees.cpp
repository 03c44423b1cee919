#include "probes/callees.h"

#include "common/base/text.h"
#include "common/model/limits.h"
#include "probes/code/placement.h"
#include "probes/paths/machine_code.h"
#include "probes/sites/catalog.h"
#include "probes/sites/describe.h"
#include "probes/sites/source_check.h"
#include "probes/sites/split_functions.h"

#include <algorithm>

namespace probec {
namespace {

constexpr u32 left_out = ~u32{0};

Argument hidden_register(std::string name, Expr value, bool on_entry, bool points_to_code = false) {
    const ValueType type{.kind = points_to_code ? ValueType::Kind::Pointer : ValueType::Kind::Hex,
                         .name = "u64",
                         .size = 8,
                         .bits = 64,
                         .points_to_code = points_to_code};
    return {std::move(name),  std::make_shared<const ValueType>(type),
            std::move(value), {},
            on_entry,         true};
}

Spec at_entry(Spec spec) {
    std::erase_if(spec.arguments, [](const ArgumentSpec& one) { return one.needs_return(); });
    spec.point.at_return = false;
    return spec;
}

std::vector<Site> sites_of(const Spec& spec, Image& image, const Candidate& candidate,
                           Catalog& catalog) {
    image.sources = &catalog.sources();
    std::vector<Site> sites =
        Describer(spec, limits::default_string_bytes, catalog.names()).describe(image, candidate);
    for (Site& site : sites) {
        std::erase_if(site.arguments, [](const Argument& argument) { return !argument.type; });
        for (Argument& argument : site.arguments)
            argument.hidden = argument.name.starts_with('(');
    }
    return sites;
}

} // namespace

CalleeFinder::CalleeFinder(Resolver& resolver, Spec spec,
                           std::function<bool(std::string_view)> is_excluded)
    : catalog_(resolver.catalog()), spec_(std::move(spec)), is_excluded_(std::move(is_excluded)) {}

// How deep each inlined call is beneath the function, or `left_out`.
std::vector<u32> CalleeFinder::depths_in(const Function& function) const {
    std::vector<u32> depths{0};
    for (size_t i = 1; i < function.instances.size(); i++) {
        const u32 above = depths[function.instances[i].parent];
        const std::string_view name = name_of(function.instances[i].die);
        // SYSCALL_DEFINE's inner functions are the system call itself.
        const bool is_same_call = is_inlined_part(function, i) || name.starts_with("__se_sys_") ||
                                  name.starts_with("__do_sys_");
        depths.push_back(above == left_out || is_same_call ? above
                         : is_excluded_(name)              ? left_out
                                                           : above + 1);
    }
    return depths;
}

// An inlined call is seen with its result, or else with its return, or else at its entry alone.
void CalleeFinder::add_inlined(std::vector<CalleeSite>& found, const Function& function,
                               size_t instance) {
    Spec without_result = at_entry(spec_);
    without_result.point.at_return = true;
    const auto result =
        std::ranges::find(spec_.arguments, ArgumentSpec::Root::ReturnValue, &ArgumentSpec::root);
    const bool has_result =
        function.image.types().type_of(function.instances[instance].die)->size != 0;
    for (const Candidate& candidate : entry_candidates(function, instance)) {
        std::vector<Site> sites;
        for (const Spec& spec : {spec_, without_result, at_entry(spec_)})
            if (sites.empty() || sites[0].skipped)
                sites = sites_of(spec, function.image, candidate, catalog_);
        for (Site& site : sites)
            if (site.at_return && has_result &&
                std::ranges::count(site.arguments, result->name, &Argument::name) == 0) {
                site.arguments.push_back(hidden_register(result->name, nullptr, false));
                site.arguments.back().location.reset();
            }
        for (Site& site : sites)
            found.push_back({std::move(site), start_of(function),
                             whole_call(function, function.instances[instance].parent), instance});
    }
}

LinkedAddress start_of(const Function& function) {
    const Symbol* symbol = function.symbol();
    return {&function.image, symbol != nullptr ? symbol->address : function.entry()};
}

std::optional<CalleeSite> CalleeFinder::call_site(const Function& function, Flow::Index at) {
    using Kind = Instruction::Kind;
    Image& image = function.image;
    const Arch& arch = image.arch();
    const Instruction& call = function.flow().instructions()[at];
    const bool is_tail_call = (call.kind == Kind::IndirectJump || call.kind == Kind::Jump) &&
                              leaves_function(function.flow(), at);
    if ((call.kind != Kind::Call && !is_tail_call) || image.tables().is_ftrace_call(call.address) ||
        image.tables().is_alternative(call.address))
        return std::nullopt;
    auto [callee, name] = call.target != 0 ? callee_at(image, call.target)
                                           : std::pair<LinkedAddress, std::string_view>();
    if (const auto import = image.is_program() ? image.program_map().import_of(call) : std::nullopt)
        std::tie(callee, name) = std::pair(LinkedAddress{}, *import);
    const Register* through = retpoline_register(arch, name);
    const Expr target = through != nullptr ? expr::reg(through->number)
                        : name.empty()
                            ? arch.code.semantics(image.code()->bytes_at(call.address)).target
                            : nullptr;
    if (name.starts_with("__pi_")) // an alias, for code that runs before the kernel is relocated
        name.remove_prefix(5);
    const std::string plain(
        parse_symbol_name(name.substr(name.starts_with("__SCT__") ? 7 : 0)).function);
    if (!target && (name.empty() || is_excluded_(plain)))
        return std::nullopt;
    CalleeSite made{
        .site = {.target = image.target(),
                 .function = target ? "" : demangle(plain.c_str()),
                 .skipped = image.refusal(call.address),
                 .at_return = !is_tail_call && !image.refusal(call.end()),
                 .is_at_call = true},
        .frame = start_of(function),
        .parent = whole_call(function, function.innermost_at(call.address)),
        .callee = target ? LinkedAddress{} : callee,
        .is_tail_call = is_tail_call,
        .is_piece = parse_symbol_name(name).is_piece &&
                    plain == name_of(function.instances[function.innermost_at(call.address)].die)};
    Site& site = made.site;
    set_address(site, image, &function, call.address);
    std::tie(site.file, site.line) = std::pair(levels_at(function, call.address).back().file,
                                               levels_at(function, call.address).back().line);
    for (const u32 number : arch.argument_registers)
        site.arguments.push_back(hidden_register('%' + arch.find_register(number)->name,
                                                 expr::reg(number), site.at_return));
    for (const ArgumentSpec& wanted : spec_.arguments)
        if (wanted.root == ArgumentSpec::Root::Task || wanted.root == ArgumentSpec::Root::Time)
            site.arguments.push_back(hidden_register(
                wanted.name, wanted.root == ArgumentSpec::Root::Task ? expr::task() : expr::time(),
                site.at_return));
    if (target)
        site.arguments.push_back(hidden_register(
            target_argument,
            target->op == Op::Load ? expr::load(target->operands[0], 8, image.space()) : target,
            site.at_return, true));
    if (site.at_return) {
        site.exits = {{image.attach_point(call.end())}};
        site.arguments.push_back(
            hidden_register(result_register_argument, expr::reg(arch.result_registers[0]), false));
    }
    return made;
}

std::vector<CalleeSite> CalleeFinder::beneath(LinkedAddress start, u32 depth) {
    const Function* function =
        start.image != nullptr ? functions_.at(*start.image, start.address) : nullptr;
    u32& searched = searched_[{start.image, start.address}];
    if (function == nullptr || depth <= searched)
        return {};
    const u32 done = std::exchange(searched, depth);
    const std::vector<u32> depths = depths_in(*function);
    // A call that stands for its caller is no level of its own.
    const auto shown_parent = [&](size_t instance) {
        while (instance != 0 && depths[instance] == depths[function->instances[instance].parent])
            instance = function->instances[instance].parent;
        return instance;
    };
    std::vector<CalleeSite> found;
    for (size_t i = 1; i < depths.size(); i++)
        if (depths[i] > done && depths[i] <= depth && shown_parent(i) == i)
            add_inlined(found, *function, i);
    std::vector<std::pair<LinkedAddress, u32>> deeper;
    for (Flow::Index at = 0; at < function->flow().instructions().size(); at++) {
        const Instruction& instruction = function->flow().instructions()[at];
        const u32 above = instruction.kind >= Instruction::Kind::Call
                              ? depths[function->innermost_at(instruction.address)]
                              : left_out;
        if (auto call = above < depth ? call_site(*function, at) : std::nullopt) {
            deeper.emplace_back(call->callee, depth - above - (call->is_piece ? 0 : 1));
            if (above >= done)
                found.push_back(std::move(*call));
        }
    }
    for (CalleeSite& one : found)
        one.parent = shown_parent(one.parent);
    for (const auto& [callee, left] : deeper)
        if (left != 0 && found.size() <= limits::callee_sites)
            std::ranges::move(beneath(callee, left), std::back_inserter(found));
    return found;
}

const Site& CalleeFinder::signature(LinkedAddress start) {
    const auto [known, is_new] = signatures_.try_emplace({start.image, start.address});
    if (is_new && start.image != nullptr) {
        const Function* function = functions_.at(*start.image, start.address);
        Spec spec = spec_;
        spec.is_plain = true;
        known->second =
            sites_of(spec, *start.image,
                     function != nullptr ? call_candidate(*function, 0, {function->entry(), 0})
                                         : Candidate{.position = {start.address, 0}},
                     catalog_)[0];
    }
    return known->second;
}

std::vector<Site> CalleeFinder::inlined_lines(LinkedAddress start, const Spec& spec) {
    const Function* function = functions_.at(*start.image, start.address);
    std::vector<Site> sites;
    if (function == nullptr)
        return sites;
    std::vector<u32> depths = depths_in(*function);
    std::map<std::string, std::vector<u32>> files;
    for (size_t i = 1; i < depths.size(); i++) {
        const std::string file = function->unit.declaring_file(function->instances[i].die);
        if (depths[function->instances[i].parent] == left_out ||
            (file.ends_with(".h") && file != function->unit.declaring_file(function->die())))
            depths[i] = left_out;
        else if (depths[i] != left_out && !files.contains(file))
            files[file] = files_of(*function, i);
    }
    for (const auto& [path, numbers] : files)
        for (const u64 line : statement_lines(*function, numbers))
            for (Candidate& candidate : line_candidates(*function, numbers, line))
                if (candidate.has_instance() && depths[candidate.instance] != left_out &&
                    function->instances[candidate.instance].origin !=
                        function->instances[0].origin) {
                    std::tie(candidate.file, candidate.line) = std::pair(path, line);
                    std::ranges::move(sites_of(spec, *start.image, candidate, catalog_),
                                      std::back_inserter(sites));
                }
    return sites;
}

std::string CalleeFinder::source_line(LinkedAddress start, const std::string& file, u64 line) {
    const Function* function = functions_.at(*start.image, start.address);
    const std::vector<std::string>& text = catalog_.sources().lines(*start.image, file);
    for (size_t i = 0;
         function != nullptr && line - 1 < text.size() && i < function->instances.size(); i++)
        if (function->unit.declaring_file(function->instances[i].die) == file) {
            const auto [fits, is_new] = function->fitting_sources.try_emplace(file);
            if (is_new)
                fits->second = !first_misfit(*function, files_of(*function, i), text);
            return fits->second ? std::string(trim(text[line - 1])) : "";
        }
    return "";
}

bool CalleeFinder::is_bare_declaration(LinkedAddress start, const std::string& file, u64 line) {
    const Function* function = functions_.at(*start.image, start.address);
    const auto is_declared_there = [&](Die variable) {
        const LineAndColumn place = function->unit.declaration_of(variable);
        return tag_of(variable) == DW_TAG_variable && place.line == line &&
               place.file_name == base_name(file);
    };
    bool declares = false;
    for (size_t i = 0; function != nullptr && i < function->instances.size(); i++)
        declares |= std::ranges::any_of(function->variables_of(i), is_declared_there);
    if (const std::string text = declares ? source_line(start, file, line) : ""; !text.empty())
        return text.find_first_of("=(") == npos;
    // Without the source, an initialiser shows by its code.
    return declares && std::ranges::none_of(function->rows(), [&](const Row& row) {
               return row.line == line && row.owns_code &&
                      function->unit.lines().file_name(row.file) == base_name(file);
           });
}

} // namespace probec
