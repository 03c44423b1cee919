#include "loader/script_settings.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/kernel/btf.h"
#include "common/model/limits.h"

#include <fmt/core.h>

#include <cstring>

namespace probec {
namespace {

struct Global {
    std::string name;
    bpf_map* map = nullptr;
    u32 type = 0;
    Range bytes;
};

std::vector<Global> globals_of(const LibbpfObject& object) {
    const btf* types = bpf_object__btf(object.handle());
    std::vector<Global> all;
    for (u32 id = 1; types != nullptr && id < btf__type_cnt(types); id++) {
        const btf_type* section = btf__type_by_id(types, id);
        const char* name = btf__name_by_offset(types, section->name_off);
        bpf_map* map = btf_is_datasec(section) && name != std::string_view(".kconfig")
                           ? object.map(name)
                           : nullptr;
        for (u32 i = 0; map != nullptr && i < btf_vlen(section); i++) {
            const btf_var_secinfo& place = btf_var_secinfos(section)[i];
            const btf_type* variable = btf__type_by_id(types, place.type);
            if (const std::string own = btf__name_by_offset(types, variable->name_off);
                is_identifier(own))
                all.push_back(
                    {own, map, variable->type, {place.offset, place.offset + place.size}});
        }
    }
    return all;
}

bool is_volatile(const btf* types, u32 id) {
    const btf_type* type = btf__type_by_id(types, id);
    return btf_is_volatile(type) ||
           (btf_is_array(type)                         ? is_volatile(types, btf_array(type)->type)
            : btf_is_mod(type) || btf_is_typedef(type) ? is_volatile(types, type->type)
                                                       : false);
}

class ValueWriter {
public:
    ValueWriter(const btf* types, const Setting& setting) : types_(types), setting_(setting) {}

    void write(u32 id, std::string_view text, std::span<u8> to) const {
        const btf_type* type = btf_underlying(types_, id);
        if (btf_is_array(type)) {
            write_array(*btf_array(type), text, to);
        } else if ((btf_is_int(type) || btf_is_any_enum(type) || btf_is_ptr(type)) &&
                   to.size() <= sizeof(u64)) {
            const u64 number = number_for(*type, trim(text), to.size() * 8);
            std::memcpy(to.data(), &number, to.size());
        } else {
            refuse("it is not a number, a string or an array of them", "set it in the script");
        }
    }

    [[noreturn]] void refuse(const std::string& cause, const std::string& note) const {
        fail(fmt::format("--set {}={}: {}", setting_.name, setting_.value, cause), note);
    }

private:
    void write_array(const struct btf_array& array, std::string_view text, std::span<u8> to) const {
        const btf_type* element = btf_underlying(types_, array.type);
        const bool is_text =
            btf__name_by_offset(types_, element->name_off) == std::string_view("char");
        const std::vector<std::string_view> parts = split(text, ',');
        if ((is_text ? text.size() + 1 : parts.size()) > array.nelems)
            refuse(fmt::format("it has room for {}",
                               is_text ? counted(std::max(array.nelems, 1U) - 1, "character")
                                       : counted(array.nelems, "value")),
                   "give fewer");
        std::ranges::fill(to, 0);
        const size_t size = to.size() / array.nelems;
        if (is_text)
            std::ranges::copy(text, to.begin());
        else
            for (size_t i = 0; i < parts.size(); i++)
                write(array.type, parts[i], to.subspan(i * size, size));
    }

    [[nodiscard]] u64 number_for(const btf_type& type, std::string_view text, u64 bits) const {
        for (u32 i = 0; btf_is_enum(&type) && i < btf_vlen(&type); i++)
            if (btf__name_by_offset(types_, btf_enum(&type)[i].name_off) == text)
                return static_cast<u64>(btf_enum(&type)[i].val);
        if (text == "true" || text == "false")
            return text == "true";
        const bool is_negative = text.starts_with('-');
        const auto magnitude = parse_number(text.substr(is_negative ? 1 : 0));
        if (!magnitude)
            refuse(fmt::format("'{}' is not a number", text),
                   "write it in decimal or after 0x, or write true, false or an enumerator");
        const u64 number = is_negative ? -*magnitude : *magnitude;
        if (btf_is_int(&type) && (btf_int_encoding(&type) & BTF_INT_BOOL) != 0 && number > 1)
            refuse("it is a bool", "write true or false");
        if (extend_bits(number, bits, is_negative) != number)
            refuse(fmt::format("{} does not fit in {} bits", text, bits), "give a smaller number");
        return number;
    }

