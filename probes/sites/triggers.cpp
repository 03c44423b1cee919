#include "probes/sites/triggers.h"

#include "common/base/text.h"
#include "common/kernel/tracefs.h"
#include "common/model/limits.h"
#include "common/model/payload.h"
#include "probes/locations/access.h"

#include <fmt/core.h>

#include "probes/locations/scopes.h"
#include "probes/sites/catalog.h"
#include "probes/sites/libbpf_targets.h"
#include "probes/sites/no_sites.h"
#include <algorithm>

namespace probec {
namespace {

using Indirection = TraceField::Indirection;

using TypedArguments = std::vector<std::pair<std::string, const Type*>>;

// A tracepoint's record, whose fields are the variables. With `typed`, the tracepoint's own
// arguments are instead, as a raw tracepoint gets them.
class RecordScope final : public Scope {
public:
    RecordScope(const TraceFormat& format, NamedTypes& types, TypedArguments typed = {})
        : format_(format), types_(types), typed_(std::move(typed)) {}

    std::optional<Variable> local(const std::string& name) override {
        for (size_t i = 0; i < typed_.size(); i++)
            if (typed_[i].first == name)
                return Variable{typed_[i].second,
                                value_storage(expr::load(expr::plus(expr::context(), i * 8), 8,
                                                         Space::Kernel))};
        const auto field = std::ranges::find(format_.fields, name, &TraceField::name);
        if (field == format_.fields.end())
            return std::nullopt;
        Expr address = expr::plus(expr::context(), field->offset);
        if (field->indirection != Indirection::None)
            address = expr::binary(Op::Add,
                                   field->indirection == Indirection::Relative
                                       ? expr::plus(address, field->size)
                                       : expr::context(),
                                   expr::load(address, 2, Space::Kernel));
        return Variable{type_of(*field), memory_storage(address, Space::Kernel)};
    }

    std::vector<std::string> names(bool /*with_locals*/) override {
        std::vector<std::string> all;
        all.reserve(typed_.size() + format_.fields.size());
        for (const auto& [name, type] : typed_)
            all.push_back(name);
        for (const TraceField& field : format_.fields)
            if (field.name != "__syscall_nr")
                all.push_back(field.name);
        return all;
    }

    Variable result() override { return {}; }
    bool at_standard_entry() override { return false; }
    std::optional<Variable> global(const std::string&, const std::string&) override { return {}; }
    const Type* type_named(const std::string& name) override { return types_.find(name); }
    std::optional<Expr> symbol_address(const std::string&) override { return {}; }
    std::vector<const Type*> enums_matching(const std::string& pattern) override {
        return types_.btf() != nullptr ? types_.btf()->enums_with(pattern)
                                       : std::vector<const Type*>{};
    }

private:
    const Type* type_of(const TraceField& field) {
        TypeStore& store = types_.store();
        if (field.names_code && field.size == 8)
            return store.pointer_to(store.add({.kind = Type::Kind::Code, .name = "void ()"}));
        const Type* declared = types_.find(field.type);
        const bool varies = field.indirection != Indirection::None || field.size == 0;
        if (varies || field.is_array) {
            if (declared == nullptr || declared->size == 0 || field.size % declared->size != 0)
                declared = declared != nullptr && varies ? declared : store.integer(1, false);
            return store.array_of(declared, varies ? 0 : field.size / declared->size);
        }
        // A syscall tracepoint's fields are a word each, so the declared type may be smaller.
        if (declared != nullptr && declared->size != 0 && declared->size <= field.size)
            return declared;
        if (types_.btf() == nullptr && field.size == 8 &&
            std::ranges::count(format_.fields, "__syscall_nr", &TraceField::name) != 0)
            return store.raw_word(); // whose width and sign are not known
        return field.size <= 8 ? store.integer(field.size, field.is_signed)
                               : store.array_of(store.integer(1, false), field.size);
    }

