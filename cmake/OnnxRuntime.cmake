# Sets ONNXRUNTIME_INCLUDE_DIR if there are C headers of ONNX Runtime 1.24 or later, which
# scripts/setup can fetch. Nothing links to its library.
include(${CMAKE_CURRENT_LIST_DIR}/Tools.cmake)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h NO_CMAKE_FIND_ROOT_PATH
          HINTS ${NND_TOOLS}/headers-onnxruntime PATH_SUFFIXES onnxruntime onnxruntime/core/session)
set(api_version 0)
if(EXISTS ${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h)
  file(STRINGS ${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h line REGEX "^#define ORT_API_VERSION")
  string(REGEX MATCH "[0-9]+" api_version "${line}")
endif()
if(api_version LESS 24)
  unset(ONNXRUNTIME_INCLUDE_DIR CACHE)
endif()
