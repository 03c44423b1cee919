#include "probes/names/unit_macros.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "probes/elf/sources.h"
#include "probes/names/conditions.h"
#include "probes/names/predefined_macros.h"

#include <algorithm>

namespace probec {
namespace {

constexpr int deepest_directive = 200; // includes and conditionals together
constexpr u32 most_directives = 1'000'000;

} // namespace

// Each definition that a unit makes or removes, in order. The time is a count of directives.
class UnitMacros::History {
public:
    History(UnitMacros& owner, const Function& function)
        : files_(owner.files_), pasted_(owner.pasted_),
          directories_(function.image.is_program() ? std::vector<std::string>{}
                                                   : *owner.directories_),
          built_(modification_time(function.image.code()->path())) {
        read(files_.from_text(prelude_of(function)), function, 0);
        read(in_line_table(function, normal_path(name_of(function.unit.root))), function, 0);
    }

    std::optional<LineMacros> at(const Function& function, const std::string& path, u64 line) {
        // A distribution has one copy of a header with the source, and one to compile with.
        const size_t top = path.rfind("include/");
        const DirectiveFile* file = top != npos ? in_directories(path.substr(top + 8)) : nullptr;
        std::vector<u32> times = times_of(file, line);
        if (times.empty()) {
            file = local_file(function, path);
            times = times_of(file, line);
        }
        if (times.empty() || has_given_up_)
            return std::nullopt;
        return LineMacros{{[this, times](std::string_view name) {
                               return meanings(files_.number_of(name), times);
                           },
                           pasted_},
                          times.back() < first_miss_,
                          file->modified <= built_ ? std::string_view(file->text) : ""};
    }

private:
    static constexpr u32 never = ~u32{0};
    // The branch of the changes in a file that is newer than the code. None of them is certain.
    static constexpr u32 edited = 1;

    struct Change {
        u32 time = 0;
        u32 name = 0;
        u32 earlier = 0;                       // the index of the name's last change, or 0
        u32 branch = 0;                        // an index of `branch_ends_`
        const Directive* definition = nullptr; // null for #undef
        // If set, this only says that one of the changes from that index on was made.
        u32 one_since = 0;
    };
    // Lines of a file between two directives, which the unit may compile.
    struct Stretch {
        u32 first = 0;
        u32 last = 0;
        u32 time = 0;
    };

    const DirectiveFile* local_file(const Function& function, const std::string& path) {
        const auto found = function.image.sources->find_locally(path);
        return found ? files_.open(*found) : nullptr;
    }

    const DirectiveFile* in_directories(const std::string& name) {
        return directories_.empty() ? nullptr : files_.find(name, directories_);
    }

    // A file on another include path is in the line table, if anything in it was used.
    const DirectiveFile* in_line_table(const Function& function, std::string_view name) {
        std::set<std::string> paths;
        const LineTable& lines = function.unit.lines();
        for (u64 i = 0; i < lines.file_count(); i++)
            if (base_name(lines.file_name(i)) == base_name(name) &&
                path_ends_with(lines.path(i), name))
                paths.insert(lines.path(i));
        return paths.size() == 1 ? local_file(function, *paths.begin()) : nullptr;
    }

    const DirectiveFile* included_by(const Directive& include, const DirectiveFile& from,
                                     const Function& function) {
        const std::string_view text = trim(include.rest);
        if (!text.starts_with('"') && !text.starts_with('<'))
            return nullptr;
        const std::string_view name = text.substr(1, text.find_first_of("\">", 1) - 1);
        if (!include.included || directories_.empty()) {
            const DirectiveFile* beside =
                text[0] == '"' ? files_.open(directory_of(from.path) + '/' + std::string(name))
                               : nullptr;
            include.included = beside != nullptr ? beside : in_directories(std::string(name));
        }
        return *include.included != nullptr ? *include.included : in_line_table(function, name);
    }

    void include(const Directive& directive, const DirectiveFile& from, const Function& function,
                 int depth) {
        // That is the header of some tracepoints once more, with no new macro.
        if (!trim(directive.rest).starts_with("TRACE_INCLUDE("))
            read(included_by(directive, from, function), function, depth);
    }

