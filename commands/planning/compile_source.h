#pragma once

#include "commands/planning/options.h"
#include "compiler/object/object.h"

#include "commands/planning/probe_scopes.h"
#include <set>

namespace probec {

// The script's name for messages: "<stdin>" for "-".
std::string script_name(const std::string& input);
// The file's bytes, whether it is source or an object.
std::string read_input(const std::string& input);
// Converts UTF-16, which some Windows editors save, to UTF-8, refuses binary data, and turns a #!
// line into a comment.
std::string as_source(const std::string& path, std::string contents);

// Compiles for the kernel that `options` names, and prints Clang's diagnostics. With `callees`, it
// is a standalone object's second compilation, whose warnings have been shown already.
std::vector<u8> compile_source(const std::string& source, const ScriptOptions& options,
                               ProbeScopes* scopes, const std::set<std::string>& callees = {});

// Flags that make an editor's Clang see the same headers as probec's. It writes the bundled headers
// to the user's cache directory for that.
std::vector<std::string> editor_flags(const ScriptOptions& options);

// Whether `source` still compiles to `object` when LINUX_VERSION_CODE is `kernel_version`.
bool compiles_alike(const BpfObject& object, const std::string& source,
                    const ScriptOptions& options, u32 kernel_version);

} // namespace probec
