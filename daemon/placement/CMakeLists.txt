nnd_library(nnd_placement PUBLIC nnd_core)
nnd_warm_targets(nnd_placement)