    void read(const DirectiveFile* file, const Function& function, int depth) {
        if (file == nullptr) {
            first_miss_ = std::min(first_miss_, now_);
            return;
        }
        // Reading it again in a doubtful branch would make nothing more certain.
        const auto [last, is_new] = branch_of_reading_.try_emplace(file, branch_);
        const Answer is_guarded = file->guard ? is_defined(*file->guard) : Answer::Unknown;
        if (is_guarded == Answer::Yes ||
            (!is_new && file->is_read_once && is_guarded != Answer::No &&
             (branch_ != 0 || last->second == 0)))
            return;
        last->second = branch_;
        read(*file, 0, function, depth);
    }

    // From the directive `at` to the end of its branch.
    void read(const DirectiveFile& file, size_t at, const Function& function, int depth) {
        using enum Directive::Kind;
        const std::vector<Directive>& all = file.directives;
        std::vector<Stretch>& stretches = stretches_[&file];
        for (;; at++) {
            has_given_up_ |= depth >= deepest_directive || ++now_ > most_directives;
            const Stretch before{at == 0 ? 0 : all[at - 1].line,
                                 at < all.size() ? all[at].line : never, now_};
            if (before.last - before.first > 1)
                stretches.push_back(before);
            if (has_given_up_ || at == all.size() ||
                (all[at].kind >= ElseIf && all[at].kind <= EndIf))
                return;
            if (all[at].kind == Include)
                include(all[at], file, function, depth + 1);
            else if (all[at].kind == Define || all[at].kind == Undefine)
                add({.name = all[at].name,
                     .branch = file.modified > built_ ? edited : branch_,
                     .definition = all[at].kind == Define ? &all[at] : nullptr});
            else
                at = read_conditional(file, at, function, depth + 1);
        }
    }

    // Gives the index of its #endif.
    size_t read_conditional(const DirectiveFile& file, size_t at, const Function& function,
                            int depth) {
        const u32 outer = branch_;
        bool is_doubtful = false;
        bool is_settled = false;
        const auto first_change = static_cast<u32>(changes_.size());
        std::set<u32> branches;
        for (; file.directives[at].kind != Directive::Kind::EndIf;
             at = file.directives[at].next_branch) {
            const Answer answer = is_settled ? Answer::No : holds(file.directives[at]);
            is_settled |= answer == Answer::Yes;
            is_doubtful |= answer == Answer::Unknown;
            if (answer == Answer::No)
                continue;
            if (is_doubtful) {
                branch_ = static_cast<u32>(branch_ends_.size());
                branch_ends_.push_back(never);
                branches.insert(branch_);
            }
            read(file, at + 1, function, depth);
            if (is_doubtful)
                branch_ends_[std::exchange(branch_, outer)] = ++now_;
        }
        if (is_doubtful && is_settled)
            add_changes_of_all(branches, first_change);
        return at;
    }

    void add(Change change) {
        if (change.name >= last_changes_.size())
            last_changes_.resize((size_t{change.name} + 1) * 2);
        change.time = now_;
        change.earlier =
            std::exchange(last_changes_[change.name], static_cast<u32>(changes_.size()));
        changes_.push_back(change);
    }

    // One of the branches is taken, so a name that each of them changes is not as it was.
    void add_changes_of_all(const std::set<u32>& branches, u32 first_change) {
        std::map<u32, std::set<u32>> by_name;
        for (const Change& change : std::span(changes_).subspan(first_change))
            if (branches.contains(change.branch))
                by_name[change.name].insert(change.branch);
        for (const auto& [name, own] : by_name)
            if (own == branches)
                add({.name = name, .branch = branch_, .one_since = first_change});
    }

    // Visits each change that may be in force at `time`. False if there may be none.
    template <typename Visit>
    bool for_each_change(u32 name, u32 time, const Visit& visit) const {
        u32 first = 0;
        for (u32 at = name < last_changes_.size() ? last_changes_[name] : 0; at != 0 && at >= first;
             at = changes_[at].earlier) {
            const Change& change = changes_[at];
            if (change.time < time && change.one_since == 0)
                visit(change.definition);
            if (change.time < time && time < branch_ends_[change.branch])
                first = change.one_since != 0 ? change.one_since : at;
        }
        return first != 0;
    }

