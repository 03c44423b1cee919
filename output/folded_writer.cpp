#include "common/base/file.h"
#include "common/base/text.h"
#include "output/writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace probec {
namespace {

std::string without_separators(std::string_view name) {
    std::string text = printable(name);
    std::ranges::replace(text, ';', ':');
    return text;
}

class FoldedWriter final : public Writer {
public:
    void add(const Event& event) override {
        if (!event.stack || event.kind == Event::Kind::CallBegun)
            return;
        std::string line = without_separators(event.comm);
        for (auto frame = event.stack->rbegin(); frame != event.stack->rend(); ++frame) {
            const std::string_view object =
                frame->object.empty() ? "unknown" : base_name(frame->object);
            line += ';' + without_separators(frame->symbol.empty() ? fmt::format("[{}]", object)
                                                                   : frame->symbol);
            line += frame->inlined ? "_[i]" : frame->in_kernel ? "_[k]" : "";
        }
        counts_[line]++;
    }

    void add(const Summary& /*summary*/) override {}

    void end(const std::vector<Diagnostic>& /*losses*/) override {
        for (const auto& [line, count] : counts_)
            out += fmt::format("{} {}\n", line, count);
    }

private:
    std::map<std::string, u64> counts_;
};

} // namespace

std::unique_ptr<Writer> folded_writer() {
    return std::make_unique<FoldedWriter>();
}

} // namespace probec
