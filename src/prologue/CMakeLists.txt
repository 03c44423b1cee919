probec_library(prologue
    SOURCES assembler.cpp condition.cpp disassembler.cpp expr_compiler.cpp ftrace.cpp plan.cpp
            prologue.cpp shared_reads.cpp
    USES probec_model)
