#include "base/file.h"
#include "cli/commands.h"
#include "script/script.h"

#include <fmt/core.h>

namespace probec {

int compile_command(const CompileOptions& options) {
    if (same_file(options.script.input, options.output))
        fail(fmt::format("the object would overwrite '{}'", options.script.input),
             "give -o another name");
    const Script script = read_script(options.script);
    if (script.object)
        write_file(options.output, script.object->bytes);
    return 0;
}

} // namespace probec
