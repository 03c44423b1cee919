#include "compiler/patch/diff.h"

#include "common/base/error.h"
#include "common/base/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

[[noreturn]] void fail_in_patch(const std::string& name, u64 line, std::string message,
                                std::string note) {
    Diagnostic error = diagnose(std::move(message), std::move(note));
    error.position = {name, line};
    throw Error(error);
}

class PatchReader {
public:
    PatchReader(const std::string& name, std::string_view text)
        : name_(name), lines_(lines_of(text)) {}

    std::vector<FilePatch> read() {
        std::vector<FilePatch> files;
        while (at_ < lines_.size()) {
            const std::string& line = lines_[at_];
            if (line.starts_with("--- ") && at_ + 1 < lines_.size() &&
                lines_[at_ + 1].starts_with("+++ ")) {
                files.push_back({name_, at_ + 1, path_in(line), path_in(lines_[at_ + 1])});
                at_ += 2;
            } else if (line.starts_with("@@ ") && !files.empty()) {
                files.back().hunks.push_back(hunk());
            } else if (line.starts_with("rename from ") || line.starts_with("Binary files ") ||
                       line == "GIT binary patch") {
                refuse("this does more than add statements", "leave this file out of the patch");
            } else if (!files.empty() && !is_past_signature_ && line.starts_with('+')) {
                refuse("this line is outside its hunk",
                       "mend the counts in the @@ line, or make the patch again");
            } else {
                is_past_signature_ =
                    line == "-- " || (is_past_signature_ && !line.starts_with("diff "));
                at_++;
            }
        }
        if (std::ranges::all_of(files, [](const FilePatch& file) { return file.hunks.empty(); }))
            fail(fmt::format("'{}' has no hunk of a unified diff", name_),
                 "make it with 'git diff' or 'diff -u'");
        return files;
    }

private:
    [[noreturn]] void refuse(std::string message, std::string note) const {
        fail_in_patch(name_, at_ + 1, std::move(message), std::move(note));
    }

    [[nodiscard]] std::string path_in(std::string_view line) const {
        const std::string_view path = trim(line.substr(4, line.find('\t') - 4));
        if (path == "/dev/null")
            refuse("this adds or removes a whole file",
                   "leave it out; a patch can only add statements");
        return std::string(path);
    }

    // Takes "-12,7". An empty range names the line before it.
    [[nodiscard]] std::pair<u64, u64> range_in(std::string_view text) const {
        const auto parts = split(text.substr(1), ',');
        const auto start = parse_number(parts[0], 10);
        const auto count = parts.size() > 1 ? parse_number(parts[1], 10) : 1;
        if (!start || !count)
            refuse("this is not the header of a hunk",
                   "make the patch with 'git diff' or 'diff -u'");
        return {*start - (*count != 0 && *start != 0 ? 1 : 0), *count};
    }

    Hunk hunk() {
        const auto header = words(lines_[at_]);
        const auto [old_start, old_count] = range_in(header.size() > 2 ? header[1] : "?");
        const auto [new_start, new_count] = range_in(header[2]);
        Hunk made{++at_, old_start, new_start};
        for (; made.old_lines.size() < old_count || made.new_lines.size() < new_count; at_++) {
            // Editors take the space from an empty line of context.
            const char mark = at_ >= lines_.size()  ? '\0'
                              : lines_[at_].empty() ? ' '
                                                    : lines_[at_][0];
            if (mark != ' ' && mark != '-' && mark != '+' && mark != '\\')
                refuse("the hunk ends too early",
                       "mend the counts in its @@ line, or make the patch again");
            const std::string text = lines_[at_].substr(std::min<size_t>(lines_[at_].size(), 1));
            if (mark == ' ' || mark == '-')
                made.old_lines.push_back(text);
            if (mark == ' ' || mark == '+')
                made.new_lines.push_back(text);
        }
        return made;
    }

    const std::string& name_;
    Lines lines_;
    size_t at_ = 0;
    bool is_past_signature_ = false;
};

// How many of `wanted` are in `text` from line `start`. White space may have been changed in mail.
size_t matching_lines(const Lines& text, u64 start, const Lines& wanted) {
    size_t count = 0;
    while (count < wanted.size() && start < text.size() && count < text.size() - start &&
           words(text[start + count]) == words(wanted[count]))
        count++;
    return count;
}

// Where `wanted` is: at `stated`, or else at just one other line from `earliest` on.
std::optional<u64> find_lines(const Lines& text, const Lines& wanted, u64 stated, u64 earliest) {
    if (stated >= earliest && stated <= text.size() &&
        matching_lines(text, stated, wanted) == wanted.size())
        return stated;
    std::vector<u64> places;
    for (u64 start = earliest; start < text.size() && places.size() < 2; start++)
        if (matching_lines(text, start, wanted) == wanted.size())
            places.push_back(start);
    return places.size() == 1 ? std::optional(places[0]) : std::nullopt;
}

} // namespace

bool is_patch(std::string_view name, std::string_view text) {
    text.remove_prefix(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
    return name.ends_with(".patch") || name.ends_with(".diff") ||
           std::ranges::any_of(
               std::array{"diff ", "--- ", "From ", "commit ", "Index: ", "\x1b[1mdiff "},
               [&](const char* start) { return text.starts_with(start); });
}

Lines lines_of(std::string_view text) {
    text.remove_prefix(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
    text.remove_suffix(text.ends_with('\n') ? 1 : 0);
    Lines lines;
    for (const std::string_view line : split(text, '\n'))
        lines.emplace_back(line.substr(0, line.find_last_not_of('\r') + 1));
    return lines;
}

std::vector<FilePatch> parse_patch(const std::string& name, std::string_view text) {
    return PatchReader(name, text).read();
}

FileVersions both_versions(const FilePatch& patch, const std::string& path, const Lines& text) {
    FileVersions made;
    u64 done = 0;
    const auto keep_until = [&](u64 end) {
        for (; done < end; done++) {
            made.before.push_back(text[done]);
            made.after.push_back(text[done]);
        }
    };
    for (const Hunk& hunk : patch.hunks) {
        // The longer side first, since the shorter may be a part of it.
        const auto as_new = find_lines(text, hunk.new_lines, hunk.new_start, done);
        const auto as_old = find_lines(text, hunk.old_lines, hunk.old_start, done);
        const bool is_applied =
            as_new && (!as_old || hunk.new_lines.size() > hunk.old_lines.size());
        if (!as_new && !as_old) {
            const size_t same = std::min(matching_lines(text, hunk.old_start, hunk.old_lines),
                                         hunk.old_lines.size() - 1);
            fail_in_patch(
                patch.patch_name, hunk.place,
                fmt::format("this hunk is against other source: line {} of {} is not '{}'",
                            hunk.old_start + same + 1, path,
                            hunk.old_lines.empty() ? "" : trim(hunk.old_lines[same])),
                "make the patch in the tree that the kernel was built from, or name that with "
                "--source DIR");
        }
        keep_until(is_applied ? *as_new : as_old.value_or(0));
        // The file's own lines are kept where it has them, because the debug info has their
        // columns.
        const Lines own(
            text.begin() + static_cast<i64>(done),
            text.begin() +
                static_cast<i64>(done + (is_applied ? hunk.new_lines : hunk.old_lines).size()));
        std::ranges::copy(is_applied ? hunk.old_lines : own, std::back_inserter(made.before));
        std::ranges::copy(is_applied ? own : hunk.new_lines, std::back_inserter(made.after));
        done += own.size();
    }
    keep_until(text.size());
    return made;
}

} // namespace probec
