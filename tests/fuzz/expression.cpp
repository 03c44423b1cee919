// A DWARF location description, all the way to instructions.

#include "fuzz.h"
#include "support/fixed_context.h"

using namespace probec;

void try_input(Bytes input) {
    testing::FixedContext context;
    const Storage storage = evaluate(input, context);
    Site site{.target = std::make_shared<Target>(Target{.arch = &x86_64()})};
    for (const Storage& part :
         {storage, slice(storage, 24), dereference(storage, 1, Space::Kernel)})
        for (const u64 bits : {u64{64}, u64{5}})
            if (const Reading reading = read_bits(part, bits); reading.value)
                site.arguments.push_back(
                    {"a", std::make_shared<ValueType>(ValueType{.size = 8, .bits = 64}),
                     reading.value});
    use_probe({.name = "probe", .sites = {site}});
}
