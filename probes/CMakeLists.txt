probec_stage(probes USES probec_compiler PkgConfig::libdw ${CMAKE_DL_LIBS})
target_include_directories(probec_probes SYSTEM PRIVATE ${DEBUGINFOD_INCLUDE_DIR})
