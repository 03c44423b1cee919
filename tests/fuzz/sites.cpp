// The sites that are stored in an object.

#include "compiler/object/stored_sites.h"
#include "fuzz.h"

using namespace probec;

void try_input(Bytes input) {
    const StoredSites stored = decode_sites(text_of(input), "input.o");
    for (const auto& [section, probe] : stored.in_programs)
        use_probe(probe);
    for (const StoredKernel& kernel : stored.kernels)
        for (const auto& [section, probe] : kernel.probes)
            use_probe(probe);
}
