// Supports perf trace's augmenters: scripts that choose system calls and copy their strings. Such a
// script tail-calls through maps that the tracer fills in, and either sends each entry to
// __augmented_syscalls__ or has it recorded.

#include "commands/trace/call_queue.h"
#include "commands/trace/call_tracer.h"
#include "common/base/reader.h"
#include "loader/session/map_setup.h"

#include <algorithm>
#include <climits>
#include <cstring>

namespace probec {
namespace {

constexpr std::string_view raw_entry = "raw_syscalls:sys_enter";
constexpr std::string_view raw_exit = "raw_syscalls:sys_exit";

constexpr size_t heading_bytes = 16;

u32 slot_for(u32 number) {
    return std::min<u32>(number, PROBEC_CALL_NUMBERS - 1);
}

bool is_pointer(const CallArgument& argument) {
    return argument.type->kind == ValueType::Kind::Pointer;
}

bool is_string(const CallArgument& argument) {
    return argument.main_rule().shape == Shape::Path || argument.main_rule().shape == Shape::String;
}

// Whether the augmenter for `lender` can serve `borrower`: each pointer that it copies must have
// the same position, type and direction in both system calls.
bool can_borrow(const CallSignature& borrower, const CallSignature& lender) {
    bool shares = false;
    for (size_t i = 0; i < lender.arguments.size(); i++) {
        const CallArgument& theirs = lender.arguments[i];
        if (!is_pointer(theirs))
            continue;
        if (i >= borrower.arguments.size() || borrower.arguments[i].spelling != theirs.spelling ||
            is_string(borrower.arguments[i]) != is_string(theirs) ||
            borrower.arguments[i].main_rule().direction != theirs.main_rule().direction)
            return false;
        shares = true;
    }
    // Strings are matched to arguments by order, so no uncopied string may come first.
    for (size_t i = 0; i < std::min(lender.arguments.size(), borrower.arguments.size()); i++)
        if (is_string(borrower.arguments[i]) && !is_pointer(lender.arguments[i]))
            return false;
    return shares;
}

// Reads the strings and socket address that follow the arguments. perf pads a sample with up to 7
// bytes, too few to be mistaken for a string's 8-byte header.
void take_copies(Reader& reader, Call& call) {
    for (size_t i = 0; i < call.signature->arguments.size() && reader.left() >= 8; i++) {
        const CallArgument& argument = call.signature->arguments[i];
        const Rule& rule = argument.main_rule();
        if (is_string(argument)) {
            const u32 size = reader.read<std::array<u32, 2>>()[0];
            if (size > reader.left())
                return;
            if (const std::string_view text = text_of(reader.take(size)); text.ends_with('\0'))
                call.pieces.push_back({static_cast<u16>(i), false, std::string(text)});
        } else if (rule.shape == Shape::Address && rule.direction == Direction::In) {
            call.pieces.push_back(
                {static_cast<u16>(i), false, std::string(text_of(reader.take(reader.left())))});
        }
    }
}

class Augmenter final : public Client {
public:
    Augmenter(const CallOptions& options, const Plan& plan)
        : plan_(plan), is_selected_(table_.select(options.selections)), queue_(options) {
        if (options.counts || options.shows_paths)
            fail("--summary and -y need probec's own program, and the script takes its place",
                 "leave the script out: probec copies the strings by itself");
        for (const PlannedSite& planned : plan.sites) {
            const Trigger& trigger = planned.site.trigger;
            is_raw_ |= trigger.is_tracepoint() && trigger.name == raw_entry;
            if (trigger.is_tracepoint())
                attached_.insert(trigger.name);
        }
    }

    void arm(Loader& loader) override {
        for (const PlannedSite& planned : plan_.sites)
            if (planned.site.trigger.is_tail_call())
                targets_[planned.site.trigger.name] = loader.programs_of(planned).at(0).fd;
        const ScriptObject& script = loader.scripts().at(0);
        for (const auto& [slot, name] : table_.names()) {
            if (slot >= PROBEC_CALL_NUMBERS || !is_selected_(slot))
                continue;
            describe_call(script.map("syscalls"), slot);
            set_target(script.map("syscalls_sys_enter"), slot, entry_target(slot));
            set_target(script.map("syscalls_sys_exit"), slot, target("syscalls:sys_exit_", name));
        }
    }

    void take(const probec_record& header, Bytes rest, EventMaker& maker,
              Printer& printer) override {
        queue_.release(header.time, printer);
        Event event = maker.make(header, rest);
        const std::string& name = event.origin->name;
        if (event.kind == Event::Kind::Output && name == augmented_syscalls_map && holds_call(rest))
            take_output(std::move(event), rest);
        else if (event.kind == Event::Kind::Hit && name == raw_entry &&
                 find_value(event.arguments, "args") != nullptr)
            take_entry(std::move(event));
        else if (event.kind != Event::Kind::Hit || !take_exit(event))
            queue_.add(std::move(event));
    }

    void settle(u64 time, Printer& printer) override { queue_.release(time, printer); }
    void finish(Printer& printer, std::vector<Diagnostic>& /*losses*/) override {
        queue_.finish(printer);
    }

private:
    [[nodiscard]] std::optional<int> target(const std::string& prefix,
                                            const std::string& call) const {
        for (const std::string& name : {prefix + call, prefix + tracepoint_name_of(call)})
            if (const auto found = targets_.find(name); found != targets_.end())
                return found->second;
        return std::nullopt;
    }

