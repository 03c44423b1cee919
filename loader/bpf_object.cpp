#include "loader/bpf_object.h"

#include "common/base/file.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/btf.h"
#include "loader/environment.h"
#include "prologue/assembler.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <cstring>

namespace probec {
namespace {

// State for libbpf's callbacks. It is global because they take no context pointer.
struct Listener {
    bool verbose = false;
    std::vector<std::string> warnings;

    std::map<std::string, Body>* bodies = nullptr;
    const std::set<std::string>* kept = nullptr;
};

Listener& listener() {
    static Listener one;
    return one;
}

int on_message(libbpf_print_level level, const char* format, va_list arguments) {
    char* raw = nullptr;
    if (level == LIBBPF_DEBUG || vasprintf(&raw, format, arguments) < 0)
        return 0;
    const Handle<char, free> text(raw);
    if (listener().verbose)
        report_verbatim(raw);
    if (level == LIBBPF_WARN)
        listener().warnings.emplace_back(trim(raw));
    return 0;
}

template <typename Record>
std::vector<Record> copy_records(const void* first, u32 count, u32 stride) {
    std::vector<Record> records(count);
    for (size_t i = 0; i < count; i++)
        std::memcpy(&records[i], static_cast<const u8*>(first) + (i * stride), sizeof(Record));
    return records;
}

// Duplicates the module BTF descriptors that `body` uses: libbpf closes its own after loading.
void keep_module_types(Body& body, const bpf_prog_load_opts& options) {
    const auto keep = [&](int fd) {
        return body.module_types.emplace_back(fcntl(fd, F_DUPFD_CLOEXEC, 3)).get();
    };
    if (options.attach_btf_obj_fd != 0)
        body.attach_module = keep(static_cast<int>(options.attach_btf_obj_fd));
    for (size_t at = 0; at + 1 < body.instructions.size(); at++) {
        const bpf_insn& insn = body.instructions[at];
        int& owner = body.instructions[at + 1].imm;
        if (insn.code == load_wide_opcode && insn.src_reg == BPF_PSEUDO_BTF_ID && owner != 0)
            owner = keep(owner);
        if (insn.code == call_opcode && insn.src_reg == BPF_PSEUDO_KFUNC_CALL && insn.off > 0) {
            const auto slot = static_cast<size_t>(insn.off);
            body.fd_array.resize(std::max(body.fd_array.size(), slot + 1));
            body.fd_array[slot] = keep(options.fd_array[slot]);
        }
    }
}

int keep_body(bpf_program* program, bpf_prog_load_opts* options, long is_libbpfs) {
    if (is_libbpfs != 0 && !listener().kept->contains(bpf_program__name(program)))
        return 0;
    Body& body = (*listener().bodies)[bpf_program__name(program)];
    body.instructions =
        copy_records<bpf_insn>(bpf_program__insns(program),
                               static_cast<u32>(bpf_program__insn_cnt(program)), sizeof(bpf_insn));
    body.functions = copy_records<bpf_func_info>(options->func_info, options->func_info_cnt,
                                                 options->func_info_rec_size);
    body.lines = copy_records<bpf_line_info>(options->line_info, options->line_info_cnt,
                                             options->line_info_rec_size);

    body.attach_id = options->attach_btf_id;
    keep_module_types(body, *options);

    options->func_info = nullptr;
    options->line_info = nullptr;
    options->func_info_cnt = 0;
    options->line_info_cnt = 0;
    bpf_insn stand_in[] = {instruction(BPF_ALU64 | BPF_MOV, R0, R0, 0, 0),
                           instruction(exit_opcode, R0, R0, 0, 0)};
    return bpf_program__set_insns(program, stand_in, std::size(stand_in));
}

void claim_section(const char* name, bpf_prog_type type, bpf_attach_type attach_type = {}) {
    libbpf_prog_handler_opts options{};
    options.sz = sizeof options;
    options.cookie = name != nullptr;
    options.prog_prepare_load_fn = keep_body;
    if (libbpf_register_prog_handler(name, type, attach_type, &options) < 0)
        throw std::runtime_error("libbpf refused a section handler");
}

// Registers section handlers with keep_body as their callback; they take priority over libbpf's.
// Each has its sections' real program type because, from libbpf 1.2, bpf_program__set_type() drops
// a program's section handler, unless that is the fallback for unknown sections.
// A "+" stands for a slash and a target, or for nothing. The attach types are for the programs that
// libbpf itself loads.
void claim_sections() {
    if (static bool claimed = false; std::exchange(claimed, true))
        return;
    claim_section(nullptr, BPF_PROG_TYPE_KPROBE);
    for (const char* name : {"raw_tp+", "raw_tracepoint+"})
        claim_section(name, BPF_PROG_TYPE_RAW_TRACEPOINT);
    for (const char* name : {"tp+", "tracepoint+"})
        claim_section(name, BPF_PROG_TYPE_TRACEPOINT);
    for (const char* name :
         {"kprobe+", "kretprobe+", "ksyscall+", "kretsyscall+", "uprobe+", "uretprobe+", "usdt+"})
        claim_section(name, BPF_PROG_TYPE_KPROBE);
    for (const char* name : {"kprobe.multi+", "kretprobe.multi+"})
        claim_section(name, BPF_PROG_TYPE_KPROBE, BPF_TRACE_KPROBE_MULTI);
    claim_section("tp_btf+", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP);
    claim_section("fentry+", BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY);
    claim_section("fexit+", BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT);
    claim_section("perf_event+", BPF_PROG_TYPE_PERF_EVENT);
}

[[noreturn]] void fail_with_warnings(const std::string& action, int error) {
    constexpr size_t most_notes = 6;
    constexpr size_t longest_note = 500;
    // libbpf returns ENOENT for anything that it cannot resolve, such as a called function.
    Diagnostic diagnostic = diagnose(fmt::format(
        "cannot {}: {}", action,
        error == ENOENT ? "it refers to something that is not there" : errno_text(error)));
    for (const std::string& warning : listener().warnings)
        if (diagnostic.notes.size() < most_notes &&
            warning.find("RLIMIT_MEMLOCK") == std::string::npos)
            diagnostic.notes.push_back(warning.size() <= longest_note
                                           ? warning
                                           : "... " +
                                                 warning.substr(warning.size() - longest_note));
    const std::string hint = hint_for_refusal(error, current_permissions());
    diagnostic.notes.push_back(hint.empty() ? "fix what libbpf names above; -v shows all it says"
                                            : hint);
    throw Error(diagnostic);
}

} // namespace

void capture_libbpf_messages(bool verbose) {
    listener().verbose = verbose;
    libbpf_set_print(on_message);
}

LibbpfObject::LibbpfObject(std::string name, Bytes bytes) : name_(std::move(name)) {
    claim_sections();
    listener().warnings.clear();
    bpf_object_open_opts options{};
    options.sz = sizeof options;
    const std::string short_name(base_name(name_));
    options.object_name = short_name.c_str();
    object_.reset(bpf_object__open_mem(bytes.data(), bytes.size(), &options));
    if (!object_)
        fail_with_warnings(fmt::format("open '{}'", name_), errno);
}

void LibbpfObject::keep(const std::string& name, bpf_prog_type type, bpf_attach_type attach_type,
                        const std::string& target) {
    bpf_program* found = program(name.c_str());

    if (found == nullptr)
        fail(fmt::format("libbpf finds no program '{}' in '{}'", name, name_), "compile it again");
    kept_.insert(name);
    if (type != bpf_program__type(found))
        bpf_program__set_type(found, type);
    bpf_program__set_expected_attach_type(found, attach_type);
    if (type == BPF_PROG_TYPE_TRACING && !has_kernel_btf())
        fail(fmt::format("cannot attach '{}': its kind of section needs the kernel's BTF", name),
             fmt::format("{}, or leave it out with --skip {}", boot_with_btf, name));
    if (type == BPF_PROG_TYPE_TRACING &&
        bpf_program__set_attach_target(found, 0, target.c_str()) != 0)
        fail(fmt::format("cannot attach '{}': the kernel's BTF has no '{}'", name, target),
             fmt::format(
                 "leave it out with --skip {0}, or give it another target with --attach {0}=POINT",
                 name));
}

void LibbpfObject::relocate_legacy_maps(int data, const std::map<u64, int>& by_offset) {
    for (auto& [name, body] : bodies_)
        for (size_t at = 0; at + 1 < body.instructions.size(); at++) {
            bpf_insn* pair = &body.instructions[at];
            if (pair->code != load_wide_opcode || pair->src_reg != BPF_PSEUDO_MAP_VALUE ||
                pair->imm != data)
                continue;
            const auto map = by_offset.find(static_cast<u32>(pair[1].imm));
            if (map == by_offset.end())
                fail(fmt::format("'{}' reads a map's definition", name),
                     "use the map only as an argument of a helper");
            pair->src_reg = BPF_PSEUDO_MAP_FD;
            set_wide_immediate(pair, static_cast<u32>(map->second));
        }
}

// Fails early if descriptors are short: libbpf would take EMFILE in one of its feature probes to
// mean that the kernel lacks the feature.
void LibbpfObject::check_descriptors() const {
    size_t needed = 4;
    for (bpf_map* map = nullptr; (map = bpf_object__next_map(handle(), map)) != nullptr;)
        needed++;
    for (bpf_program* one = nullptr; (one = bpf_object__next_program(handle(), one)) != nullptr;)
        needed += bpf_program__autoload(one);
    for (std::vector<Fd> spare; spare.size() < needed;)
        if (!spare.emplace_back(spare.empty() ? open("/", O_PATH | O_CLOEXEC)
                                              : dup(spare[0].get())))
            fail_with_warnings(fmt::format("load '{}'", name_), errno);
}

void LibbpfObject::load() {
    listener().warnings.clear();
    check_descriptors();
    listener().bodies = &bodies_;
    listener().kept = &kept_;
    const Progress progress("loading " + name_);
    const int result = bpf_object__load(handle());
    listener().bodies = nullptr;
    if (result == -ESRCH && !has_kernel_btf())
        fail(fmt::format(
                 "cannot load '{}': its CO-RE relocations or kernel symbols need the kernel's BTF",
                 name_),
             boot_with_btf);
    if (result != 0)
        fail_with_warnings(fmt::format("load '{}'", name_), -result);
}

bpf_map* LibbpfObject::map(const char* name) const {
    return bpf_object__find_map_by_name(handle(), name);
}

bpf_program* LibbpfObject::program(const char* name) const {
    return bpf_object__find_program_by_name(handle(), name);
}

const Body& LibbpfObject::body(const std::string& program) const {
    const auto found = bodies_.find(program);
    if (found == bodies_.end())
        fail(fmt::format("libbpf {} did not hand over the program '{}' of '{}'",
                         libbpf_version_string(), program, name_),
             "check its section's name; if that is right, please report this");
    return found->second;
}

std::vector<u8> LibbpfObject::loaded_types() const {
    const int fd = bpf_object__btf_fd(handle());
    std::vector<u8> raw;
    // Once for the size, and once for the bytes.
    for (int pass = 0; pass < 2 && fd >= 0; pass++) {
        bpf_btf_info info{};
        info.btf = reinterpret_cast<u64>(raw.data());
        info.btf_size = static_cast<u32>(raw.size());
        u32 size = sizeof info;
        if (bpf_obj_get_info_by_fd(fd, &info, &size) != 0)
            fail_errno("cannot read the object's BTF back from the kernel", "try again");
        raw.resize(info.btf_size);
    }
    return raw;
}

} // namespace probec
