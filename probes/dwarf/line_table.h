// A compilation unit's line table. libdw's reader gives no location view numbers, and runs the
// whole line program when only the file names are wanted.
#pragma once

#include "probes/dwarf/debug_info.h"

namespace probec {

// An address and a location view. Line-table rows can share an address; views number them in order.
struct Position {
    // The instruction itself comes after all of its address's views.
    static constexpr u64 last_view = ~u64{0};
    u64 address = 0;
    u64 view = last_view;
    auto operator<=>(const Position&) const = default;
};

struct Row {
    u64 address = 0;
    u32 view = 0;
    u32 file = 0;
    u32 line = 0;
    u32 column = 0;
    bool is_statement = false;
    bool ends_prologue = false;
    bool owns_code = false; // the instructions that follow are this row's

    [[nodiscard]] Position position() const { return {address, view}; }
};

class LineTable {
public:
    LineTable(const DebugInfo& debug, Die unit);
    LineTable(const LineTable&) = delete;
    LineTable& operator=(const LineTable&) = delete;
    ~LineTable() = default;

    [[nodiscard]] size_t file_count() const { return files_.size(); }
    // Empty for an index that the table lacks.
    [[nodiscard]] std::string path(u64 file) const;
    [[nodiscard]] std::string_view file_name(u64 file) const;

    // The rows whose addresses are in `range`, sorted by address and view.
    [[nodiscard]] std::span<const Row> rows_in(Range range) const;
    // The row of the instruction at `address`, or null.
    [[nodiscard]] const Row* row_of(u64 address) const;

private:
    struct Entry {
        std::string_view name;
        u64 directory = 0;
    };
    struct Header {
        u8 instruction_size = 1;
        bool default_is_statement = true;
        int line_base = 0;
        u8 line_range = 1;
        u8 opcode_base = 1;
        Bytes operand_counts;
    };
    class Parser;
    class Machine;

    std::string_view compile_directory_;
    std::vector<Entry> directories_;
    std::vector<Entry> files_;
    Header header_;
    Bytes program_;
    Lazy<std::vector<Row>> rows_;
};

// Without `.` and `..` components.
std::string normal_path(std::string_view path);

} // namespace probec