    const TraceFormat& format_;
    NamedTypes& types_;
    TypedArguments typed_;
};

// The tracepoint's own arguments, if the spec names one that is not also a field of its record.
TypedArguments typed_arguments(const Spec& spec, const TraceFormat& format, NamedTypes& types) {
    const ArgumentSpec* field = nullptr;
    std::vector<const ArgumentSpec*> names;
    for (const ArgumentSpec& argument : spec.arguments)
        for_each_part(argument, [&](const ArgumentSpec& part) {
            if (part.root == ArgumentSpec::Root::Variable && !part.names_constant)
                names.push_back(&part);
        });
    const auto is_field = [&](const ArgumentSpec* one) {
        return std::ranges::count(format.fields, one->root_name, &TraceField::name) != 0;
    };
    if (spec.is_probe || is_glob(spec.trigger.name) || std::ranges::all_of(names, is_field) ||
        types.btf() == nullptr)
        return {};
    const auto prototype = types.btf()->prototype(
        "__traceiter_" + spec.trigger.name.substr(spec.trigger.name.find(':') + 1));
    if (!prototype || prototype->parameters.empty())
        return {};
    TypedArguments typed(prototype->parameters.begin() + 1, prototype->parameters.end());
    const ArgumentSpec* own = nullptr;
    for (const ArgumentSpec* name : names)
        if (std::ranges::count(typed, name->root_name, &TypedArguments::value_type::first) != 0)
            own = is_field(name) ? own : name;
        else if (is_field(name))
            field = name;
    if (own != nullptr && field != nullptr)
        fail_at(
            field->root_span,
            fmt::format("'{}' is a field of the record, and '{}' is one of the tracepoint's own "
                        "arguments; no probe sees both",
                        field->root_name, own->root_name),
            fmt::format("read it from the arguments, as in {}->MEMBER, or write two specs",
                        own->root_name));
    return own != nullptr ? typed : TypedArguments{};
}

class FieldReader {
public:
    FieldReader(const Spec& spec, const TraceFormat& format, const TriggerSetting& setting,
                Site& site, std::vector<Diagnostic>& warnings, TypedArguments typed)
        : format_(format), setting_(setting), site_(site),
          fields_(format, setting.types, std::move(typed)),
          context_{spec,
                   fields_,
                   Space::Kernel,
                   setting.string_bytes,
                   setting.types.store(),
                   setting.catalog.names(),
                   warnings,
                   [this](const ArgumentSpec& leaf) { return find(leaf); }} {}

    std::vector<std::string> names() { return fields_.names(true); }

    Argument read(const ArgumentSpec& spec) {
        Argument argument;
        try {
            argument = access(spec, context_).argument;
        } catch (const UnknownName& unknown) {
            if (!spec.optional)
                fail_at(unknown.leaf.root_span,
                        fmt::format("{} has no such field", site_.trigger.name),
                        "it has " + join_some(fields_.names(true), 20) +
                            (setting_.types.btf() != nullptr
                                 ? ""
                                 : "; its own arguments need a kernel with CONFIG_DEBUG_INFO_BTF"));
            argument = absent(spec, Reason::NotAVariable);
        } catch (const ValueUnavailable& unavailable) {
            if (!spec.optional && !context_.spec.is_probe)
                fail_at(spec.span,
                        fmt::format("'{}' cannot be read: it is {}", spec.name,
                                    unavailable.reason.text()),
                        "probe a function that can see it");
            argument = absent(spec, unavailable.reason);
        } catch (const Error& error) {
            if (!spec.optional)
                throw;
            argument = absent(spec, {Reason::TypeError, error.diagnostic.message});
        }
        if (const auto field = std::ranges::find(format_.fields, spec.root_name, &TraceField::name);
            field != format_.fields.end() && spec.is_bare(ArgumentSpec::Root::Variable))
            show_as_the_kernel_does(argument, *field);
        argument.hidden = spec.hidden;
        return argument;
    }

private:
    static Argument absent(const ArgumentSpec& spec, Reason reason) {
        return {spec.name,
                std::make_shared<const ValueType>(ValueType{ValueType::Kind::Hex, "?", 8, 64}),
                std::nullopt, std::move(reason)};
    }

    static void show_as_the_kernel_does(Argument& argument, const TraceField& field) {
        if (argument.type->kind == ValueType::Kind::Pointer &&
            (field.indirection != Indirection::None || field.is_array || field.size == 0)) {
            argument.location.reset();
            argument.reason = Reason(Reason::VariableLengthArray, argument.name);
        } else if (argument.type->kind == ValueType::Kind::Integer && !field.names.empty()) {
            ValueType named = *argument.type;
            named.style =
                field.names_are_flags ? ValueType::Style::Flags : ValueType::Style::Choice;
            named.enumerators = field.names;
            argument.type = std::make_shared<const ValueType>(std::move(named));
        }
    }

