// Runs Clang in this process, over the real file system with the bundled headers laid on top.

#include "compiler/clang/bounds.h"
#include "compiler/clang/bundle.h"
#include "compiler/clang/name_lister.h"
#include "compiler/passes/handlers.h"
#include "compiler/passes/last_pass.h"
#include "compiler/passes/narrowing.h"
#include "compiler/passes/record_types.h"

#include "compiler/clang/body_skipper.h"
#include "compiler/clang/probe_scope.h"
#include <clang/AST/ASTConsumer.h>
#include <clang/Basic/DiagnosticFrontend.h>
#include <clang/Basic/Version.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <llvm/Passes/PassBuilder.h>
#include <sys/mman.h>
#include <unistd.h>

extern "C" {
void LLVMInitializeBPFTargetInfo();
void LLVMInitializeBPFTarget();
void LLVMInitializeBPFTargetMC();
void LLVMInitializeBPFAsmPrinter();
void LLVMInitializeBPFAsmParser();
}

namespace probec {

namespace {

struct HandlerPass : llvm::PassInfoMixin<HandlerPass> {
    std::string headers;
    std::set<std::string> callees;
    const VersionUses* version = nullptr;
    std::deque<ProbeBody>* probes = nullptr;
    const CompileResult* result = nullptr;

    llvm::PreservedAnalyses run(llvm::Module& module,
                                llvm::ModuleAnalysisManager& /*unused*/) const {
        drop_discarded(module);
        if (callees.empty())
            carry_record_types(module);
        lower_probes(module, *probes, result->with_assembly);
        pin_narrowed_members(module);
        if (callees.empty())
            prepare_handlers(module, headers, *version, *probes);
        else
            demote_handlers(module, callees);
        return llvm::PreservedAnalyses::none();
    }
};

struct LastPass : llvm::PassInfoMixin<LastPass> {
    static llvm::PreservedAnalyses run(llvm::Module& module,
                                       llvm::ModuleAnalysisManager& /*unused*/) {
        attribute_to_script(module);
        refuse_undefined(module);
        return llvm::PreservedAnalyses::all();
    }
};

class VersionCounter : public clang::PPCallbacks {
public:
    explicit VersionCounter(VersionUses& uses) : uses_(uses) {}

    void MacroExpands(const clang::Token& name, const clang::MacroDefinition& /*unused*/,
                      clang::SourceRange /*unused*/, const clang::MacroArgs* /*unused*/) override {
        uses_.count += name.getIdentifierInfo()->getName() == "LINUX_VERSION_CODE";
    }

private:
    VersionUses& uses_;
};

std::vector<std::string> arguments_for(const CompileRequest& request, const Attempt& attempt) {
    std::vector<std::string> arguments{"-triple",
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
                                       "-fgnuc-version=4.2.1",
                                       "-ferror-limit",
                                       "20",
                                       "-nostdsysteminc",
                                       "-nobuiltininc"};
    std::ranges::move(header_options(request, attempt, bundle), std::back_inserter(arguments));
    if (request.has_probes && !request.is_char_signed)
        arguments.emplace_back("-fno-signed-char");
    if (request.has_probes) // as kbuild has them
        arguments.insert(arguments.end(),
                         {"-relaxed-aliasing", "-fwrapv", "-fno-delete-null-pointer-checks"});
    if (!attempt.precompiled.empty())
        arguments.insert(arguments.end(), {"-include-pch", precompiled_path});
    if (request.colour)
        arguments.emplace_back("-fcolor-diagnostics");
    arguments.insert(
        arguments.end(),
        {"-x", "c", request.path.starts_with('-') ? "./" + request.path : request.path});
    return arguments;
}

// Prints Clang's diagnostics, and notes the errors that another attempt could fix.
class Listener : public clang::TextDiagnosticPrinter {
public:
    template <typename Options>
    Listener(llvm::raw_ostream& messages, Options&& options, CompileResult& result)
        : TextDiagnosticPrinter(messages, std::forward<Options>(options)), messages_(messages),
          result_(result) {}

