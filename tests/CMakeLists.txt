add_library(probec_testing STATIC support/evaluate.cpp support/shell.cpp)
target_include_directories(probec_testing PUBLIC .)
target_link_libraries(probec_testing PUBLIC probec_cli probec_warnings)
target_compile_definitions(probec_testing PUBLIC PROBEC_TEST_CLANG="${CLANG_PROGRAM}")

add_executable(probec_proof proof/check.cpp proof/generate.cpp proof/main.cpp proof/ptrace.cpp)
target_link_libraries(probec_proof PRIVATE probec_testing)
