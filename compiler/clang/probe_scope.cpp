#include "compiler/clang/probe_scope.h"

#include "compiler/clang/type_importer.h"

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/Attr.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Sema/ExternalSemaSource.h>
#include <clang/Sema/Lookup.h>
#include <clang/Sema/MultiplexExternalSemaSource.h>
#include <clang/Sema/SemaConsumer.h>
#include <clang/Serialization/ASTDeserializationListener.h>
#include <clang/Serialization/ASTReader.h>
#include <llvm/Support/SaveAndRestore.h>

namespace probec {
namespace {

// Keeps the macros of probec/scope.h in force when a system header defines them again.
class MacroKeeper : public clang::PPCallbacks {
public:
    explicit MacroKeeper(clang::Preprocessor& input) : input_(input) {}

    void MacroDefined(const clang::Token& name, const clang::MacroDirective* definition) override {
        const clang::SourceManager& sources = input_.getSourceManager();
        clang::IdentifierInfo* identifier = name.getIdentifierInfo();
        if (clang::MacroInfo* own = kept_.lookup(identifier);
            own != nullptr && sources.isInSystemHeader(name.getLocation()))
            input_.appendDefMacroDirective(identifier, own);
        else if (sources.getFilename(name.getLocation()).ends_with("probec/scope.h"))
            kept_[identifier] = const_cast<clang::MacroInfo*>(definition->getMacroInfo());
    }

private:
    clang::Preprocessor& input_;
    llvm::DenseMap<const clang::IdentifierInfo*, clang::MacroInfo*> kept_;
};

// Collects the structs whose layouts `statement` depends on, also through the functions it calls.
class LayoutUses {
public:
    void add(const clang::Stmt* statement) {
        if (statement == nullptr)
            return;
        if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(statement))
            add(member->getBase()->getType(), *statement, true);
        else if (const auto* size = llvm::dyn_cast<clang::UnaryExprOrTypeTraitExpr>(statement))
            add(size->getTypeOfArgument(), *statement, false);
        else if (const auto* offset = llvm::dyn_cast<clang::OffsetOfExpr>(statement))
            add(*offset);
        else if (const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(statement))
            add_callee(name->getDecl()->getAsFunction(), *statement);
        if (const auto* value = llvm::dyn_cast<clang::Expr>(statement))
            add(value->getType(), *statement, steps_pointer(*value));
        for (const clang::Stmt* child : statement->children())
            add(child);
    }

    llvm::MapVector<const clang::RecordDecl*, clang::SourceLocation> records;

private:
    static bool steps_pointer(const clang::Expr& value) {
        const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&value);
        const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&value);
        return (binary != nullptr &&
                (binary->isAdditiveOp() || binary->isCompoundAssignmentOp())) ||
               (unary != nullptr && unary->isIncrementDecrementOp());
    }

    void add(const clang::OffsetOfExpr& offset) {
        for (unsigned i = 0; i < offset.getNumComponents(); i++)
            if (offset.getComponent(i).getKind() == clang::OffsetOfNode::Field)
                add(type_of(*offset.getComponent(i).getField()->getParent()), offset, false);
    }

    void add(clang::QualType type, const clang::Stmt& use, bool follows_pointer) {
        if (follows_pointer && type->isPointerType())
            type = type->getPointeeType();
        if (const clang::RecordDecl* record = type->getBaseElementTypeUnsafe()->getAsRecordDecl();
            record != nullptr && record->getDefinition() != nullptr)
            records.insert(
                {record->getDefinition(), outer_call_.isValid() ? outer_call_ : use.getBeginLoc()});
    }

    void add_callee(const clang::FunctionDecl* function, const clang::Stmt& use) {
        if (function == nullptr || !callees_.insert(function).second)
            return;
        const llvm::SaveAndRestore<clang::SourceLocation> place(
            outer_call_, outer_call_.isValid() ? outer_call_ : use.getBeginLoc());
        add(function->getBody());
    }

    llvm::DenseSet<const clang::FunctionDecl*> callees_;
    clang::SourceLocation outer_call_; // in the script
};

