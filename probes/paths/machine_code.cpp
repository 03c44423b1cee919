#include "probes/paths/machine_code.h"

#include "common/base/text.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

using Role = Operation::Role;

std::vector<Range> ranges_with_cold_part(Image& image, u64 address) {
    const auto holders = image.symbols().functions_at(address);
    if (holders.empty())
        return {};
    std::vector<Range> ranges{{holders[0]->address, holders[0]->address + holders[0]->size}};
    for (u64 at = address; at < ranges[0].end;) {
        const auto one = image.arch().code.decode(image.code()->bytes_at(at), at);
        if (!one)
            break;
        at = one->end();
        const u64 target =
            one->is_direct_jump()
                ? one->target
                : image.tables().hidden_flow().static_branch_at(one->address).value_or(0);
        if (target == 0 || covers(ranges, target))
            continue;
        for (const Symbol* part : image.symbols().functions_at(target))
            if (std::string_view(part->name).find(".cold") != npos && !covers(ranges, target))
                ranges.push_back({part->address, part->address + part->size});
    }
    return ranges;
}

u64 registers_in(const Expr& tree) {
    u64 mask = tree && tree->op == Op::Register ? u64{1} << tree->value : 0;
    for (size_t i = 0; tree && i < tree->operands.size(); i++)
        mask |= registers_in(tree->operands[i]);
    return mask;
}

u64 mask_of(const std::vector<u32>& numbers) {
    u64 mask = 0;
    for (const u32 number : numbers)
        mask |= u64{1} << number;
    return mask;
}

} // namespace

std::pair<LinkedAddress, std::string_view> callee_at(Image& image, u64 target) {
    if (const auto holders = image.symbols().functions_at(target); !holders.empty())
        return {{&image, holders[0]->address}, holders[0]->name};
    // Thunks may have only a label, and a module's imports have made-up addresses.
    const Symbol* symbol = nullptr;
    for (const Symbol* label : image.symbols().labels_at(target))
        if (symbol == nullptr || retpoline_register(image.arch(), label->name) != nullptr)
            symbol = label;
    if (symbol == nullptr)
        return {};
    if (Image* kernel = image.kernel())
        for (const Symbol* exported : kernel->symbols().named(symbol->name))
            if (exported->is_global && exported->is_function())
                return {{kernel, exported->address}, symbol->name};
    return {{}, symbol->name};
}

const Register* retpoline_register(const Arch& arch, std::string_view name) {
    return name.starts_with("__x86_indirect_")
               ? arch.find_register(name.substr(name.rfind('_') + 1))
               : nullptr;
}

MachineCode::MachineCode(Image& owner, u64 address)
    : image(owner), ranges(ranges_with_cold_part(owner, address)),
      flow(*owner.code(), owner.arch(), address, ranges, owner.tables().hidden_flow()),
      entry(flow.index_of(address).value_or(0)) {
    std::vector<Range> alternatives;
    for (const Range& range : ranges)
        std::ranges::copy(image.tables().alternatives_in(range), std::back_inserter(alternatives));
    for (Flow::Index at = 0; at < flow.instructions().size(); at++)
        operations.push_back(describe(at, covers(alternatives, instruction(at).address)));
    find_live_registers();
}

Operation MachineCode::describe(Flow::Index at, bool is_alternative) const {
    using Kind = Instruction::Kind;
    const Instruction& own = instruction(at);
    if (image.tables().is_ftrace_call(own.address) || own.kind == Kind::Padding)
        return {};
    if (own.kind == Kind::Return)
        return {.role = Role::Return, .reads = mask_of(image.arch().result_registers)};
    const Effects effects = flow.effects(at);
    Operation made{.semantics = image.arch().code.semantics(image.code()->bytes_at(own.address)),
                   .reads = effects.reads,
                   .writes = effects.writes};
    Semantics& semantics = made.semantics;
    for (const auto* results : {&semantics.results, &semantics.otherwise})
        for (const Semantics::Result& result : *results)
            made.reads |=
                registers_in(result.value) | (result.bits < 64 ? u64{1} << result.number : 0);
    made.reads |= registers_in(semantics.condition) |
                  (semantics.store ? registers_in(semantics.store->value) : 0);
    const bool leaves = leaves_function(flow, at) && own.kind != Kind::Return;
    if (own.kind == Kind::Call || leaves) {
        made.role = leaves ? Role::TailCall : Role::Call;
        describe_call(made, at, is_alternative);
    } else if (own.kind == Kind::Trap || semantics.raises_exception) {
        made.role = own.kind == Kind::Trap ? Role::DeadEnd : Role::Warning;
    } else if (is_alternative && !own.is_direct_jump()) {
        // Any register that it writes gets an unknown value, except for the stack pointer.
        std::erase_if(semantics.results, [&](const Semantics::Result& result) {
            return result.number != image.arch().stack_pointer;
        });
        semantics = {.results = semantics.results};
    }
    return made;
}

