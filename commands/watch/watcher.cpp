#include "commands/watch/watcher.h"

#include "commands/inspect/readings.h"
#include "commands/watch/watch_plan.h"
#include "common/base/text.h"
#include "output/decode.h"
#include "probes/types/btf_types.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

// A task's address, and whether the hit was in an interrupt.
using Context = std::pair<u64, bool>;

struct Visit {
    Context context;
    u64 began = 0;
    const Site* site = nullptr;

    bool operator==(const Visit&) const = default;
};

// The end of `visits` if the context has none.
std::vector<Visit>::const_iterator innermost(const std::vector<Visit>& visits, Context context) {
    const auto found = std::ranges::find(visits.rbegin(), visits.rend(), context, &Visit::context);
    return found != visits.rend() ? std::prev(found.base()) : visits.end();
}

struct SeenStore {
    u64 time = 0;
    Range written;
};

struct Object {
    u64 number = 0; // 0 until the object is first shown
    std::map<std::string, Value> fields;
    std::vector<Visit> visits; // the open calls that were passed this object
    Context last_context;
    u64 last_time = 0;
    // With a command or -p, an object's events wait here until a traced task has touched it.
    std::deque<Event> held;
};

std::map<std::string, std::vector<Enumerator>> enumerators_for(const WatchOptions& options) {
    std::map<std::string, std::vector<Enumerator>> by_field;
    NamedTypes types;
    for (const std::string& pair : options.names) {
        const auto parts = split(pair, '=');
        if (parts.size() != 2 || std::ranges::count(options.fields, parts[0]) == 0)
            fail(fmt::format("--names {}: expected one of the fields, '=' and an enumerator", pair),
                 "for example: --names sk_state=TCP_ESTABLISHED");
        if (types.btf() == nullptr)
            fail("--names needs the kernel's BTF", boot_with_btf);
        const auto& enums = types.btf()->enums_with(std::string(parts[1]));
        if (enums.empty())
            fail(fmt::format("the kernel's BTF has no enumerator '{}'", parts[1]),
                 "name one that is not a macro");
        by_field[std::string(parts[0])] = *enums[0]->enumerators;
    }
    return by_field;
}

class Watcher final : public Client {
public:
    Watcher(const WatchOptions& options, const Plan& plan)
        : options_(options), plan_(plan), origin_{watched_type(options)},
          names_(enumerators_for(options)) {}

    void take(const probec_record& header, Bytes rest, EventMaker& maker,
              Printer& printer) override {
        const PlannedSite& planned = plan_.sites.at(header.site);
        const Readings readings(header, rest, planned, maker);
        printer_ = &printer;
        Event event = event_from(header, Event::Kind::Change, origin_);
        if (planned.site.trigger.is_tracepoint()) {
            free_object(readings.number(freed_argument), std::move(event));
            return;
        }
        if (!planned.site.at_return) {
            note_store(readings, event);
            return;
        }
        if (header.stack_bytes != 0)
            event.stack = maker.stack(header, rest);
        const Visit visit{{readings.number(task_argument), event.in_interrupt},
                          readings.number(began_argument),
                          &planned.site};
        for (size_t parameter = 0; parameter < watched_parameters; parameter++) {
            const u64 address = readings.number(object_argument(parameter));
            if (address != 0 && (parameter == 0 || address != readings.number(object_argument(0))))
                observe({address, parameter, visit, header.kind == PROBEC_RECORD_ENTRY,
                         header.is_followed != 0},
                        readings, event);
        }
    }

private:
    struct Observation {
        u64 address = 0;
        size_t parameter = 0;
        Visit visit;
        bool is_entry = false;
        bool is_followed = false;
    };

    void note_store(const Readings& readings, const Event& event) {
        constexpr size_t most_kept = 64;
        auto& stores = stores_[{readings.number(task_argument), event.in_interrupt}];
        const u64 address = readings.number(stored_address_argument);
        stores.push_back({event.time, {address, address + readings.number(stored_size_argument)}});
        if (stores.size() > most_kept)
            stores.pop_front();
    }

    // Whether the observing context stored to `field` since the object was last read.
    [[nodiscard]] bool saw_store(const Object& object, const Observation& seen,
                                 const std::string& field, const Readings& readings) const {
        const std::string name = field_argument(seen.parameter, field);
        const auto stores = stores_.find(seen.visit.context);
        const auto read =
            footprint_of(*std::ranges::find(seen.visit.site->arguments, name, &Argument::name));
        const u64 address = readings.number(address_argument(name));
        return read && stores != stores_.end() &&
               std::ranges::any_of(stores->second, [&](const SeenStore& store) {
                   return store.time >= object.last_time &&
                          store.written.begin < address + read->size && store.written.end > address;
               });
    }

