#include "probes/paths/chain.h"

#include "common/model/errno_names.h"
#include "probes/locations/parameters.h"
#include "probes/locations/scopes.h"
#include "probes/locations/snapshot.h"
#include "probes/paths/error_line.h"
#include "probes/sites/catalog.h"
#include "probes/sites/function_source.h"

#include <algorithm>

namespace probec {
namespace {

Snapshot snapshot_of(const RegisterFacts& registers) {
    Snapshot known;
    for (u32 number = 0; number < registers.size(); number++)
        if (registers[number].is_known(1))
            known[number] = {registers[number].bits, registers[number].width};
    return known;
}

// If a site is at the address already, that gets the arguments.
void add_site(std::vector<Site>& tests, Site site) {
    const auto known = std::ranges::find_if(tests, [&](const Site& other) {
        return other.target == site.target && other.attach_at == site.attach_at;
    });
    if (known == tests.end())
        tests.push_back(std::move(site));
    else
        for (Argument& argument : site.arguments)
            if (std::ranges::count(known->arguments, argument.name, &Argument::name) == 0)
                known->arguments.push_back(std::move(argument));
}

class LinkDescriber {
public:
    LinkDescriber(const Link& link, const Function& function, const ChainContext& context)
        : link_(link), function_(function), context_(context) {
        function.image.sources = &context.catalog.sources();
    }

    std::vector<ChainStep> steps() {
        const std::vector<SourceLevel> own = levels_at(function_, link_.address);
        if (link_.kind != Link::Kind::Made) {
            add_levels(own, ChainStep::Role::Passes);
            if (link_.kind == Link::Kind::Read)
                steps_.back().role = ChainStep::Role::Reads;
            return std::move(steps_);
        }
        const std::vector<SourceLevel> tested =
            link_.test ? levels_at(function_, link_.test->address) : own;
        const size_t maker = context_.is_parting ? tested.size() - 1 : find_maker(tested, own);
        if (steps_.empty())
            add_levels(std::span(tested).first(maker + 1), ChainStep::Role::Passes);
        steps_.back().role = ChainStep::Role::Makes;
        if (made_)
            steps_.back().line = made_->line;
        steps_.back().is_line_sure = context_.is_parting || (made_ && made_->is_certain);
        steps_.back().is_sure &= is_maker_sure_;
        if (link_.test && maker < tested.size())
            add_test(steps_.back(), tested[maker]);
        add_source(steps_.back(), steps_.back().line, steps_.back().line);
        add_tested(tested, maker);
        return std::move(steps_);
    }

private:
    [[nodiscard]] const Type& result_type(const SourceLevel& level) const {
        return *function_.image.types().type_of(function_.instances[level.instance].die);
    }

    void add_levels(std::span<const SourceLevel> levels, ChainStep::Role role) {
        for (const SourceLevel& level : levels)
            steps_.push_back({.function = name_of(function_.instances[level.instance].die),
                              .module = link_.call->module,
                              .file = level.file,
                              .line = level.line,
                              .is_inlined = level.instance != 0,
                              .role = role,
                              .value = link_.value,
                              .is_sure = !link_.is_doubtful && link_.kind != Link::Kind::Opaque});
    }

    // The level of the test whose function makes the value. If that is another function, it adds
    // the steps to there, and gives the number of levels.
    size_t find_maker(const std::vector<SourceLevel>& tested, const std::vector<SourceLevel>& own) {
        const std::vector<std::string> names =
            is_error(link_.value)
                ? std::vector{errno_name(-link_.value)}
                : std::vector<std::string>{"false", "NULL", std::to_string(link_.value)};
        const auto shared = static_cast<size_t>(
            std::ranges::mismatch(tested, own, {}, &SourceLevel::instance, &SourceLevel::instance)
                .in1 -
            tested.begin());
        for (size_t level = tested.size(); level-- > 0;)
            if (can_make(tested[level]) && (made_ = error_line(function_, tested[level], names)))
                return level;
        if (shared < own.size() && (made_ = error_line(function_, own.back(), names))) {
            add_levels(own, ChainStep::Role::Passes);
            return tested.size();
        }
        return guess_maker(tested, own, shared);
    }

