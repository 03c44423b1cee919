probec_library(object
    SOURCES legacy_maps.cpp object.cpp plain_json.cpp source_map.cpp stored_sites.cpp
    USES probec_kernel nlohmann_json::nlohmann_json)
