include(${PROJECT_SOURCE_DIR}/cmake/OnnxRuntime.cmake)
if(NOT ONNXRUNTIME_INCLUDE_DIR)
  message(WARNING "nnd-driver-onnxruntime is left out, for want of the headers of ONNX Runtime 1.24 "
                  "or later. 'scripts/setup headers-onnxruntime' fetches them.")
  return()
endif()

nnd_library(nnd_ort_host PUBLIC nnd::driver_sdk ${CMAKE_DL_LIBS})
target_include_directories(nnd_ort_host SYSTEM PUBLIC ${ONNXRUNTIME_INCLUDE_DIR})
nnd_warm_targets(nnd_ort_host)
nnd_program(nnd-driver-onnxruntime nnd_ort_host)
