#include "prologue/expr_compiler.h"

#include <algorithm>
#include <bit>

namespace probec {
namespace {

// The BPF ALU operation that implements `op` in one instruction, given a suitable constant operand.
std::optional<int> plain_operation(Op op) {
    switch (op) {
    case Op::Add: return BPF_ADD;
    case Op::Subtract: return BPF_SUB;
    case Op::Multiply: return BPF_MUL;
    case Op::And: return BPF_AND;
    case Op::Or: return BPF_OR;
    case Op::Xor: return BPF_XOR;
    case Op::ShiftLeft: return BPF_LSH;
    case Op::ShiftRight: return BPF_RSH;
    case Op::ShiftRightSigned: return BPF_ARSH;
    default: return std::nullopt;
    }
}

// The offset of a load in a tracepoint's record, if the verifier allows it as a direct ctx access.
std::optional<u64> field_offset(const Expr& load) {
    const Node& address = *load->operands[0];
    if (address.op != Op::Add || address.operands[0]->op != Op::Context)
        return std::nullopt;
    const auto offset = constant_of(address.operands[1]);
    return offset && std::has_single_bit(load->value) && *offset % load->value == 0 ? offset
                                                                                    : std::nullopt;
}

} // namespace

i64 ExprCompiler::spare_slot() {
    if (slots_in_use_ == slots_.size())
        slots_.push_back(out_.allocate(8));
    return slots_[slots_in_use_];
}

void ExprCompiler::compile_register(u64 number, Reg to) {
    if (trampoline_ == nullptr) {
        out_.load(to, context_register, arch_.find_register(number)->offset);
        return;
    }
    if (const TrampolineWord* word = trampoline_->word_for(number))
        out_.load(to, context_register, static_cast<i64>(word->index * 8));
    else
        out_.move(to, context_register);
    out_.forget_type(to);
}

bool ExprCompiler::compile_leaf(const Expr& tree, Reg to) {
    switch (tree->op) {
    case Op::Constant: out_.set(to, tree->value); return true;
    case Op::Address: out_.set(to, RelativeAddress{tree->base, tree->value}); return true;
    case Op::Register: compile_register(tree->value, to); return true;
    case Op::Saved:
        out_.load(to, payload_register, static_cast<i64>(saved_at_ + (tree->value * 8)));
        return true;
    case Op::Payload: out_.load(to, payload_register, static_cast<i64>(tree->value)); return true;

    case Op::Load: {
        const auto offset = field_offset(tree);
        if (offset)
            out_.load(to, context_register, static_cast<i64>(*offset), tree->value);
        return offset.has_value();
    }
    default: return false;
    }
}

void ExprCompiler::compile(const Expr& tree) {
    if (compile_leaf(tree, R0))
        return;
    switch (tree->op) {
    case Op::Context: // through a helper, since the verifier allows little arithmetic on a pointer
        out_.store(FramePointer, spare_slot(), context_register);
        out_.point(R0, FramePointer, spare_slot());
        copy(FramePointer, spare_slot(), 8, Space::Kernel);
        out_.load(R0, FramePointer, spare_slot());
        break;
    case Op::Cpu: out_.call(BPF_FUNC_get_smp_processor_id); break;
    case Op::Task: out_.call(BPF_FUNC_get_current_task); break;
    case Op::Time: out_.call(BPF_FUNC_ktime_get_ns); break;
    case Op::Fail:
        out_.set(fault_register, ~u64{0});
        out_.set(R0, 0);
        break;
    case Op::Section: look_up(Routine::Section, tree->value); break;
    case Op::ThreadPointer: look_up(Routine::ThreadPointer, 0); break;
    case Op::Kept:
        compile(tree->operands[0]);
        out_.move(R3, R0);
        out_.move(R4, context_register);
        look_up(Routine::Recall, tree->value);
        break;
    case Op::Load: compile_load(tree); break;
    case Op::Extend:
        compile(tree->operands[0]);
        out_.extend(R0, tree->value, tree->is_signed);
        break;
    case Op::Select: compile_select(*tree); break;
    default: compile_binary(*tree);
    }
}

// The routine stores a word, or fails as a read helper does.
void ExprCompiler::look_up(Routine routine, u64 id) {
    out_.clear(FramePointer, spare_slot());
    out_.point(R1, FramePointer, spare_slot());
    out_.set(R2, id);
    out_.call(routine);
    out_.compute(BPF_OR, fault_register, R0);
    out_.load(R0, FramePointer, spare_slot());
}

void ExprCompiler::copy(Reg base, i64 offset, u64 size, Space space) {
    out_.move(R3, R0);
    out_.set(R2, size);
    out_.point(R1, base, offset);
    read(space, BPF_FUNC_probe_read_kernel, BPF_FUNC_probe_read_user);
}

// An empty Rust slice has a pointer that is not valid, so nothing is read for a length of 0.
void ExprCompiler::copy_at_most(const Expr& address, const Expr& length, i64 offset, u64 most,
                                Space space) {
    compile_operands(address, length);
    out_.move(R3, R0);
    out_.move(R2, R1);
    const auto is_empty = out_.jump_if(BPF_JEQ, R2, i64{0});
    const auto fits = out_.jump_if(BPF_JLT, R2, static_cast<i64>(most));
    out_.set(R2, most);
    out_.land(fits);
    out_.point(R1, payload_register, offset);
    read(space, BPF_FUNC_probe_read_kernel, BPF_FUNC_probe_read_user);
    out_.land(is_empty);
}

void ExprCompiler::read(Space space, bpf_func_id in_kernel, bpf_func_id in_user) {
    const i64 tag_bits = 63 - i64{arch_.kernel.kernel_address_bit};
    // The processor ignores a user pointer's tag, but the helpers refuse one.
    const auto read_user = [&] {
        if (tag_bits != 0) {
            out_.compute(BPF_LSH, R3, tag_bits);
            out_.compute(BPF_RSH, R3, tag_bits);
        }
        out_.call(in_user);
    };
    if (space == Space::User) {
        read_user();
    } else if (space == Space::Kernel) {
        out_.call(in_kernel);
    } else {
        if (tag_bits != 0) {
            out_.move(R4, R3);
            out_.compute(BPF_LSH, R4, tag_bits);
        }
        const auto to_kernel = out_.jump_if(BPF_JSLT, tag_bits != 0 ? R4 : R3, i64{0});
        read_user();
        const auto to_end = out_.jump();
        out_.land(to_kernel);
        out_.call(in_kernel);
        out_.land(to_end);
    }
    out_.compute(BPF_OR, fault_register, R0);
}

void ExprCompiler::read_to_stack(const Expr& address, u64 size, Space space, i64 to) {
    out_.set(fault_register, 0);
    compile(address);
    copy(FramePointer, to, size, space);
    out_.compute(BPF_ARSH, fault_register, 63);
}

// A window may cross into an unmapped page, so after a fault each load is retried alone. The
// verifier walks the retry path first, and its state there covers the other path's, so the second
// path is pruned where they join.
void ExprCompiler::share(const Window& window) {
    const u64 size = window.span.end - window.span.begin;
    const u64 lead = window.span.begin % 8;
    const i64 start = out_.allocate(lead + size + window.loads.size()) + static_cast<i64>(lead);
    read_to_stack(expr::plus(window.base, window.span.begin), size, window.space, start);
    std::vector<Shared> added;
    for (const Expr& load : window.loads) {
        added.push_back({load, start + static_cast<i64>(distance_of(load) - window.span.begin),
                         start + static_cast<i64>(size + added.size())});
        out_.store(FramePointer, added.back().fault_at, fault_register, 1);
    }
    if (added.size() > 1) {
        const auto whole = out_.jump_if(BPF_JEQ, fault_register, i64{0});
        for (const Shared& one : added) {
            read_to_stack(one.load->operands[0], one.load->value, window.space, one.value_at);
            out_.store(FramePointer, one.fault_at, fault_register, 1);
        }
        out_.land(whole);
    }
    shared_.insert(shared_.end(), added.begin(), added.end());
}

void ExprCompiler::leave_frame() {
    shared_.clear();
    slots_.clear();
}

bool ExprCompiler::can_follow(const Expr& load) const {
    constexpr u64 longest_offset = 0x7fff;
    if (trampoline_ == nullptr || !trampoline_->follows_pointers || load->op != Op::Load ||
        load->space != Space::Kernel || !std::has_single_bit(load->value))
        return false;
    const auto [base, offset] = base_and_offset(load);
    const TrampolineWord* word =
        base->op == Op::Register ? trampoline_->word_for(base->value) : nullptr;
    return offset <= longest_offset &&
           (word != nullptr ? word->points_to_struct : base->value == 8 && can_follow(base));
}

void ExprCompiler::follow(const Expr& tree) {
    if (tree->op == Op::Register) {
        out_.load(R0, context_register,
                  static_cast<i64>(trampoline_->word_for(tree->value)->index * 8));
        return;
    }
    const auto [base, offset] = base_and_offset(tree);
    follow(base);
    out_.load(R0, R0, static_cast<i64>(offset), tree->value);
}

// The JIT makes a plain load through a typed pointer give 0 if it faults, and so do all loads after
// it. Any other result is right, and for a 0 the helpers tell whether it was a fault.
void ExprCompiler::compile_load(const Expr& load) {
    constexpr size_t most_branches = 8; // each may double the verifier's work
    if (followed_ >= most_branches || !can_follow(load)) {
        load_by_helper(load);
        return;
    }
    follow(load);
    out_.forget_type(R0);
    const auto is_right = out_.jump_if(BPF_JNE, R0, i64{0});
    const size_t before = std::exchange(followed_, most_branches);
    load_by_helper(load);
    followed_ = before + 1;
    out_.land(is_right);
}

// Reads no more than the value's own bytes: a wider read could cross into an unmapped page.
void ExprCompiler::load_by_helper(const Expr& load) {
    const Node& node = *load;
    if (const auto known =
            std::ranges::find_if(shared_, [&](const Shared& one) { return equal(one.load, load); });
        known != shared_.end()) {
        out_.load(R0, FramePointer, known->fault_at, 1);
        out_.compute(BPF_LSH, R0, 56);
        out_.compute(BPF_OR, fault_register, R0);
        out_.load(R0, FramePointer, known->value_at, node.value);
        return;
    }
    compile(node.operands[0]);
    const i64 slot = spare_slot();
    const bool whole = std::has_single_bit(node.value);
    if (!whole)
        out_.clear(FramePointer, slot);
    copy(FramePointer, slot, node.value, node.space);
    out_.load(R0, FramePointer, slot, whole ? node.value : 8);
}

void ExprCompiler::compile_select(const Node& node) {
    compile(node.operands[0]);
    const auto to_otherwise = out_.jump_if(BPF_JEQ, R0, i64{0});
    compile(node.operands[1]);
    const auto to_end = out_.jump();
    out_.land(to_otherwise);
    compile(node.operands[2]);
    out_.land(to_end);
}

// Leaves `left` in R0 and `right` in R1.
void ExprCompiler::compile_operands(const Expr& left, const Expr& right) {
    const bool left_first = left->weight >= right->weight;
    compile(left_first ? left : right);
    if (left_first && compile_leaf(right, R1))
        return;
    const i64 slot = spare_slot();
    out_.store(FramePointer, slot, R0);
    slots_in_use_++;
    compile(left_first ? right : left);
    slots_in_use_--;
    if (left_first)
        out_.move(R1, R0);
    out_.load(left_first ? R0 : R1, FramePointer, slot);
}

void ExprCompiler::compile_binary(const Node& node) {
    const auto operation = plain_operation(node.op);
    const auto right = constant_of(node.operands[1]);
    if (operation && right && fits_immediate(*right)) {
        compile(node.operands[0]);
        out_.compute(*operation, R0, static_cast<i64>(*right));
        return;
    }
    compile_operands(node.operands[0], node.operands[1]);
    switch (node.op) {
    case Op::Equal: compare(BPF_JEQ); break;
    case Op::NotEqual: compare(BPF_JNE); break;
    case Op::LessSigned: compare(BPF_JSLT); break;
    case Op::LessUnsigned: compare(BPF_JLT); break;
    case Op::ShiftLeft: shift(BPF_LSH); break;
    case Op::ShiftRight: shift(BPF_RSH); break;
    case Op::ShiftRightSigned: shift(BPF_ARSH); break;
    default:
        if (operation)
            out_.compute(*operation, R0, R1);
        else
            divide(node.op, right.value_or(0) == 0);
    }
}

void ExprCompiler::compare(int comparison) {
    out_.move(R2, R0);
    out_.set(R0, 1);
    const auto holds = out_.jump_if(comparison, R2, R1);
    out_.set(R0, 0);
    out_.land(holds);
}

void ExprCompiler::divide(Op op, bool may_be_zero) {
    if (may_be_zero) {
        const auto nonzero = out_.jump_if(BPF_JNE, R1, i64{0});
        out_.set(fault_register, ~u64{0});
        out_.land(nonzero);
    }
    if (op != Op::DivideSigned) {
        out_.compute(op == Op::DivideUnsigned ? BPF_DIV : BPF_MOD, R0, R1);
        return;
    }
    // BPF has no signed division before Linux 6.6. With s = x >> 63, (x ^ s) - s is |x|.
    const auto apply_sign = [&](Reg value, Reg sign) {
        out_.compute(BPF_XOR, value, sign);
        out_.compute(BPF_SUB, value, sign);
    };
    for (const auto& [value, sign] : {std::pair(R0, R2), std::pair(R1, R3)}) {
        out_.move(sign, value);
        out_.compute(BPF_ARSH, sign, 63);
        apply_sign(value, sign);
    }
    out_.compute(BPF_DIV, R0, R1);
    out_.compute(BPF_XOR, R2, R3);
    apply_sign(R0, R2);
}

// BPF takes a shift count modulo 64, so a count of 64 or more is done as shifts by 63 and by 1.
void ExprCompiler::shift(int operation) {
    const auto in_range = out_.jump_if(BPF_JLT, R1, 64);
    out_.compute(operation, R0, 63);
    out_.set(R1, 1);
    out_.land(in_range);
    out_.compute(operation, R0, R1);
}

} // namespace probec
