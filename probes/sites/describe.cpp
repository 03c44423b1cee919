#include "probes/sites/describe.h"

#include "probes/code/exits.h"
#include "probes/code/inlined_exits.h"
#include "probes/code/passed_memory.h"
#include "probes/code/placement.h"
#include "probes/code/store_order.h"
#include "probes/code/symbolic.h"
#include "probes/locations/access.h"
#include "probes/locations/parameters.h"
#include "probes/locations/recovery.h"
#include "probes/locations/scopes.h"
#include "probes/sites/dropped_stores.h"
#include "probes/sites/unmarked_values.h"

#include <fmt/core.h>

#include "probes/site_draft.h"
#include <algorithm>
#include <ranges>

namespace probec {
namespace {

using Root = ArgumentSpec::Root;

constexpr u64 largest_pointee = 64; // in bytes, of one that is shown without being asked for

bool reads_beyond_the_stack(const Site& site) {
    return std::ranges::any_of(site.arguments, [&](const Argument& argument) {
        const Expr* scalar = argument.location ? std::get_if<Expr>(&*argument.location) : nullptr;
        return scalar != nullptr ? loads_beyond_the_stack(*scalar, *site.target->arch)
                                 : argument.location.has_value();
    });
}

std::optional<Variable> parameter_of_type(Scope& scope, const std::string& type, u64 number) {
    for (const std::string& name : scope.names(false))
        if (auto found = scope.local(name); found && found->type->kind == Type::Kind::Pointer &&
                                            "struct " + found->type->target->tag == type &&
                                            number-- == 0)
            return found;
    return std::nullopt;
}

Site bare_site(Image& image, const Candidate& candidate, const Spec& spec) {
    const bool at_return = spec.point.at_return;
    const u64 address = candidate.position.address;
    Site site{.target = image.target(),
              .function = candidate.name,
              .file = candidate.file,
              .line = candidate.line,
              .inlined = candidate.instance != 0,
              .skipped = candidate.skipped,
              .doubt = candidate.doubt,
              .at_return = at_return,
              .view = candidate.position.view};
    site.is_stand_in = candidate.stand_in != nullptr;
    site.guard = candidate.stand_in ? candidate.stand_in->guard : nullptr;
    set_address(site, image, candidate.function, address);
    if (site.symbol.empty())
        site.symbol = candidate.name; // a label or a probe in code that has no function's symbol
    if (const Section* section = candidate.usdt_semaphore.value_or(0) != 0
                                     ? image.code()->section_at(*candidate.usdt_semaphore)
                                     : nullptr)
        site.semaphore = *candidate.usdt_semaphore - section->address + section->file_offset;
    if (!site.skipped)
        site.skipped = image.refusal(address);
    if (at_return && candidate.kind != Candidate::Kind::Entry) {
        if (candidate.skipped)
            return site;
        if (spec.sees_inlined_returns && !spec.is_plain &&
            candidate.kind == Candidate::Kind::InlinedEntry)
            find_inlined_exits(site, candidate);
        else
            site.skipped = Reason::InlinedReturn;
        return site;
    }
    if (at_return && image.is_program() && !site.skipped)
        find_program_exits(site, image, spec.is_forced);
    else if (at_return && candidate.function != nullptr)
        find_kernel_exits(site, *candidate.function);
    // A kretprobe must be on the first instruction, before any patchable nops.
    if (at_return && !site.skipped && site.offset != 0)
        set_address(site, image, candidate.function, address - site.offset);
    return site;
}

} // namespace

class Describer::AtSite {
public:
    AtSite(Describer& describer, Image& image, const Candidate& candidate, Site& site)
        : describer_(describer), image_(image), candidate_(candidate), site_(site),
          program_counter_(expr::reg(image.arch().program_counter)),
          recovery_{describer.names_, !describer.spec_.is_plain},
          scope_(scope_at(image, candidate, program_counter_, &recovery_)) {}

    void add(const ArgumentSpec& spec, ArgumentHistory& history) {
        if (!spec.is_list()) {
            place(spec, history, history);
            return;
        }
        for (const std::string& name : names_in(spec)) {
            if (std::ranges::count(history.names, name) == 0)
                history.names.push_back(name);
            const auto named_outright = [&](const ArgumentSpec& other) {
                return !other.is_list() && other.name == name;
            };
            if (ArgumentHistory ignored;
                std::ranges::none_of(describer_.spec_.arguments, named_outright))
                place({.name = name, .root_name = name}, ignored, history);
        }
    }

