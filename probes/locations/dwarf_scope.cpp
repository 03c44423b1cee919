#include "probes/code/store_order.h"
#include "probes/locations/capture.h"
#include "probes/locations/parameters.h"
#include "probes/locations/scopes.h"

#include "probes/locations/recovery.h"
#include "probes/locations/removed_parameters.h"
#include "probes/locations/sanitiser_frames.h"
#include "probes/locations/stale.h"
#include "probes/locations/stale_members.h"
#include "probes/sites/removed_tests.h"
#include "probes/sites/split_functions.h"
#include <algorithm>
#include <set>

namespace probec {
namespace {

enum class Visible : u8 { No, Perhaps, Yes };

struct Local {
    Die die;
    u64 line = 0;
    Visible visible = Visible::Yes;
};

std::optional<u8> first_operation(Die variable) {
    const auto location = attribute_of(variable, DW_AT_location);
    if (!location || !is_block(*location) || block_of(*location).empty())
        return std::nullopt;
    return block_of(*location)[0];
}

bool is_static(Die variable) {
    const auto first = first_operation(variable);
    return gives_address(first.value_or(0));
}

// Whether DW_AT_location is one stack slot, not a list. Then nothing says when the slot is written.
bool has_fixed_slot(Die variable) {
    const u8 first = first_operation(variable).value_or(DW_OP_nop);
    return first == DW_OP_fbreg || (first >= DW_OP_breg0 && first <= DW_OP_breg31);
}

class DwarfScope final : public ImageScope {
public:
    DwarfScope(const Candidate& candidate, const Image::KnownPc& vantage, const Recovery* recovery)
        : ImageScope(candidate.function->image, &candidate.function->unit, vantage),
          candidate_(candidate), function_(*candidate.function), recovery_(recovery),
          frame_(function_, candidate.position, vantage,
                 recovery != nullptr && recovery->may_keep) {}

    std::optional<Variable> local(const std::string& name) override {
        for (const auto& [own_name, variable] : candidate_.extras)
            if (own_name == name)
                return variable;
        if (candidate_.instance >= function_.instances.size())
            throw ValueUnavailable(Reason::AmbiguousInlinedCall);
        if (auto own = local_of(candidate_.instance, name))
            return own;
        // A raw address may be inside inlined calls, whose variables are in scope too.
        if (candidate_.kind == Candidate::Kind::Instruction)
            for (size_t i = function_.innermost_at(candidate_.position.address); i != 0;
                 i = function_.instances[i].parent)
                if (auto inner = local_of(i, name))
                    return inner;
        return std::nullopt;
    }

    std::vector<std::string> names(bool with_locals) override {
        std::vector<std::string> all;
        if (candidate_.instance >= function_.instances.size())
            return all;
        for (const auto& [name, variable] : candidate_.extras)
            all.push_back(name);
        const auto add = [&](Die die) {
            const std::string name = name_of(die);
            if (!name.empty() && !name.starts_with("__func") && std::ranges::count(all, name) == 0)
                all.push_back(name);
        };
        std::ranges::for_each(parameters_of(function_.instances[candidate_.instance].die), add);
        if (with_locals)
            for (const Local& one : locals_of(candidate_.instance))
                if (one.visible == Visible::Yes &&
                    (one.line != candidate_.line || is_static(one.die)))
                    add(one.die);
        return all;
    }

    Variable result() override { return function_result(function_); }

    bool at_standard_entry() override {
        return candidate_.kind == Candidate::Kind::Entry && has_standard_convention(function_);
    }

    Storage storage_of_any(Die variable) {
        const std::vector<Die> all = parameters_of(function_.instances[candidate_.instance].die);
        const auto found = std::ranges::find(all, variable.addr, &Die::addr);
        if (found == all.end())
            return storage_of(variable);
        const auto index = static_cast<size_t>(found - all.begin());
        return candidate_.kind == Candidate::Kind::Entry ? entry_storage(variable, index)
                                                         : storage_of(variable, index);
    }

private:
    [[nodiscard]] bool at_a_call() const {
        return candidate_.kind <= Candidate::Kind::InlinedEntry;
    }