    void show(u64 address, Object& object, bool is_followed) {
        constexpr size_t most_held = 1000;
        if (object.number == 0 && !is_followed) {
            if (object.held.size() > most_held)
                object.held.pop_front();
            return;
        }
        if (object.number == 0)
            object.number = ++shown_;
        for (Event& event : std::exchange(object.held, {})) {
            event.details.insert(event.details.begin(), {{"object", {object.number}},
                                                         {"address", {Value::Pointer{address}}}});
            printer_->add(std::move(event));
        }
    }

    // Reports a free and forgets the object, since its address may be reused.
    void free_object(u64 address, Event event) {
        const auto found = objects_.find(address);
        if (found == objects_.end())
            return;
        event.details = {{"event", word("free")}};
        found->second.held.push_back(std::move(event));
        show(address, found->second, false);
        objects_.erase(found);
    }

    [[nodiscard]] Value named(const std::string& field, Value value) const {
        const auto names = names_.find(field);
        const auto number = number_in(&value);
        if (names == names_.end() || !number)
            return value;
        const auto found = std::ranges::find(names->second, *number, &Enumerator::value);
        return found != names->second.end() ? word(found->name) : value;
    }

    struct Update {
        Value::Members changes;
        bool saw_stores = true; // a store was seen for every change
    };

    Update update(Object& object, const Observation& seen, const Readings& readings) const {
        Update made;
        Value::Members& changes = made.changes;
        for (const std::string& field : options_.fields) {
            const Value* read =
                readings.find((seen.is_entry ? "" : "@") + field_argument(seen.parameter, field));
            if (read == nullptr || !is_available(*read))
                continue;
            Value now = named(field, *read);
            const size_t earlier = changes.size();
            if (const auto known = object.fields.find(field); known != object.fields.end())
                add_changes(changes, field, known->second, now);
            else
                changes.push_back({field, change_value(nullptr, now)});
            object.fields[field] = std::move(now);
            made.saw_stores &=
                changes.size() == earlier || saw_store(object, seen, field, readings);
        }
        return made;
    }

    // Attributes a change to the innermost open call with the object. It is marked unsure unless
    // that context was seen to make the store, and also made the previous reading.
    static Value::Members blame(const Object& object, const Observation& seen, bool is_first,
                                bool saw_stores) {
        const std::string& function = seen.visit.site->function;
        const auto inner = innermost(object.visits, seen.visit.context);
        if (is_first)
            return {{"event", word("first")}, {"function", word(function)}};
        if (inner == object.visits.end())
            return {{"event", word("change")}, {"function", {}}, {"before", word(function)}};
        Value::Members details{{"event", word("change")},
                               {"function", word(inner->site->function)}};
        if (object.last_context != seen.visit.context)
            details.push_back(
                {"unsure", word("another task or an interrupt had the object meanwhile")});
        else if (!saw_stores)
            details.push_back(
                {"unsure", word("no store was seen: another task, or a function that it "
                                "called, may have made the change")});
        return details;
    }

    void observe(const Observation& seen, const Readings& readings, Event event) {
        const auto known = objects_.find(seen.address);
        // No open call matches this return: the object was freed meanwhile, so ignore the reading.
        if (!seen.is_entry &&
            (known == objects_.end() || std::ranges::count(known->second.visits, seen.visit) == 0))
            return;
        const bool is_first = known == objects_.end();
        Object& object = objects_[seen.address];
        // Drop the nested calls whose returns were missed.
        while (!seen.is_entry && *innermost(object.visits, seen.visit.context) != seen.visit)
            object.visits.erase(innermost(object.visits, seen.visit.context));
        const u64 time = event.time;
        if (auto [changes, saw_stores] = update(object, seen, readings); !changes.empty()) {
            event.details = blame(object, seen, is_first, saw_stores);
            event.details.push_back({"changes", {std::move(changes)}});
            for (const std::string& field : options_.fields)
                event.arguments.push_back(
                    {field, object.fields.contains(field) ? object.fields[field] : Value{}});
            object.held.push_back(std::move(event));
        }
        if (seen.is_entry)
            object.visits.push_back(seen.visit);
        else
            object.visits.erase(innermost(object.visits, seen.visit.context));
        object.last_context = seen.visit.context;
        object.last_time = time;
        show(seen.address, object, seen.is_followed);
    }

    const WatchOptions& options_;
    const Plan& plan_;
    Printer* printer_ = nullptr;
    Origin origin_;
    std::map<std::string, std::vector<Enumerator>> names_;
    std::unordered_map<u64, Object> objects_;         // by address
    std::map<Context, std::deque<SeenStore>> stores_; // the most recent stores of each context
    u64 shown_ = 0;
};

} // namespace

std::unique_ptr<Client> watcher(const WatchOptions& options, const Plan& plan) {
    return std::make_unique<Watcher>(options, plan);
}

} // namespace probec
