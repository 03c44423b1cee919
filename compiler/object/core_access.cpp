// Reads the CO-RE relocations in .BTF.ext, since libbpf has no API that lists them.
#include "compiler/object/core_access.h"
#include "common/base/reader.h"
#include "common/base/text.h"
#include "common/elf/symbols.h"
#include "common/kernel/btf.h"
#include <fmt/format.h>
#include <linux/bpf.h>

namespace probec {
namespace {

struct ExtHeader {
    u32 magic_and_version;
    u32 size;
    u32 functions_and_lines[4];
    u32 core_offset;
    u32 core_size;
};

// A CO-RE access string has an index for each step, as in "0:3:1". For a field, the first index
// applies to the base pointer, so it is skipped.
std::string describe(const btf* types, const bpf_core_relo& relocation) {
    const auto name_at = [&](u32 offset) {
        const char* name = btf__name_by_offset(types, offset);
        return std::string(name != nullptr ? name : "");
    };
    const btf_type* type = btf__type_by_id(types, relocation.type_id);
    if (type == nullptr)
        return "?";
    std::string text = (btf_is_struct(type)     ? "struct "
                        : btf_is_union(type)    ? "union "
                        : btf_is_any_enum(type) ? "enum "
                                                : "") +
                       name_at(type->name_off);
    type = btf_underlying(types, relocation.type_id);
    const std::string access = name_at(relocation.access_str_off);
    const auto steps = split(access, ':');
    for (const std::string_view step : std::span(steps).subspan(btf_is_any_enum(type) ? 0 : 1)) {
        const u64 index = parse_number(step).value_or(0);
        if (btf_is_array(type)) {
            text += fmt::format("[{}]", index);
            type = btf_underlying(types, btf_array(type)->type);
        } else if (btf_is_any_enum(type) && index < btf_vlen(type)) {
            text += "::" + name_at(btf_is_enum(type) ? btf_enum(type)[index].name_off
                                                     : btf_enum64(type)[index].name_off);
        } else if (btf_is_composite(type) && index < btf_vlen(type)) {
            const btf_member& member = btf_members(type)[index];
            text += member.name_off != 0 ? '.' + name_at(member.name_off) : "";
            type = btf_underlying(types, member.type);
        }
    }
    return text;
}

} // namespace

std::optional<std::string> core_access_at(const BpfObject& object, std::string_view function,
                                          size_t index) {
    ElfFile file(object.name, object.bytes);
    const Btf types = btf_from(file.contents(".BTF"));
    Symbols symbols(file);
    const auto found = symbols.named(function);
    const Section* section = found.empty() ? nullptr : file.section_at(found[0]->address);
    Reader whole(file.contents(".BTF.ext"), ".BTF.ext");
    const auto header = whole.left() >= sizeof(ExtHeader) ? whole.read<ExtHeader>() : ExtHeader{};
    if (!types || section == nullptr || header.size < sizeof header || header.core_size == 0)
        return std::nullopt;
    const u64 offset = found[0]->address - section->address + (index * sizeof(bpf_insn));
    Reader table(whole.seek(u64{header.size} + header.core_offset).take(header.core_size),
                 ".BTF.ext");
    for (const auto record_size = table.read<u32>(); !table.done();) {
        const char* name = btf__name_by_offset(types.get(), table.read<u32>());
        for (auto count = table.read<u32>(); count != 0; count--)
            if (const auto one = Reader(table.take(record_size), ".BTF.ext").read<bpf_core_relo>();
                name != nullptr && section->name == name && one.insn_off == offset)
                return describe(types.get(), one);
    }
    return std::nullopt;
}

} // namespace probec
