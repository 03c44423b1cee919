// Answers the compiler's questions about the names in a PROBE.
//
// A point can have sites in different functions and files, while the body is compiled once. So a
// name must mean the same at all of them, or it is ambiguous.

#include "probes/locations/scopes.h"
#include "probes/sites/catalog.h"
#include "probes/sites/no_sites.h"
#include "probes/sites/triggers.h"
#include "probes/types/btf_types.h"

#include "common/base/report.h"
#include "common/base/text.h"
#include "probes/alternatives.h"
#include <fmt/core.h>

namespace probec {
namespace {

// The type without its qualifiers and references, as C sees it.
const Type* as_in_c(const Type* type) {
    return type->is_reference ? type->target : type;
}

bool is_same_type(const Type& a, const Type& b) {
    if (a.kind != b.kind || a.is_signed != b.is_signed || a.tag != b.tag)
        return false;
    if (a.is_record())
        return a.only_declared || b.only_declared || same_layout(a, b);
    return a.size == b.size && (a.target == nullptr || is_same_type(*a.target, *b.target));
}

Meaning ambiguous(std::string problem) {
    return {.kind = Meaning::Kind::Ambiguous, .problem = std::move(problem)};
}

bool is_hidden(const Type& whole, const Member& inherited) {
    const auto found = find_members(whole, inherited.name);
    return found.size() != 1 || found[0].member.bit_offset != inherited.bit_offset;
}

// Adds the members of `part`, which is at `bit_offset` in `whole`, unless `whole` hides them.
void add_members(const Type& whole, const Type& part, u64 bit_offset, std::vector<Member>& all) {
    for (Member member : *part.members) {
        member.bit_offset += bit_offset;
        if (member.is_base) {
            add_members(whole, *member.type, member.bit_offset, all);
        } else if (&part == &whole || member.name.empty() || !is_hidden(whole, member)) {
            all.push_back(member);
        }
    }
}

class SitesScope final : public PointScope {
public:
    void add_site(Image& image, const Candidate& candidate, bool at_return) {
        const auto scope = scope_at(image, candidate, expr::reg(image.arch().program_counter));
        add_locals(*scope);
        if (at_return && candidate.kind == Candidate::Kind::Entry)
            if (const Type* result = scope->result().type; result->kind != Type::Kind::Void)
                add_local("$retval", result);
        if (at_return)
            add_local("$duration", own_types_.add({.kind = Type::Kind::Integer,
                                                   .name = "long long",
                                                   .size = 8,
                                                   .is_signed = true,
                                                   .is_long_long = true}));
        functions.insert(candidate.name);
        add_file(image, &candidate);
    }

    void add_locals(Scope& scope) {
        sites_++;
        for (const std::string& name : scope.names(true))
            try {
                if (const auto variable = scope.local(name))
                    add_local(name, as_in_c(variable->type));
            } catch (const ValueUnavailable& unavailable) {
                unreadable_[name] = unavailable.reason.text();
            }
    }

    // One unit stands for all the sites of the functions that one source file declares.
    void add_file(Image& image, const Candidate* candidate) {
        build_ids.insert(image.target()->build_id);
        is_in_program = image.is_program();
        const Function* function = candidate != nullptr ? candidate->function : nullptr;
        const bool has_dwarf =
            function != nullptr && candidate->instance < function->instances.size();
        File& file =
            files_[has_dwarf
                       ? function->unit.declaring_file(function->instances[candidate->instance].die)
                       : image.title()];
        if (file.scope)
            return;
        file.image = &image;
        if (has_dwarf)
            file.unit = std::make_unique<Unit>(*image.dwarf(), function->unit.root);
        file.scope = std::make_unique<FileScope>(image, file.unit.get());
    }

    // Sets aside the locals that do not mean one thing at all sites.
    void finish() {
        for (const auto& [name, reason] : unreadable_)
            if (!locals.contains(name))
                answers_[name] =
                    ambiguous(fmt::format("'{}' cannot be read here: it is {}", name, reason));
        for (const auto& [name, type] : locals)
            if (!name.starts_with('$') && sites_with_[name] != sites_ &&
                find(name).kind == Meaning::Kind::Variable)
                answers_[name] = ambiguous(fmt::format(
                    "'{}' is a local at some sites and a global at others; narrow the point",
                    name));
        std::erase_if(locals, [&](const auto& local) {
            return differing_.contains(local.first) ||
                   (answers_.contains(local.first) &&
                    answers_[local.first].kind == Meaning::Kind::Ambiguous);
        });
        for (const auto& [name, types] : differing_)
            answers_[name] = ambiguous(fmt::format("'{}' is {}; narrow the point", name, types));
    }

