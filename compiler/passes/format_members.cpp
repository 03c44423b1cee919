// printk follows a dentry, file or block device to print its name. Here that becomes ordinary loads
// before the call, whose argument is replaced by what they find.

#include "common/model/format.h"
#include "compiler/passes/probe.h"
#include "compiler/passes/services.h"

#include <llvm/Analysis/ValueTracking.h>

namespace probec {
namespace {

class MemberLoader {
public:
    MemberLoader(llvm::CallInst& call, PointScope& scope) : builder_(&call), scope_(scope) {}

    // The names of up to `depth` components, from the last one upwards.
    void add_path(llvm::Value* object, const Conversion& conversion,
                  std::vector<llvm::Value*>& values) {
        llvm::Value* dentry = object;
        if (conversion.letters[1] == 'D')
            dentry = load_pointer(object, "struct file", {"f_path", "dentry"});
        llvm::Value* is_past_root = builder_.getFalse();
        for (size_t level = 0; level < conversion.path_depth(); level++) {
            llvm::Value* name = load_pointer(dentry, "struct dentry", {"d_name", "name"});
            llvm::Value* parent = load_pointer(dentry, "struct dentry", {"d_parent"});
            llvm::Value* is_root = builder_.CreateICmpEQ(parent, dentry);
            values.push_back(
                level == 0
                    ? builder_.CreateSelect(builder_.CreateIsNull(object), object, name)
                    : builder_.CreateSelect(
                          is_past_root, marker(PROBEC_STRING_ABSENT),
                          builder_.CreateSelect(is_root, marker(PROBEC_STRING_EMPTY), name)));
            is_past_root = is_root;
            dentry = parent;
        }
    }

    // The disk's name, and the partition's number.
    void add_block_device(llvm::Value* device, std::vector<llvm::Value*>& values) {
        llvm::Value* disk = load_pointer(device, "struct block_device", {"bd_disk"});
        values.push_back(address(disk, "struct gendisk", {"disk_name"}));
        // Newer kernels keep the number in the low byte of the flags.
        const Type* type = scope_.find("struct block_device").type;
        const char* member =
            type != nullptr && member_of(*type, "bd_partno") ? "bd_partno" : "__bd_flags";
        values.push_back(builder_.CreateZExt(
            builder_.CreateLoad(builder_.getInt8Ty(),
                                address(device, "struct block_device", {member})),
            builder_.getInt64Ty()));
    }

    std::string missing; // a type that the debug info lacks

private:
    static std::optional<Member> member_of(const Type& record, std::string_view name) {
        for (const Member& member : *record.members) {
            auto found = member.name.empty() ? member_of(*member.type, name) : std::nullopt;
            if (member.name == name)
                return member;
            if (found) {
                found->bit_offset += member.bit_offset;
                return found;
            }
        }
        return std::nullopt;
    }

    llvm::Value* address(llvm::Value* object, const std::string& record,
                         std::initializer_list<const char*> path) {
        const Type* type = scope_.find(record).type;
        u64 bit_offset = 0;
        for (const char* name : path) {
            const auto member = type != nullptr ? member_of(*type, name) : std::nullopt;
            type = member ? member->type : nullptr;
            bit_offset += member ? member->bit_offset : 0;
        }
        if (type == nullptr)
            missing = record;
        return builder_.CreateConstGEP1_64(builder_.getInt8Ty(), object, bit_offset / 8);
    }

    llvm::Value* load_pointer(llvm::Value* object, const std::string& record,
                              std::initializer_list<const char*> path) {
        return builder_.CreateLoad(builder_.getPtrTy(), address(object, record, path));
    }

    llvm::Value* marker(u64 value) {
        return builder_.CreateIntToPtr(builder_.getInt64(value), builder_.getPtrTy());
    }

    llvm::IRBuilder<> builder_;
    PointScope& scope_;
};

void follow_members(llvm::CallInst& call, std::string_view format, PointScope& scope) {
    MemberLoader loader(call, scope);
    std::vector<llvm::Value*> values{call.getArgOperand(0)};
    unsigned next = 1;
    for (const Conversion& conversion : conversions_of(format))
        for (size_t left = conversion.arguments(); left != 0 && next < call.arg_size(); left--) {
            llvm::Value* value = call.getArgOperand(next++);
            if (left != 1 || !conversion.follows_members())
                values.push_back(value);
            else if (!value->getType()->isPointerTy())
                return refuse(call, "%" + std::string(conversion.letters) + " needs a pointer");
            else if (conversion.path_depth() != 0)
                loader.add_path(value, conversion, values);
            else
                loader.add_block_device(value, values);
        }
    if (!loader.missing.empty())
        return refuse(call,
                      "this format needs '" + loader.missing +
                          "', which the debug info does not describe; print the name with %s");
    llvm::CallInst* made = llvm::IRBuilder<>(&call).CreateCall(call.getFunctionType(),
                                                               call.getCalledOperand(), values);
    call.replaceAllUsesWith(made);
    call.eraseFromParent();
}

} // namespace

void follow_format_members(llvm::Function& handler, PointScope& scope) {
    for (llvm::Instruction* instruction : instructions_of(handler))
        if (const auto format = format_of(*instruction);
            format &&
            llvm::any_of(conversions_of(*format), std::mem_fn(&Conversion::follows_members)))
            follow_members(llvm::cast<llvm::CallInst>(*instruction), *format, scope);
}

} // namespace probec
