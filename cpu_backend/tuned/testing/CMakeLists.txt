if(NND_BUILD_TESTS)
  nnd_library(nnd_tuned_testing PUBLIC nnd_tuned nnd_random_graph nnd_testing)
endif()
