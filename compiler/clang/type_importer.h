// Gives Clang the types of the traced code.
//
// A type that the script's headers define is used as it is, since their inline functions need it,
// and its layout is checked. Any other is built from the debug info. A struct gets its members only
// when Clang needs them, because following all pointers from one would import thousands.
#pragma once

#include "common/model/point_scope.h"

#include <clang/Sema/Sema.h>

namespace probec {

class TypeImporter {
public:
    TypeImporter(clang::Sema& sema, PointScope& scope)
        : sema_(sema), ast_(sema.getASTContext()), scope_(scope) {}

    clang::QualType import(const Type& type);
    clang::RecordDecl* import_record(const Type& type);
    // Gives a struct that is only declared its members, if the debug info has them.
    void complete(clang::RecordDecl& record);

    // How the layout of `record` differs from the debug info's, or "".
    std::string mismatch(const clang::RecordDecl& record);

private:
    template <typename Declaration>
    Declaration* declared(llvm::StringRef name) const;
    clang::QualType import_integer(const Type& type);
    clang::QualType import_complete(const Type& type);
    const Type* described(const clang::RecordDecl& record);
    void add_field(clang::RecordDecl& record, std::string_view name, clang::QualType type,
                   u64 bits);
    void add_padding(clang::RecordDecl& record, u64 from, u64 to);
    void expose_members(clang::RecordDecl& record, clang::FieldDecl& anonymous);

    clang::Sema& sema_;
    clang::ASTContext& ast_;
    PointScope& scope_;
    std::map<std::string, clang::RecordDecl*> by_tag_;
    std::map<const Type*, clang::RecordDecl*> untagged_;
    std::map<const clang::Decl*, const Type*> origins_; // by canonical declaration
};

clang::QualType type_of(const clang::TypeDecl& declaration);

} // namespace probec