// The scope of the PROBE that is being parsed.
class OpenScope {
public:
    OpenScope(clang::Sema& sema, clang::FunctionDecl& handler, ProbeBody& body)
        : sema_(sema), ast_(sema.getASTContext()), handler_(handler), body_(body),
          types_(sema, *body.scope) {
        for (const auto& [name, type] : body.scope->locals) {
            clang::VarDecl* local = declare_variable(name, *type, true);
            sema.IdResolver.AddDecl(locals_.emplace_back(local));
            hide_macro(local->getIdentifier());
        }
        if (body.scope->is_in_program)
            hide_macro(&ast_.Idents.get("current"));
        // Clang asks for the members of a struct only if it has this flag.
        for (const clang::Type* type : ast_.getTypes())
            if (const auto* record = llvm::dyn_cast<clang::RecordType>(type);
                record != nullptr && record->isIncompleteType())
                record->getAsRecordDecl()->setHasExternalLexicalStorage();
    }

    void close() {
        for (clang::VarDecl* local : locals_)
            sema_.IdResolver.RemoveDecl(local);
        for (const auto& [name, macro] : hidden_macros_)
            sema_.getPreprocessor().appendDefMacroDirective(name, macro);
        for (const clang::Decl* declaration : handler_.decls())
            if (const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
                variable != nullptr && variable->getName() == "probec_result" &&
                !variable->isInvalidDecl())
                body_.translation = type_of_translation(variable->getType());
        LayoutUses uses;
        uses.add(handler_.getBody());
        for (const auto& [record, place] : uses.records)
            if (const std::string difference = types_.mismatch(*record); !difference.empty())
                error(place, "the layout of '" + type_of(*record).getAsString() +
                                 "' differs from the debug info: " + difference +
                                 "; use the headers and the config of this very build, or leave "
                                 "the definition out");
    }

    clang::NamedDecl* find_tag(clang::IdentifierInfo& name, clang::SourceLocation place) {
        for (const char* keyword : {"struct ", "union ", "enum "})
            if (const Type* type = meaning_of(keyword + name.getName().str(), place).type)
                return type->is_record()
                           ? static_cast<clang::NamedDecl*>(types_.import_record(*type))
                           : declare_enum(&name, *type);
        return nullptr;
    }

    clang::NamedDecl* find_name(clang::IdentifierInfo& name, clang::SourceLocation place) {
        clang::NamedDecl*& known = found_[&name];
        if (known != nullptr)
            return known;
        clang::TranslationUnitDecl* file = ast_.getTranslationUnitDecl();
        switch (const Meaning meaning = meaning_of(name.getName().str(), place); meaning.kind) {
        case Meaning::Kind::Variable:
            return known = declare_variable(name.getName().str(), *meaning.type, false);
        case Meaning::Kind::TypeName:
            return known = clang::TypedefDecl::Create(
                       ast_, file, {}, {}, &name,
                       ast_.getTrivialTypeSourceInfo(types_.import(*meaning.type)));
        case Meaning::Kind::Function:
            return known = clang::FunctionDecl::Create(
                       ast_, file, place, place, &name, ast_.getFunctionNoProtoType(ast_.LongTy),
                       nullptr, clang::SC_Extern, false, false, false);
        case Meaning::Kind::Enumerator: {
            const bool is_int = llvm::isInt<32>(static_cast<i64>(meaning.value)) &&
                                (meaning.type->is_signed || meaning.value >> 63 == 0);
            const clang::QualType type = is_int ? ast_.IntTy : types_.import(*meaning.type);
            return known = clang::EnumConstantDecl::Create(
                       ast_, declare_enum(nullptr, *meaning.type), {}, &name, type, nullptr,
                       ast_.MakeIntValue(meaning.value, type));
        }
        default: return nullptr;
        }
    }

    void complete(clang::RecordDecl& record) { types_.complete(record); }
    [[nodiscard]] bool is_of(const clang::Decl* declaration) const {
        return declaration == &handler_;
    }

private:
    // The type in words that the debug info knows, whatever typedefs the headers have.
    [[nodiscard]] Translation type_of_translation(clang::QualType type) const {
        Translation made{.type = "void"};
        for (; type->isPointerType(); type = type->getPointeeType())
            made.pointers++;
        if (const clang::RecordDecl* record = type->getAsRecordDecl();
            record != nullptr && record->getIdentifier() != nullptr)
            made.type = (record->isUnion() ? "union " : "struct ") + record->getName().str();
        else if (made.pointers != 0 && type->isCharType())
            made.type = type->isSpecificBuiltinType(clang::BuiltinType::UChar) ? "u8" : "char";
        else if (type->isIntegerType())
            made.type =
                (type->isSignedIntegerType() ? 's' : 'u') + std::to_string(ast_.getTypeSize(type));
        return made;
    }

