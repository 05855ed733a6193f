file(GLOB sources CONFIGURE_DEPENDS *.cc)
nnd_shared_library(neuralnetworks ${sources})
