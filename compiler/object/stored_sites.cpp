// Enums are stored by name, never by number, so that their enumerators can be reordered.

#include "compiler/object/stored_sites.h"

#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/payload.h"
#include "compiler/object/format.h"
#include "compiler/object/plain_json.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

using Json = nlohmann::json;

template <typename Enum>
using Names = std::initializer_list<std::pair<Enum, std::string_view>>;

const Names<Op> operations = {{Op::Constant, "constant"},
                              {Op::Register, "register"},
                              {Op::Address, "address"},
                              {Op::Cpu, "cpu"},
                              {Op::Task, "task"},
                              {Op::Time, "time"},
                              {Op::ThreadPointer, "thread_pointer"},
                              {Op::Saved, "saved"},
                              {Op::Fail, "fail"},
                              {Op::Load, "load"},
                              {Op::Kept, "kept"},
                              {Op::Extend, "extend"},
                              {Op::Select, "?:"},
                              {Op::Add, "+"},
                              {Op::Subtract, "-"},
                              {Op::Multiply, "*"},
                              {Op::DivideSigned, "s/"},
                              {Op::DivideUnsigned, "/"},
                              {Op::ModuloUnsigned, "%"},
                              {Op::And, "&"},
                              {Op::Or, "|"},
                              {Op::Xor, "^"},
                              {Op::ShiftLeft, "<<"},
                              {Op::ShiftRight, ">>"},
                              {Op::ShiftRightSigned, "s>>"},
                              {Op::Equal, "=="},
                              {Op::NotEqual, "!="},
                              {Op::LessSigned, "s<"},
                              {Op::LessUnsigned, "<"}};
const Names<Space> spaces = {{Space::Kernel, "kernel"}, {Space::User, "user"}, {Space::Any, "any"}};
const Names<Target::Kind> target_kinds = {{Target::Kind::Kernel, "kernel"},
                                          {Target::Kind::Module, "module"},
                                          {Target::Kind::Program, "program"}};
const Names<ValueType::Kind> type_kinds = {
    {ValueType::Kind::Integer, "integer"}, {ValueType::Kind::Hex, "hex"},
    {ValueType::Kind::Bool, "bool"},       {ValueType::Kind::Enum, "enum"},
    {ValueType::Kind::Float, "float"},     {ValueType::Kind::Pointer, "pointer"},
    {ValueType::Kind::String, "string"},   {ValueType::Kind::Characters, "characters"},
    {ValueType::Kind::Array, "array"},     {ValueType::Kind::Struct, "struct"}};

const Names<ValueType::Style> styles = {{ValueType::Style::Plain, "plain"},
                                        {ValueType::Style::Flags, "flags"},
                                        {ValueType::Style::Choice, "choice"},
                                        {ValueType::Style::Errno, "errno"},
                                        {ValueType::Style::Mode, "mode"},
                                        {ValueType::Style::Device, "device"},
                                        {ValueType::Style::BigEndian, "big_endian"},
                                        {ValueType::Style::Ip, "ip"},
                                        {ValueType::Style::Variants, "variants"},
                                        {ValueType::Style::Counted, "counted"}};

constexpr std::pair<const char*, bool Site::*> site_flags[] = {
    {"at_call", &Site::is_at_call},
    {"breakpoint", &Site::needs_breakpoint},
    {"stand_in", &Site::is_stand_in},
    {"unique_symbol", &Site::has_unique_symbol}};

struct Damaged : std::exception {};

void check(bool holds) {
    if (!holds)
        throw Damaged{};
}

template <typename Enum>
std::string_view name_in(Names<Enum> names, Enum value) {
    const auto* found = std::ranges::find(names, value, &std::pair<Enum, std::string_view>::first);
    if (found == names.end())
        throw std::logic_error("a site has something that cannot be stored");
    return found->second;
}

template <typename Enum>
Enum value_in(Names<Enum> names, const Json& name) {
    const auto* found = std::ranges::find(names, name.get<std::string>(),
                                          &std::pair<Enum, std::string_view>::second);
    check(found != names.end());
    return found->first;
}

// Stores the text as well as the code, because probec's first release reads only the text.
void add_reason(Json& owner, const std::string& key, const Reason& reason) {
    owner[key] = reason.text();
    if (reason)
        owner[key + "_code"] = Json::array({reason.name(), reason.details});
}

Reason reason_in(const Json& owner, const std::string& key) {
    const std::string text = owner.value(key, "");
    const auto code = owner.find(key + "_code");
    return code != owner.end() ? reason_from_name(code->at(0).get<std::string>(), code->at(1), text)
                               : reason_from_text(text);
}

