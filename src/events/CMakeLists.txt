probec_library(events
    SOURCES event.cpp json.cpp printk.cpp value.cpp
    USES probec_model nlohmann_json::nlohmann_json)
