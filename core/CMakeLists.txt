# All of core but ipc/.
add_library(nnd_core INTERFACE)
target_link_libraries(nnd_core INTERFACE nnd_memory nnd_ops)
# For the shared libraries, which export their parts of it.
set(core_objects nnd_base nnd_graph nnd_ops nnd_memory)
list(TRANSFORM core_objects REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
set(NND_CORE_OBJECTS ${core_objects} CACHE INTERNAL "")
