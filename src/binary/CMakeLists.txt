probec_library(binary
    SOURCES decompress.cpp elf_edit.cpp elf_file.cpp flow.cpp instruction.cpp program_map.cpp
            symbols.cpp
    USES probec_model PkgConfig::libelf PkgConfig::compression ${ZYDIS_LIBRARY})
target_include_directories(probec_binary SYSTEM PRIVATE ${ZYDIS_INCLUDE_DIR})
