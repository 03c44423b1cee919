#include "commands/compile/standalone.h"

#include "common/base/reader.h"
#include "common/base/text.h"
#include "output/decode.h"
#include "prologue/prologue.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

namespace probec {
namespace {

[[noreturn]] void refuse(const std::string& what, const std::string& note) {
    fail("a standalone object cannot have " + what,
         note + "; 'probec compile --resolve' has no such limit");
}

// Declares an argument's member of the event struct, as a plain word or a byte array.
std::string member_for(const Argument& argument, std::string name) {
    const ValueType& type = *argument.type;
    if (!type.is_copied())
        return fmt::format("{} {};", type.is_signed ? "long long" : "probec_word", name);
    const bool is_text =
        type.kind == ValueType::Kind::String || type.kind == ValueType::Kind::Characters;
    return fmt::format("{}char {}[{}];", is_text ? "" : "unsigned ", name,
                       round_up(std::max<u64>(type.size, 1), 8));
}

// The payload's layout, as a struct that ends up in the object's BTF.
std::string event_type(const std::string& name, const Site& site) {
    std::string words =
        fmt::format("    probec_word unavailable[{}];\n", payload_layout(site).words_at / 8);
    std::string copies;
    for (size_t i = 0; i < site.arguments.size(); i++) {
        const Argument& argument = site.arguments[i];
        const std::string member =
            "arg_" + (is_identifier(argument.name) ? argument.name : std::to_string(i));
        words += fmt::format("    {}\n", argument.type->is_copied()
                                             ? fmt::format("probec_word unused{};", i)
                                             : member_for(argument, member));
        copies +=
            argument.type->is_copied() ? fmt::format("    {}\n", member_for(argument, member)) : "";
    }
    if (!site.saved.empty())
        words += fmt::format("    probec_word saved[{}];\n", site.saved.size());
    return fmt::format("struct probec_event_{0} {{\n    struct probec_header header;\n{1}{2}}}* "
                       "probec_type_of_{0};\n",
                       name, words, copies);
}

std::string raw_function(const std::string& name, const Code& code) {
    std::string text = fmt::format("PROBEC_RAW int {}(void) {{\n    __asm__ __volatile__(\n", name);
    for (const bpf_insn& insn : code.instructions)
        text += fmt::format("        \".8byte {:#018x};\"\n", std::bit_cast<u64>(insn));
    return text + "    );\n}\n";
}

std::string handler_call(const PlannedProbe& probe, const PlannedSite& planned) {
    std::vector<std::string> values{"context", "words[0]"};
    values.resize(probe.signature.fixed_parameters);
    for (size_t i = 0; i < probe.signature.parameters.size(); i++)
        values.push_back(planned.layout.copy_at[i] != 0
                             ? fmt::format("(void*)&words[{}]", planned.layout.copy_at[i] / 8)
                             : fmt::format("words[{}]", planned.layout.word_at(i) / 8));
    const std::string call = fmt::format("{}({})", probe.handler, join(values, ", "));
    return probe.signature.result_size == 0 ? fmt::format("({}, 0)", call) : call;
}

class Generator {
public:
    Generator(const Plan& plan, Resolver& resolver)
        : plan_(plan), resolver_(resolver), kernel_(*resolver.kernel()) {}

    std::string generate() {
        std::map<size_t, size_t> positions; // each probe's position among the specs
        for (size_t i = 0; i < plan_.sites.size(); i++) {
            const PlannedSite& planned = plan_.sites[i];
            if (!planned.site.trigger.records)
                continue;
            const size_t position =
                positions.try_emplace(planned.probe, positions.size()).first->second;
            if (!planned.variant)
                continue;
            if (planned.site.target->kind != Target::Kind::Kernel)
                refuse(fmt::format("a site in a module, as {} is: its build cannot be checked",
                                   site_name(planned.site)),
                       "put module=vmlinux; before the spec");
            add_type(planned);
            if (variants_.insert(*planned.variant).second)
                add_variant(planned, position);
            add_site(planned, i);
        }
        return settings() + "#include <probec/standalone.h>\n" + text_;
    }

private:
    [[nodiscard]] std::string settings() const {
        const auto build_id_at = resolver_.kernel_build_id_address();
        if (!build_id_at || kernel_.build_id.size() % 8 != 0)
            fail("a standalone object needs the kernel's image, with a build ID",
                 "name its vmlinux with -k");
        std::vector<std::string> words;
        for (size_t at = 0; at < kernel_.build_id.size(); at += 8)
            words.push_back(fmt::format(
                "{:#x}", __builtin_bswap32(static_cast<u32>(
                             parse_number(kernel_.build_id.substr(at, 8), 16).value_or(0)))));
        const Arch& arch = *kernel_.arch;
        return fmt::format("#define PROBEC_BUILD_ID {}\n#define PROBEC_BUILD_ID_AT "
                           "{:#x}ULL\n#define PROBEC_PROGRAM_COUNTER {}\n"
                           "#define PROBEC_STACK_POINTER {}\n#define PROBEC_PAYLOAD_BYTES "
                           "{}\n#define PROBEC_OPEN_CALLS {}\n",
                           join(words, ", "), *build_id_at,
                           arch.find_register(arch.program_counter)->offset,
                           arch.find_register(arch.stack_pointer)->offset, payload_bytes_,
                           has_returns_ ? std::min<u64>(16384, (16 << 20) / payload_bytes_) : 1);
    }

    void add_type(const PlannedSite& planned) {
        const PlannedProbe& probe = plan_.probes[planned.probe];
        const std::string type = event_type(probe.handler, planned.site);
        const auto [known, is_new] = types_.try_emplace(planned.probe, type);
        if (known->second != type)
            refuse(fmt::format("arguments whose types differ between sites, as those of {} do",
                               probe.probe.name),
                   "give each a type, as in NAME:s64");
        text_ += is_new ? type : "";
        payload_bytes_ = std::max(payload_bytes_, planned.layout.size);
        has_returns_ |= planned.site.at_return;
    }

