#include "common/kernel/btf.h"

#include "common/base/error.h"
#include "common/base/file.h"

#include "common/base/reader.h"
#include <cstring>
#include <fstream>

namespace probec {
namespace {

constexpr const char* btf_directory = "/sys/kernel/btf/";
constexpr const char* kernel_btf_path = "/sys/kernel/btf/vmlinux";

std::optional<u64> offset_within(const btf* types, const btf_type* outer, std::string_view name) {
    if (outer == nullptr || !btf_is_composite(outer))
        return std::nullopt;
    for (u32 i = 0; i < btf_vlen(outer); i++) {
        const btf_member& member = btf_members(outer)[i];
        const u64 offset = btf_member_bit_offset(outer, i) / 8;
        if (btf__name_by_offset(types, member.name_off) == name)
            return offset;
        if (member.name_off == 0)
            if (const auto inner = offset_within(types, btf_underlying(types, member.type), name))
                return offset + *inner;
    }
    return std::nullopt;
}

std::string read_kernel_strings() {
    const std::string path = kernel_btf_path;
    std::ifstream file(path, std::ios::binary);
    if (!file)
        check_shortage(path);
    btf_header header{};
    file.read(reinterpret_cast<char*>(&header), sizeof header);
    std::string strings(header.str_len, '\0');
    file.seekg(header.hdr_len + header.str_off).read(strings.data(), header.str_len);
    return file ? strings : "";
}

bool has_string(std::string_view table, std::string_view name) {
    const std::string whole = '\0' + std::string(name) + '\0';
    return memmem(table.data(), table.size(), whole.data(), whole.size()) != nullptr;
}

} // namespace

bool has_kernel_btf() {
    return is_file(kernel_btf_path);
}

std::optional<bool> btf_has_name(Bytes raw, std::string_view name) {
    if (raw.empty())
        return std::nullopt;
    Reader reader(raw, "the kernel's BTF");
    const auto header = reader.read<btf_header>();
    return has_string(
        text_of(reader.seek(u64{header.hdr_len} + header.str_off).take(header.str_len)), name);
}

std::optional<bool> kernel_btf_has_name(std::string_view name) {
    static const std::string strings = read_kernel_strings();
    return strings.empty() ? std::nullopt : std::optional(has_string(strings, name));
}

SharedBtf running_kernel_btf() {
    static const SharedBtf types = running_module_btf("vmlinux", nullptr);
    return types;
}

Btf running_module_btf(const std::string& module, btf* base) {
    const std::string path = btf_directory + module;
    Btf types(is_file(path) ? btf__parse_raw_split(path.c_str(), base) : nullptr);
    if (!types)
        check_shortage(path);
    return types;
}

Btf btf_from(Bytes raw) {
    return Btf(raw.empty() ? nullptr : btf__new(raw.data(), static_cast<u32>(raw.size())));
}

const btf_type* btf_underlying(const btf* types, u32 id) {
    const int resolved = btf__resolve_type(types, id);
    return btf__type_by_id(types, resolved < 0 ? 0 : static_cast<u32>(resolved));
}

std::optional<u64> btf_member_offset(const btf* types, const char* structure,
                                     std::string_view member) {
    const int id = btf__find_by_name_kind(types, structure, BTF_KIND_STRUCT);
    if (id < 0)
        return std::nullopt;
    return offset_within(types, btf__type_by_id(types, static_cast<u32>(id)), member);
}

} // namespace probec
