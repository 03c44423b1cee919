#pragma once

#include "commands/planning/options.h"
#include "compiler/object/object.h"

#include <set>

namespace probec {

// What a script's name is in messages. "-" is standard input.
std::string script_name(const std::string& input);
// The file's bytes, whether it is source or an object.
std::string read_input(const std::string& input);
// Converts UTF-16, as some Windows editors save it, refuses what is not text, and makes a comment
// of a #! line.
std::string as_source(const std::string& path, std::string contents);

// Compiles for the kernel that `options` names, and prints Clang's diagnostics. With `callees`, it
// is a standalone object's second compilation, whose warnings have been shown already.
std::vector<u8> compile_source(const std::string& source, const ScriptOptions& options,
                               const std::set<std::string>& callees = {});

// The options with which an editor's Clang sees what probec's does. The bundled headers are
// written to the user's cache for that.
std::vector<std::string> editor_flags(const ScriptOptions& options);

// Whether `source`, which gave `object`, gives the same with another LINUX_VERSION_CODE.
bool compiles_alike(const BpfObject& object, const std::string& source,
                    const ScriptOptions& options, u32 kernel_version);

} // namespace probec
