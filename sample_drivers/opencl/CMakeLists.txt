# Builds within nnd's tree, or as a project of its own against the installed SDK.
if(NOT TARGET nnd::driver_sdk)
  cmake_minimum_required(VERSION 3.18)
  project(nnd_driver_opencl LANGUAGES CXX)
  find_package(nnd-driver-sdk REQUIRED)
endif()
find_package(OpenCL REQUIRED)

file(READ kernels.cl kernel_source)
file(CONFIGURE OUTPUT kernels.cl.inc CONTENT "R\"kernels(@kernel_source@)kernels\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels.cl)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(nnd-driver-opencl ${sources})
set_target_properties(nnd-driver-opencl PROPERTIES UNITY_BUILD ON)
target_compile_definitions(nnd-driver-opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_include_directories(nnd-driver-opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(nnd-driver-opencl PRIVATE nnd::driver_sdk OpenCL::OpenCL)