void MachineCode::describe_call(Operation& call, Flow::Index at, bool is_alternative) const {
    const Arch& arch = image.arch();
    const u64 target = instruction(at).target;
    const auto [callee, name] =
        target != 0 ? callee_at(image, target) : std::pair<LinkedAddress, std::string_view>();
    call.reads |= mask_of(arch.argument_registers);
    call.writes = ~mask_of(arch.preserved_registers) & ~(u64{1} << arch.stack_pointer);
    if (const Register* through = retpoline_register(arch, name)) {
        call.trace = Operation::Trace::Indirect;
        call.reads |= u64{1} << through->number;
    } else if (target == 0 && !call.semantics.target) {
        // Through a global table: a paravirt operation, which often keeps the other registers.
        call.writes = mask_of(arch.result_registers) | u64{1} << arch.code.flags_register;
    } else if (target == 0) {
        call.trace = Operation::Trace::Indirect;
    } else if (name.find("preempt_schedule") != npos) {
        call.writes = u64{1} << arch.code.flags_register;
    } else if (name.ends_with("WARN_trap")) {
        call.role = Role::Warning;
    } else if (name.starts_with("__SCT__")) {
        call.trace = Operation::Trace::Patched;
    } else if (name == "__stack_chk_fail" || name.ends_with("panic")) {
        call.role = Role::DeadEnd;
    } else if (!is_alternative && callee.image != nullptr) {
        call.callee = callee;
        if (callee.image->tables().is_traceable(
                *callee.image->symbols().functions_at(callee.address)[0]))
            call.trace = Operation::Trace::Always;
    }
}

void MachineCode::find_live_registers() {
    for (bool changed = true; std::exchange(changed, false);)
        for (auto at = static_cast<Flow::Index>(operations.size()); at-- > 0;) {
            Operation& own = operations[at];
            u64 after = 0;
            for (const Flow::Index next : flow.successors(at))
                after |= operations[next].live;
            const u64 live = own.reads | (own.role == Role::TailCall ? after : after & ~own.writes);
            changed |= std::exchange(own.live, live) != live;
        }
}

bool MachineCode::is_relocated(u64 constant) const {
    constexpr u64 image_span = u64{1} << 28;
    constexpr u64 run_time_placeholder = 0x0123456789abcdef; // see asm/runtime-const.h
    const auto placeholder = static_cast<u32>(run_time_placeholder);
    return static_cast<u32>(constant) == placeholder ||
           (image.code()->is_relocatable() ? ElfFile::made_up_addresses.contains(constant)
                                           : constant - image.target()->text_address < image_span);
}

bool MachineCode::jumps_to(LinkedAddress function) const {
    return std::ranges::any_of(operations, [&](const Operation& one) {
        return one.role == Role::TailCall && one.callee == function;
    });
}

bool MachineCode::has_indirect_tail_call() const {
    return std::ranges::any_of(operations, [](const Operation& one) {
        return one.role == Role::TailCall && one.trace != Operation::Trace::Always;
    });
}

std::vector<LinkedAddress> MachineCode::untraced_callees() const {
    std::vector<LinkedAddress> callees;
    for (const Operation& one : operations)
        if (one.callee.image != nullptr && one.trace == Operation::Trace::Perhaps &&
            std::ranges::count(callees, one.callee) == 0)
            callees.push_back(one.callee);
    return callees;
}

const MachineCode* MachineCodes::of(LinkedAddress function) {
    if (function.image == nullptr || function.image->code() == nullptr ||
        &function.image->arch() != &host_arch())
        return nullptr;
    auto& code = known_[{function.image, function.address}];
    if (!code)
        code = std::make_unique<MachineCode>(*function.image, function.address);
    return code->flow.complete() ? code.get() : nullptr;
}

} // namespace probec
