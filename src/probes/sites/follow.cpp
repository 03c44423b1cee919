#include "probes/sites/follow.h"

#include "model/limits.h"

#include <deque>

namespace probec {
namespace {

constexpr size_t spare_arguments = 28;
constexpr u64 spare_bytes = 1500;

// Their neighbours say nothing about them.
bool is_link(const Type& type) {
    return type.tag == "list_head" || type.tag == "hlist_node" || type.tag == "rb_node" ||
           type.tag == "llist_node" || type.tag == "callback_head";
}

ArgumentSpec with_step(ArgumentSpec spec, Step::Kind kind, std::string_view member = {}) {
    spec.steps.push_back({kind, spec.span, std::string(member)});
    return spec;
}

class Follower {
public:
    Follower(const Inspection& inspection, const Locate& locate)
        : inspection_(inspection), locate_(locate) {}

    void start(const ArgumentSpec& spec, size_t origin) {
        const Type* type = nullptr;
        const Argument argument = locate_(spec, type);
        spend(argument);
        if (type == nullptr || spec.hidden)
            return;
        read_again(spec, argument, origin);
        if (type->is_record())
            queue_members(spec, *type, spec.name + '.', {origin, 2});
        else if (spec.format.kind == Format::Kind::Natural)
            queue(spec, *type, spec.name, {origin, 1});
    }

    std::vector<Followed> finish(bool& is_complete) {
        for (; !pending_.empty(); pending_.pop_front()) {
            const auto [spec, place] = pending_.front();
            const Type* type = nullptr;
            Argument argument = locate_(spec, type);
            if (!argument.location)
                continue;
            const u64 copies = inspection_.reads_again ? 2 : 1;
            if (count_ + copies > limits::arguments - spare_arguments ||
                bytes_ + (copies * (argument.type->size + 16)) >
                    limits::payload_bytes - spare_bytes) {
                is_complete = false;
                continue;
            }
            spend(argument);
            found_.push_back({place.origin, argument});
            read_again(spec, argument, place.origin);
            if (type != nullptr && type->is_record())
                queue_members(spec, *type, spec.name.substr(1) + "->",
                              {place.origin, place.depth + 1});
        }
        return std::move(found_);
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

    void read_again(ArgumentSpec spec, const Argument& first, size_t origin) {
        if (!inspection_.reads_again || !first.on_entry || !first.location)
            return;
        spec.at_return = true;
        spec.name.insert(0, "@");
        const Type* type = nullptr;
        if (Argument again = locate_(spec, type); again.location && !again.on_entry) {
            spend(again);
            found_.push_back({origin, std::move(again)});
        }
    }

    // A `char *` that is not const is as likely to be a buffer that has yet to be filled.
    void queue(ArgumentSpec spec, const Type& type, const std::string& path, Position place) {
        if (place.depth > inspection_.depth || type.kind != Type::Kind::Pointer ||
            (place.depth > 1 && is_link(*type.target)))
            return;
        spec.name = '*' + path;
        spec.hidden = spec.in_any_space = true;
        if (type.target->name == "const char" ||
            (type.target->name == "const unsigned char" && path.ends_with("name"))) {
            spec.format = {.kind = Format::Kind::String, .span = spec.span};
            pending_.emplace_back(std::move(spec), place);
        } else if (type.target->is_record() ||
                   (type.target->is_scalar() && type.target->size > 1)) {
            pending_.emplace_back(with_step(std::move(spec), Step::Kind::Dereference), place);
        }
    }

    // Which member of a union is in use is not known, so none is followed.
    void queue_members(const ArgumentSpec& spec, const Type& record, const std::string& prefix,
                       Position place) {
        if (place.depth > inspection_.depth || record.kind != Type::Kind::Struct ||
            spec.steps.size() + 2 > limits::argument_steps)
            return;
        for (const Member& member : *record.members) {
            const std::string path = prefix + std::string(member.name);
            if (member.name.empty())
                queue_members(spec, *member.type, prefix, place);
            else if (member.type->is_record())
                queue_members(with_step(spec, Step::Kind::Dot, member.name), *member.type,
                              path + '.', place);
            else if (member.type->kind == Type::Kind::Pointer)
                queue(with_step(spec, Step::Kind::Dot, member.name), *member.type, path, place);
        }
    }

    const Inspection& inspection_;
    const Locate& locate_;
    std::deque<std::pair<ArgumentSpec, Position>> pending_;
    std::vector<Followed> found_;
    size_t count_ = 0;
    u64 bytes_ = 0;
};

} // namespace

std::vector<Followed> follow(const std::vector<ArgumentSpec>& arguments,
                             const Inspection& inspection, const Locate& locate,
                             bool& is_complete) {
    Follower follower(inspection, locate);
    for (size_t i = 0; i < arguments.size(); i++)
        follower.start(arguments[i], i);
    return follower.finish(is_complete);
}

} // namespace probec
