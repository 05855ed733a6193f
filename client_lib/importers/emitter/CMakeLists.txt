nnd_library(nnd_emitter PUBLIC nnd_core)
