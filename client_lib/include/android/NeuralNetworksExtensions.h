/* Vendor extensions: operand types, operations and attributes, named like "com.example.blob". */
#ifndef ANDROID_NEURAL_NETWORKS_EXTENSIONS_H_
#define ANDROID_NEURAL_NETWORKS_EXTENSIONS_H_

#include "NeuralNetworks.h"

#ifdef __cplusplus
extern "C" {
#endif

/** An extension that two devices describe differently is supported by none. */
int ANeuralNetworksDevice_getExtensionSupport(const ANeuralNetworksDevice* device,
                                              const char* extensionName,
                                              bool* isExtensionSupported);
/** These two store a type that is valid in any model of this process. */
int ANeuralNetworksModel_getExtensionOperandType(ANeuralNetworksModel* model,
                                                 const char* extensionName,
                                                 uint16_t operandCodeWithinExtension,
                                                 int32_t* type);
int ANeuralNetworksModel_getExtensionOperationType(ANeuralNetworksModel* model,
                                                   const char* extensionName,
                                                   uint16_t operationCodeWithinExtension,
                                                   ANeuralNetworksOperationType* type);
/** Copies opaque parameters to an operand of an extension type. NULL removes them. */
int ANeuralNetworksModel_setOperandExtensionData(ANeuralNetworksModel* model, int32_t index,
                                                 const void* data, size_t length);
/** These two copy a hint for the driver, once for each code. They need one device. */
int ANeuralNetworksCompilation_addExtensionAttribute(ANeuralNetworksCompilation* compilation,
                                                     const char* extensionName,
                                                     uint16_t attributeCodeWithinExtension,
                                                     const void* data, size_t length);
int ANeuralNetworksExecution_addExtensionAttribute(ANeuralNetworksExecution* execution,
                                                   const char* extensionName,
                                                   uint16_t attributeCodeWithinExtension,
                                                   const void* data, size_t length);

#ifdef __cplusplus
}
#endif

#endif /* ANDROID_NEURAL_NETWORKS_EXTENSIONS_H_ */
