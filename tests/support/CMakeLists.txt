# Every test's helpers. Those that call the client libraries are apart, so that other tests need not
# link them.
set(for_clients c_model.cc client_graphs.cc frame.cc)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
list(REMOVE_ITEM sources ${for_clients})

add_library(nnd_testing STATIC ${sources})
target_link_libraries(nnd_testing PUBLIC nnd_random_graph nnd_reference nnd_tuned GTest::gtest)
add_library(nnd_client_testing STATIC ${for_clients})
target_link_libraries(nnd_client_testing PUBLIC nnd_testing nnd_client nnd_caller neuralnetworks)
nnd_cold_targets(nnd_testing nnd_client_testing)