// Types and targets are stored once each, in tables, and referred to by index.
class Encoder {
public:
    Json encode(const StoredSites& sites) {
        Json kernels = Json::array();
        for (const StoredKernel& kernel : sites.kernels)
            kernels.push_back({{"release", kernel.release},
                               {"target", target(kernel.target)},
                               {"symbols", kernel.symbols},
                               {"probes", probes(kernel.probes)}});
        Json whole{{"program", sites.program},
                   {"module", sites.module},
                   {"in_programs", probes(sites.in_programs)},
                   {"kernels", std::move(kernels)}};
        whole["version"] = version_;
        whole["types"] = types_.entries;
        whole["targets"] = targets_.entries;
        return whole;
    }

private:
    struct Table {
        Json entries = Json::array();
        std::map<Json, size_t> positions;

        size_t add(const Json& entry) {
            const auto [known, is_new] = positions.try_emplace(entry, entries.size());
            if (is_new)
                entries.push_back(entry);
            return known->second;
        }
    };

    size_t target(const Target& own) {
        return targets_.add({{"kind", name_in(target_kinds, own.kind)},
                             {"name", own.name},
                             {"build_id", own.build_id},
                             {"machine", own.arch->elf_machine},
                             {"text_address", own.text_address}});
    }

    size_t type(const ValueType& own) {
        Json made{{"kind", name_in(type_kinds, own.kind)},
                  {"name", own.name},
                  {"size", own.size},
                  {"bits", own.bits},
                  {"signed", own.is_signed},
                  {"to_code", own.points_to_code}};
        if (own.style != ValueType::Style::Plain)
            made["style"] = name_in(styles, own.style);
        if (own.shows_tail)
            made["shows_tail"] = true;
        if (own.style >= ValueType::Style::Ip)
            version_ = 2;
        for (const Enumerator& one : own.enumerators)
            made["enumerators"].push_back(Json::array({one.name, one.value}));
        for (const Field& field : own.fields)
            made["fields"].push_back(
                Json::array({field.name, field.bit_offset, field.bit_size, type(*field.type)}));
        if (own.element)
            made["element"] = type(*own.element);
        return types_.add(made);
    }

    Json tree(const Expr& node) {
        if (node->op == Op::Task || node->op == Op::Time || node->op == Op::ThreadPointer ||
            node->op == Op::Kept)
            version_ = 2;
        Json made = Json::array({name_in(operations, node->op)});
        if (node->op <= Op::Extend && node->op != Op::Cpu && node->op != Op::Task &&
            node->op != Op::Time && node->op != Op::ThreadPointer && node->op != Op::Fail)
            made.push_back(node->value);
        if (node->op == Op::Address || node->op == Op::Load || node->op == Op::Extend)
            made.push_back(node->op == Op::Address ? Json(node->base)
                           : node->op == Op::Load  ? Json(name_in(spaces, node->space))
                                                   : Json(node->is_signed));
        for (const Expr& operand : node->operands)
            made.push_back(tree(operand));
        for (const Keeper& keeper : node->keepers)
            made.push_back(Json::array({keeper.attach_at.base, keeper.attach_at.offset,
                                        keeper.place, tree(keeper.frame), tree(keeper.value)}));
        return made;
    }

    void add_location(Json& made, const Location& location) {
        if (const auto* string = std::get_if<StringAt>(&location);
            string != nullptr && string->path) {
            made["path"] = Json::array(
                {tree(string->address), tree(string->path->mount), string->path->offsets});
            version_ = 2;
            return;
        }
        if (const auto* value = std::get_if<Expr>(&location))
            made["value"] = tree(*value);
        else if (const auto* string = std::get_if<StringAt>(&location))
            made["string"] = Json::array(
                {name_in(spaces, string->space.value_or(Space::Any)), tree(string->address)});
        else if (std::holds_alternative<TaskName>(location))
            made["task_name"] = true;
        else
            made["chunks"] = Json::array();
        if (const auto* chunks = std::get_if<std::vector<Chunk>>(&location))
            for (const Chunk& chunk : *chunks) {
                Json& entry = made["chunks"].emplace_back(
                    Json::array({chunk.offset, chunk.size, tree(chunk.value),
                                 chunk.memory ? Json(name_in(spaces, *chunk.memory)) : Json()}));
                if (chunk.length) {
                    entry.push_back(tree(chunk.length));
                    version_ = 2;
                }
            }
    }

