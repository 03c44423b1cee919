#include "prologue/prologue.h"

#include "common/model/limits.h"
#include "common/model/payload.h"
#include "prologue/condition.h"
#include "prologue/expr_compiler.h"
#include "prologue/ftrace.h"
#include "prologue/tally.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>

namespace probec {
namespace {

constexpr size_t register_arguments = 3;
// probec_claim returns a scratch buffer. The word before it is its in-use flag.
constexpr i64 claim_flag_at = -8;

size_t count_reads(const Node& tree) {
    size_t reads = tree.op == Op::Load ? 1 : 0;
    for (const Expr& operand : tree.operands)
        reads += count_reads(*operand);
    return reads;
}

class Generator {
public:
    Generator(const Site& site, const Filter& filter, const Sink& sink,
              const TrampolineContext* trampoline = nullptr)
        : site_(site), filter_(filter), sink_(sink), layout_(payload_layout(site)),
          values_(out_, *site.target->arch, layout_.saved_at, trampoline),
          scratch_size_(layout_.size),
          on_stack_(!site.at_return && !layout_.has_copies() &&
                    !std::holds_alternative<ToFtrace>(sink) &&
                    (tallies_of(sink).empty() || tallies_of(sink)[0].groups.empty()) &&
                    site.arguments.size() <= limits::handler_arguments) {}

    Code hit(const Signature* handler, const std::string& name) {
        const bool filters_last = handler != nullptr && may_filter_last(*handler);
        begin(!site_.at_return, !filters_last);
        if (site_.at_return) {
            restore();
            change_marks(Mark::Action::Nest, -1);
        } else {
            sample(to_release_);
            require_marks(to_release_);
            init_unavailable_mask();
        }
        fetch_arguments(false);
        if (!filter_.verdict.empty())
            give_verdict();
        else if (filter_.condition && !(site_.at_return && filter_.tests_on_entry))
            test(to_release_);
        if (handler != nullptr)
            call_handler(*handler);
        if (handler != nullptr && handler->result_size == 0)
            return end();
        if (filters_last)
            admit();
        if (!tallies_of(sink_).empty())
            tally();
        if (std::holds_alternative<ToFtrace>(sink_))
            need_scratch(write_to_ftrace(out_, name, site_, layout_));
        else if (const auto* ring = std::get_if<ToRingBuffer>(&sink_))
            record(*ring);
        return end();
    }

    Code fetch_only(bool on_entry) {
        out_.move(context_register, R1);
        out_.move(payload_register, R2);
        out_.move(R9, R3);
        out_.slide_addresses_by(R9);
        if (on_entry || !site_.at_return)
            init_unavailable_mask();
        fetch_here(on_entry, shared_reads(site_, on_entry));
        if (on_entry)
            fetch_saved();
        return leave();
    }

    // For a handler that gets its context and nothing else.
    Code bare_call() {
        out_.move(context_register, R1);
        if (site_.trigger.is_attached()) {
            admit();
            sample(to_exit_);
        }
        out_.move(R1, context_register);
        for (const Reg unused : {R2, R3, R4, R5})
            out_.set(unused, 0);
        out_.call(Routine::Handler);
        return leave();
    }

    Code entry() {
        std::vector<Assembler::Jump> passed_over;
        begin(true, true);
        sample(passed_over);
        require_marks(passed_over);
        init_unavailable_mask();
        fetch_arguments(true);
        if (filter_.condition && filter_.tests_on_entry)
            test(passed_over);
        fetch_saved();
        change_marks(Mark::Action::Nest, 1);
        change_marks(Mark::Action::Remember, 1);
        compute_call_key();
        out_.move(R4, R0);
        pass_payload(Routine::Save);
        if (filter_.holds_records)
            out_.call(Routine::Hold);
        if (records_entry(sink_))
            pass_payload(Routine::Announce);
        if (passed_over.empty())
            return end();
        to_release_.push_back(out_.jump());
        for (const auto jump : passed_over)
            out_.land(jump);
        compute_call_key();
        out_.move(R2, R0);
        out_.move(R1, context_register);
        out_.call(Routine::Discard);
        return end();
    }

private:
    // A handler without side effects can run before the task filter, so that the hits that it
    // rejects skip the filter's cost. Other tasks' hits then pay for the arguments instead, and one
    // read of memory costs about as much as the filter.
    [[nodiscard]] bool may_filter_last(const Signature& handler) const {
        size_t reads = 0;
        for (const Expr& tree : trees_of(site_))
            reads += count_reads(*tree);
        return (filter_.admits_most_tasks || (reads <= 1 && kept_words(site_).empty())) &&
               on_stack_ && handler.only_computes && !filter_.condition && filter_.marks.empty() &&
               !filter_.sampling;
    }

