find_package(PkgConfig REQUIRED)
pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf>=1.1)
pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf>=0.188)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw>=0.188)
pkg_check_modules(libtraceevent REQUIRED IMPORTED_TARGET libtraceevent>=1.7)
pkg_check_modules(compression REQUIRED IMPORTED_TARGET zlib liblzma libzstd)
find_path(DEBUGINFOD_INCLUDE_DIR elfutils/debuginfod.h REQUIRED)
find_path(ZYDIS_INCLUDE_DIR Zydis/Zydis.h REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# Distributions install several LLVMs side by side. Name one with -DLLVM_CONFIG=...
find_program(LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config-22
             llvm-config REQUIRED)
foreach(question version includedir libdir bindir)
    execute_process(COMMAND ${LLVM_CONFIG} --${question} OUTPUT_VARIABLE llvm_${question}
                    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
# In a cross build, the target's LLVM is in the same folders of its own root.
string(PREPEND llvm_includedir "${CMAKE_SYSROOT}")
string(PREPEND llvm_libdir "${CMAKE_SYSROOT}")
if(llvm_version VERSION_LESS 19)
    message(FATAL_ERROR "probec needs LLVM 19 or later, but ${LLVM_CONFIG} is ${llvm_version}. "
                        "scripts/build installs it on Debian.")
endif()
# Only for building probec's own BPF code.
find_program(CLANG_PROGRAM clang PATHS ${llvm_bindir} NO_DEFAULT_PATH REQUIRED)
find_path(UAPI_INCLUDE_DIR linux/bpf.h REQUIRED)
find_path(ASM_INCLUDE_DIR asm/types.h REQUIRED)
