nnd_library(nnd_files PUBLIC nnd_core)
