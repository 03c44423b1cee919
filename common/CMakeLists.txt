probec_stage(common
    USES Threads::Threads PkgConfig::libbpf PkgConfig::libelf PkgConfig::compression
         PkgConfig::libtraceevent ${ZYDIS_LIBRARY})
target_include_directories(probec_common SYSTEM PRIVATE ${ZYDIS_INCLUDE_DIR})
