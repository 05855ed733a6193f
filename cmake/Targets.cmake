# A folder with a CMakeLists.txt is one job, and one target. Its files are found by name:
#   *_test.cc   the GoogleTest program NAME_test, in build/tests
#   *_bench.cc  one benchmark program each, in build/bench
#   *_fuzz.cc   one libFuzzer program each, in build/fuzz, with NND_FUZZ
#   main.cc     left to nnd_program
#   *.cc        the static library NAME

# Adds every folder under `root` that has a CMakeLists.txt, parents first.
function(nnd_add_folders root)
  file(GLOB_RECURSE lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${root}/CMakeLists.txt)
  # A folder named "standalone" holds projects of their own, which tests build outside the tree.
  list(FILTER lists EXCLUDE REGEX "/standalone/")
  list(TRANSFORM lists REPLACE "/CMakeLists.txt$" "")
  list(SORT lists)
  foreach(folder ${lists})
    add_subdirectory(${folder})
  endforeach()
endfunction()

# Compiles a folder's sources several at a time, which shares the work on the templates that they
# use. So names must be distinct within a folder, those in unnamed namespaces too. A source with
# compile options of its own stays alone.
function(nnd_batch_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    math(EXPR batch "0${count_${folder}} / 7")
    math(EXPR count_${folder} "0${count_${folder}} + 1")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
  endforeach()
endfunction()

# nnd_library(NAME [PUBLIC deps...] [PRIVATE deps...] [TEST deps...] [FOLDERS subfolders...])
# TEST names what the folder's tests, benchmarks and fuzzers need besides the library.
function(nnd_library name)
  cmake_parse_arguments(arg "" "" "PUBLIC;PRIVATE;TEST;FOLDERS" ${ARGN})
  list(TRANSFORM arg_FOLDERS APPEND "/*.cc")
  file(GLOB sources CONFIGURE_DEPENDS *.cc ${arg_FOLDERS})
  list(FILTER sources EXCLUDE REGEX "(_test|_bench|_fuzz|/main)\\.cc$")
  add_library(${name} STATIC ${sources})
  nnd_batch_sources(${name} ${sources})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  list(TRANSFORM arg_FOLDERS REPLACE "/\\*\\.cc$" "")
  nnd_tests(${name} LINK ${name} ${arg_TEST} FOLDERS ${arg_FOLDERS})
endfunction()

# nnd_program(NAME deps...): build/bin/NAME, from main.cc.
function(nnd_program name)
  add_executable(${name} main.cc)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

# nnd_tests(NAME [LINK deps...] [FOLDERS subfolders...]): the folder's tests, benchmarks and fuzzers.
function(nnd_tests name)
  if(NOT NND_BUILD_TESTS)
    return()
  endif()
  cmake_parse_arguments(arg "" "" "LINK;FOLDERS" ${ARGN})
  foreach(kind test bench fuzz)
    set(patterns . ${arg_FOLDERS})
    list(TRANSFORM patterns APPEND "/*_${kind}.cc")
    file(GLOB ${kind}_sources CONFIGURE_DEPENDS ${patterns})
  endforeach()

  if(test_sources)
    nnd_add_check_program(${name}_test tests "${test_sources}" nnd_testing GTest::gtest_main
                          ${arg_LINK})
    # Optimizing test bodies costs far more time than it saves.
    target_compile_options(${name}_test PRIVATE -O0)
    add_test(NAME ${name}_test COMMAND ${name}_test --gtest_brief=1)
    set(tsan_options atexit_sleep_ms=0:suppressions=${PROJECT_SOURCE_DIR}/tests/support/tsan.supp)
    set_tests_properties(${name}_test PROPERTIES TIMEOUT 600 ENVIRONMENT TSAN_OPTIONS=${tsan_options})
  endif()
  foreach(source ${bench_sources})
    cmake_path(GET source STEM program)
    nnd_add_check_program(${program} bench ${source} nnd_testing ${arg_LINK})
  endforeach()
  foreach(source ${fuzz_sources})
    cmake_path(GET source STEM program)
    if(NND_FUZZ)
      nnd_add_check_program(${program} fuzz ${source} ${arg_LINK} -fsanitize=fuzzer)
    else()
      # Still compiled and linted, so that it cannot rot.
      add_library(${program} OBJECT ${source})
      target_link_libraries(${program} PRIVATE ${arg_LINK})
    endif()
  endforeach()
endfunction()

function(nnd_add_check_program name folder sources)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
endfunction()

# Optimizing takes most of a build, and buys nothing where little time is spent.
# nnd_cold_sources(sources...): for code that runs once or waits for others, such as set-up.
function(nnd_cold_sources)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
endfunction()
# nnd_cold_targets(targets...): the same for whole targets.
function(nnd_cold_targets)
  set_property(TARGET ${ARGN} APPEND PROPERTY COMPILE_OPTIONS -O0)
endfunction()
# nnd_warm_targets(targets...): for code that walks a graph, but computes no tensor.
function(nnd_warm_targets)
  set_property(TARGET ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
endfunction()