    // Without the source, the constant's own place counts, as far as the compiler has kept it.
    // `shared` is the number of levels that it has in common with the test.
    size_t guess_maker(const std::vector<SourceLevel>& tested, const std::vector<SourceLevel>& own,
                       size_t shared) {
        // A header's helper in a condition may have a result of a fitting type too.
        size_t level = tested.size() - 1;
        while (level > 0 && (!can_make(tested[level]) ||
                             (level >= shared && tested[level].file.ends_with(".h"))))
            level--;
        is_maker_sure_ =
            std::ranges::none_of(std::span(tested).subspan(shared),
                                 [&](const SourceLevel& one) { return can_make(one); }) &&
            (shared == own.size() || !can_make(own[shared]));
        if (!link_.test) {
            // The function's last line is that of its closing brace.
            for (const Row& row : function_.rows_at(link_.address))
                if (row.is_statement && row.line + 1 == own.back().line)
                    made_ = {row.line, true};
            return level;
        }
        if ((made_ = assignment_before(tested[level])))
            return level;
        // The compiler gives an instruction that it shares or moves the line of any of its uses.
        const Flow& flow = function_.flow();
        const auto at = flow.index_of(link_.address);
        const auto test = flow.index_of(link_.test->address);
        constexpr u64 longest_branch = 2; // in lines; further on, it may be a closing brace
        if (at && test && level < shared &&
            flow.predecessors(flow.basic_block_start(*at)) == std::vector{*test} &&
            own[level].line > tested[level].line &&
            own[level].line <= tested[level].line + longest_branch)
            made_ = {own[level].line, true};
        return level;
    }

    // If DWARF has the value as the constant of a variable at the test, the statement that assigned
    // it.
    [[nodiscard]] std::optional<ErrorLine> assignment_before(const SourceLevel& level) const {
        const Position test{link_.test->address};
        for (const Die variable : function_.variables_of(level.instance)) {
            const Expr value =
                is_error(link_.value) &&
                        function_.image.types().type_of(variable)->size >= sizeof(int)
                    ? read_bits(Frame(function_, test).locate(variable), 32).value
                    : nullptr;
            if (!value || constant_of(value) != static_cast<u32>(link_.value))
                continue;
            // A location begins at the view after that of the statement.
            ErrorLine found{level.line};
            for (const LocationRange& range : location_ranges(function_, variable))
                for (const Row& row : range.contains(test) ? function_.rows_at(range.begin.address)
                                                           : std::span<const Row>{})
                    if (row.is_statement && row.view + 1 == range.begin.view &&
                        row.line < level.line &&
                        function_.unit.lines().path(row.file) == level.file)
                        found.line = row.line;
            return found;
        }
        return std::nullopt;
    }

    [[nodiscard]] bool can_make(const SourceLevel& level) const {
        const Type& type = result_type(level);
        return level.instance == 0 || type.kind == Type::Kind::Pointer ||
               (is_error(link_.value)
                    ? type.kind == Type::Kind::Integer && (type.is_signed || type.size == 8)
                    : type.is_scalar());
    }

    void add_source(ChainStep& step, u64 first, u64 last) const {
        const auto instance = std::ranges::find_if(function_.instances, [&](const Instance& one) {
            return step.function == name_of(one.die);
        });
        if (!FunctionSource::of(function_,
                                static_cast<size_t>(instance - function_.instances.begin())))
            return;
        const std::vector<std::string>& text =
            context_.catalog.sources().lines(function_.image, step.file);
        for (u64 line = std::max<u64>(first, 1); line <= std::min<u64>(last, text.size()); line++)
            step.source[line] = text[line - 1];
    }

    // Without the source: the variables that are in the registers which the test depends on.
    [[nodiscard]] std::vector<std::string> variables_in_registers(const SourceLevel& level) const {
        const Flow& flow = function_.flow();
        const auto compared = flow.index_of(link_.test->compared_at);
        std::vector<std::string> found;
        u64 needed = 0;
        for (Flow::Index at = compared.value_or(0) + 1;
             compared && at-- > flow.basic_block_start(*compared);) {
            const Effects effects = flow.effects(at);
            if (flow.instructions()[at].kind == Instruction::Kind::Call)
                break;
            if (at != *compared && (effects.writes & needed) == 0)
                continue;
            needed = (needed & ~effects.writes) | effects.reads;
            const Site site =
                site_at_instruction(function_, level.instance, flow.instructions()[at].address,
                                    {"$vars"}, context_.catalog.names());
            for (const Argument& variable : site.arguments) {
                const Node* tree =
                    variable.location ? std::get<Expr>(*variable.location).get() : nullptr;
                if (tree != nullptr && tree->op == Op::Extend)
                    tree = tree->operands[0].get();
                if (tree != nullptr && tree->op == Op::Register &&
                    (effects.reads >> tree->value & 1) != 0 &&
                    std::ranges::count(found, variable.name) == 0) {
                    found.push_back(variable.name);
                    needed &= ~(u64{1} << tree->value);
                }
            }
        }
        return found;
    }

    // A parameter that the function never assigns has the value that it came with.
    [[nodiscard]] std::optional<u64> value_on_entry(const Argument& variable,
                                                    const SourceLevel& level) const {
        const auto source = FunctionSource::of(function_, 0);
        const std::vector<Die> parameters = parameters_of(function_.die());
        const auto own = std::ranges::find_if(
            parameters, [&](Die one) { return variable.name == name_of(one); });
        if (level.instance != 0 || !source || own == parameters.end() ||
            source->may_assign(variable.name))
            return std::nullopt;
        Frame frame(function_, {function_.entry(), 0});
        const Expr tree =
            read_bits(
                entry_storages(function_, frame).at(static_cast<size_t>(own - parameters.begin())),
                variable.type->size * 8)
                .value;
        return tree ? value_in({.location = expr::extend(tree, variable.type->size * 8,
                                                         variable.type->is_signed)},
                               snapshot_of(link_.arguments))
                    : std::nullopt;
    }

