find_package(Eigen3 REQUIRED NO_MODULE)
nnd_library(nnd_reference PUBLIC nnd_core PRIVATE Eigen3::Eigen farmhash)
