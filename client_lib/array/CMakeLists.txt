nnd_library(nnd_array PUBLIC nnd_core)
