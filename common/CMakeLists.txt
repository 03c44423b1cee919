probec_stage(common
    USES Threads::Threads PkgConfig::libbpf PkgConfig::libelf PkgConfig::compression
         PkgConfig::libtraceevent ${ZYDIS_LIBRARY})
# Each processor's description uses the same local names.
file(GLOB processors arch/*.cpp)
set_source_files_properties(${processors} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(probec_common SYSTEM PRIVATE ${ZYDIS_INCLUDE_DIR})
