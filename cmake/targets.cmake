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

add_library(probec_flags INTERFACE)
target_include_directories(probec_flags INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(probec_flags INTERFACE probec_warnings fmt::fmt)

# With CMAKE_UNITY_BUILD, the files of each folder are compiled together. Most of a file's time goes
# into the templates that they share, so this is several times as fast. Names in anonymous namespaces
# must therefore differ within a folder.
function(probec_group_by_folder target)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    foreach(source ${ARGN})
        cmake_path(GET source PARENT_PATH folder)
        string(MAKE_C_IDENTIFIER "in_${folder}" group)
        set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
    endforeach()
endfunction()

# probec_stage(NAME [EXCEPT regex] USES library...) makes the static library probec_NAME of the C++
# files below the current folder.
function(probec_stage name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" EXCEPT USES)
    file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
    list(FILTER sources EXCLUDE REGEX "^(${arg_EXCEPT})$")
    add_library(probec_${name} STATIC ${sources})
    target_link_libraries(probec_${name} PUBLIC probec_flags ${arg_USES})
    probec_group_by_folder(probec_${name} ${sources})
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
#include "common/base/embedded.h"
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
    set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${paths}"
                                SKIP_UNITY_BUILD_INCLUSION ON)
    target_sources(${target} PRIVATE ${source})
endfunction()

# probec_bpf_object(TARGET SOURCE) compiles STEM.c for BPF, and embeds it as `STEM_object()`.
function(probec_bpf_object target source)
    cmake_path(GET source STEM stem)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${stem}.bpf.o)
    add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
        COMMAND ${CLANG_PROGRAM} --target=bpf -mcpu=v3 -O2 -g -Wall -Wextra
                $<$<BOOL:${PROBEC_WERROR}>:-Werror> -ffile-prefix-map=${PROJECT_SOURCE_DIR}=probec
                -I${PROJECT_SOURCE_DIR} -idirafter ${libbpf_INCLUDEDIR}
                -idirafter ${ASM_INCLUDE_DIR} -MD -MF ${object}.d
                -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}
        COMMAND_EXPAND_LISTS)
    probec_embed(${target} ${stem}_object ${stem}=${object})
    target_sources(${target} PRIVATE ${object})
endfunction()
