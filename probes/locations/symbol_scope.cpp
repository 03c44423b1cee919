// Code without DWARF: BTF's prototype and the calling convention say where the parameters are.

#include "probes/locations/abi.h"
#include "probes/locations/scopes.h"

#include <algorithm>

namespace probec {
namespace {

class SymbolScope final : public ImageScope {
public:
    SymbolScope(Image& image, const Candidate& candidate, Image::KnownPc vantage)
        : ImageScope(image, nullptr, std::move(vantage)),
          at_entry_(candidate.kind == Candidate::Kind::Entry) {
        const auto holders = image.symbols().functions_at(candidate.position.address);
        for (const Symbol* holder : holders)
            if (!prototype_)
                read_prototype(*holder);
        if (!at_entry_)
            distrust_ = Reason::PastEntryWithoutDwarf;
    }

    std::optional<Variable> local(const std::string& name) override {
        if (!prototype_ && is_clone_ && image().btf() != nullptr)
            throw ValueUnavailable(distrust_);
        if (!prototype_)
            return std::nullopt;
        const auto storages = parameter_storages(*prototype_, image().arch(), image().space());
        for (size_t i = 0; i < storages.size(); i++)
            if (const auto& [label, type] = prototype_->parameters[i]; label == name)
                return Variable{type, !distrust_ ? storages[i] : missing(distrust_), true};
        return std::nullopt;
    }

    std::vector<std::string> names(bool /*with_locals*/) override {
        std::vector<std::string> all;
        if (prototype_)
            for (const auto& [name, type] : prototype_->parameters)
                all.push_back(name);
        return all;
    }

    Variable result() override {
        // Without a BTF prototype, the result register is shown as 64 raw bits.
        const Type* type = prototype_ ? prototype_->result : types_.raw_word();
        return {type, !distrust_ ? result_storage(*type, image().arch(), image().space())
                                 : missing(distrust_)};
    }

    bool at_standard_entry() override { return at_entry_ && !is_clone_ && !is_irregular_; }

private:
    void read_prototype(const Symbol& symbol) {
        const SymbolName name = parse_symbol_name(symbol.name);
        is_clone_ = name.is_clone || name.is_piece;
        if (image().btf() != nullptr)
            prototype_ = image().btf()->prototype(std::string(name.function));
        if (is_clone_)
            distrust_ = Reason(Reason::CloneWithoutDwarf, symbol.name);
        else if (prototype_ && std::ranges::count_if(image().symbols().named(symbol.name),
                                                     &Symbol::is_function) > 1)
            distrust_ = Reason::NamesakeWithoutDwarf;
        // GCC renames a function whose parameters or result it drops, and Clang does not.
        is_irregular_ = !image().is_program() &&
                        (!symbol.is_global || name.function != symbol.name) &&
                        image().is_built_by_clang();
        if (is_irregular_ && !distrust_)
            distrust_ = Reason::ClangStaticWithoutDwarf;
    }

    TypeStore types_;
    std::optional<Prototype> prototype_;
    Reason distrust_;
    bool at_entry_;
    bool is_clone_ = false;
    bool is_irregular_ = false;
};

} // namespace

std::unique_ptr<Scope> symbol_scope(Image& image, const Candidate& candidate,
                                    Image::KnownPc vantage) {
    return std::make_unique<SymbolScope>(image, candidate, std::move(vantage));
}

} // namespace probec
