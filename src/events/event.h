#pragma once

#include "events/value.h"
#include "model/payload.h"
#include "model/record.h"

namespace probec {

struct Event {
    probec_record header{};
    std::string_view probe;
    const Site* site = nullptr; // null for a message
    Value::Members arguments;

    [[nodiscard]] std::string_view comm() const;
};

// `payload` is what follows a record's header.
Event decode_hit(const probec_record& header, Bytes payload, std::string_view probe,
                 const Site& site, const PayloadLayout& layout);
Event decode_printk(const probec_record& header, Bytes payload);

// Each appends one line. Text counts time from `epoch`.
void append_text(std::string& out, const Event& event, u64 epoch);
void append_json(std::string& out, const Event& event);

// "vfs_read+12", after "module:" in a module.
std::string site_name(const Site& site);

} // namespace probec
