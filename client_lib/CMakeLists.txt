nnd_library(nnd_client PUBLIC nnd_core PRIVATE nnd_caller ${CMAKE_DL_LIBS} TEST nnd_caller)
target_include_directories(nnd_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# nnd_shared_library(NAME sources...): exports only what the folder's exports.map lists. It is never
# unloaded, since it may have a thread running.
function(nnd_shared_library name)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  add_library(${name} SHARED ${ARGN})
  target_include_directories(
    ${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client_lib/include>
                   $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
  target_link_libraries(${name} PRIVATE nnd_client)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports},--gc-sections,-z,nodelete)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports})
endfunction()

nnd_shared_library(nnd_shared $<TARGET_OBJECTS:nnd_client> $<TARGET_OBJECTS:nnd_core>)
set_target_properties(nnd_shared PROPERTIES OUTPUT_NAME nnd SOVERSION ${PROJECT_VERSION_MAJOR})
