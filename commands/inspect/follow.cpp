#include "commands/inspect/follow.h"

#include "common/model/limits.h"

#include <deque>
#include <fmt/format.h>

namespace probec {
namespace {

constexpr size_t spare_arguments = 28;
constexpr u64 spare_bytes = 1500;

// List and tree nodes. A member that points at one leads to another object, so is not followed.
bool is_link(const Type& type) {
    return type.tag == "list_head" || type.tag == "hlist_node" || type.tag == "rb_node" ||
           type.tag == "llist_node" || type.tag == "callback_head";
}

ArgumentSpec with_step(ArgumentSpec spec, Step::Kind kind, std::string_view member = {}) {
    spec.steps.push_back({kind, spec.span, std::string(member)});
    return spec;
}

ValueTypePtr with_tails(const ValueTypePtr& type) {
    ValueType copy = *type;
    copy.shows_tail = true;
    copy.element = copy.element ? with_tails(copy.element) : nullptr;
    for (Field& field : copy.fields)
        field.type = with_tails(field.type);
    return std::make_shared<const ValueType>(std::move(copy));
}

class Follower {
public:
    Follower(Following following, SiteDraft& draft) : following_(following), draft_(draft) {}

    void start(const ArgumentSpec& spec, size_t origin) {
        const Type* type = nullptr;
        const Argument argument = draft_.locate(spec, type);
        spend(argument);
        if (type == nullptr || spec.hidden)
            return;
        read_again(spec, argument, origin);
        if (type->is_record())
            queue_members(spec, *type, spec.name + '.', {origin, 2});
        else if (spec.format.kind == Format::Kind::Natural)
            queue(spec, *type, spec.name, {origin, 1});
    }

    // Follows the queued pointers. Returns false if the event had no room for some of them.
    bool finish() {
        bool is_complete = true;
        for (; !pending_.empty(); pending_.pop_front()) {
            const auto [spec, position] = pending_.front();
            const Type* type = nullptr;
            Argument argument = draft_.locate(spec, type);
            if (!argument.location)
                continue;
            const u64 copies = following_.reads_again ? 2 : 1;
            if (count_ + copies > limits::arguments - spare_arguments ||
                bytes_ + (copies * (argument.type->size + 16)) >
                    limits::payload_bytes - spare_bytes) {
                is_complete = false;
                continue;
            }
            add(argument, position.origin);
            read_again(spec, argument, position.origin);
            if (type != nullptr && type->is_record())
                queue_members(spec, *type, spec.name.substr(1) + "->",
                              {position.origin, position.depth + 1});
        }
        return is_complete;
    }

private:
    struct Position {
        size_t origin = 0;
        u32 depth = 0;
    };

    void spend(const Argument& argument) {
        count_++;
        bytes_ += 16 + (argument.type ? argument.type->size : 0);
    }

    void add(Argument argument, size_t origin) {
        spend(argument);
        argument.hidden = true;
        draft_.add(std::move(argument), origin);
    }

    void read_again(ArgumentSpec spec, const Argument& first, size_t origin) {
        if (!following_.reads_again || !first.on_entry || !first.location)
            return;
        spec.at_return = true;
        spec.name.insert(0, "@");
        const Type* type = nullptr;
        if (Argument again = draft_.locate(spec, type); again.location && !again.on_entry)
            add(std::move(again), origin);
    }

    // Queues a pointer to follow. A non-const `char *` is left alone: it may be an unfilled buffer.
    void queue(ArgumentSpec spec, const Type& type, const std::string& path, Position position) {
        if (position.depth > following_.depth || type.kind != Type::Kind::Pointer ||
            (position.depth > 1 && is_link(*type.target)))
            return;
        spec.name = '*' + path;
        spec.hidden = spec.in_any_space = true;
        if (type.target->name == "const char" ||
            (type.target->name == "const unsigned char" && path.ends_with("name"))) {
            spec.format = {.kind = Format::Kind::String, .span = spec.span};
            pending_.emplace_back(std::move(spec), position);
        } else if (type.target->is_record() ||
                   (type.target->is_scalar() && type.target->size > 1)) {
            pending_.emplace_back(with_step(std::move(spec), Step::Kind::Dereference), position);
        }
    }

    // Queues a struct's pointer members. Unions are skipped, since the active member is unknown.
    void queue_members(const ArgumentSpec& spec, const Type& record, const std::string& prefix,
                       Position position) {
        if (position.depth > following_.depth || record.kind != Type::Kind::Struct ||
            spec.steps.size() + 2 > limits::argument_steps)
            return;
        for (const Member& member : *record.members) {
            const std::string path = prefix + std::string(member.name);
            if (member.name.empty())
                queue_members(spec, *member.type, prefix, position);
            else if (member.type->is_record())
                queue_members(with_step(spec, Step::Kind::Dot, member.name), *member.type,
                              path + '.', position);
            else if (member.type->kind == Type::Kind::Pointer)
                queue(with_step(spec, Step::Kind::Dot, member.name), *member.type, path, position);
        }
    }

    Following following_;
    SiteDraft& draft_;
    std::deque<std::pair<ArgumentSpec, Position>> pending_;

    size_t count_ = 0;
    u64 bytes_ = 0;
};

} // namespace

void inspect(Spec& spec, Following following) {
    spec.reads_on_entry = true;
    spec.copy_bytes = limits::payload_bytes;
    for (ArgumentSpec& argument : spec.arguments)
        argument.optional |= argument.is_list();
    spec.extend = [following, function = spec.point.function](SiteDraft& draft) {
        Follower follower(following, draft);
        for (size_t i = 0; i < draft.arguments.size(); i++)
            follower.start(draft.arguments[i], i);
        if (!follower.finish())
            draft.warning = diagnose(
                fmt::format("{}: some pointers are not followed: an event has no room for more",
                            function),
                "name the members that you want, or lower --depth");
        for (Argument& one : draft.site.arguments)
            if (following.reads_again && one.type && one.type->is_copied())
                one.type = with_tails(one.type);
    };
}

} // namespace probec
