// Runs Clang in this process, over the real file system with the bundled headers laid on top.

#include "base/embedded.h"
#include "compiler/compiler.h"
#include "compiler/handlers.h"

#include <clang/Basic/Version.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <unistd.h>

extern "C" {
void LLVMInitializeBPFTargetInfo();
void LLVMInitializeBPFTarget();
void LLVMInitializeBPFTargetMC();
void LLVMInitializeBPFAsmPrinter();
void LLVMInitializeBPFAsmParser();
}

namespace probec {

std::span<const EmbeddedFile> bundled_headers();

namespace {

constexpr const char* bundle = "/<probec>/";
// Including it is a fatal error, which is how the first attempt stops.
constexpr const char* absent_header = "the kernel's types are not loaded";

struct HandlerPass : llvm::PassInfoMixin<HandlerPass> {
    static llvm::PreservedAnalyses run(llvm::Module& module,
                                       llvm::ModuleAnalysisManager& /*unused*/) {
        prepare_handlers(module);
        return llvm::PreservedAnalyses::none();
    }
};

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> file_system(const std::string* kernel_types) {
    auto memory = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
    const auto add = [&](const std::string& name, llvm::StringRef text) {
        memory->addFile(bundle + name, 0, llvm::MemoryBuffer::getMemBuffer(text));
    };
    for (const EmbeddedFile& file : bundled_headers())
        add(file.name, file.text());
    static const std::string stop = std::string("#include \"") + absent_header + "\"\n";
    add("include/vmlinux.h", kernel_types != nullptr ? *kernel_types : stop);

    auto layers =
        llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(llvm::vfs::getRealFileSystem());
    layers->pushOverlay(memory);
    return layers;
}

std::vector<std::string> arguments_for(const CompileRequest& request, bool with_kernel_types) {
    const bool is_x86 = request.arch->name == "x86-64";
    std::vector<std::string> arguments{
        "-triple",
        "bpfel",
        "-target-cpu",
        "v3",
        "-emit-obj",
        "-O2",
        "-mrelocation-model",
        "static",
        "-debug-info-kind=constructor",
        "-dwarf-version=5",
        "-fdebug-compilation-dir=.",
        "-disable-llvm-verifier",
        "-discard-value-names",
        "-std=gnu17",
        "-fgnuc-version=4.2.1",
        "-ferror-limit",
        "20",
        "-Wno-unused-value",
        "-Wno-pointer-sign",
        "-nostdsysteminc",
        "-nobuiltininc",
        "-D__KERNEL__",
        "-D__PROBEC__",
        "-D__NR_CPUS__=" + std::to_string(sysconf(_SC_NPROCESSORS_CONF)),
        "-DLINUX_VERSION_CODE=" + std::to_string(request.kernel_version),
        is_x86 ? "-D__TARGET_ARCH_x86" : "-D__TARGET_ARCH_arm64",
        is_x86 ? "-D__x86_64__" : "-D__aarch64__"};
    const auto add = [&](const char* option, const std::string& value) {
        arguments.insert(arguments.end(), {option, value});
    };
    for (const std::string& define : request.defines)
        add("-D", define);
    for (const std::string& directory : request.include_directories)
        add("-I", directory);
    for (const char* directory : {"include", "uapi", "clang", ""})
        add("-isystem", std::string(bundle) + directory);
    if (with_kernel_types)
        add("-include", std::string(bundle) + "include/probec/kernel_types.h");
    if (request.colour)
        arguments.emplace_back("-fcolor-diagnostics");
    add("-x", "c");
    arguments.push_back(request.path.starts_with('-') ? "./" + request.path : request.path);
    return arguments;
}

void initialise_target() {
    LLVMInitializeBPFTargetInfo();
    LLVMInitializeBPFTarget();
    LLVMInitializeBPFTargetMC();
    LLVMInitializeBPFAsmPrinter();
    LLVMInitializeBPFAsmParser();
}

bool run(const CompileRequest& request, const std::string* kernel_types,
         llvm::raw_ostream& messages, llvm::SmallVectorImpl<char>& object) {
    const std::vector<std::string> arguments = arguments_for(request, kernel_types != nullptr);
    std::vector<const char*> pointers;
    pointers.reserve(arguments.size());
    for (const std::string& argument : arguments)
        pointers.push_back(argument.c_str());

    clang::CompilerInstance clang;
    const auto files = file_system(kernel_types);
    const auto create_diagnostics = [&] {
#if CLANG_VERSION_MAJOR >= 21
        auto* printer = new clang::TextDiagnosticPrinter(messages, clang.getDiagnosticOpts());
#else
        auto* printer = new clang::TextDiagnosticPrinter(messages, &clang.getDiagnosticOpts());
#endif
#if CLANG_VERSION_MAJOR == 20 || CLANG_VERSION_MAJOR == 21
        clang.createDiagnostics(*files, printer);
#else
        clang.createDiagnostics(printer);
#endif
    };
#if CLANG_VERSION_MAJOR >= 22
    clang.setVirtualFileSystem(files);
#endif
    create_diagnostics();
    if (!clang::CompilerInvocation::CreateFromArgs(clang.getInvocation(), pointers,
                                                   clang.getDiagnostics()))
        return false;
    create_diagnostics(); // again, now that the warning options are known
#if CLANG_VERSION_MAJOR >= 22
    clang.createFileManager();
#else
    clang.createFileManager(files);
#endif
    clang.getPreprocessorOpts().addRemappedFile(
        arguments.back(),
        llvm::MemoryBuffer::getMemBufferCopy(request.source, request.path).release());
    clang.getCodeGenOpts().PassBuilderCallbacks.emplace_back([](llvm::PassBuilder& builder) {
        builder.registerPipelineStartEPCallback(
            [](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
                passes.addPass(HandlerPass());
            });
    });
    clang.setVerboseOutputStream(llvm::nulls());
    clang.setOutputStream(std::make_unique<llvm::raw_svector_ostream>(object));
    clang::EmitObjAction action;
    return clang.ExecuteAction(action);
}

} // namespace

void probec_compile(const CompileRequest* request, const std::string* kernel_types,
                    CompileResult* result) {
    initialise_target();
    llvm::raw_string_ostream messages(result->diagnostics);
    messages.enable_colors(request->colour);
    llvm::SmallVector<char, 0> object;
    result->succeeded = run(*request, kernel_types, messages, object);
    result->needs_kernel_types = kernel_types == nullptr && !result->succeeded &&
                                 result->diagnostics.find(absent_header) != std::string::npos;
    result->object.assign(object.begin(), object.end());
}

} // namespace probec
