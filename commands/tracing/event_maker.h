#pragma once

#include "common/model/record.h"
#include "loader/attach/address_book.h"
#include "output/event.h"
#include "probes/symbolize/symbolizer.h"
#include "prologue/plan.h"

namespace probec {

// Turns records into events, with stacks and symbols. It must see them in the order of their times.
class EventMaker {
public:
    // `channels` are the names of the perf buffers.
    EventMaker(const Plan& plan, Resolver& resolver, AddressBook& addresses,
               const std::vector<std::string>& perf_buffers);

    // Starts from the tasks that there are now; their records must be on their way already.
    void follow_tasks(bool with_mappings);
    void apply_task_record(Bytes record);
    // After some records have been missed.
    void reread_tasks();
    // The next record comes after a module has come or gone.
    void forget_modules() { symbolizer_.forget_modules(); }

    // `rest` is all that follows the header.
    Event make(const probec_record& header, Bytes rest);
    CallStack stack(const probec_record& header, Bytes rest);
    // Gives function pointers their symbols.
    void name_code(Value& value, u32 pid);
    [[nodiscard]] bool lost_task_records() const { return lost_task_records_; }
    const Origin& origin_of(u32 site);

private:
    const Plan& plan_;
    AddressBook& addresses_;
    TaskTable tasks_;
    Symbolizer symbolizer_;
    std::unordered_map<u32, Origin> origins_;
    std::vector<Origin> perf_buffers_;
    bool with_mappings_ = false;
    bool lost_task_records_ = false;
};

} // namespace probec