    void error(clang::SourceLocation place, const std::string& message) {
        clang::DiagnosticsEngine& engine = sema_.getDiagnostics();
        engine.Report(place, engine.getCustomDiagID(clang::DiagnosticsEngine::Error, "%0"))
            << message;
    }

    Meaning meaning_of(const std::string& name, clang::SourceLocation place) {
        Meaning meaning = body_.scope->find(name);
        if (meaning.kind == Meaning::Kind::Ambiguous && refused_.insert(name).second)
            error(place, meaning.problem);
        return meaning;
    }

    clang::VarDecl* declare_variable(const std::string& name, const Type& type, bool is_local) {
        auto* made = clang::VarDecl::Create(ast_, &handler_, {}, {}, &ast_.Idents.get(name),
                                            types_.import(type), nullptr, clang::SC_Extern);
        const std::string label = body_.handler + '.' + name;
        made->addAttr(clang::AsmLabelAttr::CreateImplicit(ast_, label));
        body_.variables[label] = {name, &type, is_local};
        return made;
    }

    clang::EnumDecl* declare_enum(clang::IdentifierInfo* name, const Type& type) {
        auto* made = clang::EnumDecl::Create(ast_, ast_.getTranslationUnitDecl(), {}, {}, name,
                                             nullptr, false, false, false);
        const clang::QualType integer = types_.import(type);
        made->startDefinition();
        made->completeDefinition(integer, type.size < 4 ? ast_.IntTy : integer,
                                 static_cast<unsigned>(type.size * 8), 0);
        return made;
    }

    // The traced file cannot have had a macro with the name of one of its variables.
    void hide_macro(clang::IdentifierInfo* name) {
        clang::Preprocessor& input = sema_.getPreprocessor();
        if (clang::MacroInfo* macro = input.getMacroInfo(name);
            macro != nullptr && macro->isObjectLike()) {
            hidden_macros_.emplace_back(name, macro);
            input.appendMacroDirective(name,
                                       new (input.getPreprocessorAllocator())
                                           clang::UndefMacroDirective(handler_.getLocation()));
        }
    }

    clang::Sema& sema_;
    clang::ASTContext& ast_;
    clang::FunctionDecl& handler_;
    ProbeBody& body_;
    TypeImporter types_;
    std::vector<clang::VarDecl*> locals_;
    std::vector<std::pair<clang::IdentifierInfo*, clang::MacroInfo*>> hidden_macros_;
    std::map<const clang::IdentifierInfo*, clang::NamedDecl*> found_;
    std::set<std::string> refused_;
};

// Answers Clang's failed lookups from the open scope, if there is one.
class ScopeSource : public clang::ExternalSemaSource {
public:
    explicit ScopeSource(CompileResult& result) : result_(result) {}

    void InitializeSema(clang::Sema& own) override { own.addExternalSource(this); }

    bool LookupUnqualified(clang::LookupResult& lookup, clang::Scope* /*unused*/) override {
        clang::IdentifierInfo* name = lookup.getLookupName().getAsIdentifierInfo();
        if (!open || name == nullptr || lookup.isForRedeclaration())
            return false;
        clang::NamedDecl* found = nullptr;
        guarded([&] {
            if (lookup.getLookupKind() == clang::Sema::LookupTagName)
                found = open->find_tag(*name, lookup.getNameLoc());
            else if (lookup.getLookupKind() == clang::Sema::LookupOrdinaryName)
                found = open->find_name(*name, lookup.getNameLoc());
        });
        if (found != nullptr) {
            lookup.addDecl(found);
            lookup.resolveKind();
        }
        return found != nullptr;
    }

    void CompleteType(clang::TagDecl* tag) override {
        if (auto* record = llvm::dyn_cast<clang::RecordDecl>(tag); record != nullptr && open)
            guarded([&] { open->complete(*record); });
    }

