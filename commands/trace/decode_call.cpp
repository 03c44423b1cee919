#include "commands/trace/decode_call.h"

#include "commands/trace/decode_number.h"
#include "commands/trace/ioctl_data.h"
#include "common/base/reader.h"
#include "common/base/text.h"
#include "common/model/errno_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

namespace probec {
namespace {

using Pieces = std::vector<const std::optional<std::string>*>;

Pieces pieces_of(const Call& call, size_t argument, bool on_exit) {
    Pieces found;
    for (const CallPiece& piece : call.pieces)
        if (piece.argument == argument && piece.on_exit == on_exit)
            found.push_back(&piece.bytes);
    return found;
}

std::string c_string(const std::optional<std::string>* piece) {
    return *piece ? (*piece)->substr(0, (*piece)->find('\0')) : "";
}

Value string_value(const std::optional<std::string>* piece, u64 longest) {
    const std::string text = c_string(piece);
    return {Value::Text{text.substr(0, longest), text.size() > longest}};
}

Value more_mark() {
    return formatted("...", {Value::Text{"...", true}});
}

// Builds a descriptor's path from the pieces of PROBEC_COPY_PATH, as /proc/PID/fd would show it.
std::string path_of(const Pieces& pieces) {
    if (pieces.size() < 3 || !*pieces[0] || (*pieces[0])->size() != sizeof(probec_file))
        return "";
    const auto file = Reader(bytes_of(**pieces[0]), "an event").read<probec_file>();
    const std::string system = c_string(pieces[1]);
    if (system == "pipefs" || system == "sockfs")
        return fmt::format("{}:[{}]", system == "pipefs" ? "pipe" : "socket", file.inode);
    if (file.names_itself != 0)
        return system == "anon_inodefs" ? "anon_inode:" + c_string(pieces[2])
               : system == "tmpfs"      ? fmt::format("/{} (deleted)", c_string(pieces[2]))
                                        : fmt::format("{}:[{}]", system, file.inode);
    const bool is_whole = *pieces.back() == "";
    std::string path = is_whole ? "" : "...";
    for (size_t i = pieces.size() - (is_whole ? 1 : 0); i-- > 2;)
        path += '/' + c_string(pieces[i]);
    return (path.empty() ? "/" : path) + (file.is_deleted != 0 ? " (deleted)" : "");
}

Value with_path(Value descriptor, const Pieces& pieces) {
    const std::string path = path_of(pieces);
    if (path.empty())
        return descriptor;
    return formatted(fmt::format("{}<{}>", to_text(descriptor), printable(path)),
                     {Value::Members{{"fd", descriptor}, {"path", {Value::Text{path}}}}});
}

bool has_field(const ValueType& type, std::string_view name) {
    return std::ranges::count(type.fields, name, &Field::name) != 0;
}

void apply_member_rules(Value::Members& members, const std::string& tag) {
    static const ValueType wide{ValueType::Kind::Integer, "u64", 8, 64};
    std::erase_if(members, [&](NamedValue& member) {
        for (const Rule& rule : member_rules()) {
            if (!in_list(rule.keys, member.name) || !in_list(rule.owners, tag))
                continue;
            u64 bits = 0;
            for_each_leaf(member.value,
                          [&](const Value& leaf) { bits = number_in(&leaf).value_or(0); });
            member.value =
                rule.shape == Shape::Signals ? signals_value(bits) : number_value(rule, wide, bits);
            return rule.shape == Shape::Omitted;
        }
        return member.name.starts_with("__"); // padding and reserved members
    });
}

// Decodes a copied object. If it `is_partial`, it is zero-extended and zero members are dropped.
Value object_value(const CallArgument& argument, const ValueType& type, std::string bytes,
                   bool is_partial) {
    if (!is_partial && bytes.size() < type.size)
        return {};
    bytes.resize(type.size);
    Value value = copied_value(type, bytes_of(bytes));
    if (auto* members = std::get_if<Value::Members>(&value.is)) {
        if (is_partial)
            drop_zeros(*members);
        apply_member_rules(*members, argument.tag);
    }
    return value;
}

class ArgumentDecoder {
public:
    ArgumentDecoder(const Call& call, size_t position, u64 string_bytes)
        : call_(call), argument_(call.signature->arguments[position]), position_(position),
          string_bytes_(string_bytes),
          rule_(*std::ranges::find_if(argument_.rules, [&](const Rule& rule) {
              return rule.applies == nullptr || rule.applies(call.values);
          })) {}

    [[nodiscard]] bool is_shown() const { return rule_.shape != Shape::Omitted; }