    Meaning find(const std::string& name) override {
        const auto [known, is_new] = answers_.try_emplace(name);
        Meaning& agreed = known->second;
        if (!is_new)
            return agreed;
        for (auto& [path, file] : files_) {
            const Meaning own = find_in(file, name);
            if (agreed.kind == Meaning::Kind::Unknown || own.kind == Meaning::Kind::Ambiguous)
                agreed = own;
            else if (own.kind != Meaning::Kind::Unknown &&
                     (own.kind != agreed.kind || own.value != agreed.value ||
                      (own.type != nullptr && !is_same_type(*own.type, *agreed.type))))
                agreed = ambiguous(
                    fmt::format("'{}' differs between the sites; narrow the point", name));
            if (agreed.kind == Meaning::Kind::Ambiguous)
                break;
        }
        return agreed;
    }

    std::vector<Member> members(const Type& record) override {
        std::vector<Member> all;
        add_members(record, record, 0, all);
        std::ranges::stable_sort(all, {}, &Member::bit_offset);
        return all;
    }

private:
    struct File {
        Image* image = nullptr;
        std::unique_ptr<Unit> unit; // null without DWARF
        std::unique_ptr<FileScope> scope;
    };

    void add_local(const std::string& name, const Type* type) {
        sites_with_[name]++;
        if (const Type* first = locals.try_emplace(name, type).first->second;
            !is_same_type(*first, *type))
            differing_[name] =
                fmt::format("'{}' at one site and '{}' at another", first->name, type->name);
    }

    static Meaning find_in(File& file, const std::string& name) try {
        if (name.find(' ') == npos) {
            if (const auto variable = file.scope->global(name, "");
                variable && variable->foreign_file.empty())
                return {Meaning::Kind::Variable, as_in_c(variable->type)};
            for (const Image* image = file.image; image != nullptr; image = image->kernel())
                if (std::ranges::any_of(image->symbols().named(name), &Symbol::is_function))
                    return {Meaning::Kind::Function};
            if (const Type* type = file.scope->enum_with(name))
                return {Meaning::Kind::Enumerator, type,
                        std::ranges::find(*type->enumerators, name, &Enumerator::name)->value};
        }
        const Type* type = file.scope->type_named(name);
        return {type != nullptr ? Meaning::Kind::TypeName : Meaning::Kind::Unknown, type};
    } catch (const ValueUnavailable& unavailable) {
        return ambiguous(
            fmt::format("'{}' cannot be used here: it is {}", name, unavailable.reason.text()));
    }

    std::map<std::string, File> files_;
    std::map<std::string, Meaning> answers_;
    TypeStore own_types_;
    size_t sites_ = 0;
    std::map<std::string, size_t> sites_with_;
    std::map<std::string, std::string> differing_;  // the types that a local has
    std::map<std::string, std::string> unreadable_; // with the reason
};

} // namespace

std::unique_ptr<PointScope> Resolver::scope_of(const Spec& spec) {
    std::unique_ptr<PointScope> scope;
    at_first_point(with_labels(spec),
                   [&](const Spec& one, size_t /*index*/) { scope = scope_of_point(one); });
    return scope;
}

std::unique_ptr<PointScope> Resolver::scope_of_point(const Spec& spec) {
    const Progress progress("resolving");
    auto scope = std::make_unique<SitesScope>();
    if (spec.trigger.is_address()) {
        const CatalogReport report =
            catalog_->search(spec, [&](Image& image, const Candidate& candidate) {
                scope->add_site(image, candidate, spec.point.at_return);
            });
        if (scope->functions.empty())
            fail_for_point(*catalog_, spec, report);
    } else if (spec.trigger.is_tracepoint()) {
        for (const Site& site : resolve_point({.text = spec.text,
                                               .point = spec.point,
                                               .trigger = spec.trigger,
                                               .is_probe = true})
                                    .sites)
            if (const auto format = tracepoint_format(site.trigger.name)) {
                scope->add_locals(*tracepoint_scope(*format, *running_types_));
                scope->functions.insert(site.trigger.name);
            }
        scope->add_file(catalog_->kernel(), nullptr);
    } else {
        scope->has_sites = false;
        scope->functions.insert(spec.trigger.name);
    }
    scope->finish();
    return scope;
}

} // namespace probec
