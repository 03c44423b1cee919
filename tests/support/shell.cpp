#include "support/shell.h"

#include "common/base/file.h"

#include <cstdio>
#include <stdexcept>

namespace probec::testing {

std::string shell(const std::string& command) {
    // NOLINTNEXTLINE(bugprone-command-processor): running a shell is the point
    FILE* pipe = popen(command.c_str(), "r");
    if (pipe == nullptr)
        throw std::runtime_error("cannot run: " + command);
    std::string output;
    for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe))
        output += static_cast<char>(c);
    if (pclose(pipe) != 0)
        throw std::runtime_error("failed: " + command + '\n' + output);
    return output;
}

void write_text(const std::string& path, const std::string& text) {
    write_file(path, bytes_of(text));
}

std::string read_text(const std::string& path) {
    return read_file(path, size_t{1} << 30);
}

} // namespace probec::testing
