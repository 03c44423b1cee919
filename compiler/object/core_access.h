#pragma once

#include "compiler/object/object.h"
#include <optional>
#include <string>

namespace probec {

// What the CO-RE relocation at an instruction of `function` names, as in "struct file.f_path.mnt".
// `index` counts from the function's first instruction.
std::optional<std::string> core_access_at(const BpfObject& object, std::string_view function,
                                          size_t index);

} // namespace probec
