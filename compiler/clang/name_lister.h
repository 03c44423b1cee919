#pragma once

#include "common/model/used_names.h"

#include <clang/Frontend/FrontendAction.h>

namespace probec {

// An action that only preprocesses.
std::unique_ptr<clang::FrontendAction> name_lister(UsedNames& names);

} // namespace probec