    // The kernel's image is opened only for a name that is not a field's.
    std::optional<Variable> global(const ArgumentSpec& leaf) {
        Image& kernel = setting_.catalog.kernel();
        FileScope scope(kernel, nullptr);
        auto found = leaf.root == ArgumentSpec::Root::Variable
                         ? scope.global(leaf.root_name, leaf.root_file)
                         : std::nullopt;
        if (const auto address = leaf.root == ArgumentSpec::Root::Symbol
                                     ? scope.symbol_address(leaf.root_name)
                                     : std::nullopt)
            found = {setting_.types.store().raw_word(),
                     memory_storage(expr::plus(*address, leaf.number), Space::Kernel)};
        if (!found || !found->foreign_file.empty())
            return std::nullopt;
        site_.target = kernel.target();
        return found;
    }

    std::optional<Operand> find(const ArgumentSpec& leaf) {
        if (leaf.root == ArgumentSpec::Root::Task)
            return Operand{setting_.types.store().raw_word(), value_storage(expr::task())};
        auto found = leaf.root == ArgumentSpec::Root::Variable ? fields_.local(leaf.root_name)
                                                               : std::nullopt;
        if (!found && leaf.root_name != "current" && !is_in_capitals(leaf.root_name))
            found = global(leaf);
        return found ? std::optional(Operand{found->type, found->storage}) : std::nullopt;
    }

    const TraceFormat& format_;
    const TriggerSetting& setting_;
    Site& site_;
    RecordScope fields_;
    AccessContext context_;
};

void add_fields(Site& site, const Spec& spec, const TraceFormat& format,
                const TriggerSetting& setting, std::vector<Diagnostic>& warnings) {
    if (spec.is_probe)
        site.target = setting.catalog.kernel().target();
    const TypedArguments typed = typed_arguments(spec, format, setting.types);
    if (!typed.empty())
        site.trigger.kind = Trigger::Kind::RawTracepoint;
    const TraceFormat no_record;
    FieldReader reader(spec, typed.empty() ? format : no_record, setting, site, warnings, typed);
    std::vector<ArgumentSpec> wanted = spec.arguments;
    if (!spec.is_probe && std::ranges::all_of(wanted, &ArgumentSpec::hidden))
        wanted.insert(wanted.begin(), {.root = ArgumentSpec::Root::Variables});
    for (const ArgumentSpec& argument : wanted)
        if (!argument.is_list())
            site.arguments.push_back(reader.read(argument));
        else
            for (const std::string& name : reader.names())
                site.arguments.push_back(
                    reader.read({.name = name, .root_name = name, .span = spec.point.span}));
    if (site.arguments.size() > limits::arguments ||
        payload_layout(site).size > limits::payload_bytes)
        fail_at(spec.point.span, fmt::format("the fields of {} are too large", site.trigger.name),
                "name those that you want, or lower --string-size");
}

} // namespace

std::unique_ptr<Scope> tracepoint_scope(const TraceFormat& format, NamedTypes& types) {
    return std::make_unique<RecordScope>(format, types);
}

Probe resolve_trigger(const Spec& spec, const TriggerSetting& setting) {
    static const auto kernel = std::make_shared<const Target>(Target{.arch = &host_arch()});
    Probe probe{.name = spec.trigger.name, .warnings = spec.warnings};
    if (!spec.trigger.is_tracepoint() || spec.trigger.name.empty()) {
        probe.sites = libbpf_sites(spec, setting.catalog);
        if (auto warning = unseen_inlined_calls(spec, setting.catalog))
            probe.warnings.push_back(std::move(*warning));
        return probe;
    }
    for (const std::string& name : find_tracepoints(spec.trigger.name)) {
        const auto format = tracepoint_format(name);
        if (!format)
            continue;
        Site& site = probe.sites.emplace_back(
            Site{.target = kernel,
                 .symbol = name,
                 .trigger = {Trigger::Kind::Tracepoint, name, format->id, spec.trigger.records}});
        if (spec.trigger.records)
            add_fields(site, spec, *format, setting, probe.warnings);
    }
    if (probe.sites.empty()) {
        const bool like_a_line = parse_number(split(spec.trigger.name, ':').back()).has_value();
        throw MissingPoint(diagnose_at(
            spec.point.span, fmt::format("there is no tracepoint '{}'", spec.trigger.name),
            like_a_line ? fmt::format("for a line, name the event: NAME={}", spec.trigger.name)
                        : suggest_tracepoint(spec.trigger.name)));
    }
    probe.arguments = std::ranges::min(probe.sites, {}, [](const Site& site) {
                          return site.arguments.size();
                      }).arguments;
    return probe;
}

} // namespace probec
