# libnnd_onnxruntime.so needs only ONNX Runtime's C headers, which scripts/setup can fetch.
set(cache "$ENV{XDG_CACHE_HOME}")
if(NOT cache)
  set(cache "$ENV{HOME}/.cache")
endif()
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h NO_CMAKE_FIND_ROOT_PATH
          HINTS ${cache}/nnd-dev/headers-onnxruntime PATH_SUFFIXES onnxruntime onnxruntime/core/session)
set(api_version 0)
if(EXISTS ${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h)
  file(STRINGS ${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h line REGEX "^#define ORT_API_VERSION")
  string(REGEX MATCH "[0-9]+" api_version "${line}")
endif()
if(api_version LESS 24)
  unset(ONNXRUNTIME_INCLUDE_DIR CACHE)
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