    Json arguments(const std::vector<Argument>& all) {
        Json list = Json::array();
        for (const Argument& argument : all) {
            Json& made = list.emplace_back(Json{{"name", argument.name},
                                                {"type", type(*argument.type)},
                                                {"on_entry", argument.on_entry}});
            if (argument.hidden)
                made["hidden"] = true;
            if (argument.location)
                add_location(made, *argument.location);
            else
                add_reason(made, "reason", argument.reason);
        }
        return list;
    }

    Json site(const Site& own) {
        Json made{{"target", target(*own.target)},
                  {"function", own.function},
                  {"symbol", own.symbol},
                  {"offset", own.offset},
                  {"address", own.address},
                  {"place", Json::array({own.attach_at.base, own.attach_at.offset})},
                  {"file", own.file},
                  {"line", own.line},
                  {"inlined", own.inlined},
                  {"arguments", arguments(own.arguments)},
                  {"at_return", own.at_return}};
        add_reason(made, "skipped", own.skipped);
        add_reason(made, "unsure", own.doubt);
        // A user-space function's exits are found again at run time, which needs no debug info.
        for (const Exit& exit : own.exits)
            if (own.target->kind != Target::Kind::Program || own.inlined)
                made["exits"].push_back(Json::array(
                    {exit.attach_at.base, exit.attach_at.offset, exit.stack_offset, exit.is_own}));
        if (own.unseen_exit && own.target->kind != Target::Kind::Program)
            add_reason(made, "unseen_exit", own.unseen_exit);
        if (own.semaphore != 0) {
            made["semaphore"] = own.semaphore;
            version_ = 2;
        }
        if (own.jump_at)
            made["jump_at"] = Json::array({own.jump_at->base, own.jump_at->offset});
        if (own.guard)
            made["guard"] = tree(own.guard);
        if (own.call_key && (own.inlined || own.is_at_call))
            made["call_key"] = tree(own.call_key);
        for (const auto& [key, flag] : site_flags)
            if (own.*flag)
                made[key] = true;
        if (own.view != 0)
            made["view"] = own.view;
        // Version 1's readers would probe these wrongly, or load a module's init code too late.
        if (!own.skipped && (own.guard || own.needs_breakpoint || (own.at_return && own.inlined) ||
                             own.attach_at.base.starts_with(".init")))
            version_ = 2;
        for (const Expr& value : own.saved)
            made["saved"].push_back(tree(value));
        return made;
    }

    Json probes(const std::map<std::string, Probe>& all) {
        Json by_section = Json::object();
        for (const auto& [section, probe] : all) {
            Json& made = by_section[section] = {{"name", probe.name},
                                                {"group", probe.group},
                                                {"arguments", arguments(probe.arguments)},
                                                {"watches_modules", probe.watches_modules}};
            if (probe.alternative != 0)
                made["alternative"] = probe.alternative;
            if (probe.sites.empty() || probe.alternative != 0)
                version_ = 2;
            for (const Site& one : probe.sites)
                made["sites"].push_back(site(one));
            for (const Diagnostic& warning : probe.warnings)
                made["warnings"].push_back(warning.message);
        }
        return by_section;
    }

    Table types_;
    Table targets_;
    unsigned version_ = 1; // the lowest that has all that is stored
};

const Json& list_in(const Json& object, const char* key) {
    static const Json none = Json::array();
    const auto found = object.find(key);
    check(found == object.end() || found->is_array());
    return found != object.end() ? *found : none;
}

class Decoder {
public:
    StoredSites decode(const Json& whole) {
        for (const Json& entry : list_in(whole, "targets")) {
            targets_.push_back(std::make_shared<const Target>(Target{
                value_in(target_kinds, entry.at("kind")), entry.at("name"), entry.at("build_id"),
                find_arch(entry.at("machine").get<u16>()), entry.at("text_address")}));
            check(targets_.back()->arch != nullptr);
        }
        for (const Json& entry : list_in(whole, "types"))
            add_type(entry);
        StoredSites made{whole.at("program"), whole.at("module"), probes(whole.at("in_programs"))};
        for (const Json& entry : list_in(whole, "kernels"))
            made.kernels.push_back({entry.at("release"), *item(targets_, entry.at("target")),
                                    entry.at("symbols"), probes(entry.at("probes"))});
        return made;
    }

private:
    template <typename T>
    static const T& item(const std::vector<T>& table, const Json& position) {
        check(position.get<size_t>() < table.size());
        return table[position.get<size_t>()];
    }

