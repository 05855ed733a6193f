nnd_library(nnd_sim PUBLIC nnd_core PRIVATE nnd_reference nnd_tuned)
nnd_program(nnd-driver-sim nnd_sim nnd::driver_sdk)
