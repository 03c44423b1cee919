probec_library(cli
    SOURCES compile.cpp doctor.cpp explain.cpp list.cpp new.cpp run.cpp script.cpp snoop.cpp
            stat.cpp trace.cpp watch.cpp
    USES probec_inspect probec_standalone probec_syscalls)

add_executable(probec command_line.cpp main.cpp self_description.cpp)
target_link_libraries(probec PRIVATE probec_cli probec_warnings CLI11::CLI11)
target_compile_definitions(probec PRIVATE PROBEC_VERSION="${PROJECT_VERSION}")
set_target_properties(probec PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(probec probec_clang)
install(TARGETS probec)