    void extend(std::optional<Diagnostic>& for_probe) {
        const auto locate_further = [&](const ArgumentSpec& spec, const Type*& type) {
            ArgumentHistory ignored;
            reached_ = nullptr;
            Argument made = argument(spec, ignored);
            type = reached_;
            return made;
        };
        const auto add_further = [&](Argument made, size_t origin) {
            add_beside(*owners_[origin], std::move(made));
        };
        SiteDraft draft{site_,          candidate_.function, placed_,
                        locate_further, add_further,         for_probe};
        describer_.spec_.extend(draft);
    }

private:
    std::vector<std::string> names_in(const ArgumentSpec& list) {
        if (!candidate_.usdt_semaphore ||
            (list.root == Root::Variables && candidate_.has_instance()))
            return scope_->names(list.root == Root::Variables);
        const auto names = std::views::keys(candidate_.extras);
        return {names.begin(), names.end()};
    }

    [[nodiscard]] std::optional<Variable> extra(const std::string& name) const {
        const auto found =
            std::ranges::find(candidate_.extras, name, &std::pair<std::string, Variable>::first);
        return found != candidate_.extras.end() ? std::optional(found->second) : std::nullopt;
    }

    void place(const ArgumentSpec& spec, ArgumentHistory& history, ArgumentHistory& owner) {
        site_.arguments.push_back(argument(spec, history));
        if (describer_.spec_.extend) {
            placed_.push_back(spec);
            owners_.push_back(&owner);
        }
        if (describer_.spec_.shows_pointees && !spec.hidden &&
            site_.arguments.back().reason == Reason::ImplicitPointer)
            add_pointee(spec, owner);
    }

    void add_pointee(ArgumentSpec pointer, ArgumentHistory& owner) {
        pointer.name.insert(0, "*");
        const bool is_text = reached_ != nullptr && reached_->target != nullptr &&
                             reached_->target->name == "const char";
        pointer.format = {.kind = is_text ? Format::Kind::String : Format::Kind::Natural};
        if (!is_text)
            pointer.steps.push_back({Step::Kind::Dereference, pointer.span});
        ArgumentHistory ignored;
        if (Argument pointee = argument(pointer, ignored);
            pointee.location && pointee.type->size <= largest_pointee)
            add_beside(owner, std::move(pointee));
    }

    void add_beside(ArgumentHistory& owner, Argument made) {
        if (std::ranges::count(owner.names, made.name) == 0)
            owner.names.push_back(made.name);
        site_.arguments.push_back(std::move(made));
    }

    [[nodiscard]] bool reads_on_entry(const ArgumentSpec& spec) const {
        bool needs_return = false;
        for_each_part(spec, [&](const ArgumentSpec& part) { needs_return |= part.needs_return(); });
        return describer_.spec_.reads_on_entry && !needs_return;
    }

    Argument argument(const ArgumentSpec& spec, ArgumentHistory& history) {
        Argument made;
        const bool existed = history.exists;
        try {
            made = locate(spec, history);
        } catch (const UnknownName& unknown) {
            history.exists = existed;
            history.culprit = unknown.leaf;
            made.reason = Reason::NotAVariable;
        } catch (const ValueUnavailable& unavailable) {
            history.exists = true;
            made.reason = unavailable.reason;
        } catch (const Error& error) {
            if (!error.diagnostic.span)
                throw;
            if (!history.error)
                history.error = error.diagnostic;
            made.reason = {Reason::TypeError, error.diagnostic.message};
        }
        made.name = spec.name;
        return made;
    }

    std::optional<Operand> find(const ArgumentSpec& leaf, ArgumentHistory& history) {
        auto root = root_of(leaf);
        if (!root)
            return std::nullopt;
        history.exists = true;
        if (!root->foreign_file.empty() && !history.foreign)
            history.foreign = {leaf.root_name, leaf.root_span, root->foreign_file, candidate_.name,
                               scope_->names(true)};
        if (!history.culprit && root->storage.size() == 1 &&
            root->storage[0].kind == Piece::Kind::Missing)
            history.culprit = leaf;
        const bool from_entry = root->is_parameter || reads_on_entry(leaf);
        return Operand{root->type, std::move(root->storage),
                       !site_.at_return ? Moment::Any
                       : from_entry     ? Moment::Entry
                                        : Moment::Return};
    }

