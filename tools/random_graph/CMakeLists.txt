nnd_library(nnd_random_graph PUBLIC nnd_core)
