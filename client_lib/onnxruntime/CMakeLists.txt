include(${PROJECT_SOURCE_DIR}/cmake/OnnxRuntime.cmake)
if(NOT ONNXRUNTIME_INCLUDE_DIR)
  message(WARNING "libnnd_onnxruntime.so is left out, for want of the headers of ONNX Runtime 1.24 "
                  "or later. 'scripts/setup headers-onnxruntime' fetches them.")
  return()
endif()

nnd_library(nnd_provider PUBLIC nnd_runner nnd_onnx)
target_include_directories(nnd_provider SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
nnd_shared_library(nnd_onnxruntime $<TARGET_OBJECTS:nnd_provider>)
target_link_libraries(nnd_onnxruntime PRIVATE nnd_runner nnd_onnx)

# The Python package looks for it beside itself, as in the wheel.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/nnd)
file(CREATE_LINK ../../lib/libnnd_onnxruntime.so
     ${PROJECT_BINARY_DIR}/python/nnd/libnnd_onnxruntime.so SYMBOLIC)
