#include "probes/locations/sanitiser_frames.h"

#include "common/base/text.h"
#include "probes/code/address_flow.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr u64 frame_magic = 0x41b58ab3;
constexpr std::string_view frame_magic_bytes = "\xb3\x8a\xb5\x41";

Expr stored_by(const Function& function, Flow::Index at) {
    const u64 address = function.flow().instructions()[at].address;
    const auto store =
        function.image.arch().code.semantics(function.image.code()->bytes_at(address)).store;
    return store ? store->value : nullptr;
}

std::optional<Flow::Index> store_of_magic(const Function& function) {
    for (const Range& range : function.ranges()) {
        const size_t found = text_of(function.image.code()->bytes_at(range.begin))
                                 .substr(0, range.end - range.begin)
                                 .find(frame_magic_bytes);
        const auto at =
            found != npos ? function.flow().index_of(range.begin + found + frame_magic_bytes.size())
                          : std::nullopt;
        if (const Expr value = at ? stored_by(function, *at - 1) : nullptr;
            at && value && constant_of(value) == frame_magic)
            return *at - 1;
    }
    return std::nullopt;
}

// It is a constant, or was put in a register by an instruction of the block.
std::optional<u64> address_stored_by(const Function& function, Flow::Index store) {
    const Flow& flow = function.flow();
    const Expr value = stored_by(function, store);
    for (Flow::Index at = store;
         value && value->op == Op::Register && at-- > flow.basic_block_start(store);)
        if ((flow.effects(at).writes >> value->value & 1) != 0)
            return flow.effects(at).refers_to;
    return value ? constant_of(value) : std::nullopt;
}

// The text has their number, and for each its offset, its size, and `name:line` after its length.
std::optional<u64> offset_in_description(std::string_view text, const std::string& label) {
    const std::vector<std::string_view> fields = words(text.substr(0, text.find('\0')));
    const auto own = std::ranges::find(fields, label);
    return std::ranges::count(fields, label) == 1 && (own - fields.begin()) % 4 == 0 &&
                   own != fields.begin()
               ? parse_number(own[-3])
               : std::nullopt;
}

// The copies of a call may share a place with other locals, of which the text names just one.
bool has_one_copy(const Function& function, Die variable) {
    for (size_t i = 0; i < function.instances.size(); i++)
        if (std::ranges::count(function.variables_of(i), variable.addr, &Die::addr) != 0)
            return std::ranges::count(function.instances, function.instances[i].origin,
                                      &Instance::origin) == 1;
    return false;
}

} // namespace

std::optional<i64> offset_in_sanitiser_frame(const Function& function, Die variable) {
    const auto magic = function.unit.by_gcc && tag_of(variable) == DW_TAG_variable
                           ? store_of_magic(function)
                           : std::nullopt;
    if (!magic || !has_one_copy(function, variable))
        return std::nullopt;
    const Flow& flow = function.flow();
    // In a program, the code may choose between the stack and a frame on the heap.
    if (!flow.effects(*magic).uses_stack &&
        flow.instructions()[flow.basic_block_start(*magic)].address != function.entry())
        return std::nullopt;
    const AddressFlow addresses(function, {&function.image.arch().stack_pointer, 1});
    const auto offset_stored_by = [&](Flow::Index at) -> std::optional<i64> {
        const Effects& effects = flow.effects(at);
        const auto base = effects.stores && effects.store_base
                              ? addresses.held_in(*effects.store_base, at)
                              : std::nullopt;
        return base ? std::optional(base->offset + static_cast<i64>(effects.refers_to))
                    : std::nullopt;
    };
    const auto start = offset_stored_by(*magic);
    const std::string label =
        fmt::format("{}:{}", name_of(variable), function.unit.declaration_of(variable).line);
    for (const Flow::Index at : flow.rest_of_block(flow.basic_block_start(*magic)))
        if (const auto text = start && offset_stored_by(at) == *start + 8
                                  ? address_stored_by(function, at)
                                  : std::nullopt)
            if (const auto offset =
                    offset_in_description(text_of(function.image.code()->bytes_at(*text)), label);
                start && offset)
                return *start + static_cast<i64>(*offset);
    return std::nullopt;
}

} // namespace probec
