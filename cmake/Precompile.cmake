# Parses the headers in common_headers.txt once, not once for each source. A compiler accepts a
# precompiled header only under the flags that made it, so there is one for optimized code, one for
# code built with -O0, and one for tests.

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # A header that ccache restores is older than its sources.
  set(pch_options "SHELL:-Xclang -fno-pch-timestamp")
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cmake/common_headers.txt)
file(STRINGS cmake/common_headers.txt common_headers)
list(TRANSFORM common_headers REPLACE ".+" "<\\0>")
file(CONFIGURE OUTPUT empty.cc CONTENT "")

function(nnd_header_set name options)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cc)
  target_compile_options(${name} PRIVATE ${options} ${pch_options})
  target_include_directories(${name} PRIVATE . core/include)
  target_link_libraries(${name} PRIVATE fmt::fmt)
  target_precompile_headers(${name} PRIVATE ${common_headers} ${ARGN})
endfunction()
nnd_header_set(nnd_headers "")
nnd_header_set(nnd_unoptimized_headers -O0)
if(NND_BUILD_TESTS)
  nnd_header_set(nnd_test_headers -O0 <gtest/gtest.h>)
  target_link_libraries(nnd_test_headers PRIVATE GTest::gtest)
endif()

function(nnd_precompile folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    get_target_property(options ${target} COMPILE_OPTIONS)
    get_target_property(links ${target} LINK_LIBRARIES)
    # Generated code is built with -w. Programs are compiled with -fPIE, and most have one source.
    if(-w IN_LIST options OR NOT (type STREQUAL STATIC_LIBRARY OR target MATCHES "_test$"
                                  OR target STREQUAL neuralnetworks))
      continue()
    elseif(GTest::gtest_main IN_LIST links OR GTest::gtest IN_LIST links)
      set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
      target_compile_options(${target} PRIVATE -fPIC)
      target_precompile_headers(${target} REUSE_FROM nnd_test_headers)
    elseif(-O0 IN_LIST options)
      target_precompile_headers(${target} REUSE_FROM nnd_unoptimized_headers)
    else()
      target_precompile_headers(${target} REUSE_FROM nnd_headers)
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(inner ${folders})
    nnd_precompile(${inner})
  endforeach()
endfunction()
nnd_precompile(${PROJECT_SOURCE_DIR})
