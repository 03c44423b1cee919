// Decodes what a script sends to its own ring buffers and perf event arrays.
#pragma once

#include "loader/session/perf_buffers.h"
#include "output/value.h"

namespace probec {

// --event-type [MAP=]TYPE. Without a map, it is for all.
struct EventType {
    std::string map;
    std::string type;
};
EventType parse_event_type(std::string_view text);

class ScriptRecords {
public:
    // Fails if one of `named` is for no channel, or its type is unknown.
    ScriptRecords(const std::vector<Channel>& channels, const std::vector<std::string>& named);

    // The record's members, if its size tells its type. Otherwise its text, or its bytes in hex.
    [[nodiscard]] Value::Members decode(u32 channel, Bytes record) const;

private:
    struct Decoder {
        std::vector<ValueTypePtr> types;
        u64 padding = 0; // the most that the kernel adds
    };
    std::vector<Decoder> decoders_;
};

} // namespace probec
