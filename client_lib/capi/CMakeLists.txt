file(GLOB sources CONFIGURE_DEPENDS *.cc)
nnd_shared_library(neuralnetworks ${sources})
nnd_batch_sources(neuralnetworks ${sources})
