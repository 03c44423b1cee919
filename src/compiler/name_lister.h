#pragma once

#include "model/used_names.h"

#include <clang/Frontend/FrontendAction.h>

namespace probec {

// An action that only preprocesses. `bundle` is the folder of the bundled headers.
std::unique_ptr<clang::FrontendAction> name_lister(UsedNames& names, const char* bundle);

} // namespace probec
