nnd_library(nnd_placement PUBLIC nnd_core)
