nnd_add_check_program(nnd-driver-flawed tests main.cc nnd_reference nnd::driver_sdk)
nnd_add_check_program(nnd-driver-vendor tests vendor_driver.cc nnd::driver_sdk)

find_package(OpenCL REQUIRED)
add_library(faulty_opencl MODULE faulty_opencl.c)
target_compile_definitions(faulty_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_include_directories(faulty_opencl PRIVATE ${OpenCL_INCLUDE_DIRS})
target_link_libraries(faulty_opencl PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(faulty_opencl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

nnd_tests(drivers LINK nnd_client)
string(REPLACE "," "+" sanitizers "${NND_SANITIZE}")
target_compile_definitions(drivers_test PRIVATE NND_SANITIZED=$<BOOL:${sanitizers}>)
add_dependencies(drivers_test nnd nnd-driver-minimal nnd-driver-sim nnd-driver-vendor
                 count_allocations)
add_dependencies(driver_overhead_bench nnd nnd-driver-minimal nnd-driver-sim)
