#include "common/base/text.h"
#include "output/decode.h"
#include "proof/proof.h"
#include "support/shell.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

namespace probec::proof {
namespace {

struct Logged {
    u64 caller_line = 0;
    std::vector<u64> values;
};

std::map<std::string, std::vector<Logged>> parse_log(const std::string& log) {
    std::map<std::string, std::vector<Logged>> by_event;
    for (const std::string_view line : split(log, '\n')) {
        const auto fields = words(line);
        if (fields.size() < 2)
            continue;
        Logged& entry =
            by_event[std::string(fields[0])].emplace_back(Logged{parse_number(fields[1]).value()});
        for (const std::string_view field : std::span(fields).subspan(2))
            entry.values.push_back(parse_number(field).value());
    }
    return by_event;
}

// Arguments are named v0, v1 and so on.
size_t index_of(const std::string& argument) {
    return parse_number(argument.substr(1)).value();
}

bool matches(const Hit& hit, const Logged& logged) {
    return std::ranges::all_of(hit.values, [&](const auto& value) {
        return logged.values.at(index_of(value.first)) == value.second;
    });
}

// Whether `hits` are the log's entries in order, apart from some that `may_be_absent`.
bool lines_up(const std::vector<const Hit*>& hits, const std::vector<Logged>& log,
              bool compare_values, const std::function<bool(const Logged&)>& may_be_absent) {
    std::set<size_t> used{0}; // how many hits the entries so far can account for
    for (const Logged& logged : log) {
        std::set<size_t> next = may_be_absent(logged) ? used : std::set<size_t>{};
        for (const size_t count : used)
            if (count < hits.size() && (!compare_values || matches(*hits[count], logged)))
                next.insert(count + 1);
        used = std::move(next);
    }
    return used.contains(hits.size());
}

class ProbeCheck {
public:
    ProbeCheck(const Subject& subject, size_t index, const std::vector<Logged>& log,
               const std::vector<Hit>& all)
        : subject_(subject), probe_(subject.probes[index]), point_(*subject.points[index]),
          log_(log) {
        for (const Hit& hit : all)
            if (hit.event == probe_.name)
                (hit.unsure ? unsure_ : sure_).push_back(&hit);
    }

    void run(const Leniency& leniency, Tally& tally) {
        const bool is_known = leniency.known_points.contains(point_.point);
        const auto excused = [&](const Logged& logged) { return may_be_absent(logged); };
        const bool exact = std::ranges::none_of(log_, excused) && sure_.size() == log_.size();
        bool any_wrong = false;
        for (size_t i = 0; i < sure_.size(); i++) {
            const Hit& hit = *sure_[i];
            if (exact ? matches(hit, log_[i]) : was_logged(hit)) {
                tally.right += hit.values.size();
                tally.unavailable += point_.values.size() - hit.values.size();
                continue;
            }
            const bool like_gdb = leniency.accepts_what_gdb_shows &&
                                  gdb_agrees(hit, sure_, exact ? &log_[i] : nullptr);
            (like_gdb ? tally.wrong_like_gdb : is_known ? tally.wrong_known : tally.wrong)++;
            if (!std::exchange(any_wrong, true))
                complain(hit, exact ? &log_[i] : nullptr,
                         like_gdb   ? "wrong, as in gdb"
                         : is_known ? "a known failure"
                                    : "WRONG");
        }
        if (!lines_up(sure_, log_, !any_wrong, excused)) {
            (is_known ? tally.wrong_known : tally.miscounted)++;
            fmt::print("{} {}: {}MISCOUNTED: {} events and {} unsure ones for {} logged\n",
                       subject_.binary, point_.point, is_known ? "a known failure: " : "",
                       sure_.size(), unsure_.size(), log_.size());
        }
        check_unsure(leniency.asks_gdb_at_flagged_sites, tally);
    }

private:
    void check_unsure(bool thorough, Tally& tally) {
        for (const Hit* hit : unsure_) {
            if (was_logged(*hit))
                tally.unsure_right += hit->values.size();
            else
                (thorough && gdb_agrees(*hit, unsure_, nullptr) ? tally.unsure_wrong_like_gdb
                                                                : tally.unsure_wrong)++;
        }
    }

    // A call is excused only by a flagged or skipped site that could be its own.
    [[nodiscard]] bool may_be_absent(const Logged& logged) const {
        return std::ranges::any_of(probe_.sites, [&](const Site& site) {
            return (site.doubt || site.skipped) &&
                   (logged.caller_line == 0 || !site.inlined || site.line == logged.caller_line);
        });
    }

