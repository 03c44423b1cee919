#pragma once

#include "commands/tracing/script_records.h"
#include "common/model/record.h"
#include "loader/attach/address_book.h"
#include "output/event.h"
#include "probes/symbolize/symbolizer.h"
#include "prologue/plan.h"

namespace probec {

// Turns records into events, with stacks and symbols. It must see the records in time order.
class EventMaker {
public:
    EventMaker(const Plan& plan, Resolver& resolver, AddressBook& addresses,
               const std::vector<Channel>& channels, const std::vector<std::string>& event_types);

    // Seeds the task table from /proc. Call PerfBuffers::watch_tasks() first, to leave no gap.
    void follow_tasks(bool with_mappings);
    void apply_task_record(Bytes record);
    // Rereads /proc, after task records have been lost.
    void reread_tasks();
    // Drops the cached module symbols, after a module was loaded or unloaded.
    void forget_modules() { symbolizer_.forget_modules(); }

    // `rest` is all that follows the header.
    Event make(const probec_record& header, Bytes rest);
    CallStack stack(const probec_record& header, Bytes rest);
    // Symbolises the function pointers in `value`.
    void name_code(Value& value, u32 pid);
    [[nodiscard]] bool lost_task_records() const { return lost_task_records_; }
    const Origin& origin_of(u32 site);

private:
    Event message(const probec_record& header, Bytes rest);

    const Plan& plan_;
    Resolver& resolver_;
    AddressBook& addresses_;
    TaskTable tasks_;
    Symbolizer symbolizer_;
    std::unordered_map<u32, Origin> origins_;
    std::vector<Origin> channels_;
    ScriptRecords script_records_;
    bool with_mappings_ = false;
    bool lost_task_records_ = false;
};

} // namespace probec
