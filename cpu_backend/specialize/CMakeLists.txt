nnd_library(nnd_specialize PUBLIC nnd_core PRIVATE nnd_reference TEST nnd_test_graphs)
