#pragma once

#include "common/model/used_names.h"

#include <clang/Frontend/FrontendAction.h>

namespace probec {

// A Clang action that only preprocesses the script, and collects its identifiers in `names`.
std::unique_ptr<clang::FrontendAction> name_lister(UsedNames& names);

} // namespace probec
