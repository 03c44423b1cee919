#include "compiler/precompiled_headers.h"

#include "common/base/cache.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace probec {
namespace {

// The end of the last line with that directive, or 0.
size_t end_of_last(std::string_view source, std::string_view directive) {
    size_t end = 0;
    for (size_t at = source.find('#'); at != npos; at = source.find('#', at + 1))
        if (trim(source.substr(at + 1, 80)).starts_with(directive))
            end = std::min(source.find('\n', at), source.size());
    return end;
}

// Whether a #line comes before any code.
bool states_its_place(std::string_view source) {
    for (const std::string_view line : split(source, '\n'))
        if (line.starts_with("#line") || !(line.empty() || line.starts_with('#')))
            return line.starts_with("#line");
    return true;
}

// A folder changes with each file that is added, which does not matter.
std::string state_of(const std::string& path) {
    return is_directory(path) ? "folder" : file_signature(path);
}

// Each takes some 10 MB, so all scripts share a few entries.
std::string key_of_headers(const std::string& identity) {
    constexpr size_t entries = 16;
    return fmt::format("precompiled headers {}", std::hash<std::string>()(identity) % entries);
}

std::set<std::string> set_of_words(std::string_view text) {
    const auto all = words(text);
    return {all.begin(), all.end()};
}

} // namespace

PrecompiledHeaders::PrecompiledHeaders(CompileRequest request, RunClang run_clang)
    : request_(std::move(request)), run_clang_(run_clang),
      top_(request_.source.substr(0, end_of_last(request_.source, "include"))) {
    std::string blank = top_;
    std::erase_if(blank, [](char c) { return c != '\n'; });
    request_.source.replace(0, top_.size(), blank);
    if (top_.starts_with("\xef\xbb\xbf"))
        top_.erase(0, 3);
    identity_ =
        fmt::format("{}\n{}\n{}\n{}\n{}", real_path("."), request_.path, request_.is_char_signed,
                    join(header_options(request_, {.with_kernel_headers = true}, ""), "\n"), top_);
    read();
}

// An entry has four parts, with a zero byte between them: the identity; a line each for `bodies`
// and `with_assembly`; a line for each path and for its state; and the header.
void PrecompiledHeaders::read() {
    std::string entry = read_cache(key_of_headers(identity_)).value_or("");
    if (!entry.starts_with(identity_ + '\0'))
        return;
    size_t at = identity_.size() + 1;
    const auto next_part = [&] {
        const size_t start = std::exchange(at, entry.find('\0', at) + 1);
        return split(std::string_view(entry).substr(start, at - 1 - start), '\n');
    };
    const auto names = next_part();
    attempt_ = {.with_kernel_headers = true,
                .bodies = set_of_words(names.front()),
                .with_assembly = set_of_words(names.back())};
    const auto lines = next_part();
    for (size_t i = 0; i + 1 < lines.size(); i += 2)
        files_.emplace(lines[i], lines[i + 1]);
    header_ = std::move(entry.erase(0, at));
}

void PrecompiledHeaders::write() const {
    if (!attempt_)
        return;
    std::string entry = identity_ + '\0' +
                        fmt::format("{}\n{}", fmt::join(attempt_->bodies, " "),
                                    fmt::join(attempt_->with_assembly, " ")) +
                        '\0';
    for (const auto& [path, state] : files_)
        entry += fmt::format("{}\n{}\n", path, state);
    write_cache(key_of_headers(identity_), entry.append(1, '\0').append(header_));
}

void PrecompiledHeaders::precompile() {
    CompileRequest top = request_;
    top.path += ".top";
    top.source = fmt::format("#line 1 {}\n{}\n", probec::quoted(request_.path), top_);
    top.scope_of = [](const std::string&, const std::string&, u64) { return nullptr; };
    files_.clear();
    top.on_lookup = [&](const std::string& path) { files_.try_emplace(path, state_of(path)); };
    Attempt attempt = attempt_.value_or(Attempt{});
    attempt.precompiles = true;
    const CompileResult made = run_clang_(top, attempt);
    // The rest of the script would not see a PROBE in the top, nor repeat a warning.
    const bool is_usable = made.errors == 0 && made.diagnostics.empty() && !made.has_probes &&
                           made.missing_bodies.empty();
    header_ = is_usable ? text_of(made.object) : "";
    write();
}

std::optional<CompileResult> PrecompiledHeaders::compile() {
    if (!attempt_ || (end_of_last(top_, "line") != 0 && !states_its_place(request_.source)))
        return std::nullopt;
    Attempt attempt = *attempt_;
    const auto is_unchanged = [&](const auto& file) {
        const auto& [path, state] = file;
        return state_of(path) == state && (state.empty() || state == "folder" ||
                                           !request_.may_read || request_.may_read(path));
    };
    if (files_.empty() || !std::ranges::all_of(files_, is_unchanged))
        precompile();
    if (header_.empty())
        return std::nullopt;
    attempt.precompiled = header_;
    CompileResult result = run_clang_(request_, attempt);
    if (result.errors != 0 || !result.missing_bodies.empty() ||
        result.has_probes != request_.has_probes)
        return std::nullopt;
    result.attempt = attempt;
    result.attempt.precompiled = {};
    return result;
}

// Only the first of the attempts that compile() makes is kept, so that an edit cannot make a fresh
// compile choose another.
void PrecompiledHeaders::remember(const CompileResult& result) {
    const Attempt& last = result.attempt;
    if (result.errors != 0 || result.has_probes != request_.has_probes ||
        !last.with_kernel_headers || last.without_perf_macros || last.kernel_types != nullptr ||
        !last.withdrawn.empty() ||
        (attempt_ && attempt_->bodies == last.bodies &&
         attempt_->with_assembly == result.with_assembly))
        return;
    attempt_ = {.bodies = last.bodies, .with_assembly = result.with_assembly};
    files_.clear();
    header_.clear();
    write();
}

} // namespace probec
