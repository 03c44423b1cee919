probec_library(prologue
    SOURCES assembler.cpp condition.cpp disassembler.cpp expr_compiler.cpp ftrace.cpp plan.cpp
            prologue.cpp
    USES probec_model)