    // A type refers only to earlier types, so there are no cycles. Nesting could still multiply the
    // number of values to print, so that number and the depth are limited.
    void add_type(const Json& entry) {
        constexpr u64 most_values = 1 << 20;
        constexpr u64 deepest = 64;
        ValueType made{value_in(type_kinds, entry.at("kind")), entry.at("name"), entry.at("size"),
                       entry.at("bits"), entry.at("signed")};
        made.points_to_code = entry.at("to_code");
        made.shows_tail = entry.value("shows_tail", false);
        made.style = value_in(styles, entry.value("style", "plain"));
        check(made.size <= limits::payload_bytes &&
              (made.kind != ValueType::Kind::String || made.size >= 2));
        Bulk bulk;
        const auto part = [&](const Json& position, u64 count) {
            const Bulk inner = item(bulks_, position);
            bulk = {bulk.values + (inner.values * count), std::max(bulk.depth, inner.depth + 1)};
            check(bulk.values <= most_values && bulk.depth <= deepest);
            return item(types_, position);
        };
        for (const Json& one : list_in(entry, "enumerators"))
            made.enumerators.push_back({one.at(0), one.at(1)});
        for (const Json& one : list_in(entry, "fields"))
            made.fields.push_back({one.at(0), one.at(1), one.at(2), part(one.at(3), 1)});
        if (entry.contains("element") || made.kind == ValueType::Kind::Array)
            made.element =
                part(entry.at("element"),
                     made.size / std::max<u64>(item(types_, entry.at("element"))->size, 1));
        types_.push_back(std::make_shared<const ValueType>(std::move(made)));
        bulks_.push_back(bulk);
    }

    Expr tree(const Json& node, const Site& site) {
        check(++nodes_ <= limits::expression_nodes);
        const Op op = value_in(operations, node.at(0));
        const u64 value = op <= Op::Extend && node.size() > 1 ? node.at(1).get<u64>() : 0;
        switch (op) {
        case Op::Constant: return expr::constant(value);
        case Op::Register:
            check(site.target->arch->find_register(value) != nullptr);
            return expr::reg(static_cast<u32>(value));
        case Op::Address: return expr::address({node.at(2), value});
        case Op::Cpu: return expr::cpu();
        case Op::Task: return expr::task();
        case Op::ThreadPointer: return expr::thread_pointer();
        case Op::Time: return expr::time();
        case Op::Saved: check(value < site.saved.size()); return expr::saved(value);
        case Op::Fail: return expr::failure();
        case Op::Load:
            check(value >= 1 && value <= 8);
            return expr::load(tree(node.at(3), site), value, value_in(spaces, node.at(2)));
        case Op::Kept:
            return expr::kept(tree(node.at(2), site), keepers(node, site),
                              (value & PROBEC_READ_ONCE) != 0);
        case Op::Extend: return expr::extend(tree(node.at(3), site), value, node.at(2));
        case Op::Select:
            return expr::select(tree(node.at(1), site), tree(node.at(2), site),
                                tree(node.at(3), site));
        default: return expr::binary(op, tree(node.at(1), site), tree(node.at(2), site));
        }
    }

    // A keeper has no payload, so its trees cannot use saved words.
    std::vector<Keeper> keepers(const Json& word, const Site& site) {
        std::vector<Keeper> all;
        const Site bare{site.target};
        for (size_t i = 3; i < word.size(); i++)
            all.push_back({{word[i].at(0), word[i].at(1)},
                           word[i].at(2),
                           tree(word[i].at(3), bare),
                           tree(word[i].at(4), bare)});
        check(!all.empty());
        return all;
    }

    std::optional<Location> location(const Json& entry, const ValueType& type, const Site& site) {
        nodes_ = 0;
        if (entry.contains("reason"))
            return std::nullopt;
        if (!type.is_copied())
            return tree(entry.at("value"), site);
        if (entry.contains("task_name"))
            return TaskName{};
        if (const auto path = entry.find("path"); path != entry.end())
            return StringAt{tree(path->at(0), site), Space::Kernel,
                            PathWalk{tree(path->at(1), site), path->at(2)}};
        if (entry.contains("string")) {
            const Space space = value_in(spaces, entry.at("string").at(0));
            return StringAt{tree(entry.at("string").at(1), site),
                            space != Space::Any ? std::optional(space) : std::nullopt};
        }
        std::vector<Chunk> chunks;
        for (const Json& one : entry.at("chunks")) {
            const Chunk& chunk = chunks.emplace_back(Chunk{
                one.at(0), one.at(1), tree(one.at(2), site),
                one.at(3).is_null() ? std::nullopt : std::optional(value_in(spaces, one.at(3))),
                one.size() > 4 ? tree(one[4], site) : nullptr});
            check(chunk.offset <= type.size && chunk.size <= type.size - chunk.offset &&
                  (chunk.memory || chunk.size <= 8));
        }
        return chunks;
    }

