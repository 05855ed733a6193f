nnd_library(nnd_client PUBLIC nnd_core PRIVATE nnd_caller ${CMAKE_DL_LIBS} TEST nnd_caller)
target_include_directories(nnd_client PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client_lib/include>)

nnd_shared_library(nnd_shared $<TARGET_OBJECTS:nnd_client> $<TARGET_OBJECTS:nnd_array>
                   $<TARGET_OBJECTS:nnd_runner> $<TARGET_OBJECTS:nnd_c_loader> ${NND_CORE_OBJECTS})
target_link_libraries(nnd_shared PRIVATE nnd_importers)
set_target_properties(nnd_shared PROPERTIES OUTPUT_NAME nnd SOVERSION ${NND_SOVERSION})
