nnd_library(nnd_core PUBLIC fmt::fmt Threads::Threads FOLDERS ops)
target_include_directories(nnd_core PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
