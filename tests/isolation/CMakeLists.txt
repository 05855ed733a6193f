nnd_tests(nnd_isolation LINK nnd_client nnd_caller)
add_dependencies(nnd_isolation_test nnd)
