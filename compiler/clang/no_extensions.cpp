// Clang's static libraries refer to each pass plugin that LLVM was built with, such as Polly. BPF
// needs none, so these stubs satisfy the linker.

#if __has_include(<llvm/Plugins/PassPlugin.h>)
#include <llvm/Plugins/PassPlugin.h>
#else
#include <llvm/Passes/PassPlugin.h>
#endif

#define HANDLE_EXTENSION(name)                                                                     \
    llvm::PassPluginLibraryInfo get##name##PluginInfo();                                           \
    llvm::PassPluginLibraryInfo get##name##PluginInfo() {                                          \
        return {LLVM_PLUGIN_API_VERSION, #name, "", [](llvm::PassBuilder&) {}};                    \
    }
#include <llvm/Support/Extension.def>
