#include "commands/trace/call_table.h"

#include "commands/trace/bpf/shared.h"
#include "commands/trace/constants.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/kernel/tracefs.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr std::string_view tracepoint_prefix = "syscalls:sys_enter_";

// System calls whose 32-bit (compat) forms take different arguments, or in a different order.
constexpr const char* differ_when_narrow =
    "mmap select clone *read64 *write64 preadv* pwritev* fadvise64 fallocate readahead "
    "sync_file_range fanotify_mark lookup_dcookie";

std::string without_const(std::string_view type) {
    std::vector<std::string> kept;
    for (const std::string_view word : words(type))
        if (word != "const")
            kept.emplace_back(word);
    return join(kept, " ");
}

ValueTypePtr raw_word(bool is_compat) {
    const u64 size = is_compat ? 4 : 8;
    return std::make_shared<const ValueType>(ValueType{ValueType::Kind::Hex, "", size, size * 8});
}

bool matches(const Rule& rule, const std::string& call, const std::string& name,
             std::string_view type) {
    const std::string_view keys = rule.keys;
    return (keys == type || (keys.find('*') == std::string_view::npos && in_list(keys, name))) &&
           in_list(rule.owners, call);
}

// A non-const struct pointer may be input or output, so it is copied on both entry and exit.
Rule default_rule(std::string_view declared, const Type* type) {
    if (declared == "const char *")
        return {"", "", Shape::String};
    if (type != nullptr && type->kind == Type::Kind::Pointer && type->target->is_record())
        return {"", "", Shape::Object, "",
                declared.starts_with("const") ? Direction::In : Direction::Both};
    return {"", ""};
}

// Whether the rule can be followed for an argument of this type.
bool fits(const Rule& rule, const CallArgument& argument, bool is_compat) {
    const bool is_pointer = argument.type->kind == ValueType::Kind::Pointer;
    if (rule.shape == Shape::Request) // which is declared as a number
        return true;
    if (rule.shape < Shape::Path)
        return !is_pointer || rule.shape <= Shape::Plain;
    const bool needs_type = rule.shape >= Shape::Object && rule.shape <= Shape::Array;
    const bool same_when_narrow = rule.shape <= Shape::Buffer || rule.shape == Shape::Address;
    return is_pointer && (!needs_type || argument.pointee) && (!is_compat || same_when_narrow);
}

CallArgument describe_argument(const std::string& call, const TraceField& field, bool is_compat,
                               NamedTypes& types) {
    const Type* type = types.find(field.type);
    CallArgument argument{field.name, without_const(field.type), raw_word(is_compat)};
    if (type != nullptr && type->is_scalar()) {
        ValueType own = *value_type_of(*type);
        own.bits = is_compat ? std::min<u64>(own.bits, 32) : own.bits;
        own.points_to_code = false;
        argument.type = std::make_shared<const ValueType>(std::move(own));
        if (const Type* target = type->target; type->kind == Type::Kind::Pointer &&
                                               target->size != 0 &&
                                               target->size < PROBEC_COPY_BYTES) {
            argument.pointee = value_type_of(*target);
            argument.tag = target->tag;
        }
    }
    for (const Rule& rule : call_rules()) {
        if (!matches(rule, call, argument.name, argument.spelling) ||
            !fits(rule, argument, is_compat))
            continue;
        argument.rules.push_back(rule);
        if (rule.applies == nullptr)
            return argument;
    }
    const Rule usual = default_rule(field.type, type);
    argument.rules.push_back(fits(usual, argument, is_compat) ? usual : Rule{"", ""});
    return argument;
}

} // namespace

bool in_list(std::string_view list, const std::string& name) {
    for (size_t end = 0; !list.empty(); list.remove_prefix(std::min(end + 1, list.size()))) {
        end = std::min(list.find(' '), list.size());
        const std::string_view glob = list.substr(0, end);
        if (glob == name || glob == "*" ||
            (is_glob(glob) && glob_matches(std::string(glob), name.c_str())))
            return true;
    }
    return false;
}

std::string tracepoint_name_of(const std::string& call) {
    if (in_list("stat lstat fstat uname", call))
        return "new" + call;
    if (call == "fadvise64" && !readable_tracepoint_format(std::string(tracepoint_prefix) + call))
        return "fadvise64_64"; // as on arm64
    return call == "sendfile" ? "sendfile64" : call == "umount2" ? "umount" : call;
}

std::optional<size_t> CallSignature::position_of(std::string_view argument) const {
    if (argument == "return")
        return PROBEC_CALL_RESULT;
    const auto found = std::ranges::find(arguments, argument, &CallArgument::name);
    return found != arguments.end() ? std::optional<size_t>(found - arguments.begin())
                                    : std::nullopt;
}

CallTable::CallTable() {
    for (const std::string& tracepoint : list_tracepoints("syscalls"))
        if (tracepoint.starts_with(tracepoint_prefix))
            unnumbered_.insert(tracepoint.substr(tracepoint_prefix.size()));
    for (const Constant* call = native_calls; call->name != nullptr; call++) {
        names_[static_cast<u32>(call->value)] = call->name;
        unnumbered_.erase(tracepoint_name_of(call->name));
    }
    for (const Constant* call = narrow_calls; call->name != nullptr; call++)
        names_[PROBEC_CALL_NUMBERS + static_cast<u32>(call->value)] = call->name;
}

