add_executable(example_dense dense.c)
target_link_libraries(example_dense PRIVATE neuralnetworks)
add_executable(example_run_model_c run_model.c)
target_link_libraries(example_run_model_c PRIVATE nnd_shared)
foreach(target example_dense example_run_model_c)
  set_target_properties(${target} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  target_compile_options(${target} PRIVATE -Wpedantic)
endforeach()