    void add_test(ChainStep& step, const SourceLevel& level) {
        const Test& test = *link_.test;
        const auto text = test_text(function_, level);
        step.test_line = text ? text->first_line : level.line;
        if (text)
            add_source(step, text->first_line, text->last_line);
        std::vector<std::string> operands = text ? text->operands : variables_in_registers(level);
        for (const std::string& operand : operands)
            add_variable(step, level, operand);
        if (test.hit != nullptr)
            step.hit = test.hit->step->arguments[0];
        if (context_.tests == nullptr)
            return;
        operands.emplace_back("%flags"); // for an argument of the outcome's type
        Site site = site_at_instruction(function_, level.instance, test.address, operands,
                                        context_.catalog.names());
        const InstructionSet& set = function_.image.arch().code;
        const Bytes code = function_.image.code()->bytes_at(test.address);
        const Expr jumps = set.branch_condition(code);
        const Expr outcome = jumps ? jumps : set.semantics(code).condition;
        site.arguments.back().name = outcome_argument;
        site.arguments.back().location = outcome ? outcome : expr::constant(0);
        add_site(*context_.tests, std::move(site));
    }

    // A member is in memory, so only a probe can read it.
    void add_variable(ChainStep& step, const SourceLevel& level, const std::string& operand) const {
        const std::string root = operand.substr(0, operand.find_first_of("-."));
        const Site site =
            site_at_instruction(function_, level.instance, link_.test->compared_at,
                                {root == operand || operand[root.size()] == '-' ? root : operand},
                                context_.catalog.names());
        for (const Argument& variable : site.arguments) {
            auto value = value_in(variable, snapshot_of(link_.test->registers));
            value = value ? value : value_on_entry(variable, level);
            step.variables.push_back(
                {operand, variable.type, variable.name == operand ? value : std::nullopt});
        }
    }

    // The inlined calls between the maker and the call that it tested, or else the test itself.
    void add_tested(const std::vector<SourceLevel>& tested, size_t maker) {
        const std::vector<SourceLevel> inner =
            link_.tested_call != 0 ? levels_at(function_, link_.tested_call) : tested;
        if (maker >= tested.size() || maker + 1 >= inner.size() ||
            inner[maker].instance != tested[maker].instance)
            return;
        for (const SourceLevel& level : std::span(inner).subspan(maker + 1)) {
            // A helper such as IS_ERR() says nothing new.
            if (link_.tested_call == 0 && level.file.ends_with(".h"))
                return;
            add_levels({&level, 1}, ChainStep::Role::Tests);
            if (link_.tested_call == 0 && &level == &inner.back())
                add_test(steps_.back(), level);
        }
    }

    const Link& link_;
    const Function& function_;
    const ChainContext& context_;
    std::vector<ChainStep> steps_;
    std::optional<ErrorLine> made_;
    bool is_maker_sure_ = true;
};

// SYSCALL_DEFINE makes three functions. The outermost stands for them, unless the body has more to
// show.
void drop_wrappers(std::vector<ChainStep>& chain) {
    std::erase_if(chain, [](const ChainStep& step) {
        return step.function.starts_with("__se_") && step.role == ChainStep::Role::Passes;
    });
    if (chain.size() > 2 && chain[1].function.starts_with("__do_sys_") &&
        chain[1].role == ChainStep::Role::Passes) {
        std::tie(chain[0].file, chain[0].line) = std::pair(chain[1].file, chain[1].line);
        chain.erase(chain.begin() + 1);
    }
}

} // namespace

std::vector<ChainStep> chain_of(const Cause& cause, const ChainContext& context) {
    std::vector<ChainStep> chain;
    for (const Link& link : cause) {
        const Function* function =
            link.call->function.image != nullptr && link.address != 0
                ? context.functions.at(*link.call->function.image, link.address)
                : nullptr;
        const bool is_last = &link == &cause.back();
        if (function != nullptr)
            std::ranges::move(LinkDescriber(link, *function, context).steps(),
                              std::back_inserter(chain));
        else
            chain.push_back(
                {.function = link.call->name.empty()
                                 ? "(unloaded)"
                                 : std::string(parse_symbol_name(link.call->name).function),
                 .module = link.call->module,
                 .role = link.kind == Link::Kind::Made || is_last ? ChainStep::Role::Makes
                                                                  : ChainStep::Role::Passes,
                 .value = link.value,
                 .is_sure = link.kind != Link::Kind::Opaque && !link.is_doubtful,
                 .is_line_sure = false});
        if (function != nullptr && is_last && link.kind == Link::Kind::Opaque)
            chain.back().role = ChainStep::Role::Makes;
    }
    drop_wrappers(chain);
    return chain;
}

} // namespace probec