    void add_variant(const PlannedSite& planned, size_t position) {
        const Site& site = planned.site;
        const size_t variant = *planned.variant;
        constexpr const char* start =
            "PROBEC_SHARED int probec_{}_{}(void* context, unsigned site, probec_word address, "
            "unsigned unsure) {{\n"
            "    struct probec_draft* draft = {};\n    if (!draft)\n        return 0;\n"
            "    probec_word* words = draft->payload.words;\n    "
            "((probec_fetch*)probec_{}_{})(context, words, "
            "probec_slide);\n";
        if (site.at_return) {
            text_ += raw_function(fmt::format("probec_fetch_on_entry_{}", variant),
                                  fetch_function(site, true));
            text_ += fmt::format(start, "entry", variant, "probec_begin(context, address)",
                                 "fetch_on_entry", variant);
            text_ += "    probec_save(context, draft, site);\n    return 0;\n}\n";
        }
        text_ += raw_function(fmt::format("probec_fetch_{}", variant), fetch_function(site, false));
        text_ += fmt::format(
            start, "variant", variant,
            site.at_return ? fmt::format("probec_restore(context, site, {})",
                                         site.exits.empty() ? kernel_.arch->pushed_by_call : 0)
                           : "probec_begin(context, address)",
            "fetch", variant);
        text_ += fmt::format(
            "    if ({})\n        probec_send(draft, {}, site, unsure, {});\n    return 0;\n}}\n",
            handler_call(plan_.probes[planned.probe], planned), position, planned.layout.size);
    }

    void add_program(const PlannedSite& planned, size_t index, const char* kind, u64 address,
                     const std::string& suffix) {
        const bool is_return_probe = std::string_view(kind) == "variant" &&
                                     planned.site.at_return && planned.site.exits.empty();
        const RelativeAddress place = resolver_.kernel_relative_address(address);
        if (is_return_probe && place.offset != 0)
            refuse(fmt::format("a return probe on {}, which is not the only function of that name",
                               planned.site.symbol),
                   "probe its caller");
        text_ += fmt::format("PROBEC_SECTION(\"{}/{}{}\") int {}_{}{}(void* context) {{\n    "
                             "return probec_{}_{}(context, {}, {:#x}, {});\n}}\n",
                             is_return_probe ? "kretprobe" : "kprobe", place.base,
                             is_return_probe ? "" : fmt::format("+{}", place.offset),
                             plan_.probes[planned.probe].handler, index, suffix, kind,
                             *planned.variant, index, address, !planned.site.doubt ? 0 : 1);
    }

    void add_site(const PlannedSite& planned, size_t index) {
        const Site& site = planned.site;
        for (size_t i = 0; i < site.exits.size(); i++)
            add_program(planned, index, "variant", site.exits[i].attach_at.offset,
                        fmt::format("_exit{}", i));
        if (site.exits.empty())
            add_program(planned, index, "variant", site.attach_at.offset, "");
        if (site.at_return)
            add_program(planned, index, "entry", site.attach_at.offset, "_entry");
    }

    const Plan& plan_;
    Resolver& resolver_;
    const Target& kernel_;
    std::string text_;
    std::map<size_t, std::string> types_;
    std::set<size_t> variants_;
    u64 payload_bytes_ = 8;
    bool has_returns_ = false;
};

} // namespace

void check_standalone(const Script& script) {
    if (script.source.empty())
        fail("--standalone needs the script's source", "name the .c file, and not an object");
    const BpfObject& object = script.object.value();
    if (!object.legacy_maps.empty())
        refuse(fmt::format("'{}', a map in the section \"maps\", which libbpf refuses",
                           object.legacy_maps[0].name),
               "define it in \".maps\", and leave out <stdio.h>");
    if (std::ranges::any_of(object.handlers,
                            [](const Handler& one) { return one.point_size.has_value(); }))
        refuse("a PROBE, which needs probec's runtime",
               "use --resolve, or name the arguments in a section");
    if (object.uses_services || object.uses_site_services)
        refuse("printf or probec_exit, which need probec's runtime", "use bpf_printk");
    for (const ScriptSection& section : script.sections) {
        const Trigger& trigger = section.spec.trigger;
        if (std::ranges::any_of(section.spec.arguments, [](const ArgumentSpec& one) {
                return one.format.kind == Format::Kind::Path;
            }))
            refuse(":path, which needs probec's runtime",
                   "use --resolve, or name the dentry's d_name.name:string");
        if (!trigger.is_attached())
            refuse(fmt::format("the section \"{}\", which no other loader would run",
                               section.spec.text),
                   "leave it out");
        if (trigger.is_tracepoint() && trigger.records)
            refuse(fmt::format("\"{}\": at a tracepoint, the kernel's build cannot be checked",
                               section.spec.text),
                   "write it as libbpf's tp/SYSTEM/EVENT");
        if (!section.spec.program.empty())
            refuse(fmt::format("a site in the program '{}', whose build cannot be checked",
                               section.spec.program),
                   "leave it out");
        if (trigger.records && section.handler->signature.may_tail_call)
            refuse(fmt::format("a tail call in '{}'", section.handler->name),
                   "call the other function directly");
    }
}

std::string standalone_source(const Script& script, const Plan& plan, Resolver& resolver) {
    return "\n\n#line 1 \"<standalone>\"\n" + Generator(plan, resolver).generate() +
           (script.object->has_license
                ? ""
                : "char probec_license[] PROBEC_SECTION(\"license\") = \"GPL\";\n");
}

} // namespace probec
