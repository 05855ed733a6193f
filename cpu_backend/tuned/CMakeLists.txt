nnd_library(nnd_tuned PUBLIC nnd_core PRIVATE nnd_reference)
