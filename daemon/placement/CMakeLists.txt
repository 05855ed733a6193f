nnd_library(nnd_placement PUBLIC nnd_core TEST nnd_test_graphs)
