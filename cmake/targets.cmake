add_library(probec_warnings INTERFACE)
target_compile_options(probec_warnings INTERFACE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast
    -Wnon-virtual-dtor -Woverloaded-virtual -Wimplicit-fallthrough -Wmissing-declarations
    -Wno-missing-field-initializers
    # GCC 12 reports overlapping copies inside std::string that cannot happen.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
    $<$<BOOL:${PROBEC_WERROR}>:-Werror>)

include(CheckLinkerFlag)
check_linker_flag(CXX LINKER:-z,pack-relative-relocs,--fatal-warnings PROBEC_CAN_PACK_RELOCATIONS)
set(packed_relocations $<$<BOOL:${PROBEC_CAN_PACK_RELOCATIONS}>:LINKER:-z,pack-relative-relocs>)

# probec_library(NAME SOURCES file... USES library...) makes the static library probec_NAME.
function(probec_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
    add_library(probec_${name} STATIC ${arg_SOURCES})
    target_include_directories(probec_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(probec_${name} PUBLIC ${arg_USES} PRIVATE probec_warnings)
    # Unoptimised, most of a build is parsing these. The linter needs the usual build without them.
    if(PROBEC_SANITIZE AND name STREQUAL base)
        target_precompile_headers(probec_base PRIVATE <algorithm> <chrono> <deque> <functional> <map>
            <memory> <optional> <set> <span> <thread> <unordered_map> <variant> <vector> <fmt/core.h>)
    elseif(PROBEC_SANITIZE)
        target_precompile_headers(probec_${name} REUSE_FROM probec_base)
    endif()
endfunction()

# probec_embed(TARGET FUNCTION name=path...) defines `std::span<const EmbeddedFile> FUNCTION()`.
function(probec_embed target function)
    set(assembly "")
    set(rows "")
    set(paths "")
    set(size 0)
    foreach(entry ${ARGN})
        string(REGEX MATCH "^([^=]+)=(.+)$" matched "${entry}")
        set(label "${function}_${size}")
        math(EXPR size "${size} + 1")
        list(APPEND paths "${CMAKE_MATCH_2}")
        string(APPEND assembly "PROBEC_EMBED(${label}, \"${CMAKE_MATCH_2}\");\n")
        string(APPEND rows "{\"${CMAKE_MATCH_1}\", ${label}, ${label}_end},\n")
    endforeach()
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
    file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "base/embedded.h"
@assembly@
namespace probec {
std::span<const EmbeddedFile> @function@();
std::span<const EmbeddedFile> @function@() {
    static const EmbeddedFile files[] = {
@rows@};
    return files;
}
}
]])
    set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${paths}")
    target_sources(${target} PRIVATE ${source})
endfunction()

# probec_bpf_object(VARIABLE SOURCE) compiles BPF C and sets VARIABLE to the object's path.
function(probec_bpf_object variable source)
    cmake_path(GET source STEM stem)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${stem}.bpf.o)
    add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
        COMMAND ${CLANG_PROGRAM} --target=bpf -mcpu=v3 -O2 -g -Wall -Wextra
                $<$<BOOL:${PROBEC_WERROR}>:-Werror> -ffile-prefix-map=${PROJECT_SOURCE_DIR}=probec
                -I${PROJECT_SOURCE_DIR}/src -idirafter ${libbpf_INCLUDEDIR}
                -idirafter ${ASM_INCLUDE_DIR} -MD -MF ${object}.d
                -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}
        COMMAND_EXPAND_LISTS)
    set(${variable} ${object} PARENT_SCOPE)
endfunction()
