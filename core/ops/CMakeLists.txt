nnd_library(nnd_ops PUBLIC nnd_graph)