    std::optional<int> entry_target(u32 slot) {
        const std::string prefix = "syscalls:sys_enter_";
        if (const auto own = target(prefix, table_.names().at(slot)))
            return own;
        for (const auto& [name, program] : targets_)
            if (const auto lender = name.starts_with(prefix)
                                        ? table_.slot_of(name.substr(prefix.size()))
                                        : std::nullopt;
                lender && can_borrow(table_.signature(slot), table_.signature(*lender)))
                return program;
        return std::nullopt;
    }

    void set_target(const Map* table, u32 slot, std::optional<int> program) const {
        program = program ? program : target("raw_syscalls:", "unaugmented");
        if (table != nullptr && table->type == BPF_MAP_TYPE_PROG_ARRAY &&
            slot < table->max_entries && program)
            set_entry(*table, &slot, &*program);
    }

    // Fills in perf's `syscalls` map: an enabled flag, then how much of each string to copy.
    void describe_call(const Map* table, u32 slot) {
        if (table == nullptr || table->type != BPF_MAP_TYPE_ARRAY || slot >= table->max_entries)
            return;
        std::vector<u16> entry(std::max<size_t>(table->value_size, 1 + PROBEC_CALL_ARGUMENTS));
        entry[0] = 1;
        const std::vector<CallArgument>& arguments = table_.signature(slot).arguments;
        for (size_t i = 0; i < arguments.size(); i++)
            entry[i + 1] = is_string(arguments[i]) ? PATH_MAX : 0;
        set_entry(*table, &slot, entry.data());
    }

    Call* begin(Event event, u32 number) {
        const u32 slot = slot_for(number);
        if (!is_selected_(slot))
            return nullptr;
        const CallSignature& signature = table_.signature(slot, number);
        const u32 task = event.tid;
        event.kind = Event::Kind::Call;
        event.origin = &signature.origin;
        Call& call = queue_.begin(task, std::move(event), signature).call;
        if (!attached_.contains(std::string(raw_exit)) &&
            !attached_.contains("syscalls:sys_exit_" + tracepoint_name_of(signature.origin.name)))
            queue_.end(task, std::nullopt, 0);
        return &call;
    }

    [[nodiscard]] size_t values_of(const CallSignature& signature) const {
        return is_raw_ ? std::tuple_size_v<CallValues> : signature.arguments.size();
    }

    // Whether `data` is long enough for a sys_enter record: common fields, number and arguments.
    bool holds_call(Bytes data) {
        if (data.size() < heading_bytes)
            return false;
        const auto number = Reader(data, "the script's output").seek(sizeof(u64)).read<u32>();
        return data.size() >=
               heading_bytes +
                   (values_of(table_.signature(slot_for(number), number)) * sizeof(u64));
    }

    void take_output(Event event, Bytes data) {
        Reader reader(data, "the script's output");
        Call* call = begin(std::move(event), reader.seek(sizeof(u64)).read<u32>());
        if (call == nullptr)
            return;
        reader.seek(heading_bytes);
        for (size_t i = 0; i < values_of(*call->signature); i++)
            call->values[i] = reader.read<u64>();
        take_copies(reader, *call);
    }

    void take_entry(Event event) {
        CallValues values{};
        size_t count = 0;
        for_each_leaf(*find_value(event.arguments, "args"), [&](const Value& leaf) {
            values.at(count++) = number_in(&leaf).value_or(0);
        });
        const auto number =
            static_cast<u32>(number_in(find_value(event.arguments, "id")).value_or(~u64{0}));
        if (Call* call = begin(std::move(event), number))
            call->values = values;
    }

    // Pairs a sys_exit event with its entry. Returns false if it is to be printed as a plain event.
    bool take_exit(const Event& event) {
        const auto result = number_in(find_value(event.arguments, "ret"));
        const CallQueue::Entry* entry = queue_.find(event.tid);
        const bool is_raw = event.origin->name == raw_exit;
        if (entry == nullptr || !result)
            return is_raw;
        // At rt_sigreturn's exit, the system call number has been overwritten.
        const std::string& name = entry->call.signature->origin.name;
        const bool is_its =
            is_raw ? number_in(find_value(event.arguments, "id")) == table_.slot_of(name) ||
                         name == "rt_sigreturn"
                   : event.origin->name == "syscalls:sys_exit_" + tracepoint_name_of(name);
        if (is_its)
            queue_.end(event.tid, static_cast<i64>(*result), event.time);
        return is_its || is_raw;
    }

    const Plan& plan_;
    CallTable table_;
    std::function<bool(u32)> is_selected_;
    CallQueue queue_;
    std::set<std::string> attached_;
    std::map<std::string, int> targets_;
    bool is_raw_ = false;
};

} // namespace

bool is_augmenter(const Script& script) {
    return script.object &&
           std::ranges::count(script.object->map_names, augmented_syscalls_map) != 0;
}

std::unique_ptr<Client> augmenter_client(const CallOptions& options, const Plan& plan) {
    return std::make_unique<Augmenter>(options, plan);
}

} // namespace probec
