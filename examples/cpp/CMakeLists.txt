foreach(name shapes pipeline camera run_model)
  add_executable(example_${name} ${name}.cc)
  target_link_libraries(example_${name} PRIVATE nnd_shared)
  set_target_properties(example_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                   ${PROJECT_BINARY_DIR}/examples)
endforeach()