    void compute_call_key() {
        if (site_.call_key)
            out_.set(fault_register, 0);
        values_.compile(site_.call_key ? site_.call_key
                                       : expr::reg(site_.target->arch->stack_pointer));
    }

    void admit() {
        out_.call(Routine::Admit);
        to_exit_.push_back(out_.jump_if(BPF_JEQ, R0, i64{0}));
    }

    void sample(std::vector<Assembler::Jump>& otherwise) {
        if (!filter_.sampling)
            return;
        out_.set(R1, filter_.sampling->counter);
        out_.set(R2, filter_.sampling->period);
        out_.call(Routine::Sample);
        otherwise.push_back(out_.jump_if(BPF_JEQ, R0, i64{0}));
    }

    // A token or a module's section that is not there means no. Unreadable memory leaves it open.
    void test_guard() {
        const Expr& guard = site_.guard;
        out_.set(fault_register, 0);
        values_.compile(guard);
        if (uses(guard, Op::Load) && !uses(guard, Op::Kept) && !uses(guard, Op::Section)) {
            const auto decided = out_.jump_if(BPF_JSGE, fault_register, i64{0});
            admit();
            out_.call(Routine::Undecided);
            out_.land(decided);
        }
        to_exit_.push_back(out_.jump_if(BPF_JEQ, R0, i64{0}));
        to_exit_.push_back(out_.jump_if(BPF_JSLT, fault_register, i64{0}));
    }

    // The guard comes first, since it may have a token to take whether or not the task is traced.
    void begin(bool is_at_own_address, bool filters) {
        out_.move(context_register, R1);
        if (site_.guard && is_at_own_address)
            test_guard();
        if (filters)
            admit();
        if (on_stack_) {
            out_.point(payload_register, FramePointer, out_.allocate(layout_.size));
            return;
        }
        out_.call(Routine::Claim);
        to_exit_.push_back(out_.jump_if(BPF_JEQ, R0, i64{0}));
        out_.move(payload_register, R0);
    }

    Code end() {
        for (const auto jump : to_release_)
            out_.land(jump);
        if (!on_stack_) {
            // arm64 could let a plain store free the slot before the payload has been read.
            out_.set(R0, 0);
            out_.exchange(payload_register, claim_flag_at, R0);
        }
        Code code = leave();
        code.scratch_size = scratch_size_;
        return code;
    }

    // A tracepoint program returns 1, since 0 would drop the sample for other perf events too.
    Code leave() {
        for (const auto jump : to_exit_)
            out_.land(jump);
        out_.set(R0, site_.trigger.is_tracepoint() ? 1 : 0);
        out_.exit();
        if (ahead_) {
            out_.begin_function(ahead_->call);
            values_.leave_frame();
            out_.move(context_register, R1);
            out_.move(payload_register, R2);
            fetch_here(ahead_->on_entry, ahead_->windows);
            out_.set(R0, 0);
            out_.exit();
        }
        return out_.finish();
    }

    void evaluate_condition() {
        out_.set(fault_register, 0);
        std::vector<Diagnostic> reported_earlier;
        values_.compile(compile_condition(*filter_.condition, site_, layout_, reported_earlier));
        const auto decided = out_.jump_if(BPF_JSGE, fault_register, i64{0});
        out_.call(Routine::Undecided);
        out_.land(decided);
    }

