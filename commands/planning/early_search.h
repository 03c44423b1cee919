// Searches the kernel's debug info for a script's functions while Clang compiles the script.
//
// The specs are known for certain only from the object, so they are guessed from the text, and a
// child process puts what it finds in the cache. A wrong guess or a failure only costs time.
#pragma once

#include "probes/resolver.h"

namespace probec {

class EarlySearch {
public:
    EarlySearch(std::string_view source, const ResolverOptions& options);
    EarlySearch(const EarlySearch&) = delete;
    EarlySearch& operator=(const EarlySearch&) = delete;
    ~EarlySearch() { stop(); }

    void wait();
    void stop();

private:
    int child_ = 0;
};

} // namespace probec