    void EndSourceFile() override {
        print_unplaced("");
        TextDiagnosticPrinter::EndSourceFile();
    }

    void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                          const clang::Diagnostic& info) override {
        constexpr size_t fatal_weight = 100;
        llvm::SmallString<128> text;
        info.FormatDiagnostic(text);
        const llvm::StringRef message = text;
        // After a #line, Clang cannot find the place of an error in IR. It blames the PROBE macro,
        // and gives the place in a note.
        const bool has_place =
            info.getID() == clang::diag::note_fe_backend_invalid_loc && !unplaced_.empty();
        print_unplaced(has_place ? message.rsplit(" for ").second.str() + ": " : "");
        if (info.getID() == clang::diag::err_fe_backend_unsupported &&
            info.getLocation().isMacroID())
            unplaced_ = message;
        else if (!has_place)
            TextDiagnosticPrinter::HandleDiagnostic(level, info);
        if (level != clang::DiagnosticsEngine::Note) {
            const bool is_error = level >= clang::DiagnosticsEngine::Error;
            const bool is_clash = message.contains("redefinition") ||
                                  message.contains("conflicting") ||
                                  message.contains("follows non-static");
            clashing_ = is_error && is_clash ? message.split('\'').second.split('\'').first : "";
            result_.errors += level == clang::DiagnosticsEngine::Fatal ? fatal_weight : is_error;
            if (is_error && message.contains(" undeclared "))
                result_.undeclared.insert(message.split('\'').second.split('\'').first.str());
            result_.needs_kernel_types |= is_error && message.contains(absent_header);
            result_.lacks_header |= message.ends_with("' file not found") && message.contains('/');
        }
        if (clashing_.empty() || !info.hasSourceManager() || info.getLocation().isInvalid())
            return;
        const clang::SourceManager& sources = info.getSourceManager();
        if (sources.getFilename(sources.getSpellingLoc(info.getLocation())).starts_with(bundle))
            result_.clashes.insert(clashing_);
    }

private:
    void print_unplaced(const std::string& place) {
        if (!unplaced_.empty())
            messages_ << place << "error: " << std::exchange(unplaced_, {}) << '\n';
    }

    llvm::raw_ostream& messages_;
    CompileResult& result_;
    std::string unplaced_;
    std::string clashing_;
};

// After an error, Clang would still lay out the structs of each extern, and crash on an invalid
// one.
class Consumers : public clang::MultiplexConsumer {
public:
    using MultiplexConsumer::MultiplexConsumer;

    void CompleteExternalDeclaration(clang::DeclaratorDecl* declaration) override {
        if (!declaration->getASTContext().getDiagnostics().hasErrorOccurred())
            MultiplexConsumer::CompleteExternalDeclaration(declaration);
    }
};

// `Output` is the action that takes the parsed script.
template <typename Output>
class Action : public Output {
public:
    Action(const CompileRequest& request, const Attempt& attempt, CompileResult& result,
           VersionUses& version, std::deque<ProbeBody>& probes)
        : request_(request), attempt_(attempt), result_(result), version_(version),
          probes_(probes) {}

protected:
    std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& clang,
                                                          llvm::StringRef file) override {
        bound_macros(clang.getPreprocessor());
        clang.getPreprocessor().addPPCallbacks(std::make_unique<VersionCounter>(version_));
        std::vector<std::unique_ptr<clang::ASTConsumer>> consumers;
        if (request_.has_probes)
            consumers.push_back(probe_scopes(request_, result_, probes_, clang));
        consumers.push_back(body_skipper(request_, attempt_, result_, clang.getPreprocessor()));
        consumers.push_back(Output::CreateASTConsumer(clang, file));
        if (consumers.back() == nullptr)
            return nullptr;
        return std::make_unique<Consumers>(std::move(consumers));
    }

private:
    const CompileRequest& request_;
    const Attempt& attempt_;
    CompileResult& result_;
    VersionUses& version_;
    std::deque<ProbeBody>& probes_;
};

