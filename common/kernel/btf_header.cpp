#include "common/kernel/btf_header.h"

#include "common/base/error.h"
#include "common/base/text.h"

#include <algorithm>
#include <bitset>
#include <cstdio>
#include <numeric>
#include <unordered_set>

namespace probec {
namespace {

// The names that a script uses. A bitmap of their first two characters rejects most of the kernel's
// 100,000 names without hashing.
class NameSet {
public:
    NameSet(std::initializer_list<const UsedNames::Set*> parts) {
        for (const UsedNames::Set* part : parts)
            for (const std::string& name : *part) {
                starts_.set(start_of(name.c_str()));
                unseen_.insert(name);
            }
    }

    bool take(const char* name) {
        if (name[0] == '\0' || !starts_[start_of(name)])
            return false;
        const auto found = unseen_.find(name);
        is_ambiguous |= seen_.contains(name);
        if (found == unseen_.end())
            return false;
        seen_.insert(unseen_.extract(found));
        return true;
    }

    bool is_ambiguous = false;

private:
    static size_t start_of(const char* name) {
        return size_t{static_cast<u8>(name[0])} << 8 | static_cast<u8>(name[1]);
    }

    std::bitset<1 << 16> starts_;
    std::unordered_set<std::string_view> unseen_;
    std::unordered_set<std::string_view> seen_;
};

// btf_dump renames duplicates to name___2 and so on. The numbers hold only in a full vmlinux.h.
bool is_numbered(std::string_view name) {
    const size_t at = name.rfind("___");
    return at != std::string_view::npos && parse_number(name.substr(at + 3), 10);
}

class Selection {
public:
    Selection(const btf* types, const UsedNames& names) : types_(types), names_(names) {}

    // Returns the IDs of the BTF types to dump, or nullopt if the full vmlinux.h is needed.
    std::optional<std::set<u32>> choose() {
        NameSet tags{&names_.tags};
        NameSet others{&names_.own, &names_.bundled};
        for (u32 id = 1, count = btf__type_cnt(types_); id < count; id++)
            if (is_named(*btf__type_by_id(types_, id), tags, others))
                add(id, true);
        if (tags.is_ambiguous || others.is_ambiguous ||
            std::ranges::any_of(names_.tags, is_numbered) ||
            std::ranges::any_of(names_.own, is_numbered))
            return std::nullopt;
        return chosen_;
    }

private:
    [[nodiscard]] const char* text(u32 offset) const { return btf__name_by_offset(types_, offset); }

    bool is_named(const btf_type& type, NameSet& tags, NameSet& others) const {
        if (btf_is_typedef(&type))
            return others.take(text(type.name_off));
        if (!btf_is_composite(&type) && !btf_is_any_enum(&type) && !btf_is_fwd(&type))
            return false;
        bool named = tags.take(text(type.name_off));
        for (u32 i = 0; btf_is_any_enum(&type) && i < btf_vlen(&type); i++)
            named |= others.take(text(btf_is_enum(&type) ? btf_enum(&type)[i].name_off
                                                         : btf_enum64(&type)[i].name_off));
        return named;
    }

    void add(u32 id, bool through_pointers) {
        if (id == 0 || !visited_.emplace(id, through_pointers).second)
            return;
        const btf_type* type = btf__type_by_id(types_, id);
        if (type->name_off != 0 || btf_is_any_enum(type))
            if (through_pointers && !btf_is_int(type) && !btf_is_float(type))
                chosen_.insert(id);
        if (btf_is_composite(type))
            for (const btf_member& member : std::span(btf_members(type), btf_vlen(type)))
                add(member.type, names_.own.contains(text(member.name_off)));
        else if (btf_is_array(type))
            add(btf_array(type)->type, through_pointers);
        else if (btf_is_typedef(type) || btf_is_mod(type) ||
                 (through_pointers && (btf_is_ptr(type) || btf_is_func_proto(type))))
            add(type->type, through_pointers);
    }

    const btf* types_;
    const UsedNames& names_;
    std::set<std::pair<u32, bool>> visited_;
    std::set<u32> chosen_; // btf_dump adds the types that these contain by value
};

std::vector<u32> types_to_print(const btf* types, const UsedNames* names) {
    if (const auto chosen = names != nullptr ? Selection(types, *names).choose() : std::nullopt)
        return {chosen->begin(), chosen->end()};
    std::vector<u32> all(btf__type_cnt(types) - 1);
    std::iota(all.begin(), all.end(), 1);
    return all;
}

Handle<btf_dump, btf_dump__free> dump_to(std::string& text, const btf* types) {
    const btf_dump_printf_fn_t append = [](void* sink, const char* format, va_list arguments) {
        char* piece = nullptr;
        const int size = vasprintf(&piece, format, arguments);
        if (size >= 0)
            *static_cast<std::string*>(sink) += Handle<char, free>(piece).get();
    };
    return Handle<btf_dump, btf_dump__free>(btf_dump__new(types, append, &text, nullptr));
}

} // namespace

std::string kfunc_declarations(const btf* types, const std::set<std::string>& names) {
    std::string text;
    const auto dump = dump_to(text, types);
    for (u32 id = 1; dump && id < btf__type_cnt(types); id++) {
        const btf_type* tag = btf__type_by_id(types, id);
        if (!btf_is_decl_tag(tag) ||
            btf__name_by_offset(types, tag->name_off) != std::string_view("bpf_kfunc"))
            continue;
        const btf_type* function = btf__type_by_id(types, tag->type);
        btf_dump_emit_type_decl_opts options{};
        options.sz = sizeof options;
        options.field_name = btf__name_by_offset(types, function->name_off);
        if (!names.contains(options.field_name))
            continue;
        text += "extern ";
        btf_dump__emit_type_decl(dump.get(), function->type, &options);
        text += " __attribute__((weak, section(\".ksyms\")));\n";
    }
    return text;
}

std::string c_header_of(const btf* types, const UsedNames* names) {
    std::string text = "#ifndef __VMLINUX_H__\n#define __VMLINUX_H__\n"
                       "#ifndef BPF_NO_PRESERVE_ACCESS_INDEX\n"
                       "#pragma clang attribute push "
                       "(__attribute__((preserve_access_index)), apply_to = record)\n#endif\n";
    const auto dump = dump_to(text, types);
    for (const u32 id : types_to_print(types, names))
        if (!dump || btf_dump__dump_type(dump.get(), id) != 0)
            fail("cannot make vmlinux.h: libbpf does not understand this kernel's BTF",
                 "build probec with a newer libbpf");
    // Clang warns if the attribute pragma applied to nothing, so declare a dummy struct.
    return text + "struct probec_no_type;\n"
                  "#ifndef BPF_NO_PRESERVE_ACCESS_INDEX\n#pragma clang attribute pop\n#endif\n"
                  "#endif\n";
}

} // namespace probec
