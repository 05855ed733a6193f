# The sample drivers link this static library, and use the rest of the tree besides.
nnd_library(nnd_driver_sdk PUBLIC nnd_core PRIVATE nnd_server nnd_log)
target_include_directories(nnd_driver_sdk PUBLIC include)
add_library(nnd::driver_sdk ALIAS nnd_driver_sdk)
nnd_cold_sources(command_line.cc)

# Vendors get one shared library, so that they need no headers but ours.
add_library(nnd-driver-sdk SHARED $<TARGET_OBJECTS:nnd_driver_sdk> ${NND_CORE_OBJECTS})
target_link_libraries(nnd-driver-sdk PRIVATE nnd_server nnd_log)
target_compile_features(nnd-driver-sdk INTERFACE cxx_std_20)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(nnd-driver-sdk PRIVATE LINKER:--version-script=${exports})
set_target_properties(nnd-driver-sdk PROPERTIES
  LINK_DEPENDS ${exports}
  EXPORT_NAME driver_sdk
  SOVERSION ${NND_SOVERSION})