    const btf* types_;
    const Setting& setting_;
};

bool set_global(LibbpfObject& object, const Setting& setting) {
    const std::vector<Global> all = globals_of(object);
    const auto global = std::ranges::find(all, setting.name, &Global::name);
    if (global == all.end())
        return false;
    const btf* types = bpf_object__btf(object.handle());
    const ValueWriter writer(types, setting);
    if ((bpf_map__map_flags(global->map) & BPF_F_RDONLY_PROG) != 0 &&
        !is_volatile(types, global->type))
        writer.refuse("it is const, so the compiler has built its value into the code",
                      "declare it as 'const volatile'");
    size_t size = 0;
    const auto* initial = static_cast<const u8*>(bpf_map__initial_value(global->map, &size));
    if (initial == nullptr || global->bytes.end > size)
        writer.refuse("its section is damaged", "compile the script again");
    std::vector<u8> data(initial, initial + size);
    writer.write(
        global->type, setting.value,
        std::span(data).subspan(global->bytes.begin, global->bytes.end - global->bytes.begin));
    bpf_map__set_initial_value(global->map, data.data(), data.size());
    return true;
}

} // namespace

bool apply_setting(LibbpfObject& object, const Setting& setting) {
    const size_t dot = setting.name.find('.');
    if (dot == npos)
        return set_global(object, setting);
    bpf_map* map = object.map(setting.name.substr(0, dot).c_str());
    if (map == nullptr)
        return false;
    const std::string size = setting.name.substr(dot + 1);
    const auto set = size == "max_entries"  ? bpf_map__set_max_entries
                     : size == "key_size"   ? bpf_map__set_key_size
                     : size == "value_size" ? bpf_map__set_value_size
                                            : nullptr;
    const u64 number = parse_number(setting.value).value_or(0);
    if (set == nullptr || number == 0 || number > ~u32{0} ||
        set(map, static_cast<u32>(number)) != 0)
        ValueWriter(nullptr, setting)
            .refuse("this is no size of a map",
                    "give a positive number for MAP.max_entries, MAP.key_size or MAP.value_size");
    return true;
}

std::vector<std::string> global_names(const LibbpfObject& object) {
    std::vector<std::string> names;
    for (Global& global : globals_of(object))
        names.push_back(std::move(global.name));
    return names;
}

void require_map_sizes(const LibbpfObject& object) {
    std::vector<std::string> names;
    std::string options;
    for (bpf_map* map = nullptr; (map = bpf_object__next_map(object.handle(), map)) != nullptr;) {
        const bpf_map_type type = bpf_map__type(map);
        const std::string name = bpf_map__name(map);
        const size_t before = options.size();
        // Local storage grows with its owners.
        const std::string_view kind =
            libbpf_bpf_map_type_str(type) != nullptr ? libbpf_bpf_map_type_str(type) : "_storage";
        if (bpf_map__max_entries(map) == 0 && !kind.ends_with("_storage"))
            options += fmt::format(" --set {}.max_entries={}", name,
                                   type == BPF_MAP_TYPE_RINGBUF ? 262144 : 1024);
        if (type == BPF_MAP_TYPE_STACK_TRACE && bpf_map__value_size(map) == 0)
            options +=
                fmt::format(" --set {}.value_size={}", name, limits::stack_frames * sizeof(u64));
        if (options.size() != before)
            names.push_back('\'' + name + '\'');
    }
    if (!names.empty())
        fail(fmt::format("the script leaves the size of {} to its loader", join(names, " and ")),
             "give it yourself, as in" + options);
}

} // namespace probec