    // A statement marker's address can be in another lexical block's range, so line numbers decide.
    [[nodiscard]] Visible visibility(Die block, size_t instance) const {
        const bool is_address_taken = covers(ranges_of(block), candidate_.position.address);
        if (candidate_.kind != Candidate::Kind::Statement || !function_.unit.has_markers)
            return is_address_taken && !at_a_call() ? Visible::Yes : Visible::No;
        if (candidate_.line <= function_.last_line_of(block, instance))
            return Visible::Yes;
        return is_address_taken || ranges_of(block).empty() ? Visible::Perhaps : Visible::No;
    }

    void gather(Die block, size_t instance, Visible visible, std::vector<Local>& found) const {
        for (const Die child : Children(block)) {
            if (tag_of(child) == DW_TAG_lexical_block) {
                // GCC wraps the body of an inlined function in one more block.
                const bool is_body = block.addr == function_.instances[instance].die.addr &&
                                     is_body_block(child, instance);
                gather(child, instance, is_body ? visible : visibility(child, instance), found);
            } else if (tag_of(child) == DW_TAG_variable &&
                       !attribute_of(child, DW_AT_declaration)) {
                found.push_back({child, number_of(child, DW_AT_decl_line).value_or(0), visible});
            }
        }
    }

    [[nodiscard]] bool is_body_block(Die block, size_t instance) const {
        const Die die = function_.instances[instance].die;
        const Die origin = origin_of(die);
        if (origin.addr == die.addr)
            return false;
        for (const Die inner : Children(block))
            for (const Die outer : Children(origin))
                if (tag_of(inner) == DW_TAG_variable && origin_of(inner).addr == outer.addr)
                    return true;
        return false;
    }

    // Adds the variables that only the abstract origin has. They are optimised out, but can still
    // shadow another of the same name.
    static void gather_lost(Die block, Visible visible, const std::set<const void*>& kept,
                            std::vector<Local>& found) {
        for (const Die child : Children(block)) {
            if (tag_of(child) == DW_TAG_lexical_block)
                gather_lost(child, Visible::Perhaps, kept, found);
            else if (tag_of(child) == DW_TAG_variable && !kept.contains(child.addr) &&
                     !has_own(child, DW_AT_declaration))
                found.push_back({child, number_of(child, DW_AT_decl_line).value_or(0), visible});
        }
    }

    // The locals that may be in scope and are declared by the site's line, the earliest first.
    const std::vector<Local>& locals_of(size_t instance) {
        const Die die = function_.instances[instance].die;
        const auto [known, is_new] = locals_.try_emplace(instance);
        std::vector<Local>& found = known->second;
        if (!is_new)
            return found;
        gather(die, instance, Visible::Yes, found);
        std::set<const void*> kept;
        for (const Local& one : found)
            kept.insert(origin_of(one.die).addr);
        gather_lost(origin_of(die), Visible::Yes, kept, found);
        std::erase_if(found, [&](const Local& one) {
            if (at_a_call())
                return !is_static(one.die);
            return one.visible == Visible::No ||
                   (candidate_.kind == Candidate::Kind::Statement && one.line > candidate_.line);
        });
        std::ranges::stable_sort(found, {}, &Local::line);
        return found;
    }

    [[nodiscard]] bool has_doubtful_formula(Die variable, const Storage& storage) const {
        const Type& type = *image().types().type_of(variable);
        const Expr value =
            type.is_scalar() && type.size <= 8 ? read_bits(storage, type.size * 8).value : nullptr;
        return value && uses_upper_bits(value);
    }

