# Builds the driver against an installed SDK. Set CMAKE_PREFIX_PATH and ONNXRUNTIME_INCLUDE_DIR.
cmake_minimum_required(VERSION 3.25)
project(nnd-driver-onnxruntime CXX)
find_package(nnd-driver-sdk REQUIRED)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime REQUIRED)

file(GLOB sources ../*.cc)
add_executable(nnd-driver-onnxruntime ${sources})
target_include_directories(nnd-driver-onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(nnd-driver-onnxruntime PRIVATE nnd::driver_sdk ${CMAKE_DL_LIBS})
