#include "compiler/clang/name_lister.h"

#include "compiler/clang/bounds.h"
#include "compiler/clang/bundle.h"

#include <clang/Frontend/CompilerInstance.h>
#include <clang/Lex/Preprocessor.h>

#include <map>

namespace probec {
namespace {

class NameLister : public clang::PreprocessorFrontendAction {
public:
    explicit NameLister(UsedNames& names) : names_(names) {}

protected:
    void ExecuteAction() override {
        clang::Preprocessor& input = getCompilerInstance().getPreprocessor();
        bound_macros(input);
        input.IgnorePragmas();
        input.EnterMainSourceFile();
        bool is_tag = false;
        clang::Token token{};
        for (input.Lex(token); token.isNot(clang::tok::eof); input.Lex(token)) {
            if (token.is(clang::tok::identifier))
                note(token.getIdentifierInfo()->getName().str(), is_tag, is_bundled(token));
            is_tag =
                token.isOneOf(clang::tok::kw_struct, clang::tok::kw_union, clang::tok::kw_enum);
        }
        for (const auto& [name, tag] : declared_with_)
            if (names_.own.contains(name))
                names_.tags.insert(tag);
    }

private:
    bool is_bundled(const clang::Token& token) {
        const clang::SourceManager& sources = getCompilerInstance().getSourceManager();
        return sources.getFilename(sources.getExpansionLoc(token.getLocation()))
            .starts_with(bundle);
    }

    // The bundled headers name dozens of structs, but a script can reach one only through a BPF
    // helper's result. So such a tag is kept only if the script uses that helper.
    void note(std::string name, bool is_tag, bool in_bundle) {
        if (!in_bundle) {
            (is_tag ? names_.tags : names_.own).insert(std::move(name));
        } else if (is_tag) {
            last_tag_ = std::move(name);
        } else {
            if (!last_tag_.empty() && name.starts_with("bpf_"))
                declared_with_.emplace(name, last_tag_);
            last_tag_.clear();
            names_.bundled.insert(std::move(name));
        }
    }

    UsedNames& names_;
    std::string last_tag_;
    std::map<std::string, std::string> declared_with_;
};

} // namespace

std::unique_ptr<clang::FrontendAction> name_lister(UsedNames& names) {
    return std::make_unique<NameLister>(names);
}

} // namespace probec
