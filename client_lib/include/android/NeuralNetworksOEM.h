/* The OEM operand and operation types, whose meaning a driver decides. Extensions supersede them.
 * Android declares them here; NeuralNetworksTypes.h has them among the other codes. */
#ifndef ANDROID_NEURAL_NETWORKS_OEM_H_
#define ANDROID_NEURAL_NETWORKS_OEM_H_

#include "NeuralNetworksTypes.h"

#endif /* ANDROID_NEURAL_NETWORKS_OEM_H_ */