// Clang writes a precompiled header only to a file.
bool precompile(clang::CompilerInstance& clang, clang::FrontendAction& action,
                llvm::SmallVectorImpl<char>& header) {
    const int file = memfd_create("headers", MFD_CLOEXEC);
    clang.getFrontendOpts().OutputFile = "/proc/self/fd/" + std::to_string(file);
    clang.getFrontendOpts().UseTemporary = false;
    const bool succeeded = file >= 0 && clang.ExecuteAction(action) &&
                           !llvm::errorToBool(llvm::sys::fs::readNativeFileToEOF(file, header));
    close(file);
    return succeeded;
}

void initialise_target() {
    LLVMInitializeBPFTargetInfo();
    LLVMInitializeBPFTarget();
    LLVMInitializeBPFTargetMC();
    LLVMInitializeBPFAsmPrinter();
    LLVMInitializeBPFAsmParser();
}

bool run(const CompileRequest& request, const Attempt& attempt, CompileResult& result,
         llvm::raw_ostream& messages, llvm::SmallVectorImpl<char>& object) {
    const std::vector<std::string> arguments = arguments_for(request, attempt);
    std::vector<const char*> pointers;
    pointers.reserve(arguments.size());
    for (const std::string& argument : arguments)
        pointers.push_back(argument.c_str());

    clang::CompilerInstance clang;
    const auto files = file_system(request, attempt);
    const auto create_diagnostics = [&] {
#if CLANG_VERSION_MAJOR >= 21
        auto* printer = new Listener(messages, clang.getDiagnosticOpts(), result);
#else
        auto* printer = new Listener(messages, &clang.getDiagnosticOpts(), result);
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
    clang.getFrontendOpts().SkipFunctionBodies = attempt.with_kernel_headers || request.has_probes;
    std::deque<ProbeBody> probes;
    VersionUses version{request.kernel_version};
    const HandlerPass pass{{},
                           attempt.with_kernel_headers ? request.kernel_release : "",
                           request.callees,
                           &version,
                           &probes,
                           &result};
    clang.getCodeGenOpts().PassBuilderCallbacks.emplace_back([&](llvm::PassBuilder& builder) {
        builder.registerPipelineStartEPCallback(
            [&](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
                passes.addPass(HandlerPass(pass));
            });
        builder.registerOptimizerLastEPCallback(
            [](llvm::ModulePassManager& passes, auto... /*unused*/) {
                passes.addPass(LastPass());
            });
    });
    clang.setVerboseOutputStream(llvm::nulls());
    if (attempt.only_lists_names)
        return clang.ExecuteAction(*name_lister(result.names));
    if (attempt.precompiles) {
        Action<clang::GeneratePCHAction> action(request, attempt, result, version, probes);
        return precompile(clang, action, object) && version.count == 0; // the count is not kept
    }
    clang.setOutputStream(std::make_unique<llvm::raw_svector_ostream>(object));
    Action<clang::EmitObjAction> action(request, attempt, result, version, probes);
    const bool succeeded = clang.ExecuteAction(action);
    for (const ProbeBody& probe : probes)
        if (probe.translation)
            result.translations.push_back(*probe.translation);
    return succeeded;
}

} // namespace

void probec_headers(std::span<const EmbeddedFile>* headers) {
    *headers = bundled_headers();
}

void probec_compile(const CompileRequest* request, const Attempt* attempt, CompileResult* result) {
    initialise_target();
    const CrashGuard guard(request->path);
    llvm::raw_string_ostream messages(result->diagnostics);
    messages.enable_colors(request->colour);
    llvm::SmallVector<char, 0> object;
    if (!run(*request, *attempt, *result, messages, object) && result->errors == 0)
        result->errors = 1;
    result->object.assign(object.begin(), object.end());
}

} // namespace probec
