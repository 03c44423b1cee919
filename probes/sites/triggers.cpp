#include "probes/sites/triggers.h"

#include "common/base/text.h"
#include "common/kernel/tracefs.h"
#include "common/model/limits.h"
#include "common/model/payload.h"
#include "probes/locations/access.h"

#include <fmt/core.h>

#include "probes/locations/scopes.h"
#include <algorithm>

namespace probec {
namespace {

using Indirection = TraceField::Indirection;

// A tracepoint's record, whose fields are the variables.
class RecordScope final : public Scope {
public:
    RecordScope(const TraceFormat& format, NamedTypes& types) : format_(format), types_(types) {}

    std::optional<Variable> local(const std::string& name) override {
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
        return field.size <= 8 ? store.integer(field.size, field.is_signed)
                               : store.array_of(store.integer(1, false), field.size);
    }

    const TraceFormat& format_;
    NamedTypes& types_;
};

// Only a PROBE can name the kernel's variables at a tracepoint. `kernel` is null for other specs.
std::optional<Variable> root_of(const ArgumentSpec& spec, Scope& fields, Scope* kernel,
                                TypeStore& types) {
    if (spec.root == ArgumentSpec::Root::Variable) {
        auto field = fields.local(spec.root_name);
        return field || kernel == nullptr ? field : kernel->global(spec.root_name, "");
    }
    if (spec.root == ArgumentSpec::Root::Symbol && kernel != nullptr)
        if (const auto address = kernel->symbol_address(spec.root_name))
            return Variable{types.raw_word(), memory_storage(*address, Space::Kernel)};
    return std::nullopt;
}

Argument field_argument(const ArgumentSpec& spec, const std::string& tracepoint,
                        const AccessContext& context, Scope* kernel = nullptr) {
    if (spec.root == ArgumentSpec::Root::TaskName)
        return task_name_argument(spec);
    const auto root = root_of(spec, context.scope, kernel, *context.store);
    if (!root)
        fail_at(spec.root_span, fmt::format("{} has no such field", tracepoint),
                "it has " + join_some(context.scope.names(true), 20));
    Argument argument = access(*root, spec, context);
    if (root->type->kind == Type::Kind::Array && spec.steps.empty() &&
        argument.type->kind == ValueType::Kind::Pointer) {
        argument.location.reset();
        argument.reason = Reason(Reason::VariableLengthArray, spec.name);
    }
    return argument;
}

void add_fields(Site& site, const Spec& spec, const TraceFormat& format, NamedTypes& types,
                u64 string_bytes, Scope* kernel) {
    RecordScope scope(format, types);
    const AccessContext context{
        .scope = scope, .string_bytes = string_bytes, .store = &types.store()};
    std::vector<ArgumentSpec> wanted = spec.arguments;
    if (!spec.is_probe && std::ranges::all_of(wanted, &ArgumentSpec::hidden))
        wanted.insert(wanted.begin(), {.root = ArgumentSpec::Root::Variables});
    for (const ArgumentSpec& argument : wanted) {
        if (!argument.is_list()) {
            site.arguments.push_back(field_argument(argument, site.trigger.name, context, kernel));
            site.arguments.back().hidden = argument.hidden;
            continue;
        }
        for (const std::string& name : scope.names(true))
            site.arguments.push_back(
                field_argument({.name = name, .root_name = name, .span = spec.point.span},
                               site.trigger.name, context));
    }
    if (site.arguments.size() > limits::arguments ||
        payload_layout(site).size > limits::payload_bytes)
        fail_at(spec.point.span, fmt::format("the fields of {} are too large", site.trigger.name),
                "name those that you want, or lower --string-size");
}

} // namespace

std::unique_ptr<Scope> tracepoint_scope(const TraceFormat& format, NamedTypes& types) {
    return std::make_unique<RecordScope>(format, types);
}

Probe resolve_trigger(const Spec& spec, NamedTypes& types, u64 string_bytes, Image* image) {
    static const auto any_kernel = std::make_shared<const Target>(Target{.arch = &host_arch()});
    const auto kernel = image != nullptr ? image->target() : any_kernel;
    const auto globals = image != nullptr ? std::make_unique<FileScope>(*image, nullptr) : nullptr;
    Probe probe{.name = spec.trigger.name, .warnings = spec.warnings};
    if (!spec.trigger.is_tracepoint()) {
        probe.sites.push_back(
            {.target = kernel, .symbol = spec.trigger.name, .trigger = spec.trigger});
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
            add_fields(site, spec, *format, types, string_bytes, globals.get());
    }
    if (probe.sites.empty()) {
        const bool like_a_line = parse_number(split(spec.trigger.name, ':').back()).has_value();
        fail_at(spec.point.span, fmt::format("there is no tracepoint '{}'", spec.trigger.name),
                like_a_line ? fmt::format("for a line, name the event: NAME={}", spec.trigger.name)
                            : suggest_tracepoint(spec.trigger.name));
    }
    probe.arguments = std::ranges::min(probe.sites, {}, [](const Site& site) {
                          return site.arguments.size();
                      }).arguments;
    return probe;
}

} // namespace probec
