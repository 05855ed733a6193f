find_package(OpenCL REQUIRED)
nnd_library(nnd_opencl PUBLIC nnd_core OpenCL::OpenCL)
target_compile_definitions(nnd_opencl PUBLIC CL_TARGET_OPENCL_VERSION=120)

file(READ kernels.cl kernel_source)
file(CONFIGURE OUTPUT kernels.cl.inc CONTENT "R\"kernels(@kernel_source@)kernels\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels.cl)
target_include_directories(nnd_opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

nnd_program(nnd-driver-opencl nnd_opencl nnd::driver_sdk)
