nnd_library(nnd_scheduler PUBLIC nnd_core)