    Argument locate(const ArgumentSpec& spec, ArgumentHistory& history) {
        Access made =
            access(spec, {describer_.spec_, *scope_, image_.space(), describer_.string_bytes_,
                          types_, describer_.names_, describer_.expression_warnings,
                          [&](const ArgumentSpec& leaf) { return find(leaf, history); },
                          [&](const Expr& value) { return save(value); }});
        history.exists = true;
        reached_ = made.type;
        made.argument.on_entry =
            made.moment == Moment::Entry ||
            (made.moment == Moment::Any && site_.at_return && reads_on_entry(spec));
        return std::move(made.argument);
    }

    Expr save(const Expr& value) {
        const auto known = std::ranges::find_if(
            site_.saved, [&](const Expr& other) { return equal(other, value); });
        const auto index = static_cast<u64>(known - site_.saved.begin());
        if (known == site_.saved.end())
            site_.saved.push_back(value);
        return expr::saved(index);
    }

    // The scope for globals. At a return the program counter is elsewhere, so a program's addresses
    // are computed from the one that was saved on entry.
    Scope& outer_scope() {
        if (!site_.at_return || !image_.is_program())
            return *scope_;
        if (!return_scope_)
            return_scope_ = scope_at(image_, candidate_, save(program_counter_));
        return *return_scope_;
    }

    Variable word(Expr value) { return {types_.raw_word(), value_storage(std::move(value))}; }

    Variable register_root(const ArgumentSpec& spec) {
        const Arch& arch = image_.arch();
        const Register* found = arch.find_register(spec.root_name);
        if (found == nullptr)
            fail_at(spec.root_span,
                    fmt::format("{} has no register '%{}'", arch.name, spec.root_name),
                    fmt::format("write them as %{}",
                                arch.find_register(arch.argument_registers[0])->name));
        const bool is_skewed =
            found->number == arch.program_counter && !image_.is_program() && !site_.at_return;
        return word(
            expr::plus(expr::reg(found->number), is_skewed ? -arch.kernel.kprobe_pc_skew : 0));
    }

    Variable abi_argument(u64 number) {
        const Arch& arch = image_.arch();
        if (!scope_->at_standard_entry())
            throw ValueUnavailable(Reason::NotAtStandardEntry);
        const u64 in_registers = arch.argument_registers.size();
        const Expr value =
            number <= in_registers
                ? expr::reg(arch.argument_registers[number - 1])
                : expr::load(expr::plus(expr::reg(arch.stack_pointer),
                                        arch.pushed_by_call + ((number - in_registers - 1) * 8)),
                             8, image_.space());
        Variable root = word(value);
        root.is_parameter = true;
        return root;
    }

    Variable result_of_inlined_call() {
        if (site_.exits.empty())
            throw ValueUnavailable(Reason::ResultOfInlinedCall);
        // The result is kept by stack frame, which one tree must give at all the exits.
        const bool has_one_frame = std::ranges::all_of(
            site_.exits, [](const Exit& exit) { return exit.stack_offset == 0; });
        return {image_.types().type_of(candidate_.function->instances[candidate_.instance].die),
                (has_one_frame ? inlined_result(candidate_, recovery_) : std::nullopt)
                    .value_or(missing(Reason::ResultOfInlinedCall))};
    }

    Variable return_value(const ArgumentSpec& spec) {
        Variable result =
            candidate_.kind == Candidate::Kind::Entry ? scope_->result() : result_of_inlined_call();
        const bool is_void = result.type->kind == Type::Kind::Void && result.type->size == 0;
        if (is_void && spec.optional)
            throw ValueUnavailable(Reason::NoResult);
        if (is_void)
            fail_at(spec.root_span, fmt::format("{} returns nothing", candidate_.name),
                    "remove $retval");
        return result;
    }

    std::optional<Variable> variable(const ArgumentSpec& spec) {
        if (auto own = spec.root_file.empty() ? extra(spec.root_name) : std::nullopt)
            return own;
        auto found = spec.root_file.empty() ? scope_->local(spec.root_name) : std::nullopt;
        if (found && !site_.doubt)
            site_.doubt = doubt_about(candidate_, spec.root_name, *found);
        if (reads_on_entry(spec))
            return found ? found : scope_->global(spec.root_name, spec.root_file);
        if (found && !found->is_parameter && site_.at_return)
            found = outer_scope().local(spec.root_name);
        if (!found)
            found = outer_scope().global(spec.root_name, spec.root_file);
        // A PROBE has C's scopes, in which another file's static is not visible.
        return found && describer_.spec_.is_probe && !found->foreign_file.empty() ? std::nullopt
                                                                                  : found;
    }

