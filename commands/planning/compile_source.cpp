#include "commands/planning/compile_source.h"

#include "common/base/cache.h"
#include "common/base/output.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/elf/elf_file.h"
#include "common/model/limits.h"
#include "compiler/compiler.h"
#include "compiler/object/format.h"

#include <fmt/core.h>
#include <iconv.h>

#include "common/kernel/btf.h"
#include "compiler/target.h"
#include <algorithm>
#include <filesystem>

namespace probec {
namespace {

CompileRequest request_for(std::string source, const ScriptOptions& options) {
    CompileRequest request = request_for_target(
        options.resolver.kernel, !options.resolver.program.empty(), options.resolver.compiler);
    request.path = script_name(options.input);
    request.source = std::move(source);
    return request;
}

void put_file(const std::string& path, std::string_view text) {
    std::error_code ignored; // write_file() reports any failure
    std::filesystem::create_directories(directory_of(path), ignored);
    if (try_read_file(path) != text)
        write_file(path, bytes_of(text));
}

// An object's loaded contents by section, for comparing. The two sections that are left out only
// record what it was compiled for.
std::map<std::string, std::string> loaded_parts(std::vector<u8> object) {
    ElfFile file("the object", std::move(object));
    std::map<std::string, std::string> parts;
    for (const Section& section : file.sections())
        if (section.is_loaded() && section.name != "version" &&
            section.name != object_format::section)
            parts[std::string(section.name)] =
                fmt::format("{} {}", section.size, text_of(file.contents(section)));
    // Map definitions and the members of CO-RE accesses appear only in BTF, so compare that too.
    const Btf types = btf_from(file.contents(".BTF"));
    for (u32 id = 1; types && id < btf__type_cnt(types.get()); id++)
        if (const btf_type* type = btf__type_by_id(types.get(), id); btf_is_array(type))
            parts[".BTF"] += std::to_string(btf_array(type)->nelems) + ' ';
        else if (btf_is_composite(type))
            for (const btf_member& member : std::span(btf_members(type), btf_vlen(type)))
                parts[".BTF"] += btf__name_by_offset(types.get(), member.name_off);
    return parts;
}

} // namespace

std::string script_name(const std::string& input) {
    return input == "-" ? "<stdin>" : input;
}

std::string read_input(const std::string& input) {
    const std::string path = input == "-" ? "/dev/stdin" : input;
    return read_file(path, is_file(path) && input.ends_with(".o") ? limits::object_bytes
                                                                  : limits::script_bytes);
}

std::string as_source(const std::string& path, std::string contents) {
    if (contents.starts_with("\xff\xfe") || contents.starts_with("\xfe\xff")) {
        const Handle<void, iconv_close> converter(iconv_open("UTF-8", "UTF-16"));
        std::string converted(contents.size() * 2, '\0');
        char* in = contents.data();
        char* out = converted.data();
        size_t in_left = contents.size();
        size_t out_left = converted.size();
        iconv(converter.get(), &in, &in_left, &out, &out_left);
        if (in_left == 0)
            contents = converted.substr(0, converted.size() - out_left);
    }
    if (contents.find('\0') != std::string::npos)
        fail(fmt::format("'{}' is neither C source nor a BPF object", path),
             "name a script saved as UTF-8, or an object from 'probec compile'");
    if (contents.starts_with("#!"))
        contents.replace(0, 2, "//");
    return contents;
}

std::vector<std::string> editor_flags(const ScriptOptions& options) {
    CompileRequest request = request_for(
        options.input.empty() ? "" : as_source(options.input, read_input(options.input)), options);
    request.wants_all_types = true;
    Attempt attempt = options.input.empty() ? Attempt{} : compile(request).attempt;
    const std::string bundle = fmt::format(
        "{}/headers/{}-{:x}/", cache_directory(), request.kernel_release,
        std::hash<std::string>()(join({attempt.withdrawn.begin(), attempt.withdrawn.end()}, " ")));
    for (const EmbeddedFile& file : compiler_headers())
        put_file(bundle + file.name,
                 changed_header(file, attempt).value_or(std::string(file.text())));
    if (attempt.kernel_types != nullptr)
        put_file(bundle + "include/vmlinux.h", request.kernel_types(nullptr));
    std::vector<std::string> flags{"--target=bpf", "-xc", "-nostdinc"};
    std::ranges::move(header_options(request, attempt, bundle), std::back_inserter(flags));
    return flags;
}

bool compiles_alike(const BpfObject& object, const std::string& source,
                    const ScriptOptions& options, u32 kernel_version) {
    CompileRequest request = request_for(source, options);
    request.kernel_version = kernel_version;
    CompileResult other = compile(request);
    return other.errors == 0 && loaded_parts(object.bytes) == loaded_parts(std::move(other.object));
}

std::vector<u8> compile_source(const std::string& source, const ScriptOptions& options,
                               ProbeScopes* scopes, const std::set<std::string>& callees) {
    CompileRequest request = request_for(source, options);
    request.callees = callees;
    request.uses_cache = options.resolver.uses_cache;
    if (scopes != nullptr)
        request.scope_of = std::bind_front(&ProbeScopes::of, scopes);
    CompileResult result = [&] {
        const Progress progress("compiling");
        return compile(request);
    }();
    if (callees.empty() || result.errors != 0)
        report_verbatim(result.diagnostics);
    if (scopes != nullptr && result.diagnostics.find("undeclared") != npos)
        report_verbatim(scopes->notes());
    if (result.lacks_header && request.kernel_directories.empty())
        report_verbatim(
            fmt::format("note: for the kernel's own headers, install those of {} or name "
                        "them with --kernel-headers; \"vmlinux.h\" has its types\n",
                        printable(request.kernel_release)));
    if (result.errors != 0)
        throw AlreadyReported{};
    return std::move(result.object);
}

} // namespace probec
