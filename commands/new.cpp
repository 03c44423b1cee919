#include "commands/commands.h"
#include "commands/planning/script.h"
#include "commands/planning/starter_script.h"
#include "common/base/file.h"
#include "common/base/output.h"

#include <fmt/core.h>
#include <unistd.h>

namespace probec {

int new_command(const NewOptions& options) {
    if (access(options.output.c_str(), F_OK) == 0)
        fail(fmt::format("'{}' exists already", options.output),
             "give -o another name, or remove it");
    Resolver resolver(with_build_tree(options.resolver));
    std::string text;
    with_spec(options.spec, [&](const Spec& spec) {
        text = spec.arguments.empty()
                   ? probe_script(spec, resolver, options.resolver)
                   : section_script(spec, resolver.resolve(spec), options.resolver);
    });
    if (options.output.empty())
        print(text);
    else
        write_file(options.output, bytes_of(text));
    return 0;
}

} // namespace probec
