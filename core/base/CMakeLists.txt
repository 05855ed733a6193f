nnd_library(nnd_base PUBLIC fmt::fmt Threads::Threads)
target_include_directories(nnd_base PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
