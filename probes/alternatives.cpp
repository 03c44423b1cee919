#include "probes/alternatives.h"

#include "probes/sites/no_sites.h"
#include <utility>

namespace probec {

Spec alternative_of(Spec spec, size_t index) {
    if (index != 0) {
        // A command may have changed what it wants of the first.
        const ProbePoint first = std::exchange(spec.point, spec.other_points.at(index - 1).point);
        spec.point.at_return = first.at_return;
        spec.point.every_line = first.every_line;
        spec.trigger = spec.other_points[index - 1].trigger;
    }
    spec.other_points.clear();
    return spec;
}

void at_first_point(const Spec& spec, const std::function<void(const Spec&, size_t index)>& use) {
    for (size_t index = 0; index <= spec.other_points.size(); index++)
        try {
            use(alternative_of(spec, index), index);
            return;
        } catch (MissingPoint& missing) {
            if (index != 0)
                missing.diagnostic.notes.emplace_back(
                    "the alternatives before it do not exist either");
            if (index == spec.other_points.size() && !spec.is_optional)
                throw;
        }
}

} // namespace probec
