nnd_library(nnd_emitter PUBLIC nnd_core)
nnd_warm_targets(nnd_emitter)