    // `parameter` is the variable's index, if it is a parameter.
    Storage storage_of(Die variable, std::optional<size_t> parameter = std::nullopt) {
        Storage storage = nearby_storage(variable, parameter);
        if (recovery_ == nullptr || !recovery_->may_keep || recovery_->assignments_left == 0 ||
            candidate_.kind != Candidate::Kind::Statement || !function_.is_optimised() ||
            storage[0].kind != Piece::Kind::Missing)
            return storage;
        return value_from_assignments(candidate_, variable, *recovery_).value_or(storage);
    }

    // Also from the instructions around the site, and from the caller.
    Storage nearby_storage(Die variable, std::optional<size_t> parameter) {
        Storage storage = described_storage(variable);
        const auto is_unlisted = [](const Piece& piece) {
            return piece.reason == Reason::NotKeptHere || piece.reason == Reason::OptimisedOut ||
                   piece.reason == Reason::EntryValueGone;
        };
        // The list would be wrong at other addresses too.
        const auto is_bound_wrongly = [](const Piece& piece) {
            return piece.reason == Reason::LocationReused ||
                   piece.reason == Reason::PerhapsOfAnotherCall ||
                   piece.reason == Reason::UnmaskedBitfield;
        };
        if (recovery_ == nullptr || !candidate_.is_marker() || !function_.is_optimised())
            return storage;
        if (parameter && storage[0].pointee)
            return with_lock_of_guard(std::move(storage));
        if (parameter && (has_doubtful_formula(variable, storage) ||
                          storage[0].reason == Reason::PerhapsChanged))
            return value_from_caller(candidate_, *parameter, variable, *recovery_)
                .value_or(storage);
        if (!std::ranges::all_of(storage, [&](const Piece& piece) {
                return is_unlisted(piece) || is_bound_wrongly(piece);
            }))
            return storage;
        const bool is_listed =
            !is_bound_wrongly(storage[0]) && !location_ranges(function_, variable).empty();
        // A local may have no value yet.
        auto found = is_listed && parameter ? value_from_later(candidate_, variable) : std::nullopt;
        if (!found && parameter)
            found = value_from_caller(candidate_, *parameter, variable, *recovery_);
        if (!found && is_listed && recovery_->may_keep && !at_a_call())
            found = value_from_earlier(candidate_, variable);
        return found.value_or(std::move(storage));
    }

    [[nodiscard]] Storage with_lock_of_guard(Storage pointer) const {
        const Storage& guard = *pointer[0].pointee;
        const auto lock = pointer[0].pointee_offset == 0 && !read_bits(guard, 64).value
                              ? lock_of_guard(candidate_, *recovery_)
                              : std::nullopt;
        if (lock) {
            Storage whole = slice(*lock, 0, 64);
            std::ranges::copy(slice(guard, 64), std::back_inserter(whole));
            pointer[0].pointee = std::make_shared<const Storage>(std::move(whole));
        }
        return pointer;
    }

    Storage described_storage(Die variable) {
        const u64 address = candidate_.position.address;
        const bool in_prologue = address >= function_.entry() && address < function_.prologue_end();
        // The store of an inlined call's parameter can be scheduled after the call's marker.
        const bool unsettled =
            candidate_.kind == Candidate::Kind::InlinedEntry && function_.is_optimised();
        const bool is_in_slot =
            has_fixed_slot(variable) ||
            (!has_own(variable, DW_AT_location) && offset_in_sanitiser_frame(function_, variable));
        if (is_in_slot && (unsettled || in_prologue))
            return missing(Reason::SlotPerhapsNotWritten);
        if (is_in_slot && candidate_.kind != Candidate::Kind::AfterPrologue &&
            moved_stores(candidate_).to_stack)
            return missing(Reason::SlotStoreMoved);
        if (candidate_.is_marker() &&
            may_be_of_another_call(function_, candidate_.instance, variable))
            return missing(Reason::PerhapsOfAnotherCall);
        if (candidate_.kind == Candidate::Kind::Statement &&
            may_be_bound_without_test(function_, candidate_.instance, variable,
                                      candidate_.position))
            return missing(Reason::AssignedWithoutTest);
        Storage storage = frame_.locate_local(variable);
        if (const Reason stale = staleness(candidate_, variable, storage))
            return missing(stale);
        storage = without_stale_members(candidate_, variable, std::move(storage));
        if (is_in_inlined_part(function_, candidate_.instance))
            for (Piece& piece : storage)
                if (piece.expression &&
                    (uses(piece.expression, Op::Fail) || uses(piece.expression, Op::Kept)))
                    piece = {.bits = piece.bits, .reason = Reason::NotKeptHere};
        // GCC starts the location of a parameter that it removed from a clone one view after the
        // entry marker. That view begins the first statement, so the value is still unchanged.
        if (candidate_.kind == Candidate::Kind::InlinedEntry &&
            candidate_.position.view != Position::last_view && storage.size() == 1 &&
            storage[0].reason == Reason::NotKeptHere)
            return Frame(function_, {address, candidate_.position.view + 1}, vantage())
                .locate(variable);
        return storage;
    }