    void test(std::vector<Assembler::Jump>& otherwise) {
        evaluate_condition();
        otherwise.push_back(out_.jump_if(BPF_JEQ, R0, i64{0}));
    }

    void give_verdict() {
        if (filter_.condition)
            evaluate_condition();
        else
            out_.set(R0, 1);
        store(layout_.word_at(argument_index(site_, filter_.verdict)), R0);
        if (!filter_.holds_records)
            return;
        out_.move(R1, R0);
        out_.call(Routine::Release);
        to_release_.push_back(out_.jump_if(BPF_JEQ, R0, i64{0}));
    }

    void record(const ToRingBuffer& ring) {
        if (!ring.awaited.empty())
            out_.load(R4, payload_register,
                      static_cast<i64>(layout_.word_at(argument_index(site_, ring.awaited))));
        pass_payload(ring.awaited.empty() ? Routine::Record : Routine::Await);
    }

    // Runs before the arguments are fetched, so that a dropped hit avoids most of the cost.
    void require_marks(std::vector<Assembler::Jump>& otherwise) {
        constexpr i64 all = std::numeric_limits<i32>::min();
        for (const Mark& mark : filter_.marks) {
            if (mark.action != Mark::Action::Require && mark.action != Mark::Action::Forget)
                continue;
            out_.set(fault_register, 0);
            values_.compile(std::get<Expr>(
                site_.arguments[argument_index(site_, mark.argument)].location.value()));
            out_.move(R1, R0);
            out_.set(R2, static_cast<u64>(mark.action == Mark::Action::Forget ? all : 0));
            out_.call(Routine::Mark);
            otherwise.push_back(out_.jump_if(BPF_JEQ, R0, i64{0}));
        }
    }

    void change_marks(Mark::Action action, i64 change) {
        for (const Mark& mark : filter_.marks) {
            if (mark.action != action)
                continue;
            out_.load(R1, payload_register,
                      static_cast<i64>(layout_.word_at(argument_index(site_, mark.argument))));
            const auto is_null = out_.jump_if(BPF_JEQ, R1, i64{0});
            out_.set(R2, static_cast<u64>(change));
            out_.call(Routine::Mark);
            out_.land(is_null);
        }
    }

    void tally() {
        const i64 key_at = on_stack_ ? out_.allocate(16) : static_cast<i64>(layout_.size);
        for (const Tally& one : tallies_of(sink_)) {
            add_to_tally(out_, one, static_cast<size_t>(&one - tallies_of(sink_).data()), site_,
                         layout_, on_stack_ ? FramePointer : payload_register, key_at);
            if (!on_stack_)
                need_scratch(layout_.size + key_size(one, site_));
        }
    }

    void need_scratch(u64 size) { scratch_size_ = std::max(scratch_size_, size); }

    void pass_payload(Routine routine) {
        out_.move(R1, context_register);
        out_.move(R2, payload_register);
        out_.set(R3, layout_.size);
        out_.call(routine);
    }

    void restore() {
        compute_call_key();
        out_.move(R4, R0);
        pass_payload(Routine::Restore);
        // A call that was filtered out on entry looks like a missed entry, so with such a filter
        // only paired returns are kept.
        const bool passes_over = (filter_.condition && filter_.tests_on_entry) ||
                                 !filter_.marks.empty() || filter_.sampling;
        if (passes_over || std::ranges::none_of(site_.exits, &Exit::is_own)) {
            to_release_.push_back(out_.jump_if(BPF_JNE, R0, i64{PROBEC_PAIRED}));
            return;
        }
        to_release_.push_back(out_.jump_if(BPF_JEQ, R0, i64{PROBEC_NO_CALL}));
        const auto is_paired = out_.jump_if(BPF_JEQ, R0, i64{PROBEC_PAIRED});
        do_without_entry();
        out_.land(is_paired);
    }

