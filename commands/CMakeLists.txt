probec_stage(commands EXCEPT "cli/.*" USES probec_loader probec_output probec_probes)
# It includes the kernel's headers, which clash with the C library's.
set_property(SOURCE trace/constants.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
probec_bpf_object(probec_commands stat/bpf/profile.c)
probec_bpf_object(probec_commands trace/bpf/calls.c)

add_executable(probec cli/command_line.cpp cli/main.cpp cli/self_description.cpp)
target_link_libraries(probec PRIVATE probec_commands CLI11::CLI11)
target_compile_definitions(probec PRIVATE PROBEC_VERSION="${PROJECT_VERSION}")
set_target_properties(probec PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(probec probec_clang)
install(TARGETS probec)

# The names of the calls that this machine's headers know. A newer kernel is asked for the rest.
execute_process(COMMAND ${CMAKE_C_COMPILER} -dM -E -include asm/unistd.h -x c /dev/null
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define __NR_[a-z0-9_]+" native_calls "${macros}")
list(FILTER native_calls EXCLUDE REGEX "__NR_(syscalls|arch_specific_syscall)$")
list(TRANSFORM native_calls REPLACE "#define __NR_(.+)" "{\"\\1\", __NR_\\1},\n")
set(narrow_calls "")
if(EXISTS ${ASM_INCLUDE_DIR}/asm/unistd_32.h)
    file(STRINGS ${ASM_INCLUDE_DIR}/asm/unistd_32.h narrow_calls REGEX "^#define __NR_")
    list(TRANSFORM narrow_calls REPLACE "#define __NR_(.+) (.+)" "{\"\\1\", \\2},\n")
endif()
list(JOIN native_calls "" native_calls)
list(JOIN narrow_calls "" narrow_calls)
configure_file(trace/call_names.cpp.in call_names.cpp @ONLY)
target_sources(probec_commands PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/call_names.cpp)
