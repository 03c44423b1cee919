/* Comes first in a script that uses the kernel's own headers, as kbuild's two -include files do. */
#include <linux/kconfig.h>

/* Compiler features that Clang's BPF target lacks. No struct's layout depends on them. */
#undef CONFIG_CC_HAS_NAMED_AS
#undef CONFIG_USE_X86_SEG_SUPPORT
#undef CONFIG_PROFILE_ALL_BRANCHES
#undef CONFIG_LTO /* with which READ_ONCE is assembly on arm64 */

#if defined(CONFIG_RANDSTRUCT) || defined(CONFIG_GCC_PLUGIN_RANDSTRUCT)
#error "this kernel shuffles its structs, so its headers do not describe them; use vmlinux.h"
#endif

#define KBUILD_MODNAME "probec"
#define CC_USING_FENTRY

#include <linux/compiler_types.h>
