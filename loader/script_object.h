// A script's object in the kernel: its maps, and its handlers ready for linking.
#pragma once

#include "compiler/object/object.h"
#include "loader/bpf_object.h"
#include "loader/map.h"
#include "loader/pins.h"
#include "loader/script_settings.h"
#include "prologue/plan.h"

namespace probec {

class ScriptObject {
public:
    // With a `pin_directory`, every map is pinned there, and maps already pinned there are reused.
    ScriptObject(const BpfObject& object, const Plan& plan, const std::string& pin_directory,
                 const std::vector<Setting>& settings);

    [[nodiscard]] const BpfObject& source() const { return source_; }
    // The names of the settings that were for this script.
    [[nodiscard]] const std::set<std::string>& settings_used() const { return settings_used_; }
    [[nodiscard]] const LibbpfObject& loaded() const { return object_; }
    [[nodiscard]] const std::vector<Map>& maps() const { return maps_; }
    [[nodiscard]] const Map* map(std::string_view name) const;
    // The script's raw BTF; empty if it has none.
    [[nodiscard]] Bytes types() const;
    [[nodiscard]] Pins& pins() { return pins_; }

private:
    void prepare_programs(const Plan& plan);
    std::vector<std::pair<bpf_map*, std::string>> prepare_maps();
    void list_maps();
    void create_legacy_maps(const std::vector<LegacyMap>& definitions);

    const BpfObject& source_;
    std::set<std::string> settings_used_;
    Pins pins_;
    std::vector<u8> bytes_;
    LibbpfObject object_;
    std::vector<Fd> legacy_maps_;
    std::vector<Map> maps_;
};

// What comes before the names of the script's maps in the output: "NAME." if it is one of several.
std::string prefix_of(const ScriptObject& script, const std::deque<ScriptObject>& scripts);

} // namespace probec
