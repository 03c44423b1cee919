// Code without DWARF: BTF's prototype and the calling convention say where the parameters are.

#include "probes/sites/scopes.h"
#include "probes/value/abi.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

class SymbolScope final : public ImageScope {
public:
    SymbolScope(Image& image, const Spot& spot, Image::Vantage vantage)
        : ImageScope(image, nullptr, std::move(vantage)),
          at_entry_(spot.kind == Spot::Kind::Entry) {
        const auto holders = image.symbols().functions_at(spot.position.address);
        for (const Symbol* holder : holders)
            if (!prototype_)
                read_prototype(*holder);
        if (!at_entry_)
            distrust_ = "past the function's entry, where only DWARF can locate it";
    }

    std::optional<Variable> local(const std::string& name) override {
        if (!prototype_ && is_clone_ && image().btf() != nullptr)
            throw Unavailable{distrust_};
        if (!prototype_)
            return std::nullopt;
        const auto places = parameter_places(*prototype_, image().arch(), image().space());
        for (size_t i = 0; i < places.size(); i++)
            if (const auto& [label, type] = prototype_->parameters[i]; label == name)
                return Variable{type, distrust_.empty() ? places[i] : missing(distrust_), true};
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
        // With no type, the register is shown as what it is: 64 bits of unknown meaning.
        const Type* type = prototype_ ? prototype_->result : types_.raw_word();
        return {type, distrust_.empty() ? result_place(*type, image().arch(), image().space())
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
            distrust_ = fmt::format("in {}, a clone whose calling convention BTF does not describe",
                                    symbol.name);
        else if (prototype_ && std::ranges::count_if(image().symbols().named(symbol.name),
                                                     &Symbol::is_function) > 1)
            distrust_ = "in one of several functions of this name, which BTF cannot tell apart";
        // GCC renames a function whose parameters or result it drops, and Clang does not.
        is_irregular_ = !image().is_program() &&
                        (!symbol.is_global || name.function != symbol.name) &&
                        image().is_built_by_clang();
        if (is_irregular_ && distrust_.empty())
            distrust_ = "in a static function, whose parameters and result Clang may have dropped "
                        "without BTF saying so";
    }

    TypeStore types_;
    std::optional<Prototype> prototype_;
    std::string distrust_;
    bool at_entry_;
    bool is_clone_ = false;
    bool is_irregular_ = false;
};

} // namespace

std::unique_ptr<Scope> symbol_scope(Image& image, const Spot& spot, Image::Vantage vantage) {
    return std::make_unique<SymbolScope>(image, spot, std::move(vantage));
}

} // namespace probec
