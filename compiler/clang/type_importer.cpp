#include "compiler/clang/type_importer.h"

#include "compiler/clang/bundle.h"

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/Attr.h>
#include <clang/AST/RecordLayout.h>
#include <clang/Basic/SourceManager.h>

namespace probec {
namespace {

constexpr llvm::StringRef padding_prefix = "probec_padding_";

struct Extent {
    u64 offset = 0; // both in bits
    u64 size = 0;
    bool operator==(const Extent&) const = default;
};
using Extents = std::multimap<std::string, Extent>;

void add_extents(const Type& record, u64 base, Extents& all) {
    for (const Member& member : *record.members)
        if (member.name.empty())
            add_extents(*member.type, base + member.bit_offset, all);
        else
            all.emplace(member.name,
                        Extent{base + member.bit_offset,
                               member.bit_size != 0 ? member.bit_size : member.type->size * 8});
}

void add_extents(const clang::RecordDecl& record, u64 base, Extents& all) {
    const clang::ASTContext& ast = record.getASTContext();
    for (const clang::FieldDecl* field : record.fields()) {
        const u64 offset = base + ast.getFieldOffset(field);
        if (field->isAnonymousStructOrUnion())
            add_extents(*field->getType()->getAsRecordDecl(), offset, all);
        else if (field->getIdentifier() != nullptr && !field->getName().starts_with(padding_prefix))
            all.emplace(
                field->getName(),
                Extent{offset, field->isBitField()
                                   ? field->getBitWidth()->EvaluateKnownConstInt(ast).getZExtValue()
                                   : ast.getTypeSize(field->getType())});
    }
}

std::string extent_text(const Extent& extent) {
    const bool in_bytes = extent.offset % 8 == 0 && extent.size % 8 == 0;
    return in_bytes ? std::to_string(extent.size / 8) + " bytes at offset " +
                          std::to_string(extent.offset / 8)
                    : std::to_string(extent.size) + " bits at bit " + std::to_string(extent.offset);
}

} // namespace

clang::QualType type_of(const clang::TypeDecl& declaration) {
    return declaration.getASTContext().getTypeDeclType(&declaration);
}

// The file-scope declaration of that name and kind, or null.
template <typename Declaration>
Declaration* TypeImporter::declared(llvm::StringRef name) const {
    for (clang::NamedDecl* candidate : sema_.IdResolver.decls(&ast_.Idents.get(name)))
        if (auto* found = llvm::dyn_cast<Declaration>(candidate);
            found != nullptr && found->isDefinedOutsideFunctionOrMethod())
            return found;
    return nullptr;
}

clang::QualType TypeImporter::import_integer(const Type& type) {
    if (type.is_character && type.is_signed == ast_.CharTy->isSignedIntegerType())
        return ast_.CharTy;
    if (type.is_long_long)
        return type.is_signed ? ast_.LongLongTy : ast_.UnsignedLongLongTy;
    const clang::QualType found =
        ast_.getIntTypeForBitwidth(static_cast<unsigned>(type.size * 8), type.is_signed ? 1 : 0);
    return found.isNull() ? ast_.VoidTy : found;
}

clang::QualType TypeImporter::import(const Type& type) {
    llvm::StringRef name = type.name;
    while (name.consume_front("const ") || name.consume_front("volatile ")) {
    }
    // A typedef is needed for a struct without a tag, such as atomic_t, to be the header's type.
    if (const auto* alias =
            type.is_record() && type.tag.empty() ? declared<clang::TypedefNameDecl>(name) : nullptr)
        if (const clang::RecordDecl* record = alias->getUnderlyingType()->getAsRecordDecl()) {
            origins_[record->getCanonicalDecl()] = &type;
            return type_of(*alias);
        }
    switch (type.kind) {
    case Type::Kind::Bool: return ast_.BoolTy;
    case Type::Kind::Enum:
    case Type::Kind::Integer: return import_integer(type);
    case Type::Kind::Float:
        return type.size == 4 ? ast_.FloatTy : type.size == 8 ? ast_.DoubleTy : ast_.VoidTy;
    case Type::Kind::Pointer: return ast_.getPointerType(import(*type.target));
    case Type::Kind::Code: return ast_.getFunctionNoProtoType(ast_.LongTy);
    case Type::Kind::Struct:
    case Type::Kind::Union: return type_of(*import_record(type));
    case Type::Kind::Array:
        if (const clang::QualType element = import_complete(*type.target); !element->isVoidType())
            return ast_.getConstantArrayType(element, llvm::APInt(64, type.count), nullptr,
                                             clang::ArraySizeModifier::Normal, 0);
        break;
    case Type::Kind::Void: break;
    }
    return ast_.VoidTy;
}

// void if the type has no definition.
clang::QualType TypeImporter::import_complete(const Type& type) {
    const clang::QualType made = import(type);
    if (clang::RecordDecl* record = made->getAsRecordDecl())
        complete(*record);
    return made->isIncompleteType() || made->isFunctionType() ? ast_.VoidTy : made;
}

clang::RecordDecl* TypeImporter::import_record(const Type& type) {
    const bool is_union = type.kind == Type::Kind::Union;
    clang::RecordDecl*& record = type.tag.empty() ? untagged_[&type] : by_tag_[type.tag];
    if (record == nullptr && !type.tag.empty())
        record = declared<clang::RecordDecl>(type.tag);
    if (record == nullptr) {
        record = clang::RecordDecl::Create(
            ast_, is_union ? clang::TagTypeKind::Union : clang::TagTypeKind::Struct,
            ast_.getTranslationUnitDecl(), {}, {},
            type.tag.empty() ? nullptr : &ast_.Idents.get(type.tag));
        record->setHasExternalLexicalStorage();
    }
    if (const Type*& origin = origins_[record->getCanonicalDecl()];
        origin == nullptr || origin->only_declared)
        origin = &type;
    return record;
}

// The debug info's definition of `record`, or null.
const Type* TypeImporter::described(const clang::RecordDecl& record) {
    const auto origin = origins_.find(record.getCanonicalDecl());
    if (origin != origins_.end() && !origin->second->only_declared)
        return origin->second;
    const Type* found =
        record.getIdentifier() != nullptr
            ? scope_.find((record.getKindName() + " " + record.getName()).str()).type
            : nullptr;
    return found != nullptr && !found->only_declared ? found : nullptr;
}

void TypeImporter::add_field(clang::RecordDecl& record, std::string_view name, clang::QualType type,
                             u64 bits) {
    clang::Expr* width = nullptr;
    if (bits != 0)
        width = clang::ConstantExpr::Create(
            ast_, clang::IntegerLiteral::Create(ast_, llvm::APInt(32, bits), ast_.IntTy, {}),
            clang::APValue(ast_.MakeIntValue(bits, ast_.IntTy)));
    auto* field = clang::FieldDecl::Create(ast_, &record, {}, {},
                                           name.empty() ? nullptr : &ast_.Idents.get(name), type,
                                           nullptr, width, false, clang::ICIS_NoInit);
    field->setAccess(clang::AS_public);
    record.addDecl(field);
    if (name.empty() && type->isRecordType())
        expose_members(record, *field);
}

// Lets the members of an anonymous struct or union be named as those of `record`.
void TypeImporter::expose_members(clang::RecordDecl& record, clang::FieldDecl& anonymous) {
    anonymous.setImplicit();
    clang::RecordDecl* inner = anonymous.getType()->getAsRecordDecl();
    if (inner->getIdentifier() == nullptr)
        inner->setAnonymousStructOrUnion(true);
    for (clang::Decl* declaration : inner->decls()) {
        auto* member = llvm::dyn_cast<clang::ValueDecl>(declaration);
        if (member == nullptr || member->getIdentifier() == nullptr ||
            member->getName().starts_with(padding_prefix))
            continue;
        std::vector<clang::NamedDecl*> chain{&anonymous};
        if (const auto* indirect = llvm::dyn_cast<clang::IndirectFieldDecl>(member))
            chain.insert(chain.end(), indirect->chain_begin(), indirect->chain_end());
        else
            chain.push_back(member);
        auto** kept = new (ast_) clang::NamedDecl*[chain.size()];
        llvm::copy(chain, kept);
        auto* exposed = clang::IndirectFieldDecl::Create(ast_, &record, {}, member->getIdentifier(),
                                                         member->getType(), {kept, chain.size()});
        exposed->setAccess(clang::AS_public);
        exposed->setImplicit();
        record.addDecl(exposed);
    }
}

// `from` and `to` are in bits.
void TypeImporter::add_padding(clang::RecordDecl& record, u64 from, u64 to) {
    if (const u64 bits = std::min(-from % 8, to - from); bits != 0) {
        add_field(record, "", ast_.UnsignedCharTy, bits);
        from += bits;
    }
    if (const u64 bytes = (to - from) / 8; bytes != 0)
        add_field(record, padding_prefix.str() + std::to_string(from / 8),
                  ast_.getConstantArrayType(ast_.CharTy, llvm::APInt(64, bytes), nullptr,
                                            clang::ArraySizeModifier::Normal, 0),
                  0);
    if (const u64 bits = (to - from) % 8; bits != 0)
        add_field(record, "", ast_.UnsignedCharTy, bits);
}

// The struct is packed and has explicit padding, so that Clang puts each member where it is.
void TypeImporter::complete(clang::RecordDecl& record) {
    const Type* type =
        record.getDefinition() == nullptr && !record.isBeingDefined() ? described(record) : nullptr;
    if (type == nullptr)
        return;
    origins_[record.getCanonicalDecl()] = type;
    for (clang::TagDecl* declaration : record.redecls())
        declaration->setHasExternalLexicalStorage(false);
    record.startDefinition();
    record.addAttr(clang::PackedAttr::CreateImplicit(ast_));
    u64 end = 0;
    for (const Member& member : scope_.members(*type)) {
        const clang::QualType own = import_complete(*member.type);
        const bool fits = record.isUnion() ? member.bit_offset == 0 : member.bit_offset >= end;
        if (own->isVoidType() || !fits || (member.name.empty() && !own->isRecordType()))
            continue;
        add_padding(record, end, member.bit_offset);
        add_field(record, member.name, own, member.bit_size);
        if (!record.isUnion())
            end = member.bit_offset +
                  (member.bit_size != 0 ? member.bit_size : ast_.getTypeSize(own));
    }
    add_padding(record, end, std::max(end, type->size * 8));
    record.completeDefinition();
    sema_.getASTConsumer().HandleTagDeclDefinition(&record);
}

std::string TypeImporter::mismatch(const clang::RecordDecl& record) {
    // A struct of the script's own may share its tag with an unrelated one of the kernel's.
    const clang::SourceManager& sources = sema_.getSourceManager();
    const clang::SourceLocation place = sources.getExpansionLoc(record.getLocation());
    const bool is_claimed =
        origins_.contains(record.getCanonicalDecl()) ||
        (record.hasAttr<clang::PackedAttr>() &&
         record.getAttr<clang::PackedAttr>()->isImplicit()) ||
        (sources.isInSystemHeader(place) &&
         !sources.getFilename(place).starts_with(bundle + std::string("standins/")));
    const Type* type = is_claimed && !record.isInvalidDecl() ? described(record) : nullptr;
    if (type == nullptr)
        return "";
    Extents compiled;
    Extents real;
    add_extents(record, 0, compiled);
    add_extents(*type, 0, real);
    for (const auto& [name, extent] : compiled) {
        const auto [first, last] = real.equal_range(name);
        if (first == last && extent.size != 0)
            return "it has no member '" + name + "' there";
        if (first != last && std::none_of(first, last, [&, &own = extent](const auto& other) {
                return other.second == own;
            }))
            return "'" + name + "' is " + extent_text(extent) + " here, and " +
                   extent_text(first->second) + " there";
    }
    const u64 size = ast_.getTypeSize(type_of(record)) / 8;
    return size == type->size ? ""
                              : "it has " + std::to_string(size) + " bytes here, and " +
                                    std::to_string(type->size) + " there";
}

} // namespace probec
