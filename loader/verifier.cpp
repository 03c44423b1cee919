#include "loader/verifier.h"

#include "common/base/report.h"
#include "common/base/text.h"
#include "loader/environment.h"

#include <bpf/bpf.h>
#include <fmt/core.h>

#include "compiler/object/core_access.h"
#include <algorithm>
#include <cstring>

namespace probec {
namespace {

constexpr std::string_view unrelocated_call = "unknown#195896080"; // libbpf's poison, 0xbad2310

struct Advice {
    std::string_view symptom;
    const char* remedy;
};

constexpr Advice advice[] = {
    {"'scalar'",
     "a pointer argument is only an address: name the member in the section, or read it "
     "with bpf_probe_read_kernel or BPF_CORE_READ"},
    {"_or_null", "check the result for NULL before using it"},
    {"combined stack size", "the prologue and the handler share 512 bytes of stack: keep large "
                            "variables in a per-CPU array"},
    {"GPL", "reading memory takes a GPL-compatible licence: declare one, or none"},
    {"infinite loop", "give the loop a constant bound, or use bpf_loop"},
    {"too large", "give each loop a small constant bound, or use bpf_loop"},
    {"too complex", "give each loop a small constant bound, or use bpf_loop"},
    {"unbounded", "compare the index or size with a constant bound just before using it"},
    {"invalid access to map value", "keep the access within the object, with a constant bound"},
    {"unknown func", "this kernel does not offer that helper to probes; use another"},
    {"cannot use helper", "this kernel does not offer that helper to probes; use another"},
    {"!read_ok", "give every variable a value before it is used, and return one on every path"},
};

// The instruction index in a line of the verifier's log, such as "12: (85) call ...".
std::optional<size_t> instruction_of(std::string_view line) {
    const size_t colon = line.find(": (");
    return colon != npos ? parse_number(line.substr(0, colon), 10) : std::nullopt;
}

bool is_statistic(std::string_view line) {
    return line.empty() || line.starts_with("processed ") ||
           line.starts_with("verification time") || line.starts_with("stack depth");
}

std::optional<SourcePosition> place_of(size_t at, const LinkedProgram& program, const btf* types) {
    const auto after = std::ranges::upper_bound(program.lines, at, {}, &bpf_line_info::insn_off);
    if (!program.handler_has_lines || after == program.lines.begin())
        return std::nullopt;
    auto info = after - 1;
    while (BPF_LINE_INFO_LINE_NUM(info->line_col) == 0 && info->insn_off > program.handler.begin)
        --info;
    std::string_view file = btf__name_by_offset(types, info->file_name_off);
    while (file.starts_with("./"))
        file.remove_prefix(2);
    const std::string_view text = btf__name_by_offset(types, info->line_off);
    return SourcePosition{std::string(file), BPF_LINE_INFO_LINE_NUM(info->line_col),
                          BPF_LINE_INFO_LINE_COL(info->line_col), 1,
                          std::string(text.substr(0, text.find('\r')))};
}

// Names the CO-RE access that libbpf poisoned at `at`, counted from the handler's start.
std::optional<std::string> poisoned_access(const LinkInputs& inputs, const btf* types, size_t at) {
    const std::vector<bpf_func_info>& functions = inputs.handler->functions;
    const auto after = std::ranges::upper_bound(functions, at, {}, &bpf_func_info::insn_off);
    const btf_type* function =
        after != functions.begin() ? btf__type_by_id(types, after[-1].type_id) : nullptr;
    if (function == nullptr)
        return std::nullopt;
    return core_access_at(*inputs.object, btf__name_by_offset(types, function->name_off),
                          at - after[-1].insn_off);
}

} // namespace

Diagnostic explain_refusal(std::string_view log, const LinkedProgram& program,
                           const LinkInputs& inputs, const btf* types) {
    constexpr size_t instructions_shown = 3;
    constexpr size_t verdict_lines = 3;
    std::vector<std::string> traced;
    std::vector<std::string> verdict;
    std::optional<size_t> last_in_script;
    std::optional<SourcePosition> place = place_of(program.handler.begin, program, types);
    const std::optional<SourcePosition> start = place;
    // Newer kernels follow the error message with a long commentary, which is cut off here.
    for (const std::string_view line :
         split(log.substr(0, log.find("\nVerification failed: ")), '\n')) {
        if (const auto at = instruction_of(line)) {
            traced.emplace_back(line);
            verdict.clear();
            if (!program.handler.contains(*at))
                continue;
            last_in_script = at;
            // Inside a function from a header, keep the last line of the script itself.
            if (auto own = place_of(*at, program, types); own && start && own->file == start->file)
                place = std::move(own);
        } else if (!is_statistic(line)) {
            verdict.emplace_back(line);
        }
    }
    // The verifier checks stack depth after walking every path, so no one instruction is at fault.
    const bool whole_program = !verdict.empty() && verdict.back().find("stack size") != npos;
    const size_t kept = whole_program ? 1 : verdict_lines;
    verdict.erase(verdict.begin(),
                  verdict.end() - static_cast<ptrdiff_t>(std::min(verdict.size(), kept)));
    traced.erase(traced.begin(),
                 traced.end() - static_cast<ptrdiff_t>(std::min(
                                    traced.size(), whole_program ? 0 : instructions_shown)));
    const std::string reason = join(verdict, "\n  ");

    Diagnostic diagnostic = diagnose(fmt::format(
        "the kernel's verifier refused {}: {}",
        inputs.handler != nullptr ? fmt::format("'{}'", inputs.handler_name) : "the prologue",
        verdict.empty() ? "it gave no reason" : verdict.back()));
    if (last_in_script)
        diagnostic.position = whole_program ? start : place;
    if (reason.find(unrelocated_call) != npos && last_in_script) {
        const auto access = poisoned_access(inputs, types, *last_in_script - program.handler.begin);
        diagnostic.message =
            "this kernel has no " + (access ? '\'' + *access + '\'' : "such type or member");
        diagnostic.notes.emplace_back(
            "guard the access with bpf_core_field_exists, or use this kernel's name");
        return diagnostic;
    }
    if (!traced.empty())
        diagnostic.notes.push_back(fmt::format("its log ends (-v shows all of it):\n  {}\n  {}",
                                               join(traced, "\n  "), reason));
    const auto* known = std::ranges::find_if(
        advice, [&](const Advice& one) { return reason.find(one.symptom) != npos; });
    if (known != std::end(advice))
        diagnostic.notes.emplace_back(known->remedy);
    else if (!last_in_script)
        diagnostic.notes.emplace_back(
            "this is in probec's own code: please report it, with -v's output");
    return diagnostic;
}

Fd load_program(const LinkedProgram& program, const LinkInputs& inputs, VariantTypes& types,
                const std::string& license, bool verbose) {
    std::vector<int> fd_array =
        inputs.handler != nullptr ? inputs.handler->fd_array : std::vector<int>{};
    bpf_prog_load_opts options{};
    options.sz = sizeof options;
    options.prog_btf_fd = static_cast<u32>(types.descriptor());
    options.func_info = program.functions.data();
    options.func_info_cnt = static_cast<u32>(program.functions.size());
    options.func_info_rec_size = sizeof(bpf_func_info);
    options.line_info = program.lines.data();
    options.line_info_cnt = static_cast<u32>(program.lines.size());
    options.line_info_rec_size = sizeof(bpf_line_info);
    options.fd_array = fd_array.empty() ? nullptr : fd_array.data();
    options.attach_btf_id = inputs.trampoline_id;
    if (inputs.handler != nullptr && inputs.trampoline_id == 0) {
        options.attach_btf_id = inputs.handler->attach_id;
        options.attach_btf_obj_fd = static_cast<u32>(inputs.handler->attach_module);
    }
    options.expected_attach_type = inputs.attach_type;
    const auto load = [&] {
        return bpf_prog_load(
            inputs.type, inputs.handler != nullptr ? inputs.handler_name.c_str() : "probec",
            license.c_str(), program.instructions.data(), program.instructions.size(), &options);
    };
    const int result = load();
    if (result >= 0)
        return Fd(result);
    const auto fail_without_log = [&] {
        fail(fmt::format("cannot load a program: {}", errno_text(-result)),
             hint_for_refusal(-result, current_permissions()));
    };
    if (is_shortage(-result))
        fail_without_log();
    if (inputs.trampoline_id != 0)
        return Fd(result);

    // Load again for the log, growing the buffer until it fits: the error is at the log's end, and
    // kernels before 6.4 keep only the start.
    constexpr size_t largest_log = size_t{1} << 28;
    std::string log;
    options.log_level = 1;
    for (size_t size = size_t{1} << 20; size <= largest_log; size *= 16) {
        log.assign(size, '\0');
        options.log_buf = log.data();
        options.log_size = static_cast<u32>(size);
        if (const Fd again(load()); again.get() != -ENOSPC)
            break;
    }
    log.resize(std::strlen(log.c_str()));
    if (log.empty())
        fail_without_log();
    if (verbose)
        report_verbatim(log);
    throw Error(explain_refusal(log, program, inputs, types.types()));
}

} // namespace probec
