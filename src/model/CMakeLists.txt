probec_library(model
    SOURCES arch.cpp errno_names.cpp expr.cpp location_text.cpp payload.cpp site.cpp USES probec_base)
