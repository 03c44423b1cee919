#include "probes/names/kernel_names.h"

#include "common/base/reader.h"
#include "common/base/text.h"
#include "compiler/target.h"
#include "probes/elf/image.h"
#include "probes/locations/scope.h"
#include "probes/spec/cursor.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <ranges>
#include <set>

namespace probec {
namespace {

// The value of a body such as 0x10, BIT(4) or ((__force fmode_t)(1 << 4)).
std::optional<u64> plain_value(std::string_view body) {
    std::vector<u64> numbers;
    std::string shape;
    for (Cursor cursor(body, {0, body.size()}); !cursor.done();) {
        for (const char c : cursor.take_while([](char one) { return !is_word(one); }))
            if (!is_space(c) && c != '(' && c != ')')
                shape += c;
        const std::string_view word = cursor.word();
        if (word.empty() || word == "__force" || word.ends_with("_t"))
            continue;
        const std::string_view digits = word.substr(0, word.find_last_not_of("uUlL") + 1);
        const auto number = parse_number(
            digits, digits.size() > 1 && digits[0] == '0' && is_digit(digits[1]) ? 8 : 0);
        shape += number ? "N" : word;
        numbers.push_back(number.value_or(1));
    }
    if (shape == "N")
        return numbers[0];
    const bool shifts = shape == "N<<N" || shape == "BITN" || shape == "BIT_ULLN";
    return shifts && numbers[1] < 64 ? std::optional(numbers[0] << numbers[1]) : std::nullopt;
}

// The macros of each header. One that has several values depends on the config, and is left out.
std::vector<std::vector<Enumerator>> numbers_by_header(const std::vector<Definition>& macros) {
    std::map<std::string, std::set<u64>> values;
    for (const Definition& macro : macros)
        if (const auto value = plain_value(macro.body))
            values[macro.name].insert(*value);
    std::map<std::string, std::vector<Enumerator>> groups;
    for (const Definition& macro : macros)
        if (const auto value = plain_value(macro.body); value && values[macro.name].size() == 1)
            groups[macro.header].push_back({macro.name, *value});
    const auto lists = std::views::values(groups);
    return {lists.begin(), lists.end()};
}

// The single bits of the groups that do not just count upwards. A bit with several names has all.
std::vector<Enumerator> bits_of(const std::vector<std::vector<Enumerator>>& groups) {
    std::map<u64, std::set<std::string>> names;
    for (const std::vector<Enumerator>& group : groups) {
        const bool counts = std::ranges::all_of(std::array<u64, 3>{3, 4, 5}, [&](u64 value) {
            return std::ranges::count(group, value, &Enumerator::value) != 0;
        });
        for (const Enumerator& one : group)
            if (!counts && std::has_single_bit(one.value))
                names[one.value].insert(one.name);
    }
    std::vector<Enumerator> bits;
    bits.reserve(names.size());
    for (const auto& [bit, own] : names)
        bits.push_back({join({own.begin(), own.end()}, "/"), bit});
    return bits;
}

} // namespace

KernelNames::KernelNames(const ResolverOptions& options, std::function<Image&()> kernel)
    : kernel_(std::move(kernel)),
      directories_([path = options.kernel, compiler = options.compiler] {
          return request_for_target(path, false, compiler).kernel_directories;
      }) {}

const std::vector<Enumerator>& KernelNames::table(const std::string& symbol) {
    const auto [known, is_new] = tables_.try_emplace(symbol);
    ElfFile* file = is_new ? kernel_().code() : nullptr;
    const auto found =
        file != nullptr ? kernel_().symbols().named(symbol) : std::vector<const Symbol*>{};
    for (Reader reader(found.empty() ? Bytes() : file->bytes_at(found[0]->address), "flag names");
         !reader.done();) {
        const auto mask = reader.read<u64>();
        const std::string_view text = text_of(file->bytes_at(reader.read<u64>()));
        if (text.empty() || mask == 0)
            break;
        known->second.push_back({std::string(text.substr(0, text.find('\0'))), mask});
    }
    return known->second;
}

std::vector<Enumerator> KernelNames::flags(const Format& format, Scope& scope, Space space) {
    const std::string& prefix = format.prefix;
    for (const auto& [start, symbol] : {std::pair("GFP_", "gfpflag_names"),
                                        {"__GFP_", "gfpflag_names"},
                                        {"VM_", "vmaflag_names"},
                                        {"PG_", "pageflag_names"}})
        if (prefix == start && space != Space::User && !table(symbol).empty())
            return table(symbol);
    std::vector<std::vector<Enumerator>> groups;
    for (const Type* type : scope.enums_matching(prefix + '*'))
        std::ranges::copy_if(*type->enumerators, std::back_inserter(groups.emplace_back()),
                             [&](const Enumerator& one) { return one.name.starts_with(prefix); });
    if (space != Space::User)
        std::ranges::move(numbers_by_header(definitions(prefix + '*')), std::back_inserter(groups));
    std::vector<Enumerator> bits = bits_of(groups);
    if (bits.empty())
        fail_at(format.span, fmt::format("no flag's name begins with '{}'", prefix),
                !groups.empty()        ? "those names count upwards, so they are not masks; use :x"
                : space == Space::User ? "in a program, only enumerators are known; use :x"
                : has_headers()        ? "check the spelling"
                                       : "install the kernel's headers, which have the macros");
    return bits;
}

std::optional<ValueType> KernelNames::styled_scalar(const ValueType& type) {
    using Style = ValueType::Style;
    const std::string_view name = std::string_view(type.name).substr(type.name.rfind(' ') + 1);
    ValueType made = type;
    made.style = name == "umode_t"                      ? Style::Mode
                 : name == "dev_t"                      ? Style::Device
                 : name == "__be16" || name == "__be32" ? Style::BigEndian
                                                        : Style::Flags;
    if (name == "gfp_t")
        made.enumerators = table("gfpflag_names");
    else if (name == "vm_flags_t")
        made.enumerators = table("vmaflag_names");
    else if (name == "fmode_t" && has_headers())
        made.enumerators =
            bits_of(numbers_by_header((*headers_)->find_in("linux/fs.h", "FMODE_*")));
    else if (name == "fmode_t") // the others differ between kernels
        made.enumerators = {{"FMODE_READ", 1},  {"FMODE_WRITE", 2},   {"FMODE_LSEEK", 4},
                            {"FMODE_PREAD", 8}, {"FMODE_PWRITE", 16}, {"FMODE_EXEC", 32}};
    return made.style == Style::Flags && made.enumerators.empty() ? std::nullopt
                                                                  : std::optional(made);
}

ValueTypePtr KernelNames::styled(const ValueTypePtr& type) {
    if (type->kind == ValueType::Kind::Integer && type->style == ValueType::Style::Plain) {
        const auto [known, is_new] = scalars_.try_emplace({type->name, type->bits});
        if (const auto made = is_new ? styled_scalar(*type) : std::nullopt)
            known->second = std::make_shared<const ValueType>(*made);
        return known->second ? known->second : type;
    }
    if (type->fields.empty() && !type->element)
        return type;
    ValueType made = *type;
    for (Field& field : made.fields)
        field.type = styled(field.type);
    if (made.element)
        made.element = styled(made.element);
    return std::make_shared<const ValueType>(std::move(made));
}

} // namespace probec