void CallTable::add(const std::string& name, u32 number) {
    constexpr u32 first_shared_number = 424; // from here on, all ABIs share their numbers
    if (number >= PROBEC_CALL_NUMBERS - 1)
        return;
    names_.try_emplace(number, name);
    if (number >= first_shared_number)
        names_.try_emplace(PROBEC_CALL_NUMBERS + number, name);
}

std::optional<u32> CallTable::slot_of(std::string_view name) const {
    const auto found =
        std::ranges::find_if(names_, [&](const auto& one) { return one.second == name; });
    return found != names_.end() ? std::optional(found->first) : std::nullopt;
}

CallSignature CallTable::describe(const std::string& name, bool is_compat) {
    CallSignature made{{name}, is_compat, name == "exit" || name == "exit_group"};
    const auto format =
        is_compat && in_list(differ_when_narrow, name)
            ? std::nullopt
            : tracepoint_format(std::string(tracepoint_prefix) + tracepoint_name_of(name));
    if (!format)
        for (int i = 1; i <= PROBEC_CALL_ARGUMENTS; i++)
            made.arguments.push_back(
                {fmt::format("arg{}", i), "", raw_word(is_compat), nullptr, "", {{"", ""}}});
    for (const TraceField& field : format ? format->fields : std::vector<TraceField>{})
        if (field.name != "__syscall_nr" && field.offset < 16 + (PROBEC_CALL_ARGUMENTS * 8) &&
            field.size == 8)
            made.arguments.push_back(describe_argument(name, field, is_compat, types_));
    for (const Rule& rule : call_rules())
        if (matches(rule, name, "return", ""))
            made.result = rule;
    return made;
}

const CallSignature& CallTable::signature(u32 slot, u32 number) {
    const auto [known, is_new] = signatures_.try_emplace({slot, number});
    if (const auto name = names_.find(slot); is_new)
        known->second =
            describe(name != names_.end() ? name->second
                                          : fmt::format("syscall_{}", static_cast<i32>(number)),
                     slot >= PROBEC_CALL_NUMBERS);
    return known->second;
}

const CallSignature& CallTable::signature(u32 slot) {
    return signature(slot, slot % PROBEC_CALL_NUMBERS);
}

bool CallTable::is_in_class(std::string_view kind, const std::string& name) {
    for (const auto& [known, calls] : call_classes())
        if (known == kind || (kind == "net" && known == "network"))
            return in_list(calls, name);
    if (kind != "file" && kind != "desc")
        fail(fmt::format("there is no class '%{}'", kind),
             "the classes are %file, %desc, %process, %network, %signal, %memory, %ipc, %creds, "
             "%clock and %stat");
    const Shape wanted = kind == "file" ? Shape::Path : Shape::Descriptor;
    const auto slot = slot_of(name);
    if (!slot)
        return false;
    const CallSignature& call = signature(*slot);
    return call.result.shape == wanted || name == (kind == "file" ? "getcwd" : "pipe2") ||
           (kind == "desc" && in_list("pipe *poll *select*", name)) ||
           std::ranges::any_of(call.arguments, [&](const CallArgument& one) {
               return one.main_rule().shape == wanted;
           });
}

std::set<std::string> CallTable::names_matching(const std::string& pattern) {
    std::set<std::string> all;
    for (const auto& [slot, name] : names_)
        all.insert(name);
    std::set<std::string> found;
    for (const std::string& name : all)
        if (pattern.starts_with('%') ? is_in_class(pattern.substr(1), name)
                                     : pattern == "all" || glob_matches(pattern, name.c_str()))
            found.insert(name);
    if (found.empty() && pattern != "none") {
        const std::string hint = suggest(pattern, {all.begin(), all.end()});
        fail(fmt::format("no system call matches '{}'", pattern),
             hint.empty() ? "for a function of the kernel, name the event, as in -e read=vfs_read"
                          : hint);
    }
    return found;
}

std::function<bool(u32)> CallTable::select(const std::vector<std::string>& lists) {
    std::set<std::string> named;
    std::set<std::string> excluded;
    bool names_any = false;
    for (std::string_view list : lists) {
        list.remove_prefix(list.starts_with("trace=") ? list.find('=') + 1 : 0);
        bool excludes = false; // from a '!' to the list's end
        for (std::string_view pattern : split(list, ',')) {
            pattern = trim(pattern);
            excludes |= pattern.starts_with('!');
            pattern.remove_prefix(pattern.starts_with('!') ? 1 : 0);
            (excludes ? excluded : named).merge(names_matching(std::string(pattern)));
            names_any |= !excludes;
        }
    }
    return [this, named, excluded, names_any](u32 slot) {
        const auto name = names_.find(slot);
        return name == names_.end() ? !names_any
                                    : (!names_any || named.contains(name->second)) &&
                                          !excluded.contains(name->second);
    };
}

} // namespace probec