    void do_without_entry() {
        constexpr u64 never_mapped = u64{0x5555} << 48;
        zero(0, layout_.size);
        init_unavailable_mask(true);
        out_.set(R0, never_mapped);
        for (size_t i = 0; i < site_.saved.size(); i++)
            store(layout_.saved_at + (i * 8), R0);
    }

    static bool needs_entry(const Argument& argument) {
        return argument.on_entry ||
               (argument.location &&
                std::ranges::any_of(trees_of(*argument.location),
                                    [](const Expr& tree) { return uses(tree, Op::Saved); }));
    }

    void init_unavailable_mask(bool lacks_entry = false) {
        std::vector<u64> mask(layout_.words_at / 8);
        for (size_t i = 0; i < site_.arguments.size(); i++)
            if (!site_.arguments[i].location || (lacks_entry && needs_entry(site_.arguments[i])))
                mask[i / 64] |= u64{1} << (i % 64);
        for (size_t word = 0; word < mask.size(); word++) {
            out_.set(R0, mask[word]);
            store(word * 8, R0);
        }
    }

    // Shared reads go in a BPF subprogram, so that their stack space is free again for the handler.
    void fetch_arguments(bool on_entry) {
        std::vector<Window> windows = shared_reads(site_, on_entry);
        std::erase_if(windows, [&](const Window& one) { return values_.can_follow(one.loads[0]); });
        if (windows.empty()) {
            fetch_here(on_entry, {});
            return;
        }
        out_.move(R1, context_register);
        out_.move(R2, payload_register);
        ahead_ = {out_.call_ahead(), on_entry, std::move(windows)};
    }

    void fetch_here(bool on_entry, const std::vector<Window>& windows) {
        for (const Window& window : windows)
            values_.share(window);
        for (size_t i = 0; i < site_.arguments.size(); i++)
            if (site_.arguments[i].on_entry == on_entry)
                fetch(i);
    }

    void fetch_saved() {
        for (size_t i = 0; i < site_.saved.size(); i++)
            fetch_word(site_.saved[i], layout_.saved_at + (i * 8));
    }

    void fetch(size_t index) {
        const Argument& argument = site_.arguments[index];
        if (argument.type->is_copied()) {
            fetch_copy(index);
        } else if (!argument.location) {
            out_.clear(payload_register, static_cast<i64>(layout_.word_at(index)));
        } else {
            const Expr& value = std::get<Expr>(*argument.location);
            fetch_word(value, layout_.word_at(index));
            if (value->can_fail)
                set_unavailable_on_fault(index);
        }
    }

    // Leaves the fault register at all ones after a failure, and at zero otherwise.
    void fetch_word(const Expr& value, u64 offset) {
        if (value->can_fail)
            out_.set(fault_register, 0);
        values_.compile(value);
        if (value->can_fail) {
            out_.compute(BPF_ARSH, fault_register, 63);
            out_.compute(BPF_OR, R0, fault_register);
            out_.compute(BPF_XOR, R0, fault_register);
        }
        store(offset, R0);
    }

    void set_unavailable_on_fault(size_t index) {
        const u64 word = index / 64 * 8;
        out_.set(R0, u64{1} << (index % 64));
        out_.compute(BPF_AND, R0, fault_register);
        out_.load(R1, payload_register, static_cast<i64>(word));
        out_.compute(BPF_OR, R0, R1);
        store(word, R0);
    }

    void fetch_copy(size_t index) {
        const Argument& argument = site_.arguments[index];
        const u64 at = layout_.copy_at[index];
        // Zero the buffer first, so that a string has no stale bytes after its NUL and can be a map
        // key.
        zero(at, argument.type->size);
        if (!argument.location)
            return;
        out_.set(fault_register, 0);
        if (const auto* string = std::get_if<StringAt>(&*argument.location))
            copy_string(*string, at, argument.type->size);
        else if (std::holds_alternative<TaskName>(*argument.location))
            call_on_buffer(BPF_FUNC_get_current_comm, at, argument.type->size);
        else
            for (const Chunk& chunk : std::get<std::vector<Chunk>>(*argument.location))
                copy_chunk(chunk, at + chunk.offset);
        out_.compute(BPF_ARSH, fault_register, 63);
        set_unavailable_on_fault(index);
        const auto whole = out_.jump_if(BPF_JEQ, fault_register, i64{0});
        zero(at, argument.type->size);
        out_.land(whole);
    }

