#include "probes/sites/symbol_candidates.h"

#include "common/base/text.h"
#include "probes/sites/function_index.h"
#include "probes/sites/qualified_names.h"
#include "probes/sites/usdt.h"

#include <fmt/core.h>

namespace probec {
namespace {

class SymbolFinder {
public:
    SymbolFinder(Image& image, const ProbePoint& point, SearchReport& report,
                 const CandidateVisitor& visit)
        : image_(image), point_(point), report_(report), visit_(visit) {}

    void search_symbols(const std::set<u64>& described) {
        if (!image_.is_program() && is_identifier(point_.function)) {
            for (const Symbol* symbol : image_.symbols().sharing_stem(point_.function))
                consider(*symbol, described);
            return;
        }
        for (const Symbol& symbol : image_.symbols().all())
            if (image_.is_program() || begins_with(symbol.name, prefix_))
                consider(symbol, described);
    }

    void search_usdt() {
        for (const UsdtProbe& probe : usdt_probes(image_)) {
            if (!glob_matches(point_.usdt, probe.name.c_str()) || !image_.holds_code(probe.address))
                continue;
            report_.name_exists = true;
            Candidate candidate = candidate_at(probe.address, false);
            candidate.name = probe.name;
            candidate.extras = usdt_arguments(image_, probe);
            candidate.usdt_semaphore = probe.semaphore;
            visit_(candidate);
        }
    }

    void at_address(u64 address, const Symbol* symbol = nullptr) {
        if (symbol == nullptr) {
            const auto holders = image_.symbols().functions_at(address);
            if (holders.empty())
                return;
            symbol = holders[0];
        }
        check_boundary(*symbol, address);
        const std::string name(is_go_ ? symbol->name : parse_symbol_name(symbol->name).function);
        const bool is_resolver = symbol->kind == Symbol::Kind::IndirectFunction;
        const std::set<u64> chosen = is_resolver && address == symbol->address
                                         ? implementations_of(*symbol)
                                         : std::set<u64>{};
        for (const u64 one : chosen.empty() ? std::set{address} : chosen) {
            Candidate candidate = candidate_at(one, !chosen.empty() || is_start(*symbol, address));
            candidate.name = name;
            if (is_resolver && chosen.empty())
                candidate.skipped = Reason::IfuncResolver;
            visit_(candidate);
        }
    }

private:
    [[nodiscard]] bool names(const Symbol& symbol) const {
        const std::string_view name = symbol.name;
        if (is_go_) // whose dots are not a compiler's suffixes
            return name == point_.function || glob_matches(point_.function, symbol.name);
        if (name.starts_with("_Z") && !leaf_.starts_with("_Z")) {
            if (image_.dwarf() != nullptr || name.find(prefix_) == npos)
                return false;
            const std::string plain = demangle(symbol.name);
            return name.find('.') == npos &&
                   qualified_matches(point_.function, plain.substr(0, plain.find_first_of("([")));
        }
        if (name == point_.function)
            return true;
        const SymbolName parts = parse_symbol_name(name);
        return !parts.is_piece && !(point_.offset && parts.is_clone) &&
               !name.starts_with("__pfx_") && !name.starts_with("__cfi_") &&
               glob_matches(point_.function, std::string(parts.function).c_str());
    }

    void consider(const Symbol& symbol, const std::set<u64>& described) {
        const bool is_label = symbol.kind == Symbol::Kind::Marker && image_.is_program() &&
                              symbol.name == point_.function && image_.holds_code(symbol.address);
        if ((!symbol.is_function() && !is_label) || !names(symbol) ||
            (!point_.offset && described.contains(symbol.address)) || !in_file(symbol))
            return;
        report_.name_exists = true;
        report_.is_global |= symbol.is_global;
        if (point_.offset.value_or(0) >= std::max<u64>(symbol.size, 1))
            fail_at(point_.span,
                    fmt::format("{} has only {}", symbol.name, counted(symbol.size, "byte")),
                    "choose a smaller offset");
        at_address(symbol.address + point_.offset.value_or(0), &symbol);
    }

