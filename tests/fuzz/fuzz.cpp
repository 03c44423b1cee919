#include "fuzz.h"

#include "output/decode.h"
#include "output/writer.h"
#include "prologue/prologue.h"

#include <bpf/libbpf.h>

using namespace probec;

int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    libbpf_set_print(nullptr);
    try {
        try_input({data, size});
    } catch (const Error& error) {
        if (render(error.diagnostic, "error").empty() || error.diagnostic.message.empty())
            std::abort();
    }
    return 0;
}

void use_probe(const Probe& probe, const Signature& handler) {
    Plan plan;
    plan.add_probe(
        {.probe = probe, .handler = handler.known ? "handler" : "", .signature = handler});
    for (const Variant& variant : plan.variants)
        disassemble(variant.code);
    for (const PlannedSite& planned : plan.sites) {
        const Origin origin{probe.name, probe.group, site_name(planned.site)};
        std::vector<u8> payload(planned.layout.size, 0xa5);
        std::fill_n(payload.begin(), planned.layout.words_at, 0);
        Event event = event_from({}, Event::Kind::Hit, origin);
        event.arguments = decode_arguments(payload, planned.site, planned.layout);
        text_writer(true)->add(event);
        json_writer()->add(event);
        for (const Argument& argument : planned.site.arguments)
            if (argument.location)
                to_text(*argument.location, *planned.site.target->arch);
    }
}
