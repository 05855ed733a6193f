nnd_library(nnd_shapes PUBLIC nnd_core PRIVATE nnd_reference)
