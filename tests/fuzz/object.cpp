#include "compiler/object/object.h"

#include "fuzz.h"

using namespace probec;

void try_input(Bytes input) {
    const BpfObject object = read_object("input.o", {input.begin(), input.end()});
    with_legacy_maps_renamed(object.name, object.bytes);
    const auto target = std::make_shared<Target>(Target{.arch = &x86_64()});
    for (const Handler& handler : object.handlers)
        use_probe({.name = handler.name, .sites = {{.target = target}}}, handler.signature);
}