    [[nodiscard]] bool was_logged(const Hit& hit) const {
        return std::ranges::any_of(log_,
                                   [&](const Logged& logged) { return matches(hit, logged); });
    }

    // What gdb prints for each value, at each stop at a site.
    std::vector<std::map<size_t, u64>> ask_gdb(const std::string& site) const {
        const size_t plus = site.rfind('+');
        std::string script = fmt::format("break *('{}'{})\ncommands\nsilent\necho stop\\n\n",
                                         site.substr(0, plus), site.substr(plus));
        for (size_t i = 0; i < point_.values.size(); i++)
            script +=
                fmt::format("frame apply all -q -s printf \"v{} %lu\\n\", (unsigned long)({})\n", i,
                            point_.values[i]);
        const bool is_native = probe_.sites.at(0).target->arch == &host_arch();
        testing::write_text(subject_.binary + ".gdb",
                            script + "continue\nend\n" +
                                (is_native ? "run >/dev/null\n" : "continue\n"));
        const std::string output = testing::shell(fmt::format(
            fmt::runtime(is_native
                             ? "gdb -nx -batch -x '{0}.gdb' '{0}' 2>&1"
                             : "s=$(mktemp -u); qemu-aarch64 -L /usr/aarch64-linux-gnu -g $s '{0}' "
                               ">/dev/null & "
                               "until [ -S $s ]; do sleep 0.02; done; "
                               "gdb-multiarch -nx -batch -iex 'set sysroot /usr/aarch64-linux-gnu' "
                               "-ex \"target remote $s\" -x '{0}.gdb' '{0}' 2>&1; rm -f $s"),
            subject_.binary));
        std::vector<std::map<size_t, u64>> stops;
        for (const std::string_view line : split(output, '\n')) {
            const auto fields = words(line);
            if (line == "stop")
                stops.emplace_back();
            else if (fields.size() == 2 && line.starts_with('v') && parse_number(fields[1]) &&
                     !stops.empty())
                stops.back().try_emplace(index_of(std::string(fields[0])),
                                         parse_number(fields[1]).value());
        }
        return stops;
    }

    // About the values that are wrong, or where that is not known, about all that gdb can show.
    bool gdb_agrees(const Hit& hit, const std::vector<const Hit*>& peers, const Logged* expected) {
        const auto [stops, is_new] = gdb_.try_emplace(hit.site);
        if (is_new)
            stops->second = ask_gdb(hit.site);
        const auto earlier = static_cast<size_t>(
            std::count_if(peers.begin(), std::ranges::find(peers, &hit),
                          [&](const Hit* other) { return other->site == hit.site; }));
        if (earlier >= stops->second.size())
            return false;
        const std::map<size_t, u64>& shown = stops->second[earlier];
        Hit unconfirmed = hit;
        std::erase_if(unconfirmed.values, [&](const auto& value) {
            return shown.contains(index_of(value.first)) &&
                   shown.at(index_of(value.first)) == value.second;
        });
        return expected != nullptr ? matches(unconfirmed, *expected) : was_logged(unconfirmed);
    }

    void complain(const Hit& hit, const Logged* expected, const char* verdict) const {
        std::string details;
        for (const auto& [name, value] : hit.values)
            if (expected == nullptr || expected->values[index_of(name)] != value)
                details +=
                    fmt::format(" {}={}", point_.values[index_of(name)], static_cast<i64>(value)) +
                    (expected != nullptr
                         ? fmt::format(" (not {})",
                                       static_cast<i64>(expected->values[index_of(name)]))
                         : "");
        fmt::print("{} {} at {}: {}:{}\n", subject_.binary, point_.point, hit.site, verdict,
                   details);
    }

    const Subject& subject_;
    const Probe& probe_;
    const LogPoint& point_;
    const std::vector<Logged>& log_;
    std::vector<const Hit*> sure_;
    std::vector<const Hit*> unsure_;
    std::map<std::string, std::vector<std::map<size_t, u64>>> gdb_;
};

} // namespace

void check(const Subject& subject, const std::string& log, const std::vector<Hit>& hits,
           const Leniency& leniency, Tally& tally) {
    auto logged = parse_log(log);
    for (const auto& [event, entries] : logged)
        for (const Logged& entry : entries)
            tally.logged += entry.values.size();
    tally.builds++;
    for (size_t i = 0; i < subject.probes.size(); i++) {
        for (const Site& site : subject.probes[i].sites) {
            tally.sites++;
            tally.unsure_sites += bool(site.doubt);
        }
        ProbeCheck(subject, i, logged[subject.probes[i].name], hits).run(leniency, tally);
    }
}

} // namespace probec::proof
