add_executable(example_dense dense.c)
target_link_libraries(example_dense PRIVATE neuralnetworks)
set_target_properties(example_dense PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_compile_options(example_dense PRIVATE -Wpedantic)
