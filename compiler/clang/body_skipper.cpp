#include "compiler/clang/body_skipper.h"

#include "compiler/clang/bundle.h"

#include "compiler/clang/probe_scope.h"
#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/Decl.h>
#include <clang/Serialization/ASTDeserializationListener.h>

namespace probec {
namespace {

class BodySkipper : public clang::ASTConsumer, clang::ASTDeserializationListener {
public:
    BodySkipper(const CompileRequest& request, const Attempt& attempt, CompileResult& result,
                clang::Preprocessor& input)
        : attempt_(attempt), result_(result), input_(input), has_probes_(request.has_probes) {
        if (has_probes_)
            input.setTokenWatcher([this](const clang::Token& token) { watch(token); });
    }

    bool shouldSkipFunctionBody(clang::Decl* declaration) override {
        const clang::SourceManager& sources = input_.getSourceManager();
        const clang::SourceLocation place = sources.getExpansionLoc(declaration->getLocation());
        const clang::FunctionDecl* function = declaration->getAsFunction();
        if (has_probes_ && is_probe(function))
            return !function->hasAttr<clang::SectionAttr>();
        if (function == nullptr || !attempt_.with_kernel_headers ||
            !sources.isInSystemHeader(place) || sources.getFilename(place).starts_with(bundle) ||
            attempt_.bodies.contains(function->getNameAsString()))
            return false;
        open_ = &(skipped_[function->getIdentifier()] = {function});
        // A probe's own breakpoint changes the count, so its value would be wrong.
        open_->has_assembly = has_probes_ && function->getName() == "preempt_count";
        depth_ = 1;
        return true;
    }

    clang::ASTDeserializationListener* GetASTDeserializationListener() override { return this; }

    // A body may have been skipped when a precompiled header was made.
    void DeclRead(clang::GlobalDeclID /*unused*/, const clang::Decl* declaration) override {
        if (const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
            function != nullptr && function->hasSkippedBody())
            skipped_[function->getIdentifier()] = {
                function, {}, attempt_.with_assembly.contains(function->getNameAsString())};
    }

    void HandleTranslationUnit(clang::ASTContext& context) override {
        std::vector<const clang::IdentifierInfo*> used; // want() may read more declarations
        for (const auto& [name, body] : skipped_)
            if (body.function->isUsed())
                used.push_back(name);
        for (const clang::IdentifierInfo* name : used)
            want(name, context);
        if (has_probes_ && !result_.missing_bodies.empty()) // spares this attempt the back end
            input_.Diag(clang::SourceLocation(),
                        input_.getDiagnostics().getCustomDiagID(clang::DiagnosticsEngine::Error,
                                                                "some bodies are not parsed yet"));
    }

private:
    struct Body {
        const clang::FunctionDecl* function = nullptr;
        std::vector<const clang::IdentifierInfo*> callees;
        bool has_assembly = false;
    };

    void watch(const clang::Token& token) {
        if (depth_ == 0)
            return;
        depth_ += token.is(clang::tok::l_brace) ? 1 : token.is(clang::tok::r_brace) ? -1 : 0;
        if (token.is(clang::tok::l_paren) && last_name_ != nullptr)
            open_->callees.push_back(last_name_);
        last_name_ = token.is(clang::tok::identifier) ? token.getIdentifierInfo() : nullptr;
        // An asm statement whose template is empty is only a barrier for the optimiser.
        in_template_ = token.is(clang::tok::kw_asm) ||
                       (in_template_ && !token.isOneOf(clang::tok::colon, clang::tok::coloncolon,
                                                       clang::tok::r_paren));
        open_->has_assembly |=
            in_template_ && token.is(clang::tok::string_literal) && token.getLength() > 2;
    }

    void want(const clang::IdentifierInfo* name, clang::ASTContext& context) {
        const bool is_replaced =
            context.Idents.get("probec_instead_" + name->getName().str()).getFETokenInfo() !=
            nullptr;
        const auto found = skipped_.find(name);
        if (found == skipped_.end() || is_replaced)
            return;
        if (found->second.has_assembly)
            result_.with_assembly.insert(name->getName().str());
        else if (result_.missing_bodies.insert(name->getName().str()).second)
            for (const clang::IdentifierInfo* callee : found->second.callees)
                want(callee, context);
    }

    const Attempt& attempt_;
    CompileResult& result_;
    clang::Preprocessor& input_;
    bool has_probes_;
    std::unordered_map<const clang::IdentifierInfo*, Body> skipped_;
    Body* open_ = nullptr; // the one that is being skipped, while `depth_` braces are open
    int depth_ = 0;
    const clang::IdentifierInfo* last_name_ = nullptr;
    bool in_template_ = false;
};

} // namespace

std::unique_ptr<clang::ASTConsumer> body_skipper(const CompileRequest& request,
                                                 const Attempt& attempt, CompileResult& result,
                                                 clang::Preprocessor& input) {
    return std::make_unique<BodySkipper>(request, attempt, result, input);
}

} // namespace probec
