# The names of the calls that this machine's headers know. A newer kernel is asked for the rest.
execute_process(COMMAND ${CMAKE_C_COMPILER} -dM -E -include asm/unistd.h -x c /dev/null
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define __NR_[a-z0-9_]+" native_calls "${macros}")
list(FILTER native_calls EXCLUDE REGEX "__NR_(syscalls|arch_specific_syscall)$")
list(TRANSFORM native_calls REPLACE "#define __NR_(.+)" "{\"\\1\", __NR_\\1},\n")
set(narrow_calls "")
if(EXISTS ${ASM_INCLUDE_DIR}/asm/unistd_32.h AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    file(STRINGS ${ASM_INCLUDE_DIR}/asm/unistd_32.h narrow_calls REGEX "^#define __NR_")
    list(TRANSFORM narrow_calls REPLACE "#define __NR_(.+) (.+)" "{\"\\1\", \\2},\n")
endif()
list(JOIN native_calls "" native_calls)
list(JOIN narrow_calls "" narrow_calls)
configure_file(call_names.cpp.in call_names.cpp @ONLY)

probec_library(syscalls
    SOURCES augmenter.cpp call_queue.cpp call_table.cpp call_tracer.cpp constants.cpp
            copy_plan.cpp decode_call.cpp decode_number.cpp rules.cpp socket_constants.cpp
            ${CMAKE_CURRENT_BINARY_DIR}/call_names.cpp
    USES probec_tracer)
probec_bpf_object(calls bpf/calls.c)
probec_embed(probec_syscalls calls_object calls=${calls})
target_sources(probec_syscalls PRIVATE ${calls})