    [[nodiscard]] Value value() const {
        const u64 bits = call_.values[position_];
        if (rule_.shape == Shape::Descriptor)
            return with_path(number_value(rule_, *argument_.type, bits),
                             pieces_of(call_, position_, false));
        if (rule_.shape < Shape::Path && argument_.type->kind != ValueType::Kind::Pointer)
            return number_value(rule_, *argument_.type, bits);
        if (rule_.shape == Shape::Request)
            return request_data();
        Value before = pointee(pieces_of(call_, position_, false));
        Value after = is_filled_in() ? pointee(pieces_of(call_, position_, true)) : Value{};
        if (is_available(before) && is_available(after) && to_text(before) != to_text(after))
            return formatted(to_text(before) + " => " + to_text(after),
                             {Value::Members{{"in", before}, {"out", after}}});
        if (is_available(before) || is_available(after))
            return is_available(before) ? std::move(before) : std::move(after);
        return bits != 0 ? Value{Value::Pointer{bits}} : formatted("NULL", {Value::Pointer{}});
    }

private:
    // JSON has the number whatever the request is, so that the field has one type.
    [[nodiscard]] Value request_data() const {
        Value number{Value::Hex{call_.values[position_]}};
        for (const bool on_exit : {false, true})
            if (const Pieces pieces = pieces_of(call_, position_, on_exit);
                !pieces.empty() && *pieces[0])
                if (const Value data =
                        ioctl_data_value(call_.values, bytes_of(**pieces[0]), on_exit);
                    is_available(data))
                    return formatted(to_text(data), number);
        return number;
    }

    // Some calls succeed without writing: with no child to report, or when asked for a size.
    [[nodiscard]] bool is_filled_in() const {
        const std::string& name = call_.signature->origin.name;
        return !(name == "wait4" && call_.result == 0) &&
               !(name.ends_with("xattr") && argument_named("size") == 0) &&
               !(name == "getgroups" && call_.values[0] == 0);
    }

    [[nodiscard]] std::optional<u64> argument_named(std::string_view name) const {
        const auto position = call_.signature->position_of(name);
        if (!position)
            return std::nullopt;
        return *position == PROBEC_CALL_RESULT ? static_cast<u64>(call_.result.value_or(0))
                                               : call_.values[*position];
    }

    // The element count that the rule names, which may exceed what was copied. If the caller's
    // buffer was too small, the kernel reports the full size, so the smaller of the two is used.
    [[nodiscard]] u64 count(u64 copied) const {
        const std::string_view detail = rule_.detail;
        if (!detail.starts_with('*')) {
            const bool has_room = detail == "return" && call_.signature->origin.name == "recvfrom";
            return std::min<u64>(static_cast<u32>(argument_named(detail).value_or(copied)),
                                 has_room ? call_.values[position_ + 1] : ~u64{0});
        }
        u64 least = ~u64{0};
        for (const CallPiece& piece : call_.pieces)
            if (piece.argument == call_.signature->position_of(detail.substr(1)) && piece.bytes &&
                piece.bytes->size() == sizeof(u32))
                least =
                    std::min<u64>(least, Reader(bytes_of(*piece.bytes), "an event").read<u32>());
        return least != ~u64{0} ? least : copied;
    }

    [[nodiscard]] Value pointee(const Pieces& pieces) const {
        if (pieces.empty() || !*pieces[0] || rule_.shape < Shape::Path)
            return {};
        const std::string& bytes = **pieces[0];
        Reader reader(bytes_of(bytes), "an event");
        switch (rule_.shape) {
        case Shape::Path:
        case Shape::String: return string_value(pieces[0], PATH_MAX);
        case Shape::Strings: return strings(pieces);
        case Shape::Buffer: return buffer(bytes);
        case Shape::Address:
            return socket_address_value(bytes_of(bytes.substr(0, count(bytes.size()))));
        case Shape::Buffers: return buffers(pieces, count(0));
        case Shape::Message: return message(pieces);
        case Shape::Signals:
            return bytes.size() == sizeof(u64) ? signals_value(reader.read<u64>()) : Value{};
        case Shape::Descriptors: return descriptors(bytes);
        case Shape::Array: return array(bytes);
        case Shape::Extensible: return extensible(bytes);
        default: break;
        }
        Value object = object_value(argument_, *argument_.pointee, bytes, false);
        return argument_.pointee->is_copied() || !is_available(object)
                   ? object
                   : formatted('[' + to_text(object) + ']', object);
    }

    [[nodiscard]] Value buffer(const std::string& bytes) const {
        if (call_.signature->origin.name == "getcwd")
            return {Value::Text{bytes.substr(0, bytes.find('\0'))}};
        const u64 size = count(bytes.size());
        return {Value::Text{bytes.substr(0, size), size > bytes.size()}};
    }

    [[nodiscard]] Value strings(const Pieces& pieces) const {
        Value::Elements all;
        for (const auto* piece : pieces) {
            if (*piece == "")
                return {std::move(all)};
            if (*piece)
                all.push_back(string_value(piece, string_bytes_));
        }
        all.push_back(more_mark());
        return {std::move(all)};
    }

    [[nodiscard]] Value array(std::string_view bytes) const {
        const u64 size = argument_.pointee->size;
        Value::Elements all;
        for (; bytes.size() >= size; bytes.remove_prefix(size))
            all.push_back(object_value(argument_, *argument_.pointee,
                                       std::string(bytes.substr(0, size)), false));
        if (count(all.size()) > all.size())
            all.push_back(more_mark());
        return {std::move(all)};
    }

