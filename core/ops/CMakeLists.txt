nnd_library(nnd_ops PUBLIC nnd_graph)
nnd_warm_targets(nnd_ops)
