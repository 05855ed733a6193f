# Every test's helpers. A test links only those that it uses, and what they need.
nnd_library(nnd_testing PUBLIC nnd_random_graph nnd_reference nnd_tuned GTest::gtest)
target_include_directories(nnd_testing PRIVATE ${PROJECT_SOURCE_DIR}/client_lib/include)
target_compile_options(nnd_testing PRIVATE -O0)
