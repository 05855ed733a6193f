nnd_library(nnd_plan
  PUBLIC nnd_placement
  PRIVATE nnd_specialize nnd_reference spdlog::spdlog
  TEST nnd_test_graphs)
