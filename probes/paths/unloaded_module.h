// Works out where a module was that is gone, as it is when its init function has failed.
//
// The kernel lays out a module's init code in one run of pages and its other code in another, each
// with the sections in the file's order. So a traced function's offset in its page tells which it
// is, unless two have the same.
#pragma once

#include "probes/elf/image.h"
#include "probes/symbolize/unwind.h"

namespace probec {

class UnloadedModule {
public:
    explicit UnloadedModule(Image& image);

    // Takes an address at which the function tracer saw an entry, and which no loaded code has.
    void learn(u64 entry);
    // Takes one that do_one_initcall called. Only the first is the init function's; its tail
    // calls have the same caller.
    void learn_init(u64 entry);
    // The image is null for an address that is not known to have been the module's.
    [[nodiscard]] LinkedAddress link(u64 address) const;

private:
    struct Placed {
        const Section* section = nullptr;
        bool is_init = false;
        u64 offset = 0; // in its run of pages
    };

    Image& image_;
    std::vector<Placed> sections_;
    std::map<bool, u64> starts_; // of the two runs, by is_init
};

} // namespace probec
