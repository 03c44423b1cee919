# All that uses Clang or LLVM is in a library of its own, which only commands that compile open.
file(GLOB sources CONFIGURE_DEPENDS clang/*.cpp passes/*.cpp)
list(FILTER sources EXCLUDE REGEX no_extensions)
add_library(probec_clang MODULE ${sources} options.cpp ../common/model/expr.cpp)
set_property(SOURCE ../common/model/expr.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(probec_clang PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(probec_clang PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(probec_clang SYSTEM PRIVATE ${llvm_includedir})
target_compile_options(probec_clang PRIVATE -fno-rtti)
target_link_libraries(probec_clang PRIVATE probec_warnings)
if(PROBEC_STATIC_CLANG AND EXISTS ${llvm_libdir}/libclangCodeGen.a AND EXISTS ${llvm_libdir}/libLLVMCore.a)
    # Loading LLVM's shared libraries, with every target, takes longer than compiling a script.
    file(GLOB archives ${llvm_libdir}/libclang[A-Z]*.a ${llvm_libdir}/libLLVM[A-Za-z]*.a)
    list(JOIN archives , archives)
    target_sources(probec_clang PRIVATE clang/no_extensions.cpp)
    target_link_libraries(probec_clang PRIVATE $<LINK_GROUP:RESCAN,${archives}> PkgConfig::compression)
    target_link_options(probec_clang PRIVATE
        LINKER:--gc-sections,--exclude-libs,ALL,--no-undefined,--strip-all ${packed_relocations})
else()
    find_library(LLVM_LIBRARY LLVM PATHS ${llvm_libdir} NO_DEFAULT_PATH REQUIRED)
    find_library(CLANG_LIBRARY clang-cpp PATHS ${llvm_libdir} NO_DEFAULT_PATH REQUIRED)
    target_link_libraries(probec_clang PRIVATE ${CLANG_LIBRARY} ${LLVM_LIBRARY})
endif()
set_target_properties(probec_clang PROPERTIES
    OUTPUT_NAME probec-clang LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS probec_clang DESTINATION ${CMAKE_INSTALL_LIBDIR}/probec)

# The bundled headers: ours, and the build machine's copies of libbpf's, Linux's and Clang's.
set(headers "")
function(bundle prefix root)
    list(TRANSFORM ARGN PREPEND ${root}/)
    file(GLOB found FOLLOW_SYMLINKS RELATIVE ${root} CONFIGURE_DEPENDS ${ARGN})
    list(TRANSFORM found REPLACE "^.+$" "${prefix}/\\0=${root}/\\0")
    set(headers ${headers} ${found} PARENT_SCOPE)
endfunction()
execute_process(COMMAND ${CLANG_PROGRAM} -print-resource-dir OUTPUT_VARIABLE clang_resources
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
bundle(include ${CMAKE_CURRENT_SOURCE_DIR}/headers/include *.h */*.h)
bundle(standins ${CMAKE_CURRENT_SOURCE_DIR}/headers/standins */*.h)
bundle(libbpf ${libbpf_INCLUDEDIR} bpf/bpf_*.h bpf/usdt.bpf.h)
bundle(uapi ${UAPI_INCLUDE_DIR} linux/*.h linux/*/*.h asm-generic/*.h)
bundle(uapi ${ASM_INCLUDE_DIR} asm/*.h)
bundle(clang ${clang_resources}/include std*.h __std*.h limits.h)
probec_embed(probec_clang bundled_headers ${headers})

probec_stage(compiler EXCEPT "(clang|passes)/.*"
    USES probec_common nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
file(RELATIVE_PATH library_directory ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/probec)
set_property(SOURCE compiler.cpp PROPERTY COMPILE_DEFINITIONS
    PROBEC_CLANG_LIBRARY="libprobec-clang.so" PROBEC_LIBRARY_DIRECTORY="${library_directory}")