    // Whether neither the compiler, its flags nor an unseen header would define the name.
    [[nodiscard]] bool needs_directive(std::string_view name) const {
        return !directories_.empty() &&
               (name.starts_with("CONFIG_") || (first_miss_ == never && is_never_a_flag(name)));
    }

    [[nodiscard]] Answer is_defined(u32 name) const {
        bool may_be = false;
        bool may_not_be = false;
        if (!for_each_change(name, now_ + 1, [&](const Directive* definition) {
                (definition != nullptr ? may_be : may_not_be) = true;
            })) {
            may_not_be = true;
            may_be |= !needs_directive(files_.name_of(name));
        }
        return !may_be ? Answer::No : may_not_be ? Answer::Unknown : Answer::Yes;
    }

    [[nodiscard]] KnownCondition::Input state_of(u32 name) const {
        return {name, meanings(name, std::array{now_ + 1}), is_defined(name)};
    }

    // Most conditions find their names as they were in the last unit.
    Answer condition_holds(const Directive& test) {
        if (test.condition &&
            std::ranges::all_of(test.condition->inputs, [&](const KnownCondition::Input& input) {
                return state_of(input.name) == input;
            }))
            return test.condition->answer;
        test.condition = std::make_unique<KnownCondition>();
        std::vector<KnownCondition::Input>& inputs = test.condition->inputs;
        const auto look_up = [&](std::string_view name) {
            const u32 number = files_.number_of(name);
            const auto known = std::ranges::find(inputs, number, &KnownCondition::Input::name);
            return known != inputs.end() ? *known : inputs.emplace_back(state_of(number));
        };
        return test.condition->answer = truth_of(
                   test.parsed().body,
                   {[&](std::string_view name) { return look_up(name).meanings; }, pasted_},
                   [&](std::string_view name) { return look_up(name).is_defined; });
    }

    Answer holds(const Directive& test) {
        using enum Directive::Kind;
        if (test.kind == Else)
            return Answer::Yes;
        if (test.kind == If || test.kind == ElseIf)
            return condition_holds(test);
        const Answer answer = is_defined(test.name);
        return answer == Answer::Unknown                             ? answer
               : (answer == Answer::Yes) == (test.kind == IfDefined) ? Answer::Yes
                                                                     : Answer::No;
    }

    [[nodiscard]] Meanings meanings(u32 name, std::span<const u32> times) const {
        Meanings all;
        const auto add = [&](const Directive* definition) {
            const Macro* macro = definition != nullptr ? &definition->parsed() : nullptr;
            if (std::ranges::count(all, macro) == 0)
                all.push_back(macro);
        };
        for (const u32 time : times)
            if (!for_each_change(name, time, add))
                add(nullptr);
        return all;
    }

    [[nodiscard]] std::vector<u32> times_of(const DirectiveFile* file, u64 line) const {
        std::vector<u32> times;
        if (const auto found = stretches_.find(file); found != stretches_.end())
            for (const Stretch& stretch : found->second)
                if (stretch.first < line && line < stretch.last)
                    times.push_back(stretch.time);
        return times;
    }

    DirectiveFiles& files_;
    std::set<std::string>& pasted_;
    std::vector<std::string> directories_;
    u64 built_;
    u32 now_ = 0;
    u32 first_miss_ = never; // when an #include was not found
    bool has_given_up_ = false;
    // A change in a branch that may not be taken is certain only until that branch ends.
    std::vector<u32> branch_ends_{never, 0};
    u32 branch_ = 0;
    std::vector<Change> changes_{1};
    std::vector<u32> last_changes_; // by name
    std::unordered_map<const DirectiveFile*, u32> branch_of_reading_;
    std::unordered_map<const DirectiveFile*, std::vector<Stretch>> stretches_;
};

UnitMacros::UnitMacros(std::function<std::vector<std::string>()> directories)
    : directories_(std::move(directories)) {}

UnitMacros::~UnitMacros() = default;

std::optional<LineMacros> UnitMacros::at(const Function& function, Die subprogram, u64 line) {
    if (std::exchange(unit_, function.unit.root.addr) != function.unit.root.addr)
        history_ = std::make_unique<History>(*this, function);
    return history_->at(function, function.unit.declaring_file(subprogram), line);
}

} // namespace probec
