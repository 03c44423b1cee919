// Lets libbpf do all that it does well, and keeps the programs for ourselves.
//
// libbpf creates the maps and relocates maps, calls and CO-RE accesses, but a handler cannot be
// verified without its prologue. So the callback that runs just before each program is loaded
// copies the finished instructions and gives libbpf a stand-in that returns 0.
#pragma once

#include "common/base/fd.h"

#include <bpf/libbpf.h>

#include "common/base/ints.h"
#include <map>
#include <set>
#include <string>
#include <vector>

namespace probec {

// A program as libbpf relocated it, followed by the functions that it calls.
struct Body {
    std::vector<bpf_insn> instructions;
    std::vector<bpf_func_info> functions; // both are empty without BTF
    std::vector<bpf_line_info> lines;
    std::vector<Fd> module_types; // keeps open the module BTF that the instructions name
    std::vector<int> fd_array;

    u32 attach_id = 0; // in the kernel's BTF, or in that of this module
    int attach_module = 0;
};

class LibbpfObject {
public:
    // `bytes` must outlive the call of `load`.
    LibbpfObject(std::string name, Bytes bytes);

    // Before `load`: gives a program these types, and keeps its body. `target` is the function or
    // tracepoint of a BPF_PROG_TYPE_TRACING one. The body of a program in a section that libbpf
    // does not know is kept in any case.
    void keep(const std::string& name, bpf_prog_type type, bpf_attach_type attach_type,
              const std::string& target);
    void load();
    // An address at one of these offsets in the map `data` becomes the map with that descriptor.
    void turn_addresses_into_maps(int data, const std::map<u64, int>& by_offset);

    [[nodiscard]] bpf_object* handle() const { return object_.get(); }
    [[nodiscard]] bpf_map* map(const char* name) const;
    [[nodiscard]] bpf_program* program(const char* name) const;
    // These two are for after `load`.
    [[nodiscard]] const Body& body(const std::string& program) const;
    // The object's BTF as the kernel accepted it, or nothing.
    [[nodiscard]] std::vector<u8> loaded_types() const;

private:
    void check_descriptors() const;

    std::string name_;
    Handle<bpf_object, bpf_object__close> object_;
    std::set<std::string> kept_;
    std::map<std::string, Body> bodies_;
};

// Keeps libbpf's messages for errors, and with `verbose` also prints them.
void capture_libbpf_messages(bool verbose);

} // namespace probec
