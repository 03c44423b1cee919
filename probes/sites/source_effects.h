// Whether a piece of C source only computes, going by the bodies of the unit's functions.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// The abstract DIE of a function that was inlined, even if that left no code.
std::optional<Die> inline_function(const Unit& unit, std::string_view name);

// Whether this is a well-known macro or built-in that evaluates each of its arguments once.
bool evaluates_each_argument(std::string_view name, const Image& image);
// As sizeof.
bool evaluates_no_argument(std::string_view name);

class SourceEffects {
public:
    enum class Effect : u8 {
        None,    // but on its own locals
        Unknown, // it uses a macro
        Acts,    // by a store, a volatile asm statement or the call of a function of another unit
    };

    SourceEffects(Image& image, const Unit& unit) : image_(image), unit_(unit) {}

    Effect of(Tokens text) { return of(text, false); }
    // Whether it acts in a statement that is in no branch and no loop.
    bool acts_on_main_path(std::string_view name) {
        return of_function(name, true) == Effect::Acts;
    }

private:
    Effect of(Tokens text, bool on_main_path);
    Effect of_function(std::string_view name, bool on_main_path);
    Effect of_body(Tokens body, bool on_main_path);
    [[nodiscard]] bool is_store(std::string_view variable) const;

    Image& image_;
    const Unit& unit_;
    std::map<std::pair<std::string, bool>, Effect> known_; // a cache of of_function()
};

} // namespace probec
