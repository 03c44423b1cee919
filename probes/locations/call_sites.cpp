// Recovers entry values from the caller. The return address says which call is running, and its
// DW_TAG_call_site says what it passed, in terms that survive the call.

#include "probes/locations/frame.h"
#include "probes/locations/removed_parameters.h"

#include <algorithm>

namespace probec {
namespace {

constexpr size_t most_callers = 16;

class CallerFrame final : public StaticFrame {
public:
    CallerFrame(const Function& callee, Frame& frame, const CallSite& call,
                const Image::KnownPc& vantage)
        : StaticFrame(callee.image, callee.unit, {call.return_address - 1}, vantage),
          callee_(frame), call_(call) {}

    Expr register_value(u64 number) override {
        if (number == image().arch().stack_pointer)
            return callee_.call_frame_address();
        if (!image().arch().preserves(static_cast<u32>(number)))
            throw ValueUnavailable(Reason::NotKeptHere);
        return callee_.callers_register(static_cast<u32>(number));
    }
    Expr frame_base() override { return frame_base_of(call_.caller); }
    Expr call_frame_address() override { return call_frame_address_at(position().address); }

    // Null if the call site has no usable DW_AT_call_value for `parameter`.
    Expr value_of(Die parameter) {
        auto value = own_attribute(parameter, DW_AT_call_value);
        if (!value)
            value = own_attribute(parameter, DW_AT_GNU_call_site_value);
        const Storage storage = value ? evaluate(block_of(*value), *this) : Storage{};
        return storage.size() == 1 ? storage[0].expression : nullptr;
    }

private:
    Frame& callee_;
    const CallSite& call_;
};

bool calls_directly(const Function& callee, u64 return_address) {
    const Arch& arch = callee.image.arch();
    const u64 start = return_address - arch.code.direct_call_bytes;
    const auto call = arch.code.decode(callee.image.code()->bytes_at(start), start);
    return call && call->kind == Instruction::Kind::Call &&
           (call->target == callee.entry() ||
            (callee.symbol() != nullptr && call->target == callee.symbol()->address));
}

void gather_calls(const Function& callee, Die caller, Die parent, std::vector<CallSite>& calls) {
    for (const Die child : Children(parent)) {
        const int tag = tag_of(child);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
            gather_calls(callee, caller, child, calls);
        if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site)
            continue;
        const auto address =
            own_address(child, tag == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc);
        if (address && calls_directly(callee, *address))
            calls.push_back({child, caller, *address});
    }
}

} // namespace

const std::vector<CallSite>& calls_of(const Function& function) {
    if (function.calls)
        return *function.calls;
    std::vector<CallSite> calls;
    for_each_function(function.image, function.unit, [&](const Function& caller) {
        gather_calls(function, caller.die(), caller.die(), calls);
    });
    function.calls = std::make_shared<std::vector<CallSite>>(std::move(calls));
    return *function.calls;
}

Expr Frame::value_from_callers(const std::function<bool(Die)>& is_wanted, Reason::Code otherwise) {
    // A chain of tail calls could re-enter with other values and the same return address.
    if (!function_.flow().complete() || function_.flow().may_tail_call())
        throw ValueUnavailable(otherwise);
    Expr value = expr::failure();
    size_t known = 0;
    const std::vector<CallSite>& calls = calls_of(function_);
    const auto passed_by = [&](const CallSite& call) -> Expr {
        for (const Die parameter : Children(call.die))
            if (is_wanted(parameter))
                return CallerFrame(function_, *this, call, vantage()).value_of(parameter);
        return nullptr;
    };
    const auto without_signature = [&](Expr address) {
        return expr::extend(std::move(address), image().arch().return_address_bits, false);
    };
    for (const CallSite& call : calls) {
        const Expr passed = known < most_callers ? passed_by(call) : nullptr;
        const auto may_have_bound_it = [&](const CallSite& other) {
            return &other != &call && other.caller.addr == call.caller.addr &&
                   may_be_same_binding(passed, passed_by(other));
        };
        if (!passed || (otherwise == Reason::ParameterDropped &&
                        std::ranges::any_of(calls, may_have_bound_it)))
            continue;
        known++;
        const Expr returns_there = expr::binary(
            Op::Equal, without_signature(callers_register(image().arch().return_address)),
            without_signature(run_time_address(call.return_address)));
        value = expr::select(returns_there, passed, value);
    }
    if (known == 0)
        throw ValueUnavailable(otherwise);
    return value;
}

} // namespace probec