    // An exception cannot unwind through Clang, so it is kept until Clang has stopped.
    void guarded(llvm::function_ref<void()> step) {
        try {
            if (!result_.failure)
                step();
        } catch (...) {
            result_.failure = std::current_exception();
            clang::DiagnosticsEngine& engine = sema->getDiagnostics();
            engine.Report(engine.getCustomDiagID(clang::DiagnosticsEngine::Fatal,
                                                 "the point cannot be resolved"));
        }
    }

    clang::Sema* sema = nullptr;
    std::optional<OpenScope> open;

private:
    CompileResult& result_;
};

class ScopeOpener : public clang::SemaConsumer, clang::ASTDeserializationListener {
public:
    ScopeOpener(const CompileRequest& request, CompileResult& result, std::deque<ProbeBody>& bodies,
                clang::CompilerInstance& clang)
        : request_(request), result_(result), bodies_(bodies), clang_(clang),
          source_(llvm::makeIntrusiveRefCnt<ScopeSource>(result)) {}

    // Clang has room for one external source, where it has by now put any precompiled header.
    void InitializeSema(clang::Sema& sema) override {
        source_->sema = &sema;
        if (clang_.getLangOpts().CompilingPCH)
            return;
        llvm::IntrusiveRefCntPtr<clang::ExternalSemaSource> both = source_;
        if (const auto reader = clang_.getASTReader())
            both = llvm::makeIntrusiveRefCnt<clang::MultiplexExternalSemaSource>(reader.get(),
                                                                                 source_.get());
        sema.getASTContext().setExternalSource(both);
    }

    clang::ASTDeserializationListener* GetASTDeserializationListener() override { return this; }

    // As OpenScope does for the structs that were read before it.
    void DeclRead(clang::GlobalDeclID /*unused*/, const clang::Decl* declaration) override {
        if (const auto* record = llvm::dyn_cast<clang::RecordDecl>(declaration);
            record != nullptr && !record->isCompleteDefinition())
            record->setHasExternalLexicalStorage();
    }

    // Clang calls this just before it parses a body, when the function's scope is already entered.
    bool shouldSkipFunctionBody(clang::Decl* declaration) override {
        clang::FunctionDecl* function = declaration->getAsFunction();
        if (!is_probe(function) || !function->hasAttr<clang::SectionAttr>())
            return true;
        result_.has_probes = true;
        source_->guarded([&] {
            const std::string point = function->getAttr<clang::SectionAttr>()->getName().str();
            const clang::PresumedLoc place =
                source_->sema->getSourceManager().getPresumedLoc(function->getLocation());
            PointScope* scope = request_.scope_of(point, place.getFilename(), place.getLine());
            if (scope == nullptr)
                function->dropAttr<clang::SectionAttr>(); // which has the body skipped
            else
                source_->open.emplace(
                    *source_->sema, *function,
                    bodies_.emplace_back(ProbeBody{function->getNameAsString(), point, scope}));
        });
        return true; // a body is skipped only if every consumer agrees
    }

    bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
        if (source_->open && llvm::any_of(group, [&](const clang::Decl* one) {
                return source_->open->is_of(one);
            })) {
            source_->guarded([&] { source_->open->close(); });
            source_->open.reset();
        }
        return true;
    }

private:
    const CompileRequest& request_;
    CompileResult& result_;
    std::deque<ProbeBody>& bodies_;
    clang::CompilerInstance& clang_;
    llvm::IntrusiveRefCntPtr<ScopeSource> source_;
};

} // namespace

bool is_probe(const clang::FunctionDecl* function) {
    return function != nullptr && function->getNumParams() > ArgumentsParameter &&
           function->getParamDecl(ArgumentsParameter)->getName() == "probec_arguments";
}

std::unique_ptr<clang::ASTConsumer> probe_scopes(const CompileRequest& request,
                                                 CompileResult& result,
                                                 std::deque<ProbeBody>& bodies,
                                                 clang::CompilerInstance& clang) {
    clang.getPreprocessor().addPPCallbacks(std::make_unique<MacroKeeper>(clang.getPreprocessor()));
    return std::make_unique<ScopeOpener>(request, result, bodies, clang);
}

} // namespace probec
