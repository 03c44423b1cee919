#pragma once

#include "common/kernel/btf.h"
#include "probes/types/type.h"

#include <functional>
#include <map>
#include <unordered_map>

namespace probec {

struct Prototype {
    const Type* result = nullptr;
    std::vector<std::pair<std::string, const Type*>> parameters;
    bool regular = true; // false if calls may pass something that is not listed
};

class BtfTypes {
public:
    explicit BtfTypes(SharedBtf types) : btf_(std::move(types)) {}

    [[nodiscard]] btf* raw() const { return btf_.get(); }
    // Every definition that C would call `name`: "struct file" or "pid_t".
    std::vector<const Type*> named(std::string_view name);
    // Every enum with an enumerator that matches the glob.
    const std::vector<const Type*>& enums_with(const std::string& pattern);
    std::optional<Prototype> prototype(const std::string& function);
    const Type* type(u32 id, int depth = 0);

private:
    const Type* convert(const btf_type& raw, int depth);
    std::vector<Member> members(const btf_type& record);
    [[nodiscard]] std::vector<Enumerator> enumerators(const btf_type& raw) const;
    [[nodiscard]] const char* text(u32 offset) const;

    SharedBtf btf_;
    TypeStore store_;
    std::map<u32, const Type*> converted_;
    std::map<std::string, std::vector<const Type*>> enums_;
    std::unordered_multimap<std::string_view, u32> by_name_;
    std::unordered_map<std::string_view, u32> functions_;
};

// The running kernel's types by their C spelling. Its BTF is read only once a name needs it.
class NamedTypes {
public:
    // Gives the type that C calls by a name, or null.
    using Lookup = std::function<const Type*(const std::string&)>;

    explicit NamedTypes(Lookup without_btf = {}) : without_btf_(std::move(without_btf)) {}

    // As in "const struct stat *". Null if it is unknown or ambiguous, except that a pointer to
    // such a type is a pointer to void.
    const Type* find(std::string_view spelling);
    TypeStore& store() { return store_; }
    // Null without BTF.
    BtfTypes* btf() { return btf_->get(); }

private:
    const Type* find_base(const std::string& name);

    Lookup without_btf_;
    TypeStore store_;
    std::map<std::string, const Type*, std::less<>> found_;
    Lazy<std::unique_ptr<BtfTypes>> btf_{[] {
        SharedBtf raw = running_kernel_btf();
        return raw ? std::make_unique<BtfTypes>(std::move(raw)) : nullptr;
    }};
};

} // namespace probec
