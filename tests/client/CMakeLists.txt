nnd_tests(nnd_end_to_end LINK nnd_client_testing)

add_library(count_allocations MODULE count_allocations.c)
set_target_properties(count_allocations PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                                   ${PROJECT_BINARY_DIR}/tests)
if(NND_SANITIZE)
  target_compile_definitions(nnd_end_to_end_test PRIVATE NND_SANITIZED=1)
else()
  target_compile_definitions(nnd_end_to_end_test PRIVATE NND_SANITIZED=0)
endif()
add_dependencies(nnd_end_to_end_test nnd count_allocations)
add_dependencies(overhead_bench nnd)