    std::vector<Argument> arguments(const Json& owner, const Site* site) {
        std::vector<Argument> all;
        for (const Json& entry : list_in(owner, "arguments")) {
            const ValueTypePtr& type = item(types_, entry.at("type"));
            all.push_back({entry.at("name"), type,
                           site != nullptr ? location(entry, *type, *site) : std::nullopt,
                           reason_in(entry, "reason"), entry.at("on_entry"),
                           entry.value("hidden", false)});
        }
        check(all.size() <= limits::arguments);
        return all;
    }

    Site site(const Json& entry) {
        Site made{item(targets_, entry.at("target")),
                  entry.at("function"),
                  entry.at("symbol"),
                  entry.at("offset"),
                  entry.at("address"),
                  {entry.at("place").at(0), entry.at("place").at(1)},
                  entry.at("file"),
                  entry.at("line"),
                  entry.at("inlined"),
                  reason_in(entry, "skipped"),
                  reason_in(entry, "unsure")};
        made.at_return = entry.at("at_return");
        for (const Json& exit : list_in(entry, "exits"))
            made.exits.push_back({.attach_at = {exit.at(0), exit.at(1)},
                                  .is_own = exit.size() > 3 && exit[3].get<bool>(),
                                  .stack_offset = exit.size() > 2 ? exit[2].get<i16>() : i16{0}});
        for (const auto& [key, flag] : site_flags)
            made.*flag = entry.value(key, false);
        made.unseen_exit = reason_in(entry, "unseen_exit");
        if (const auto other = entry.find("jump_at"); other != entry.end())
            made.jump_at = RelativeAddress{other->at(0), other->at(1)};
        made.semaphore = entry.value("semaphore", u32{0});
        made.view = entry.value("view", u64{0});
        nodes_ = 0;
        made.guard = entry.contains("guard") ? tree(entry["guard"], made) : nullptr;
        made.call_key = entry.contains("call_key") ? tree(entry["call_key"], made) : nullptr;
        for (const Json& value : list_in(entry, "saved")) {
            nodes_ = 0;
            made.saved.push_back(tree(value, made));
        }
        made.arguments = arguments(entry, &made);
        check(payload_layout(made).size <= limits::payload_bytes);
        return made;
    }

    std::map<std::string, Probe> probes(const Json& by_section) {
        std::map<std::string, Probe> all;
        for (const auto& [section, entry] : by_section.items()) {
            Probe& made = all[section] = {.name = entry.at("name"),
                                          .arguments = arguments(entry, nullptr),
                                          .watches_modules = entry.at("watches_modules"),
                                          .group = entry.at("group"),
                                          .alternative = entry.value("alternative", size_t{0})};
            for (const Json& one : list_in(entry, "sites")) {
                made.sites.push_back(site(one));
                check(std::ranges::equal(made.sites.back().arguments, made.arguments, {},
                                         &Argument::name, &Argument::name));
            }
            for (const Json& warning : list_in(entry, "warnings"))
                made.warnings.push_back(diagnose(warning));
        }
        return all;
    }

    struct Bulk {
        u64 values = 1;
        u64 depth = 0;
    };

    std::vector<std::shared_ptr<const Target>> targets_;
    std::vector<ValueTypePtr> types_;
    std::vector<Bulk> bulks_;
    size_t nodes_ = 0;
};

} // namespace

std::string encode_sites(const StoredSites& sites) {
    return Encoder().encode(sites).dump(-1, ' ', true, Json::error_handler_t::replace);
}

StoredSites decode_sites(std::string_view text, const std::string& name) {
    const auto fail_as_damaged = [&] {
        fail(fmt::format("the {} section of '{}' is damaged", object_format::sites_section, name),
             "compile the script again");
    };
    try {
        const Json whole = parse_plain_json(text);
        if (const u64 version = whole.at("version"); version > object_format::sites_version)
            fail(fmt::format(
                     "the sites in '{}' have format version {}, and this probec reads up to {}",
                     name, version, object_format::sites_version),
                 "upgrade probec, or compile the script again");
        return Decoder().decode(whole);
    } catch (const Json::exception&) {
        fail_as_damaged();
    } catch (const Damaged&) {
        fail_as_damaged();
    }
    return {};
}

} // namespace probec
