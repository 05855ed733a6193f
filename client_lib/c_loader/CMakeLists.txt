nnd_library(nnd_c_loader PUBLIC nnd_runner)
