#include "probes/sites/member_stores.h"

#include "common/base/report.h"
#include "common/base/text.h"
#include "probes/code/pointer_types.h"
#include "probes/locations/scopes.h"
#include "probes/sites/function_index.h"

#include <bpf/btf.h>
#include <fmt/core.h>

#include <algorithm>
#include <bitset>

namespace probec {
namespace {

Member member_named(const Type& record, const ProbePoint& point) {
    Member member{.type = &record};
    for (const std::string_view name : split(point.member, '.')) {
        const Type& owner = *member.type;
        const auto found =
            owner.is_record() ? find_members(owner, name) : std::vector<FoundMember>{};
        std::string path;
        const auto own = found.size() == 1   ? found[0].member
                         : owner.is_record() ? find_nested_member(owner, name, path)
                                             : std::nullopt;
        if (!own) {
            const std::string hint = owner.is_record() ? suggest(name, member_names(owner)) : "";
            fail_at(point.span, fmt::format("'{}' has no member '{}'", owner.name, name),
                    hint.empty()
                        ? "name a member that is in the struct itself, and not behind a pointer"
                        : hint);
        }
        member = {own->name, member.bit_offset + own->bit_offset, own->bit_size, own->type};
    }
    return member;
}

// Adds the offset of each `tag` within `type`.
void add_embeddings(const Type& type, std::string_view tag, u64 offset, std::set<u64>& found) {
    if (type.is_record() && type.tag == tag)
        found.insert(offset);
    else if (type.is_record())
        for (const Member& member : *type.members)
            add_embeddings(*member.type, tag, offset + (member.bit_offset / 8), found);
}

class StoreSearch {
public:
    StoreSearch(Image& image, const Type& record, const Member& member,
                const CandidateVisitor& visit)
        : image_(image), record_(record), member_(member), visit_(visit),
          bits_(member.bit_size != 0 ? member.bit_size : member.type->size * 8),
          bytes_{member.bit_offset / 8, (member.bit_offset + bits_ + 7) / 8},
          pointer_(image.types().pointer_to(&record)) {
        find_displacements();
    }

    void search(const Function& function) {
        if (!image_.holds_code(function.entry()))
            return;
        const Lazy<PointerTypes> pointers([&] { return PointerTypes(function); });
        for (const Range& range : function.ranges())
            for (u64 address = range.begin; address < range.end;) {
                const Bytes code = image_.code()->bytes_at(address);
                const auto instruction = image_.arch().code.decode(code, address);
                if (!instruction)
                    break;
                if (instruction->kind == Instruction::Kind::Plain &&
                    may_be_store(code, *instruction)) {
                    const Semantics own = image_.arch().code.semantics(code);
                    if (!consider(function, *pointers, address, own.store))
                        consider(function, *pointers, address, own.second_store);
                }
                address = instruction->end();
            }
    }

private:
    // Where the member is in each struct that embeds the record. Without BTF, any place will do.
    void find_displacements() {
        constexpr u64 widest_store = 8;
        std::set<u64> embeddings{0};
        BtfTypes* types = image_.btf();
        for (u32 id = 1; types != nullptr && id < btf__type_cnt(types->raw()); id++)
            if (const btf_type* raw = btf__type_by_id(types->raw(), id);
                btf_is_composite(raw) && raw->size >= record_.size)
                add_embeddings(*types->type(id), record_.tag, 0, embeddings);
        for (const u64 start : types != nullptr ? embeddings : std::set<u64>{})
            for (u64 at = start + bytes_.begin - (widest_store - 1); at != start + bytes_.end;
                 at++) {
                displacements_.insert(at);
                low_bytes_.set(at & 0xff);
            }
    }

    [[nodiscard]] bool may_be_store(Bytes code, const Instruction& instruction) const {
        if (!displacements_.empty() && !displacements_.contains(0) &&
            !image_.arch().code.has_one_size() &&
            std::ranges::none_of(code.first(instruction.size),
                                 [&](u8 byte) { return low_bytes_[byte]; }))
            return false;
        const Effects effects = image_.arch().code.effects(code, instruction.address);
        return effects.stores && effects.store_base && !effects.uses_stack &&
               (displacements_.empty() || displacements_.contains(effects.refers_to) ||
                displacements_.contains(effects.refers_to + (effects.store_size / 2)));
    }