    // BPF has no memset helper, but a bpf_probe_read_kernel() from NULL fails and zeroes its
    // buffer.
    void zero(u64 offset, u64 size) {
        out_.set(R3, 0);
        call_on_buffer(BPF_FUNC_probe_read_kernel, offset, size);
    }

    void call_on_buffer(bpf_func_id helper, u64 offset, u64 size) {
        out_.point(R1, payload_register, static_cast<i64>(offset));
        out_.set(R2, size);
        out_.call(helper);
    }

    // The walk has its room in the scratch space, after the payload.
    void copy_path(const Expr& dentry, const PathWalk& path, u64 offset, u64 size) {
        need_scratch(layout_.size + sizeof(probec_path_walk));
        values_.compile(dentry);
        store(layout_.size + offsetof(probec_path_walk, dentry), R0);
        values_.compile(path.mount);
        store(layout_.size + offsetof(probec_path_walk, mount), R0);
        for (size_t i = 0; i < path.offsets.size(); i++) {
            out_.set(R0, path.offsets[i]);
            store(layout_.size + offsetof(probec_path_walk, offsets) + (i * 8), R0);
        }
        out_.point(R1, payload_register, static_cast<i64>(layout_.size));
        out_.point(R2, payload_register, static_cast<i64>(offset));
        out_.set(R3, size);
        out_.call(Routine::Path);
        out_.compute(BPF_OR, fault_register, R0);
    }

    void copy_string(const StringAt& string, u64 offset, u64 size) {
        if (string.path) {
            copy_path(string.address, *string.path, offset, size);
            return;
        }
        values_.compile(string.address);
        out_.move(R3, R0);
        out_.point(R1, payload_register, static_cast<i64>(offset));
        out_.set(R2, size);
        values_.read(string.space.value_or(Space::Any), BPF_FUNC_probe_read_kernel_str,
                     BPF_FUNC_probe_read_user_str);
    }

    void copy_chunk(const Chunk& chunk, u64 offset) {
        if (chunk.length) {
            values_.copy_at_most(chunk.value, chunk.length, static_cast<i64>(offset), chunk.size,
                                 chunk.memory.value_or(Space::Any));
            return;
        }
        values_.compile(chunk.value);
        if (chunk.memory) {
            values_.copy(payload_register, static_cast<i64>(offset), chunk.size, *chunk.memory);
            return;
        }
        for (u64 left = chunk.size; left != 0;) {
            const u64 part = std::min(std::bit_floor(left), offset & -offset); // aligned
            store(offset, R0, part);
            offset += part;
            left -= part;
            if (left != 0)
                out_.compute(BPF_RSH, R0, static_cast<i64>(part * 8));
        }
    }

    void store(u64 offset, Reg value, u64 size = 8) {
        out_.store(payload_register, static_cast<i64>(offset), value, size);
    }

    void load_parameter(Reg to, size_t index, const Signature& handler) {
        if (index >= site_.arguments.size()) {
            out_.set(to, 0);
            return;
        }
        if (layout_.copy_at[index] != 0) {
            out_.point(to, payload_register, static_cast<i64>(layout_.copy_at[index]));
            return;
        }
        out_.load(to, payload_register, static_cast<i64>(layout_.word_at(index)));
        if (handler.takes_block || index >= handler.parameters.size())
            return;
        // Clang expects the caller to have extended a bool, char or short argument.
        const Parameter& parameter = handler.parameters[index];
        if (parameter.kind == Parameter::Kind::Bool) {
            const auto is_false = out_.jump_if(BPF_JEQ, to, i64{0});
            out_.set(to, 1);
            out_.land(is_false);
        } else if (parameter.size < 4) {
            out_.extend(to, parameter.size * 8, parameter.is_signed);
        }
    }