    [[nodiscard]] Value extensible(const std::string& bytes) const {
        const ValueType& type = *argument_.pointee;
        if (argument_.tag != "bpf_attr")
            return object_value(argument_, type, bytes, true);
        const std::string_view marker = bpf_attribute_marker(call_.values[0]);
        for (const Field& part : type.fields)
            if (!marker.empty() &&
                (part.name == marker || (part.name.empty() && has_field(*part.type, marker))))
                return object_value(argument_, *part.type, bytes, true);
        return {};
    }

    [[nodiscard]] Value descriptors(const std::string& bytes) const {
        Value::Elements all;
        for (u64 number = 0; number < std::min<u64>(count(0), bytes.size() * 8); number++)
            if ((bytes[number / 8] >> number % 8 & 1) != 0)
                all.push_back({number});
        return {std::move(all)};
    }

    // Decodes an iovec array. For a read, the result says how many of the buffers' bytes are valid.
    [[nodiscard]] Value buffers(std::span<const Pieces::value_type> pieces, u64 total) const {
        if (pieces.empty() || !*pieces[0])
            return {};
        u64 left = rule_.direction == Direction::Out ? static_cast<u64>(call_.result.value_or(0))
                                                     : ~u64{0};
        Value::Elements all;
        for (Reader reader(bytes_of(**pieces[0]), "an event");
             reader.left() >= 16 && all.size() + 1 < pieces.size();) {
            const auto [base, size] = reader.read<std::array<u64, 2>>();
            const std::optional<std::string>& bytes = *pieces[all.size() + 1];
            const u64 used = std::min(size, left);
            left -= used;
            all.push_back({Value::Members{
                {"iov_base", bytes
                                 ? Value{Value::Text{bytes->substr(0, used), used > bytes->size()}}
                                 : Value{Value::Pointer{base}}},
                {"iov_len", {size}}}});
        }
        if (total > all.size())
            all.push_back(more_mark());
        return {std::move(all)};
    }

    [[nodiscard]] Value message(const Pieces& pieces) const {
        using Head = std::array<u64, 7>;
        if (pieces.size() < 3 || (*pieces[0])->size() != sizeof(Head))
            return {};
        const auto head = Reader(bytes_of(**pieces[0]), "an event").read<Head>();
        const bool has_name = *pieces[1] && !(*pieces[1])->empty();
        return {Value::Members{{"msg_name", has_name ? socket_address_value(bytes_of(**pieces[1]))
                                                     : Value{Value::Pointer{head[0]}}},
                               {"msg_iov", buffers(std::span(pieces).subspan(2), head[3])},
                               {"msg_iovlen", {head[3]}},
                               {"msg_controllen", {head[5]}},
                               {"msg_flags", named_value("message", head[6])}}};
    }

    const Call& call_;
    const CallArgument& argument_;
    size_t position_;
    u64 string_bytes_;
    const Rule& rule_;
};

Value result_value(const Call& call) {
    static const ValueType wide{ValueType::Kind::Integer, "long", 8, 64, true};
    static const ValueType narrow{ValueType::Kind::Integer, "long", 4, 32, true};
    if (!call.result)
        return formatted("?", {});
    const Rule& rule = call.signature->result;
    if (!call.failed()) {
        Value value = number_value(rule, call.signature->is_compat ? narrow : wide,
                                   static_cast<u64>(*call.result));
        return rule.shape == Shape::Descriptor
                   ? with_path(std::move(value), pieces_of(call, PROBEC_CALL_RESULT, true))
                   : value;
    }
    // User space never sees ERESTARTSYS and its kin, so their result is shown as "?".
    const auto error = static_cast<u64>(-*call.result);
    const std::string name = errno_name(error);
    const bool restarts = name.starts_with("ERESTART") && name != "ERESTART";
    return formatted(
        fmt::format("{} {} ({})", restarts ? "?" : "-1", name, errno_description(error)),
        {*call.result});
}

} // namespace

bool Call::failed() const {
    return result && *result < 0 && *result >= -highest_errno;
}

Value::Members decode_call_arguments(const Call& call, u64 string_bytes) {
    Value::Members arguments;
    arguments.reserve(call.signature->arguments.size());
    for (size_t i = 0; i < call.signature->arguments.size(); i++)
        if (const ArgumentDecoder decoder(call, i, string_bytes); decoder.is_shown())
            arguments.push_back({call.signature->arguments[i].name, decoder.value()});
    return arguments;
}

Value::Members decode_call_result(const Call& call) {
    Value::Members details;
    details.reserve(3);
    details.push_back({"ret", result_value(call)});
    if (call.failed())
        details.push_back({"errno", word(errno_name(static_cast<u64>(-*call.result)))});
    details.push_back({"duration", call.result ? Value{call.duration} : Value{}});
    if (call.signature->is_compat)
        details.push_back({"abi", word("32-bit")});
    return details;
}

} // namespace probec
