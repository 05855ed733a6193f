if(NND_BUILD_TESTS)
  nnd_tests(nnd_operations LINK nnd_random_graph nnd_shapes nnd_tuned)
  set_source_files_properties(level9_test.cc manual_test.cc PROPERTIES
                              COMPILE_DEFINITIONS NND_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endif()
