probec_library(script
    SOURCES compile_source.cpp saves.cpp script.cpp signature_check.cpp
    USES probec_compiler probec_object probec_probes probec_prologue)
