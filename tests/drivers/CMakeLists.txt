nnd_add_check_program(nnd-driver-flawed tests main.cc nnd_reference nnd::driver_sdk)
nnd_tests(drivers LINK nnd_client)
add_dependencies(drivers_test nnd nnd-driver-minimal nnd-driver-sim)
add_dependencies(driver_overhead_bench nnd nnd-driver-minimal nnd-driver-sim)
