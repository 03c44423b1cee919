#include "compiler/object/object.h"

#include "common/base/error.h"
#include "common/base/reader.h"
#include "common/elf/symbols.h"
#include "common/kernel/btf.h"
#include "compiler/object/format.h"
#include "compiler/object/plain_json.h"
#include "compiler/object/stored_sites.h"

#include <fmt/core.h>
#include <linux/bpf.h>

#include "compiler/object/handler_code.h"
#include <algorithm>

namespace probec {
namespace {

constexpr size_t fixed_parameters = 2; // ctx and err

std::string text_at(const btf* types, u32 offset) {
    const char* text = btf__name_by_offset(types, offset);
    return text != nullptr ? text : "";
}

Parameter parameter_from(const btf* types, const btf_param& raw) {
    const btf_type* type = btf_underlying(types, raw.type);
    const btf_type* written = btf__type_by_id(types, raw.type);
    Parameter parameter{text_at(types, raw.name_off),
                        written != nullptr ? text_at(types, written->name_off) : "",
                        Parameter::Kind::Other};
    if (parameter.type.empty())
        parameter.type = text_at(types, type->name_off);
    if (btf_is_ptr(type)) {
        parameter.kind = Parameter::Kind::Pointer;
    } else if ((btf_is_int(type) || btf_is_any_enum(type)) && type->size <= 8) {
        const unsigned encoding = btf_is_int(type) ? btf_int_encoding(type) : 0;
        parameter.kind =
            (encoding & BTF_INT_BOOL) != 0 ? Parameter::Kind::Bool : Parameter::Kind::Integer;
        parameter.size = type->size;
        parameter.is_signed = btf_is_int(type) ? (encoding & BTF_INT_SIGNED) != 0 : btf_kflag(type);
    }
    return parameter;
}

Signature signature_of(const btf* types, const std::string& function) {
    const int id =
        types != nullptr ? btf__find_by_name_kind(types, function.c_str(), BTF_KIND_FUNC) : -1;
    const btf_type* prototype =
        id > 0 ? btf__type_by_id(types, btf__type_by_id(types, static_cast<u32>(id))->type)
               : nullptr;
    if (prototype == nullptr || !btf_is_func_proto(prototype))
        return {};
    Signature signature{.known = true};
    signature.fixed_parameters = std::min<size_t>(btf_vlen(prototype), fixed_parameters);
    for (size_t i = fixed_parameters; i < btf_vlen(prototype); i++)
        signature.parameters.push_back(parameter_from(types, btf_params(prototype)[i]));
    signature.result_size =
        prototype->type == 0 ? 0 : parameter_from(types, {0, prototype->type}).size;
    return signature;
}

void read_probe(Handler& handler, const nlohmann::json& entry) {
    handler.point_size = std::min(entry.at("point_size").get<size_t>(), handler.section.size());
    handler.reads_memory = entry.at("reads_memory");
    handler.signature = {.known = true,
                         .takes_block = true,
                         .result_size = 0,
                         .build_ids = entry.at("build_ids").get<std::set<std::string>>()};
}

void read_description(BpfObject& object, std::string_view text) {
    try {
        const auto description = parse_plain_json(text);
        if (const int version = description.at("version"); version > object_format::version)
            fail(fmt::format("'{}' has format version {}, and this probec reads up to {}",
                             object.name, version, object_format::version),
                 "upgrade probec, or compile the script again");
        object.kernel_headers = description.value("kernel_headers", "");
        object.kernel_version = description.value("kernel_version", u32{0});
        object.dumps_stack = description.value("dumps_stack", false);
        for (Handler& handler : object.handlers) {
            const auto entry =
                description.at("handlers").value(handler.name, nlohmann::json::object());
            handler.signature.takes_block = entry.value("convention", "") == "block";
            handler.file = entry.value("file", "");
            handler.line = entry.value("line", u64{0});
            if (entry.value("convention", "") == "probe")
                read_probe(handler, entry);
            if (handler.signature.takes_block && !handler.signature.known)
                fail(fmt::format("'{}' has lost the BTF that describes '{}'", object.name,
                                 handler.name),
                     "compile the script again, and do not strip .BTF");
        }
    } catch (const nlohmann::json::exception&) {
        fail(fmt::format("the {} section of '{}' is damaged", object_format::section, object.name),
             "compile the script again");
    }
}

} // namespace

BpfObject read_object(std::string name, std::vector<u8> bytes) {
    ElfFile file(name, bytes);
    if (file.machine() != EM_BPF)
        fail(fmt::format("'{}' is not a BPF object", name),
             "make one with 'probec compile' or 'clang -target bpf'; a program to probe goes after "
             "-x");
    BpfObject object{std::move(name), std::move(bytes)};
    const std::string_view license = text_of(file.contents("license"));
    // The helpers that read memory are for GPL programs only.
    object.license = license.empty() ? "GPL" : license.substr(0, license.find('\0'));

    const Btf types = btf_from(file.contents(".BTF"));
    if (!types && file.has_contents(".maps"))
        fail(fmt::format("'{}' defines maps by their types, but has no BTF", object.name),
             "compile it with -g");
    std::vector<Symbol> symbols = Symbols(file).all();
    std::ranges::sort(symbols, {}, &Symbol::address);
    for (const Symbol& symbol : symbols) {
        const Section* section = file.section_at(symbol.address);
        if (section != nullptr && (section->name == "maps" || section->name == ".maps"))
            object.map_names.emplace_back(symbol.name);
        // libbpf does not load a section that begins with '?' either.
        if (!symbol.is_function() || section == nullptr || section->name == ".text" ||
            section->name.starts_with('?'))
            continue;
        if (!symbol.is_global)
            fail(fmt::format("the handler '{}' is static", symbol.name), "remove 'static'");
        Signature signature = signature_of(types.get(), symbol.name);
        const Bytes code = file.contents(*section);
        signature.may_tail_call = calls_any(code, BPF_FUNC_tail_call, BPF_FUNC_tail_call);
        signature.only_computes = only_computes(code);
        signature.uses_context = uses_context(file.bytes_at(symbol.address));
        object.handlers.push_back({symbol.name, std::string(section->name), std::move(signature)});
    }
    object.has_license = !license.empty();
    for (const Section& section : file.sections())
        if (section.is_code()) {
            const Bytes code = file.contents(section);
            object.uses_services |=
                calls_any(code, object_format::BeginMessage, object_format::Exit);
            object.uses_site_services |=
                calls_any(code, object_format::EndSiteMessage, object_format::SiteIndex);
            object.uses_perf_output |=
                calls_any(code, BPF_FUNC_perf_event_output, BPF_FUNC_perf_event_output);
            object.uses_printk |= calls_any(code, BPF_FUNC_trace_printk, BPF_FUNC_trace_printk) ||
                                  calls_any(code, BPF_FUNC_trace_vprintk, BPF_FUNC_trace_vprintk);
        }
    if (file.has_contents(object_format::sites_section))
        object.sites = std::make_shared<const StoredSites>(
            decode_sites(text_of(file.contents(object_format::sites_section)), object.name));
    object.legacy_maps = read_legacy_maps(file, symbols);
    if (file.has_contents(object_format::section))
        read_description(object, text_of(file.contents(object_format::section)));
    return object;
}

} // namespace probec
