// Uses libbpf to create the maps and relocate the programs, but leaves loading them to probec.
//
// libbpf relocates map references, calls and CO-RE accesses, but a handler cannot pass the verifier
// without its prologue. So prog_prepare_load_fn, which runs just before each program is loaded,
// copies the relocated instructions and gives libbpf a stub that returns 0.
#pragma once

#include "common/base/fd.h"

#include <bpf/libbpf.h>

#include "common/base/ints.h"
#include <map>
#include <set>
#include <string>
#include <vector>

namespace probec {

// A program after libbpf's relocations, followed by the subprograms that it calls.
struct Body {
    std::vector<bpf_insn> instructions;
    std::vector<bpf_func_info> functions; // func_info and line_info are empty without BTF
    std::vector<bpf_line_info> lines;
    std::vector<Fd> module_types; // keeps open the module BTF that the instructions refer to
    std::vector<int> fd_array;

    u32 attach_id = 0; // attach_btf_id: in vmlinux's BTF, or in attach_module's
    int attach_module = 0;
};

class LibbpfObject {
public:
    // `bytes` must outlive the call of `load`.
    LibbpfObject(std::string name, Bytes bytes);

    // Call before `load`. Sets the program's type and attach type, and has its Body kept. `target`
    // is the attach target of a BPF_PROG_TYPE_TRACING program. Programs in sections that libbpf
    // does not know are always kept.
    void keep(const std::string& name, bpf_prog_type type, bpf_attach_type attach_type,
              const std::string& target);
    void load();
    // Relocates references to legacy maps: a BPF_PSEUDO_MAP_VALUE load of an offset in the map
    // `data` becomes a BPF_PSEUDO_MAP_FD load of by_offset[offset].
    void relocate_legacy_maps(int data, const std::map<u64, int>& by_offset);

    [[nodiscard]] bpf_object* handle() const { return object_.get(); }
    [[nodiscard]] bpf_map* map(const char* name) const;
    [[nodiscard]] bpf_program* program(const char* name) const;
    // body() and loaded_types() are valid only after `load`.
    [[nodiscard]] const Body& body(const std::string& program) const;
    // The object's BTF as read back from the kernel; empty if none was loaded.
    [[nodiscard]] std::vector<u8> loaded_types() const;

private:
    void check_descriptors() const;

    std::string name_;
    Handle<bpf_object, bpf_object__close> object_;
    std::set<std::string> kept_;
    std::map<std::string, Body> bodies_;
};

// Collects libbpf's warnings as notes for errors. With `verbose`, also prints its messages.
void capture_libbpf_messages(bool verbose);

} // namespace probec
