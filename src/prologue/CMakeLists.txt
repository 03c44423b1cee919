probec_library(prologue
    SOURCES assembler.cpp disassembler.cpp expr_compiler.cpp plan.cpp prologue.cpp
    USES probec_model)
