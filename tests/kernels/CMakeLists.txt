# These need a guest's devices, so tests/kernels/run runs them and ctest does not.
file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
nnd_add_check_program(nnd_guest_test tests "${sources}" nnd_client_testing GTest::gtest_main)
target_compile_options(nnd_guest_test PRIVATE -O0)

add_library(strict_dma_bufs MODULE strict_dma_bufs.cc)
set_target_properties(strict_dma_bufs PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                                 ${PROJECT_BINARY_DIR}/tests)

# All that the scripts in guest/ use.
add_custom_target(guest_programs)
add_dependencies(guest_programs nnd_guest_test strict_dma_bufs nnd-driver-vendor products)
