nnd_library(nnd_graph PUBLIC nnd_base)