    [[nodiscard]] bool in_file(const Symbol& symbol) const {
        const auto unit = point_.file.empty() ? std::nullopt : image_.unit_holding(symbol.address);
        return point_.file.empty() ||
               (unit && path_ends_with(normal_path(name_of(*unit)), point_.file));
    }

    // The functions whose addresses an IFUNC's resolver takes, one of which the program then calls.
    // None if the resolver may get an address from elsewhere.
    [[nodiscard]] std::set<u64> implementations_of(const Symbol& resolver) const {
        const InstructionSet& code = image_.arch().code;
        const Range own{resolver.address, resolver.address + resolver.size};
        std::set<u64> found;
        for (u64 at = own.begin; at < own.end && !code.has_one_size();) {
            const Bytes bytes = image_.code()->bytes_at(at);
            const auto instruction = code.decode(bytes, at);
            if (!instruction || instruction->kind == Instruction::Kind::IndirectJump ||
                (instruction->is_direct_jump() && !own.contains(instruction->target)))
                return {};
            if (const u64 address = code.effects(bytes, at).refers_to;
                instruction->kind == Instruction::Kind::Plain && image_.holds_code(address) &&
                code.may_begin_displacement(bytes, instruction->size - sizeof(i32)))
                found.insert(address);
            at = instruction->end();
        }
        return found;
    }

    // A uprobe's breakpoint in the middle of an instruction would corrupt the program.
    void check_boundary(const Symbol& symbol, u64 address) const {
        u64 at = symbol.address;
        u64 previous = at;
        while (image_.code() != nullptr && at < address) {
            const auto instruction = image_.arch().code.decode(image_.code()->bytes_at(at), at);
            if (!instruction)
                fail_at(point_.span,
                        fmt::format("the code at {}+{} cannot be decoded, so this may be in the "
                                    "middle of an instruction",
                                    symbol.name, at - symbol.address),
                        "probe an earlier offset, or a line");
            previous = std::exchange(at, instruction->end());
        }
        if (at > address)
            fail_at(point_.span, "this is in the middle of an instruction",
                    fmt::format("the nearest ones begin at {0}+{1} and {0}+{2}", symbol.name,
                                previous - symbol.address, at - symbol.address));
    }

    // A label may be inside a function.
    [[nodiscard]] bool is_start(const Symbol& symbol, u64 address) const {
        const auto holders =
            symbol.is_function() ? std::vector{&symbol} : image_.symbols().functions_at(address);
        return address == (holders.empty() ? symbol.address : holders[0]->address);
    }

    Candidate candidate_at(u64 address, bool is_entry) {
        if (const Function* function = functions_.holding(image_, address))
            return instruction_candidate(*function, address);
        return {.kind = is_entry ? Candidate::Kind::Entry : Candidate::Kind::Instruction,
                .position = {address, 0}};
    }

    Image& image_;
    const ProbePoint& point_;
    SearchReport& report_;
    const CandidateVisitor& visit_;
    std::string leaf_ = unqualified(point_.function);
    std::string prefix_ = leaf_.substr(0, leaf_.find_first_of("*?[."));
    FunctionIndex functions_;
    bool is_go_ = image_.is_program() && image_.code()->section(".go.buildinfo") != nullptr;
};

} // namespace

void find_by_symbols(Image& image, const ProbePoint& point, const std::set<u64>& described,
                     SearchReport& report, const CandidateVisitor& visit) {
    SymbolFinder(image, point, report, visit).search_symbols(described);
}

void find_at_address(Image& image, const ProbePoint& point, SearchReport& report,
                     const CandidateVisitor& visit) {
    SymbolFinder(image, point, report, visit).at_address(point.offset.value_or(0));
}

void find_usdt_probes(Image& image, const ProbePoint& point, SearchReport& report,
                      const CandidateVisitor& visit) {
    SymbolFinder(image, point, report, visit).search_usdt();
}

} // namespace probec