    std::optional<Variable> root_of(const ArgumentSpec& spec) {
        switch (spec.root) {
        case Root::Register: return register_root(spec);
        case Root::Stack: return word(expr::reg(image_.arch().stack_pointer));
        case Root::Task: return word(expr::task());
        case Root::Time: return word(expr::time());
        case Root::Duration:
            return Variable{
                types_.integer(8, true),
                value_storage(expr::binary(Op::Subtract, expr::time(), save(expr::time())))};
        case Root::Typed:
            return parameter_of_type(*scope_, describer_.spec_.point.parameter_type, spec.number);
        case Root::AbiArgument:
            if (!candidate_.usdt_semaphore)
                return abi_argument(spec.number);
            return extra(fmt::format("arg{}", spec.number))
                .value_or(Variable{types_.raw_word(), missing(Reason::NotAVariable)});
        case Root::ReturnValue: return return_value(spec);
        case Root::Symbol:
            if (const auto address = outer_scope().symbol_address(spec.root_name))
                return Variable{types_.raw_word(),
                                memory_storage(expr::plus(*address, spec.number), image_.space())};
            return std::nullopt;
        default: return variable(spec);
        }
    }

    Describer& describer_;
    Image& image_;
    const Candidate& candidate_;
    Site& site_;
    Expr program_counter_;
    Recovery recovery_;
    std::unique_ptr<Scope> scope_;
    std::unique_ptr<Scope> return_scope_;
    TypeStore types_;
    const Type* reached_ = nullptr;
    std::vector<ArgumentSpec> placed_;
    std::vector<ArgumentHistory*> owners_;
};

bool Describer::wants(Image& image, const Candidate& candidate) const {
    if (!spec_.out_of_line && candidate.kind == Candidate::Kind::Entry)
        return false;
    try {
        return spec_.point.parameter_type.empty() ||
               (candidate.kind == Candidate::Kind::Entry &&
                parameter_of_type(
                    *scope_at(image, candidate, expr::reg(image.arch().program_counter)),
                    spec_.point.parameter_type, 0));
    } catch (const ValueUnavailable&) {
        return false;
    }
}

std::vector<Site> Describer::describe(Image& image, const Candidate& candidate) {
    // If the calling convention cannot locate every parameter, probe unoptimised code after its
    // prologue, which stores them all on the stack.
    Candidate moved = candidate;
    if (candidate.kind == Candidate::Kind::Entry && candidate.function != nullptr &&
        !spec_.point.at_return && !spec_.point.offset && !spec_.arguments.empty() &&
        ((!candidate.function->is_optimised() && !convention_places_all(*candidate.function)) ||
         spills_parameters(*candidate.function))) {
        moved.kind = Candidate::Kind::AfterPrologue;
        moved.position = {candidate.function->prologue_end()};
        const Flow& flow = candidate.function->flow();
        if (const auto at = flow.index_of(moved.position.address); !at || flow.is_join(*at))
            moved.doubt = Reason::SharedAddress;
    }
    Site site = bare_site(image, moved, spec_);
    AtSite at_site(*this, image, moved, site);
    for (size_t i = 0; i < spec_.arguments.size(); i++)
        at_site.add(spec_.arguments[i], histories[i]);
    if (spec_.extend)
        at_site.extend(warning);
    // A handler that does not look at `err` would take a missing result for 0.
    if (!site.skipped && std::ranges::any_of(site.arguments, [](const Argument& one) {
            return !one.location && one.reason == Reason::ResultOfInlinedCall;
        }))
        site.skipped = Reason::InlinedResultUnknown;
    const Candidate& marker = candidate.stand_in ? candidate.stand_in->marker : candidate;
    if (!site.doubt && candidate.function != nullptr &&
        (spec_.handler_reads_memory || reads_beyond_the_stack(site)) &&
        moved_stores(marker).elsewhere)
        site.doubt = Reason::StoreMoved;
    if (!site.doubt)
        site.doubt = dropped_store(marker, spec_, site);
    if (!site.doubt && candidate.function != nullptr &&
        reads_unwritten_memory(*candidate.function, moved.position.address, site))
        site.doubt = Reason::PerhapsNotStored;
    return place_site(std::move(site), image, moved, spec_);
}

} // namespace probec
