# Programs that see only what libnnd.so exports. tests/python/test_loader.py gives them a daemon and
# their models.
add_executable(loader_checks c_api_checks.cc runner_checks.cc)
target_include_directories(loader_checks PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(loader_checks PRIVATE nnd_shared GTest::gtest_main)
set_target_properties(loader_checks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
nnd_cold_targets(loader_checks)
