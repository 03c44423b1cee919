#pragma once

#include "common/model/type.h"

#include <deque>

namespace probec {

// Owns types, which point at each other.
class TypeStore {
public:
    const Type* add(Type type) { return &types_.emplace_back(std::move(type)); }
    const Type* integer(u64 size, bool is_signed);
    const Type* raw_word();
    const Type* pointer_to(const Type* target);
    const Type* array_of(const Type* element, u64 count);
    const Type* renamed(const Type* type, std::string name);
    const Type* qualified(const Type* type, std::string_view qualifier);
    // The type for "void" or an integer name such as "unsigned long" or "u32". Null for any other.
    const Type* built_in(std::string_view name);

private:
    std::deque<Type> types_;
};

// find_members also looks in anonymous members and base classes. Several results mean ambiguity.
struct FoundMember {
    Member member;
    std::string_view owner; // the tag of the direct base class that it is in, if it is in one
};
std::vector<FoundMember> find_members(const Type& record, std::string_view name);
// Where each base class with this tag is in `record`, in bits.
std::vector<u64> base_offsets(const Type& record, std::string_view tag);
// Whether the type is a Rust enum whose cases cannot be told apart, or contains one by value.
bool holds_unknown_variants(const Type& type);
// The only member of a nested struct that is called `name`, or that a macro `name` probably stands
// for, as sk_state does for __sk_common.skc_state. `path` gets the member's full path.
std::optional<Member> find_nested_member(const Type& record, std::string_view name,
                                         std::string& path);
std::vector<std::string_view> member_names(const Type& record);
bool same_layout(const Type& a, const Type& b);

ValueTypePtr value_type_of(const Type& type);

} // namespace probec
