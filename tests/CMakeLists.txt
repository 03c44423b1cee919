find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(probec_testing STATIC support/evaluate.cpp support/shell.cpp)
target_include_directories(probec_testing PUBLIC .)
target_link_libraries(probec_testing PUBLIC probec_commands nlohmann_json::nlohmann_json)
target_compile_definitions(probec_testing PUBLIC
    PROBEC_TEST_CLANG="${CLANG_PROGRAM}" PROBEC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(probec_testing PUBLIC -O0) # tests build faster than they run

file(GLOB unit_tests RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */*_test.cpp)
add_executable(probec_unit_tests support/interpreter.cpp support/property.cpp ${unit_tests})
probec_group_by_folder(probec_unit_tests support/interpreter.cpp support/property.cpp ${unit_tests})
target_link_libraries(probec_unit_tests PRIVATE probec_testing GTest::gtest_main rapidcheck)
# Beside the compiler's library, which the compiler's tests open.
set_target_properties(probec_unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_test(NAME unit COMMAND probec_unit_tests --gtest_brief=1)

add_subdirectory(fuzz)

add_library(probec_proving STATIC proof/error_paths.cpp proof/known.cpp proof/libraries.cpp proof/ptrace.cpp)
target_link_libraries(probec_proving PUBLIC probec_testing)
add_executable(probec_proof proof/check.cpp proof/generate.cpp proof/main.cpp proof/signatures.cpp)
add_executable(probec_real_code proof/real_code.cpp)
add_executable(probec_real_lines proof/real_lines.cpp)
target_link_libraries(probec_proof PRIVATE probec_proving)
target_link_libraries(probec_real_code PRIVATE probec_proving)
target_link_libraries(probec_real_lines PRIVATE probec_proving)

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(output ${CMAKE_CURRENT_BINARY_DIR})
set(guest ${PROJECT_SOURCE_DIR}/scripts/guest)
set(in_guest ${here}/guest/run ${PROJECT_BINARY_DIR})
set(record ${here}/support/record ${PROJECT_BINARY_DIR})
file(GLOB host_cases CONFIGURE_DEPENDS commands/*.sh)

add_test(NAME fixtures COMMAND ${here}/fixtures/build ${output}/fixtures ${CLANG_PROGRAM}
         $<TARGET_FILE:probec>)
add_test(NAME host COMMAND ${CMAKE_COMMAND} -E env LLVM_BIN=${llvm_bindir}
         ${here}/support/run-cases ${PROJECT_BINARY_DIR} ${host_cases})
add_test(NAME proof-ptrace COMMAND probec_proof ${output}/proof-ptrace 1 20)
add_test(NAME signatures COMMAND probec_proof --signatures ${output}/signatures 1 10)

add_test(NAME linux-source COMMAND ${PROJECT_SOURCE_DIR}/scripts/kernel-source 6.1)
add_test(NAME unpack-gcc-14 COMMAND ${PROJECT_SOURCE_DIR}/scripts/suite-gcc trixie --version)
add_test(NAME unpack-gcc-newest COMMAND ${PROJECT_SOURCE_DIR}/scripts/suite-gcc sid --version)
set_tests_properties(linux-source PROPERTIES FIXTURES_SETUP linux)
set_tests_properties(unpack-gcc-14 PROPERTIES FIXTURES_SETUP "gcc-14;gcc-14-hardened")
set_tests_properties(unpack-gcc-newest PROPERTIES FIXTURES_SETUP gcc-newest)
add_test(NAME with-source COMMAND ${here}/support/run-cases ${PROJECT_BINARY_DIR} ${here}/proof/kernel_source.sh)
set_tests_properties(with-source PROPERTIES LABELS ci FIXTURES_REQUIRED linux)
function(add_compiler_test compiler suite tier)
    add_test(NAME misdescribed-${compiler} COMMAND ${CMAKE_COMMAND} -E env GCC_SUITE=${suite}
             ${here}/support/run-cases ${PROJECT_BINARY_DIR} ${here}/compilers/misdescribed.sh)
    set_tests_properties(misdescribed-${compiler} PROPERTIES LABELS ${tier} FIXTURES_REQUIRED ${compiler})
endfunction()
add_compiler_test(gcc-14 trixie ci)
add_compiler_test(gcc-newest sid wide)
set(libraries_real images fonts hashes containers)
set(libraries_slice containers)
set(libraries_linux linux/trees linux/codecs)
set(error_path_seeds 1 2 3 4 5 6 7 8)
list(TRANSFORM error_path_seeds PREPEND error-paths- OUTPUT_VARIABLE libraries_errors)
# Functions of other seeds, each with a kind of wrong description that probec must see through.
set(libraries_misdescribed
    13:work0 17:work3 269:work7 350:work11 51:work5 68:work4 79:work0 300:is_error # another variable's value
    153:work3 173:take 279:work3 280:work10 371:take # that of a copy or a result
    152:work5 373:work11 # in a register that nothing reads
    179:work3 256:work8 334:work2 362:work10 # a constant past an assignment that left no trace
    45:work6 218:work11 239:work3 284:work4 321:work11 335:work11 348:work4 # values that never merge
    30:work2 46:work5 63:work2 74:work0 94:work10 326:work7 244:work0 # that of another path or time
    233:work1 246:work7 258:work3 351:work2 # recovered from elsewhere
    7:work0 15:take 16:work9 26:work1 39:work8 43:work2 61:work2 73:work4 87:work10 # merged tests
    18:work7 75:work5 86:work0 254:work11 294:work8 313:work7 178:work11 # markers before their test, or without it
    16:as_error 46:work7 81:work8 221:work1 355:work1 384:work1 169:work7 169:is_error # shared code
    2:work10 19:work1 35:work11 51:work3 # paths that could be taken for a statement's
    9:work10 15:work2 20:work11 24:work2 36:work11 49:work5 67:work5 223:work4 224:take # paths that lost a marker
    214:has_flag 232:has_flag 240:work3) # loops that have no turns left
list(TRANSFORM libraries_misdescribed PREPEND error-paths-)
# Whole seeds, with calls in loops that are gone, in merged branches or on paths that lost a marker.
set(libraries_lost 211 222 225 227 228 239 245 260)
list(TRANSFORM libraries_lost PREPEND error-paths-)
# Functions in which Clang skips, hoists or merges code that only the tests before it could prove.
set(libraries_threaded 6:work4 11:work10 12:work5 14:work1 15:work2 19:work5)
list(TRANSFORM libraries_threaded PREPEND error-paths-)
# `set` is one of those, and `proof` is code or lines. Each proof's source describes its floors.
# A further argument ends the test's name, and but for -wide it is the proof's option.
function(add_library_test set proof compiler rounds floors tier)
    set(name ${set}-${proof}-${compiler}${ARGN})
    if(ARGN MATCHES "members|returns")
        set(option -${ARGN})
    endif()
    add_test(NAME ${name} COMMAND probec_real_${proof} ${option} ${output}/${name} ${compiler} ${rounds} ${floors}
             ${libraries_${set}})
    set_tests_properties(${name} PROPERTIES LABELS ${tier} FIXTURES_REQUIRED "${set};${compiler}")
endfunction()
add_library_test(real code gcc 2 85 ci)
add_library_test(real code clang 2 40 ci)
add_library_test(real lines gcc 1 "70;700000" ci)
add_library_test(real lines clang 1 "20;70000" ci)
add_library_test(errors code gcc 1 80 ci)
add_library_test(errors lines gcc 1 "60;220000" ci)
add_library_test(misdescribed lines gcc 1 "30;1" ci)
add_library_test(errors lines gcc-ftrace 1 "60;220000" ci)
add_library_test(lost code gcc 1 80 ci)
add_library_test(errors lines clang 1 "20;40000" ci)
add_library_test(threaded lines clang 1 "5;1" ci)
add_library_test(linux code gcc 2 80 ci)
add_library_test(linux lines gcc 1 "65;450000" ci)
add_library_test(linux code gcc-14 2 75 ci)
add_library_test(linux lines gcc-14 1 "60;350000" wide)
add_library_test(linux code gcc-checked 2 75 wide)
add_library_test(linux lines gcc-checked 1 "60;350000" wide)
add_library_test(linux code gcc-14-hardened 2 75 wide)
add_library_test(linux lines gcc-14-hardened 1 "60;350000" wide)
add_library_test(linux code gcc-14-kasan 2 70 wide)
add_library_test(linux lines gcc-14-kasan 1 "55;300000" wide)
add_library_test(slice lines gcc 1 "55;250000" ci -members)
add_library_test(real lines gcc 1 "60;800000" wide -members)
add_library_test(real lines clang 1 "10;60000" wide -members)
add_library_test(linux lines gcc 1 "60;600000" wide -members)
add_library_test(linux lines gcc-14 1 "60;600000" wide -members)
add_library_test(linux code gcc 2 35 ci -returns)
add_library_test(real code gcc 2 30 wide -returns)
add_library_test(real code clang 2 10 wide -returns)
add_library_test(linux code gcc-14 2 35 wide -returns)
add_library_test(real code gcc-14 2 80 wide)
add_library_test(real lines gcc-14 1 "60;600000" wide)
add_library_test(real code gcc 40 80 wide -wide)
add_library_test(real code clang 40 30 wide -wide)
add_library_test(real lines gcc 2 "60;1000000" wide -wide)
add_library_test(real lines clang 2 "10;80000" wide -wide)
add_library_test(real lines gcc-small 2 "60;1000000" wide)
add_library_test(linux code clang 2 20 wide)
add_library_test(linux lines clang 1 "10;15000" wide)
add_library_test(real code gcc-newest 2 80 wide)
add_library_test(real lines gcc-newest 1 "60;600000" wide)
add_library_test(linux code gcc-newest 2 75 wide)
add_library_test(linux lines gcc-newest 1 "60;350000" wide)
add_library_test(real code clang-newest 2 30 wide)
add_library_test(real lines clang-newest 1 "10;40000" wide)
add_library_test(linux code clang-newest 2 20 wide)
add_library_test(linux lines clang-newest 1 "10;15000" wide)

add_test(NAME tracepoints COMMAND ${record} newest oracle
         ${here}/proof/tracepoints ${PROJECT_BINARY_DIR} newest 2 10000)
add_test(NAME tracepoints-wide COMMAND ${record} 6.1 oracle
         ${here}/proof/tracepoints ${PROJECT_BINARY_DIR} 6.1 40 200000)
add_test(NAME docs COMMAND ${guest} -k newest -t 600 -d ${PROJECT_BINARY_DIR}
         "PATH=${PROJECT_BINARY_DIR}:$PATH tests/docs README.md docs/*.md"
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME guest-internals COMMAND ${record} newest internals ${in_guest} newest internals)
add_test(NAME guest-commands COMMAND ${record} 6.1 commands ${in_guest} 6.1 commands)
add_test(NAME guest-nokaslr COMMAND ${in_guest} 6.1 nokaslr)
add_test(NAME guest-failures COMMAND ${in_guest} 6.1 failures)
add_test(NAME sanitize COMMAND ${PROJECT_SOURCE_DIR}/scripts/sanitize)
add_test(NAME package COMMAND ${here}/package llvm-config-22)

set(seed 0)
foreach(series newest 6.1 6.12)
    math(EXPR seed "${seed} + 1")
    add_test(NAME fixtures-${series} COMMAND ${here}/fixtures/build-for-guest ${output}/for-guest
             ${series} $<TARGET_FILE:probec>)
    add_test(NAME guest-${series} COMMAND ${record} ${series} all ${in_guest} ${series})
    add_test(NAME proof-${series} COMMAND ${record} ${series} proof
             $<TARGET_FILE:probec_proof> ${output}/proof-${series} ${seed} 1
             "'${guest}' -k ${series} -d '${PROJECT_BINARY_DIR}'" $<TARGET_FILE:probec>)
    add_test(NAME shapes-${series} COMMAND ${PROJECT_SOURCE_DIR}/bench/census --load ${series})
    set_tests_properties(shapes-${series} PROPERTIES ENVIRONMENT BUILD=${PROJECT_BINARY_DIR})
endforeach()

add_test(NAME proof-wide COMMAND probec_proof ${output}/proof-wide 1 60)
add_test(NAME proof-gcc-14 COMMAND probec_proof --gcc-14 ${output}/proof-gcc-14 1 15)
add_test(NAME proof-gcc-14-wide COMMAND probec_proof --gcc-14 ${output}/proof-gcc-14-wide 1 60)
add_test(NAME proof-gcc-14-unseen COMMAND probec_proof --gcc-14 ${output}/proof-gcc-14-unseen 3001 30)
add_test(NAME proof-gcc-14-more COMMAND probec_proof --gcc-14 ${output}/proof-gcc-14-more 4001 40)
add_test(NAME proof-compilers COMMAND probec_proof --newest ${output}/proof-compilers 1 40)
set_tests_properties(proof-gcc-14 PROPERTIES LABELS ci FIXTURES_REQUIRED gcc-14)
set_tests_properties(proof-gcc-14-wide proof-gcc-14-unseen proof-gcc-14-more PROPERTIES LABELS wide FIXTURES_REQUIRED gcc-14)
set_tests_properties(proof-compilers PROPERTIES LABELS wide FIXTURES_REQUIRED gcc-newest)
add_test(NAME signatures-wide COMMAND probec_proof --signatures ${output}/signatures-wide 1 100)
add_test(NAME crowd COMMAND ${CMAKE_COMMAND} -E env ONLY=crowd CROWD=20 ${in_guest} newest)
add_test(NAME guest-rt COMMAND ${CMAKE_COMMAND} -E env ONLY=crowd|interrupts ${in_guest} rt)
add_test(NAME guest-trampoline COMMAND ${CMAKE_COMMAND} -E env PROBEC_MECHANISM=trampoline
         SKIP=${here}/kernels/trampoline.skip ${in_guest} newest)
add_test(NAME guest-kprobe COMMAND ${CMAKE_COMMAND} -E env PROBEC_MECHANISM=kprobe ${in_guest} newest)
add_test(NAME patching COMMAND ${guest} -k 6.12 "tests/patching 150"
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

foreach(series 6.1 newest)
    add_test(NAME origins-${series} COMMAND ${here}/origins/run ${PROJECT_BINARY_DIR} ${series})
    add_test(NAME why-${series} COMMAND ${in_guest} ${series} why)
    add_test(NAME returns-${series} COMMAND ${here}/proof/returns ${PROJECT_BINARY_DIR} ${series} 5000)
    set_tests_properties(origins-${series} why-${series} returns-${series} PROPERTIES LABELS wide FIXTURES_REQUIRED fixtures)
endforeach()

set(on_platform ${here}/platform ${PROJECT_BINARY_DIR})
function(add_platform_test kernel check)
    add_test(NAME ${kernel}-${check} COMMAND ${record} ${kernel} ${check} ${on_platform} ${kernel} ${check})
    set_tests_properties(${kernel}-${check} PROPERTIES LABELS platforms TIMEOUT 5400 RESOURCE_LOCK ${kernel})
endfunction()
foreach(kernel arm64-6.1 arm64-6.12 arm64-newest)
    foreach(check internals commands oracle proof)
        add_platform_test(${kernel} ${check})
    endforeach()
endforeach()
foreach(check all oracle)
    add_platform_test(own-clang-lto ${check})
    add_platform_test(own-split ${check})
endforeach()
add_platform_test(own-bare core) # most other cases need what it lacks
foreach(check core oracle rust) # all cases would take it over an hour
    add_platform_test(own-checked ${check})
endforeach()
add_test(NAME arm64-package COMMAND ${on_platform} arm64-6.1 package)
add_test(NAME too-old COMMAND ${in_guest} 5.10 too-old)
set_tests_properties(arm64-package too-old PROPERTIES LABELS platforms)

# The tiers of scripts/test. Each test is in one, or is a fixture of one that is.
set_tests_properties(unit fixtures host PROPERTIES LABELS quick)
set_tests_properties(guest-internals guest-commands PROPERTIES LABELS guest)
set_tests_properties(sanitize package docs guest-failures proof-ptrace proof-newest tracepoints
                     signatures why-6.1 PROPERTIES LABELS ci)
set_tests_properties(guest-6.1 guest-6.12 guest-newest guest-nokaslr guest-rt proof-6.1 proof-6.12
                     proof-wide shapes-6.1 shapes-6.12 shapes-newest crowd patching
                     signatures-wide tracepoints-wide guest-trampoline guest-kprobe PROPERTIES LABELS wide)

set(guests guest-internals guest-commands guest-newest guest-6.1 guest-6.12 guest-failures crowd
           guest-rt guest-trampoline guest-kprobe)
set_tests_properties(fixtures PROPERTIES FIXTURES_SETUP fixtures)
set_tests_properties(host ${guests} PROPERTIES FIXTURES_REQUIRED fixtures)
set_tests_properties(fixtures ${guests} PROPERTIES COST 100)
set_tests_properties(sanitize package PROPERTIES COST 50)
foreach(series newest 6.1 6.12)
    set_tests_properties(fixtures-${series} PROPERTIES FIXTURES_SETUP fixtures-${series} COST 100)
    set_property(TEST guest-${series} APPEND PROPERTY FIXTURES_REQUIRED fixtures-${series})
endforeach()
set_property(TEST guest-internals guest-trampoline guest-kprobe APPEND PROPERTY FIXTURES_REQUIRED fixtures-newest)
set_property(TEST guest-commands APPEND PROPERTY FIXTURES_REQUIRED fixtures-6.1)
