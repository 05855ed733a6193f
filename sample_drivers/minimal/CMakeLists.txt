nnd_program(nnd-driver-minimal nnd::driver_sdk)
