nnd_library(nnd_memory PUBLIC nnd_graph)