    Storage entry_storage(Die variable, size_t parameter) {
        if (has_doubtful_constant(candidate_, variable))
            return missing(Reason::PerhapsChanged);
        const Storage& storage = (*entry_storages_)[parameter];
        const auto is_missing = [](const Piece& piece) {
            return piece.kind == Piece::Kind::Missing;
        };
        return recovery_ != nullptr && std::ranges::any_of(storage, is_missing)
                   ? passed_to_callback(function_, parameter).value_or(storage)
                   : storage;
    }

    std::optional<Variable> parameter(size_t instance, const std::string& name) {
        for (const Die one : parameters_of(function_.instances[instance].die))
            if (name == name_of(one))
                return Variable{image().types().type_of(one), storage_of_any(one), true};
        return std::nullopt;
    }

    std::optional<Variable> local_of(size_t instance, const std::string& name) {
        auto outermost = parameter(instance, name);
        if (outermost && at_a_call())
            return outermost;
        std::vector<Local> named;
        std::ranges::copy_if(locals_of(instance), std::back_inserter(named),
                             [&](const Local& one) { return name == name_of(one.die); });
        if (named.empty())
            return outermost;
        const Local& latest = named.back();
        if (latest.visible == Visible::Perhaps && (named.size() > 1 || outermost))
            throw ValueUnavailable(Reason::AmbiguousLocal);
        const Type* type = image().types().type_of(latest.die);
        if (candidate_.kind == Candidate::Kind::Statement && latest.line == candidate_.line &&
            !is_static(latest.die))
            return Variable{type, missing(Reason::DeclaredOnThisLine)};
        return Variable{type, storage_of(latest.die)};
    }

    const Candidate& candidate_;
    const Function& function_;
    const Recovery* recovery_;
    Frame frame_;
    std::map<size_t, std::vector<Local>> locals_; // a cache, by instance
    Lazy<std::vector<Storage>> entry_storages_{
        [this] { return entry_storages(function_, frame_); }};
};

} // namespace

std::unique_ptr<Scope> scope_at(Image& image, const Candidate& candidate, Expr program_counter,
                                const Recovery* recovery) {
    Image::KnownPc vantage{std::move(program_counter), candidate.position.address};
    if (candidate.function == nullptr)
        return symbol_scope(image, candidate, std::move(vantage));
    if (candidate.stand_in)
        return stand_in_scope(*candidate.stand_in, vantage, recovery);
    return std::make_unique<DwarfScope>(candidate, vantage, recovery);
}

Storage storage_at(const Candidate& candidate, Die variable, const Recovery& recovery) try {
    const Expr counter = expr::reg(candidate.function->image.arch().program_counter);
    return DwarfScope(candidate, {counter, candidate.position.address}, &recovery)
        .storage_of_any(variable);
} catch (const ValueUnavailable& unavailable) {
    return missing(unavailable.reason);
}

} // namespace probec