    // Returns whether the store is to the member.
    bool consider(const Function& function, const PointerTypes& pointers, u64 address,
                  const std::optional<Semantics::Store>& store) {
        const auto at = function.flow().index_of(address);
        const auto base = at && store ? register_and_offset(store->address) : std::nullopt;
        if (!base)
            return false;
        std::optional<u64> start; // of the store, in the record
        for (const PointerInto& pointer : pointers.of(base->first, *at))
            for (const u64 last : {u64{0}, store->size - 1})
                for_each_part_at(*pointer.object, pointer.offset + base->second + last,
                                 [&](const Type& part, u64 offset) {
                                     const u64 first = offset - last;
                                     if (part.tag == record_.tag && part.size == record_.size &&
                                         static_cast<i64>(first) < static_cast<i64>(bytes_.end) &&
                                         first + store->size > bytes_.begin)
                                         start = first;
                                 });
        if (start)
            visit_(candidate_for(function, address, *store, *start));
        return start.has_value();
    }

    // The member's value, from the bits that begin at its byte `start` in the record.
    [[nodiscard]] Storage member_in(const Expr& word, u64 start) const {
        return value_storage(
            expr::extend(expr::binary(Op::ShiftRight, word, member_.bit_offset - (start * 8)),
                         bits_, member_.type->is_signed));
    }

    [[nodiscard]] Storage stored_value(const Semantics::Store& store, u64 start, u64 address) const
        try {
        if (!store.value || static_cast<i64>(start) > static_cast<i64>(bytes_.begin) ||
            start + store.size < bytes_.end || image_.tables().is_alternative(address))
            return missing(Reason::StoredValueUnknown);
        const auto constant = constant_of(store.value);
        const Section* section =
            constant && store.size == 8 ? image_.code()->section_at(*constant) : nullptr;
        if (section != nullptr && !image_.is_program() &&
            *constant >= image_.target()->text_address)
            return member_in(image_.run_time_address(
                                 *constant, {expr::reg(image_.arch().program_counter), address}),
                             start);
        if (constant && store.size == 8 && image_.code()->is_relocatable() &&
            ElfFile::made_up_addresses.contains(*constant))
            return missing(Reason::StoredValueUnknown);
        const Expr value = substitute(store.value, [&](const Node& node) {
            return node.op == Op::Load
                       ? std::optional(expr::load(node.operands[0], node.value, image_.space()))
                       : std::nullopt;
        });
        return member_in(value, start);
    } catch (const ValueUnavailable& unavailable) {
        return missing(unavailable.reason);
    }

    [[nodiscard]] Candidate candidate_for(const Function& function, u64 address,
                                          const Semantics::Store& store, u64 start) const {
        Candidate candidate = instruction_candidate(function, address);
        candidate.kind = Candidate::Kind::Instruction;
        // A header's helper, such as i_size_write(), says less than the line that calls it.
        for (const SourceLevel& level : levels_at(function, address))
            if (level.instance == 0 || !level.file.ends_with(".h"))
                std::tie(candidate.name, candidate.file, candidate.line) = std::tuple(
                    name_of(function.instances[level.instance].die), level.file, level.line);
        const Expr object = expr::plus(store.address, -start);
        const Expr member = expr::plus(object, bytes_.begin);
        const u64 size = bytes_.end - bytes_.begin;
        candidate.extras = {
            {"object", {pointer_, value_storage(object)}},
            {"old",
             {member_.type, member_.bit_size != 0 && size <= 8
                                ? member_in(expr::load(member, size, image_.space()), bytes_.begin)
                                : memory_storage(member, image_.space())}},
            {"new", {member_.type, stored_value(store, start, address)}}};
        return candidate;
    }

    Image& image_;
    const Type& record_;
    const Member& member_;
    const CandidateVisitor& visit_;
    u64 bits_;
    Range bytes_; // of the member, in the record
    const Type* pointer_;
    std::set<u64> displacements_; // if empty, any
    std::bitset<256> low_bytes_;
};

} // namespace

bool find_member_stores(Image& image, const ProbePoint& point, const CandidateVisitor& visit) {
    if (image.dwarf() == nullptr)
        return false;
    const Type* record = nullptr;
    try {
        record = FileScope(image, nullptr).type_named(point.record);
    } catch (const ValueUnavailable& unavailable) {
        fail_at(point.span, unavailable.reason.text(), "name the module that has it with -m");
    }
    if (record == nullptr)
        return false;
    const Member member = member_named(*record, point);
    StoreSearch search(image, *record, member, visit);
    const std::vector<NamingUnit> units = units_naming(*image.dwarf(), std::string(member.name));
    Progress progress("searching the code for stores");
    for (const NamingUnit& found : units) {
        progress.update(static_cast<u64>(&found - units.data()), units.size());
        const Unit unit(*image.dwarf(), found.root);
        for_each_function(image, unit, [&](const Function& function) { search.search(function); });
    }
    return true;
}

} // namespace probec
