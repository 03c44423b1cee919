#include "probes/dwarf/line_table.h"

#include "common/base/reader.h"
#include "common/base/text.h"

#include <algorithm>

namespace probec {

// Parses the line program's header: section 6.2.4 of DWARF 5, and earlier versions.
class LineTable::Parser {
public:
    Parser(const DebugInfo& debug, LineTable& table, u64 offset)
        : debug_(debug), table_(table), reader_(debug.section(".debug_line"), ".debug_line") {
        u64 length = reader_.seek(offset).read<u32>();
        if (length == 0xffffffff) {
            offset_size_ = 8;
            length = reader_.read<u64>();
        }
        reader_ = Reader(reader_.take(length), "a line table");
    }

    void parse() {
        const auto version = reader_.read<u16>();
        reader_.take(version >= 5 ? 2 : 0);
        const u64 header_length = reader_.number(offset_size_);
        const u64 program_at = reader_.offset() + header_length;
        Header& header = table_.header_;
        header.instruction_size = reader_.byte();
        reader_.take(version >= 4 ? 1 : 0);
        header.default_is_statement = reader_.byte() != 0;
        header.line_base = static_cast<int>(extend_bits(reader_.byte(), 8, true));
        header.line_range = reader_.byte();
        header.opcode_base = reader_.byte();
        if (header.line_range == 0 || header.opcode_base == 0)
            reader_.damaged();
        header.operand_counts = reader_.take(header.opcode_base - 1U);
        table_.directories_ = version >= 5 ? described_entries() : plain_entries(false);
        table_.files_ = version >= 5 ? described_entries() : plain_entries(true);
        reader_.seek(program_at);
        table_.program_ = reader_.take(reader_.left());
    }

private:
    std::vector<Entry> plain_entries(bool are_files) {
        std::vector<Entry> entries(1);
        for (auto name = reader_.c_string(); !name.empty(); name = reader_.c_string()) {
            entries.push_back({name, are_files ? reader_.uleb() : 0});
            for (int unused = 0; are_files && unused < 2; unused++)
                reader_.uleb();
        }
        return entries;
    }

    std::vector<Entry> described_entries() {
        std::vector<std::pair<u64, u64>> fields(reader_.byte());
        for (auto& [content, form] : fields) {
            content = reader_.uleb();
            form = reader_.uleb();
        }
        const u64 count = reader_.uleb();
        if (count > reader_.left())
            reader_.damaged();
        std::vector<Entry> entries(count);
        for (Entry& entry : entries)
            for (const auto& [content, form] : fields) {
                const Entry value = read_form(form);
                if (content == DW_LNCT_path)
                    entry.name = value.name;
                else if (content == DW_LNCT_directory_index)
                    entry.directory = value.directory;
            }
        return entries;
    }

    Entry read_form(u64 form) {
        const auto string_in = [&](Bytes strings) {
            return Entry{
                Reader(strings, "a string table").seek(reader_.number(offset_size_)).c_string()};
        };
        switch (form) {
        case DW_FORM_string: return {reader_.c_string()};
        case DW_FORM_line_strp: return string_in(line_strings_);
        case DW_FORM_strp: return string_in(debug_.section(".debug_str"));
        case DW_FORM_udata: return {{}, reader_.uleb()};
        case DW_FORM_data1: return {{}, reader_.number(1)};
        case DW_FORM_data2: return {{}, reader_.number(2)};
        case DW_FORM_data4: return {{}, reader_.number(4)};
        case DW_FORM_data8: return {{}, reader_.number(8)};
        case DW_FORM_data16: reader_.take(16); return {};
        case DW_FORM_block: reader_.take(reader_.uleb()); return {};
        default: reader_.damaged();
        }
    }

    const DebugInfo& debug_;
    LineTable& table_;
    Reader reader_;
    Bytes line_strings_ = debug_.section(".debug_line_str");
    size_t offset_size_ = 4;
};

// Runs the line program: section 6.2.5. View numbers restart when the address advances, as the GNU
// assembler counts them.
class LineTable::Machine {
public:
    Machine(const Header& header, Bytes program)
        : header_(header), reader_(program, "a line table") {
        restart();
    }

    std::vector<Row> run() {
        rows_.reserve(reader_.left() / 4);
        while (!reader_.done()) {
            const u8 opcode = reader_.byte();
            if (opcode >= header_.opcode_base) {
                const int step = opcode - header_.opcode_base;
                advance(static_cast<u64>(step / header_.line_range));
                row_.line += static_cast<u32>(header_.line_base + (step % header_.line_range));
                emit();
            } else if (opcode == 0) {
                extended(Reader(reader_.take(reader_.uleb()), "a line table"));
            } else {
                standard(opcode);
            }
        }
        restart();
        sort_rows();
        return std::move(rows_);
    }

private:
    // Each sequence is already sorted, and sequences overlap only where the linker dropped code.
    void sort_rows() {
        if (std::ranges::is_sorted(rows_, {}, &Row::address))
            return;
        std::ranges::stable_sort(sequences_, {},
                                 [&](Range rows) { return rows_[rows.begin].address; });
        std::vector<Row> sorted;
        sorted.reserve(rows_.size());
        for (const Range rows : sequences_)
            sorted.insert(sorted.end(), rows_.data() + rows.begin, rows_.data() + rows.end);
        if (std::ranges::is_sorted(sorted, {}, &Row::address))
            rows_ = std::move(sorted);
        else
            std::ranges::stable_sort(rows_, {}, &Row::address);
    }