    void pass_block(const Signature& handler) {
        // A PROBE takes no copies, so the payload's own words serve.
        if (on_stack_ || handler.build_ids) {
            out_.point(R3, payload_register, static_cast<i64>(layout_.words_at));
        } else {
            // The verifier tracks pointers stored on the stack but not in a map value, so the
            // block, which may point to copies, is built on the stack.
            const i64 block = out_.allocate(handler.parameters.size() * 8);
            for (size_t i = 0; i < handler.parameters.size(); i++) {
                load_parameter(R0, i, handler);
                out_.store(FramePointer, block + static_cast<i64>(i * 8), R0);
            }
            out_.point(R3, FramePointer, block);
        }
        out_.set(R4, 0);
        out_.set(R5, 0);
    }

    // Sets R1 to R5 whatever the handler declares: the linker assumes that they are initialised
    // when it infers how many arguments a bpf_trace_printk() call has.
    void call_handler(const Signature& handler) {
        if (handler.takes_block)
            pass_block(handler);
        else
            for (size_t i = 0; i < register_arguments; i++)
                load_parameter(static_cast<Reg>(R3 + i), i, handler);
        out_.move(R1, context_register);
        out_.load(R2, payload_register, 0);
        out_.call(Routine::Handler);
        if (handler.result_size == 0)
            return;
        if (handler.may_tail_call) {
            // After a tail call R0 is the other program's result, but the verifier would prune
            // branches by the handler's. Copying R0 through a helper hides its value.
            const i64 slots = out_.allocate(16);
            out_.store(FramePointer, slots, R0);
            out_.point(R0, FramePointer, slots);
            out_.set(fault_register, 0);
            values_.copy(FramePointer, slots + 8, 8, Space::Kernel);
            out_.load(R0, FramePointer, slots + 8);
        }
        out_.extend(R0, handler.result_size * 8, false);
        to_release_.push_back(out_.jump_if(BPF_JEQ, R0, i64{0}));
    }

    struct FetchAhead {
        Assembler::Jump call;
        bool on_entry = false;
        std::vector<Window> windows;
    };

    const Site& site_;
    const Filter& filter_;
    const Sink& sink_;
    PayloadLayout layout_;
    Assembler out_;
    ExprCompiler values_;
    u64 scratch_size_;
    bool on_stack_;
    std::vector<Assembler::Jump> to_release_;
    std::vector<Assembler::Jump> to_exit_;
    std::optional<FetchAhead> ahead_;
};

} // namespace

Code prologue(const Site& site, const Signature* handler, const Filter& filter, const Sink& sink,
              const std::string& name, const TrampolineContext* trampoline) {
    if (site.trigger.is_tail_call())
        return {};
    Generator generator(site, filter, sink, trampoline);
    return site.trigger.records ? generator.hit(handler, name) : generator.bare_call();
}

Code keeper_program(const Node& word, const Keeper& keeper, const Arch& arch) {
    Assembler out;
    ExprCompiler values(out, arch, 0);
    out.move(context_register, R1);
    out.set(fault_register, 0);
    values.compile(keeper.value);
    out.move(payload_register, R0);
    values.compile(keeper.frame);
    out.move(R3, R0);
    out.move(R1, payload_register);
    out.set(R2, word.value);
    out.move(R4, context_register);
    out.move(R5, fault_register);
    out.call(Routine::Keep);
    out.set(R0, 0);
    out.exit();
    return out.finish();
}

Code fetch_function(const Site& site, bool on_entry) {
    return Generator(site, {}, {}).fetch_only(on_entry);
}

Code entry_prologue(const Site& site, const Filter& filter, const Sink& sink,
                    const TrampolineContext* trampoline) {
    return Generator(site, filter, sink, trampoline).entry();
}

} // namespace probec
