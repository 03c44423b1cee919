#include "probes/sites/describe.h"

#include "probes/sites/exits.h"
#include "probes/sites/follow.h"
#include "probes/sites/parameters.h"
#include "probes/sites/scopes.h"
#include "probes/sites/slide.h"
#include "probes/sites/store_order.h"
#include "probes/sites/stores.h"
#include "probes/value/access.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

using Root = ArgumentSpec::Root;

bool loads_beyond_the_stack(const Expr& tree) {
    if (tree->op != Op::Load)
        return std::ranges::any_of(tree->operands, loads_beyond_the_stack);
    const Expr& address = tree->operands[0];
    const Expr& base = address->op == Op::Add ? address->operands[0] : address;
    return base->op != Op::Register || base->value != x86_64().stack_pointer;
}

bool reads_beyond_the_stack(const Argument& argument) {
    const Expr* scalar = argument.location ? std::get_if<Expr>(&*argument.location) : nullptr;
    return scalar != nullptr ? loads_beyond_the_stack(*scalar) : argument.location.has_value();
}

bool follows_pointer(const ArgumentSpec& spec) {
    const auto reads = [](const Step& step) {
        return step.kind != Step::Kind::Cast && step.kind != Step::Kind::MarkUser;
    };
    return std::ranges::any_of(spec.steps, reads) || spec.format.count != 0 ||
           spec.format.kind == Format::Kind::String || spec.format.kind == Format::Kind::UserString;
}

std::optional<Variable> parameter_of_type(Scope& scope, const std::string& type, u64 number) {
    for (const std::string& name : scope.names(false))
        if (auto found = scope.local(name); found && found->type->kind == Type::Kind::Pointer &&
                                            "struct " + found->type->target->tag == type &&
                                            number-- == 0)
            return found;
    return std::nullopt;
}

ValueTypePtr with_tails(const ValueTypePtr& type) {
    ValueType copy = *type;
    copy.shows_tail = true;
    copy.element = copy.element ? with_tails(copy.element) : nullptr;
    for (Field& field : copy.fields)
        field.type = with_tails(field.type);
    return std::make_shared<const ValueType>(std::move(copy));
}

Site bare_site(Image& image, const Spot& spot, const Spec& spec) {
    const bool at_return = spec.point.at_return;
    const u64 address = spot.position.address;
    Site site{.target = image.target(),
              .function = spot.name,
              .address = image.shown_address(address),
              .place = image.attach_point(address),
              .file = spot.file,
              .line = spot.line,
              .inlined = spot.instance != 0,
              .skipped = spot.skipped,
              .doubt = spot.doubt,
              .at_return = at_return};
    const auto holders = image.symbols().functions_at(address);
    const auto own = std::ranges::find_if(holders, [&](const Symbol* holder) {
        return parse_symbol_name(holder->name).function == spot.name;
    });
    if (!holders.empty()) {
        const Symbol& symbol = own != holders.end() ? **own : *holders[0];
        site.symbol = symbol.name;
        site.offset = address - symbol.address;
    } else if (spot.function != nullptr) {
        site.symbol = name_of(spot.function->die());
        site.offset = address - spot.function->entry();
    }
    if (site.skipped.empty())
        site.skipped = image.refusal(address);
    if (at_return && spot.kind != Spot::Kind::Entry)
        site.skipped = no_return_when_inlined;
    else if (at_return && image.is_program() && site.skipped.empty())
        find_program_exits(site, image, spec.is_forced);
    else if (at_return && spot.function != nullptr)
        find_kernel_exits(site, *spot.function);
    if (at_return && site.skipped.empty())
        site.place = image.attach_point(address - site.offset); // before any room for patches
    return site;
}

} // namespace

class Describer::AtSite {
public:
    AtSite(const Describer& describer, Image& image, const Spot& spot, Site& site)
        : describer_(describer), image_(image), spot_(spot), site_(site),
          program_counter_(expr::reg(image.arch().program_counter)),
          scope_(scope_at(image, spot, program_counter_)) {}