    void restart() {
        if (rows_.size() > sequence_begin_)
            sequences_.push_back({sequence_begin_, rows_.size()});
        row_ = {.file = 1, .line = 1, .is_statement = header_.default_is_statement};
        sequence_begin_ = rows_.size();
    }

    void advance(u64 instructions) {
        row_.address += instructions * header_.instruction_size;
        if (instructions != 0)
            row_.view = 0;
    }

    void emit() {
        if (rows_.size() > sequence_begin_)
            rows_.back().owns_code = rows_.back().address != row_.address;
        rows_.push_back(row_);
        row_.view++;
        row_.ends_prologue = false;
    }

    void extended(Reader operands) {
        const u8 opcode = operands.byte();
        if (opcode == DW_LNE_set_address) {
            row_.address = operands.number(operands.left());
            row_.view = 0;
        } else if (opcode == DW_LNE_end_sequence) {
            // Rows at a sequence's end have no code, and would pass for the next function's.
            while (rows_.size() > sequence_begin_ && rows_.back().address == row_.address)
                rows_.pop_back();
            if (rows_.size() > sequence_begin_)
                rows_.back().owns_code = true;
            restart();
        }
    }

    void standard(u8 opcode) {
        switch (opcode) {
        case DW_LNS_copy: emit(); break;
        case DW_LNS_advance_pc: advance(reader_.uleb()); break;
        case DW_LNS_advance_line: row_.line += static_cast<u32>(reader_.sleb()); break;
        case DW_LNS_set_file: row_.file = static_cast<u32>(reader_.uleb()); break;
        case DW_LNS_set_column: row_.column = static_cast<u32>(reader_.uleb()); break;
        case DW_LNS_negate_stmt: row_.is_statement = !row_.is_statement; break;
        case DW_LNS_const_add_pc: advance((255U - header_.opcode_base) / header_.line_range); break;
        case DW_LNS_fixed_advance_pc: row_.address += reader_.read<u16>(); break;
        case DW_LNS_set_prologue_end: row_.ends_prologue = true; break;
        default:
            for (u8 operand = 0; operand < header_.operand_counts[opcode - 1U]; operand++)
                reader_.uleb();
        }
    }

    const Header& header_;
    Reader reader_;
    Row row_;
    std::vector<Row> rows_;
    std::vector<Range> sequences_;
    size_t sequence_begin_ = 0;
};

LineTable::LineTable(const DebugInfo& debug, Die unit)
    : compile_directory_(string_of(unit, DW_AT_comp_dir)),
      rows_([this] { return Machine(header_, program_).run(); }) {
    if (const auto offset = number_of(unit, DW_AT_stmt_list))
        Parser(debug, *this, *offset).parse();
}

std::string_view LineTable::file_name(u64 file) const {
    return file < files_.size() ? base_name(files_[file].name) : "";
}

std::string LineTable::path(u64 file) const {
    if (file >= files_.size())
        return "";
    std::string whole(files_[file].name);
    const auto prepend = [&](std::string_view directory) {
        if (!whole.starts_with('/') && !directory.empty())
            whole = std::string(directory) + '/' + whole;
    };
    // Directory 0 is the compilation directory.
    if (const u64 directory = files_[file].directory;
        directory != 0 && directory < directories_.size())
        prepend(directories_[directory].name);
    // Leave out a Debian package's build directory: it does not exist here, and adds nothing.
    const std::string_view home = compile_directory_.empty() && !directories_.empty()
                                      ? directories_[0].name
                                      : compile_directory_;
    if (!normal_path(home).starts_with("debian/build/"))
        prepend(home);
    return normal_path(whole);
}

std::span<const Row> LineTable::rows_in(Range range) const {
    const auto first = std::ranges::lower_bound(*rows_, range.begin, {}, &Row::address);
    return {first, std::ranges::lower_bound(first, rows_->end(), range.end, {}, &Row::address)};
}

const Row* LineTable::row_of(u64 address) const {
    const auto after = std::ranges::upper_bound(*rows_, address, {}, &Row::address);
    return after == rows_->begin() ? nullptr : &after[-1];
}

std::string normal_path(std::string_view path) {
    std::vector<std::string> kept;
    for (const std::string_view part : split(path, '/')) {
        if (part == ".." && !kept.empty() && kept.back() != "..")
            kept.pop_back();
        else if (!part.empty() && part != ".")
            kept.emplace_back(part);
    }
    return (path.starts_with('/') ? "/" : "") + join(kept, "/");
}

} // namespace probec
