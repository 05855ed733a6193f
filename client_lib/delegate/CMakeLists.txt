nnd_library(nnd_litert PUBLIC nnd_runner nnd_tflite)
nnd_shared_library(nnd_delegate $<TARGET_OBJECTS:nnd_litert>)
target_link_libraries(nnd_delegate PRIVATE nnd_runner nnd_tflite)
