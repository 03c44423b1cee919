// A recording, played back in every layout.

#include "output/recording.h"

#include "fuzz.h"

#include <cstring>

using namespace probec;

namespace {

// Otherwise no changed frame would get as far as being decoded.
void mend_checksums(std::string& file) {
    u32 head[2];
    for (size_t at = recording::magic.size() + sizeof(u32); at + sizeof head <= file.size();
         at += sizeof head + head[0]) {
        std::memcpy(head, &file[at], sizeof head);
        head[1] = recording::checksum(std::string_view(file).substr(at + sizeof head, head[0]));
        std::memcpy(&file[at], head, sizeof head);
    }
}

} // namespace

void try_input(Bytes input) {
    std::string file(text_of(input));
    if (file.size() % 8 != 0)
        mend_checksums(file);
    const std::unique_ptr<Writer> writers[] = {text_writer(true), json_writer(),
                                               folded_writer(),   perf_script_writer(),
                                               perfetto_writer(), html_writer()};
    const auto add = [&](const auto& item) {
        for (const auto& writer : writers)
            writer->add(item);
        return true;
    };
    size_t at = 0;
    const auto read = [&](std::span<char> buffer) {
        const size_t size = file.copy(buffer.data(), buffer.size(), at);
        at += size;
        return size;
    };
    const RecordingEnd end =
        read_recording("input", read, {[](const Value::Members&) {}, add, add});
    for (const auto& writer : writers)
        writer->end(end.losses);
}
