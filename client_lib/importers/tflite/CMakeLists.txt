find_program(FLATC flatc REQUIRED)
set(schema_header ${CMAKE_CURRENT_BINARY_DIR}/schema_generated.h)
add_custom_command(OUTPUT ${schema_header} DEPENDS schema.fbs
                   COMMAND ${FLATC} --cpp --scoped-enums ${CMAKE_CURRENT_SOURCE_DIR}/schema.fbs)

nnd_library(nnd_tflite PUBLIC nnd_core PRIVATE nnd_emitter FOLDERS operators)
# With this the headers suffice. Debian's archive cannot be linked into the Python module.
target_compile_definitions(nnd_tflite PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
target_sources(nnd_tflite PRIVATE ${schema_header})
target_include_directories(nnd_tflite SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
nnd_warm_targets(nnd_tflite)
