nnd_library(nnd_array PUBLIC nnd_core)
target_include_directories(nnd_array PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client_lib/include>)