    void add(const ArgumentSpec& spec, ArgumentHistory& history) {
        if (!spec.is_list()) {
            place(spec, history, history);
            return;
        }
        for (const std::string& name : scope_->names(spec.root == Root::Variables)) {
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

    // Says whether there was room for them all.
    bool add_followed(const Inspection& inspection) {
        bool is_complete = true;
        const Locate locator = [&](const ArgumentSpec& spec, const Type*& type) {
            ArgumentHistory ignored;
            reached_ = nullptr;
            Argument made = argument(spec, ignored);
            type = reached_;
            return made;
        };
        for (Followed& one : follow(placed_, inspection, locator, is_complete)) {
            if (std::vector<std::string>& names = owners_[one.origin]->names;
                std::ranges::count(names, one.argument.name) == 0)
                names.push_back(one.argument.name);
            site_.arguments.push_back(std::move(one.argument));
        }
        for (Argument& one : site_.arguments)
            if (inspection.reads_again && one.type && one.type->is_copied())
                one.type = with_tails(one.type);
        return is_complete;
    }

private:
    void place(const ArgumentSpec& spec, ArgumentHistory& history, ArgumentHistory& owner) {
        site_.arguments.push_back(argument(spec, history));
        if (describer_.spec_.inspection) {
            placed_.push_back(spec);
            owners_.push_back(&owner);
        }
    }

    [[nodiscard]] bool reads_on_entry(const ArgumentSpec& spec) const {
        return describer_.spec_.inspection && !spec.at_return && spec.root != Root::ReturnValue;
    }

    Argument argument(const ArgumentSpec& spec, ArgumentHistory& history) {
        Argument made;
        try {
            made = locate(spec, history);
        } catch (const Unavailable& unavailable) {
            history.exists = true;
            made.reason = unavailable.reason;
        } catch (const Error& error) {
            if (!error.diagnostic.span)
                throw;
            if (!history.error)
                history.error = error.diagnostic;
            made.reason = error.diagnostic.message;
        }
        made.name = spec.name;
        return made;
    }

    Argument locate(const ArgumentSpec& spec, ArgumentHistory& history) {
        if (spec.root == Root::TaskName) {
            history.exists = true;
            Argument name = task_name_argument(spec);
            name.on_entry = site_.at_return && reads_on_entry(spec);
            return name;
        }
        auto root = root_of(spec);
        if (!root)
            return {.reason = not_a_variable};
        history.exists = true;
        if (!root->foreign_file.empty() && !history.foreign)
            history.foreign = {root->foreign_file, spot_.name, scope_->names(true)};
        const bool follows = follows_pointer(spec);
        const bool from_entry = site_.at_return && (root->is_parameter || reads_on_entry(spec));
        const bool deferred = from_entry && spec.at_return && follows;
        if (from_entry && spec.at_return && !follows && !spec.name.starts_with('@'))
            fail_at(spec.span,
                    fmt::format("@return reads what a pointer points at, and '{}' itself is known "
                                "only on entry",
                                spec.root_name),
                    "remove it to get the value on entry, or probe the line that returns");
        if (deferred)
            root->place = saved_pointer(*root, spec);
        Argument made =
            access(*root, spec,
                   {*scope_, image_.space(), describer_.string_bytes_,
                    describer_.spec_.inspection ? limits::payload_bytes : limits::copy_bytes,
                    &reached_, &types_});
        made.on_entry = from_entry && !deferred;
        return made;
    }

    Expr save(const Expr& value) {
        const auto known = std::ranges::find_if(
            site_.saved, [&](const Expr& other) { return equal(other, value); });
        const auto index = static_cast<u64>(known - site_.saved.begin());
        if (known == site_.saved.end())
            site_.saved.push_back(value);
        return expr::saved(index);
    }

    Place saved_pointer(const Variable& root, const ArgumentSpec& spec) {
        if (root.type->size != 8 || !root.type->is_scalar())
            fail_at(spec.span, fmt::format("@return needs a pointer, not '{}'", root.type->name),
                    "remove it to get the value on entry");
        const Reading pointer = read_bits(root.place, 64);
        if (!pointer.value)
            return missing(pointer.reason);
        const Expr kept = save(pointer.value);
        return value_place(pointer.value->can_fail ? expr::select(kept, kept, expr::failure())
                                                   : kept);
    }

    // At a return, only the entry knew where a program is in memory.
    Scope& outer_scope() {
        if (!site_.at_return || !image_.is_program())
            return *scope_;
        if (!return_scope_)
            return_scope_ = scope_at(image_, spot_, save(program_counter_));
        return *return_scope_;
    }

    Variable word(Expr value) { return {types_.raw_word(), value_place(std::move(value))}; }

    Variable register_root(const ArgumentSpec& spec) {
        const Arch& arch = image_.arch();
        const Register* found = arch.find_register(spec.root_name);
        if (found == nullptr)
            fail_at(spec.root_span,
                    fmt::format("{} has no register '%{}'", arch.name, spec.root_name),
                    fmt::format("write them as %{}",
                                arch.find_register(arch.argument_registers[0])->name));
        // x86 reports the address after the breakpoint.
        const bool after_trap = found->number == arch.program_counter && &arch == &x86_64() &&
                                !image_.is_program() && !site_.at_return;
        return word(expr::plus(expr::reg(found->number), after_trap ? ~u64{0} : 0));
    }

    Variable abi_argument(u64 number) {
        const Arch& arch = image_.arch();
        if (!scope_->at_standard_entry())
            throw Unavailable{
                "not at the entry of a function with the standard calling convention"};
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

    Variable return_value(const ArgumentSpec& spec) {
        if (spot_.kind != Spot::Kind::Entry)
            throw Unavailable{"the result of an inlined call"};
        Variable result = scope_->result();
        const bool is_void = result.type->kind == Type::Kind::Void && result.type->size == 0;
        if (is_void && spec.optional)
            throw Unavailable{no_result};
        if (is_void)
            fail_at(spec.root_span, fmt::format("{} returns nothing", spot_.name),
                    "remove $retval");
        return result;
    }

    std::optional<Variable> variable(const ArgumentSpec& spec) {
        auto found = spec.root_file.empty() ? scope_->local(spec.root_name) : std::nullopt;
        if (reads_on_entry(spec))
            return found ? found : scope_->global(spec.root_name, spec.root_file);
        if (found && !found->is_parameter && site_.at_return)
            found = outer_scope().local(spec.root_name);
        return found ? found : outer_scope().global(spec.root_name, spec.root_file);
    }

    std::optional<Variable> root_of(const ArgumentSpec& spec) {
        switch (spec.root) {
        case Root::Register: return register_root(spec);
        case Root::Stack: return word(expr::reg(image_.arch().stack_pointer));
        case Root::Task: return word(expr::task());
        case Root::Time: return word(expr::time());
        case Root::Typed:
            return parameter_of_type(*scope_, describer_.spec_.inspection->parameter_type,
                                     spec.number);
        case Root::AbiArgument: return abi_argument(spec.number);
        case Root::ReturnValue: return return_value(spec);
        case Root::Constant:
            return Variable{types_.integer(8, true), value_place(expr::constant(spec.number))};
        case Root::Symbol:
            if (const auto address = outer_scope().symbol_address(spec.root_name))
                return Variable{types_.raw_word(),
                                memory_place(expr::plus(*address, spec.number), image_.space())};
            return std::nullopt;
        default: return variable(spec);
        }
    }

    const Describer& describer_;
    Image& image_;
    const Spot& spot_;
    Site& site_;
    Expr program_counter_;
    std::unique_ptr<Scope> scope_;
    std::unique_ptr<Scope> return_scope_;
    TypeStore types_;
    const Type* reached_ = nullptr;
    std::vector<ArgumentSpec> placed_;
    std::vector<ArgumentHistory*> owners_;
};

bool Describer::wants(Image& image, const Spot& spot) const {
    const std::optional<Inspection>& inspection = spec_.inspection;
    if (!inspection || (inspection->only_inlined && spot.kind == Spot::Kind::Entry))
        return !inspection;
    try {
        return inspection->parameter_type.empty() ||
               (spot.kind == Spot::Kind::Entry &&
                parameter_of_type(*scope_at(image, spot, expr::reg(image.arch().program_counter)),
                                  inspection->parameter_type, 0));
    } catch (const Unavailable&) {
        return false;
    }
}

Site Describer::describe(Image& image, const Spot& spot) {
    // Unoptimised code soon stores every parameter, even those that a probe cannot see arrive.
    Spot moved = spot;
    if (spot.kind == Spot::Kind::Entry && spot.function != nullptr && !spec_.point.at_return &&
        !spec_.point.offset && !spec_.arguments.empty() && !spot.function->is_optimised() &&
        !convention_places_all(*spot.function)) {
        moved.kind = Spot::Kind::AfterPrologue;
        moved.position = {spot.function->prologue_end()};
        const Flow& flow = spot.function->flow();
        if (const auto at = flow.index_of(moved.position.address); !at || flow.is_join(*at))
            moved.doubt = doubts::shared_address;
    }
    Site site = bare_site(image, moved, spec_);
    AtSite at_site(*this, image, moved, site);
    for (size_t i = 0; i < spec_.arguments.size(); i++)
        at_site.add(spec_.arguments[i], histories[i]);
    if (spec_.inspection)
        followed_all &= at_site.add_followed(*spec_.inspection);
    if (spec_.inspection && spec_.inspection->finds_stores && spot.function != nullptr)
        site.stores = stores_to(site.arguments, *spot.function);
    if (site.doubt.empty() && spot.function != nullptr &&
        std::ranges::any_of(site.arguments, reads_beyond_the_stack) && moved_stores(spot).elsewhere)
        site.doubt = "the compiler moved a store across this address, so memory may be out of step "
                     "with the source";
    slide_back(site, moved);
    return site;
}

} // namespace probec
