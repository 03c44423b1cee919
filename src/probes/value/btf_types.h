#pragma once

#include "kernel/btf.h"
#include "probes/value/type.h"

#include <map>

namespace probec {

struct Prototype {
    const Type* result = nullptr;
    std::vector<std::pair<std::string, const Type*>> parameters;
    bool regular = true; // false if calls may pass something that is not listed
};

class BtfTypes {
public:
    explicit BtfTypes(Btf types) : btf_(std::move(types)) {}

    [[nodiscard]] btf* raw() const { return btf_.get(); }
    // Every definition that C would call `name`: "struct file" or "pid_t".
    std::vector<const Type*> named(std::string_view name);
    std::optional<Prototype> prototype(const std::string& function);

private:
    const Type* type(u32 id, int depth = 0);
    const Type* convert(const btf_type& raw, int depth);
    std::vector<Member> members(const btf_type& record);
    [[nodiscard]] std::vector<Enumerator> enumerators(const btf_type& raw) const;
    [[nodiscard]] const char* text(u32 offset) const;

    Btf btf_;
    TypeStore store_;
    std::map<u32, const Type*> converted_;
};

} // namespace probec
