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
