nnd_library(nnd_specialize PUBLIC nnd_core PRIVATE nnd_reference)
