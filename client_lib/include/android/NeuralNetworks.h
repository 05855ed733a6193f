/*
 * The Android Neural Networks API, feature level 8, as libneuralnetworks.so implements it.
 *
 * Functions that return int return a ResultCode, and write the reason for an error to stderr unless
 * NND_QUIET is set. The free functions accept NULL and unfinished objects, in any order. Finished
 * objects, memories and events may be shared by threads. "Needs one device" means a compilation
 * made by ANeuralNetworksCompilation_createForDevices with exactly one.
 */
#ifndef ANDROID_NEURAL_NETWORKS_H_
#define ANDROID_NEURAL_NETWORKS_H_

#include "NeuralNetworksTypes.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The runtime and its devices. */

/** Returns a FeatureLevelCode. */
int64_t ANeuralNetworks_getRuntimeFeatureLevel(void);
/** In nanoseconds. */
uint64_t ANeuralNetworks_getDefaultLoopTimeout(void);
uint64_t ANeuralNetworks_getMaximumLoopTimeout(void);
/** Refreshes the list of devices, which only ever grows. */
int ANeuralNetworks_getDeviceCount(uint32_t* numDevices);
/** The handle, and its strings, last as long as the process. */
int ANeuralNetworks_getDevice(uint32_t devIndex, ANeuralNetworksDevice** device);
int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice* device, const char** name);
int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice* device, const char** version);
/** Stores a DeviceTypeCode. */
int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice* device, int32_t* type);
/** Stores a FeatureLevelCode. */
int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice* device,
                                          int64_t* featureLevel);
/** Blocks until the device can take work. */
int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice* device);

/* Memory. */

/**
 * Maps part of a file through a duplicate of `fd`. `protect` is PROT_READ, PROT_WRITE or both.
 * Devices use a dma-buf in place, and a memfd too if it allows sealing; it is then sealed against
 * shrinking. Other files are copied at each execution.
 */
int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       ANeuralNetworksMemory** memory);
/** Always fails. Pass a dma-buf to ANeuralNetworksMemory_createFromFd instead. */
int ANeuralNetworksMemory_createFromAHardwareBuffer(const AHardwareBuffer* ahwb,
                                                    ANeuralNetworksMemory** memory);
/**
 * Allocates device memory. It is bound only in the described roles, with offset and length 0, and
 * must be written before it is read.
 */
int ANeuralNetworksMemory_createFromDesc(const ANeuralNetworksMemoryDesc* desc,
                                         ANeuralNetworksMemory** memory);
/**
 * Copies all of `src` to a memory of the same size. If that fails, device memory `dst` counts as
 * unwritten.
 */
int ANeuralNetworksMemory_copy(const ANeuralNetworksMemory* src, const ANeuralNetworksMemory* dst);
void ANeuralNetworksMemory_free(ANeuralNetworksMemory* memory);
int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc** desc);
/**
 * Declares a use with a finished compilation. `frequency` is how likely it is, in (0, 1]. All
 * roles must agree on the operand's type.
 */
int ANeuralNetworksMemoryDesc_addInputRole(ANeuralNetworksMemoryDesc* desc,
                                           const ANeuralNetworksCompilation* compilation,
                                           uint32_t index, float frequency);
int ANeuralNetworksMemoryDesc_addOutputRole(ANeuralNetworksMemoryDesc* desc,
                                            const ANeuralNetworksCompilation* compilation,
                                            uint32_t index, float frequency);
/** Fills in dimensions that the roles leave unknown. */
int ANeuralNetworksMemoryDesc_setDimensions(ANeuralNetworksMemoryDesc* desc, uint32_t rank,
                                            const uint32_t* dimensions);
/** Needs at least one role. */
int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc* desc);
void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc* desc);

/* Models. */

int ANeuralNetworksModel_create(ANeuralNetworksModel** model);
/** Operands are numbered from 0, in the order they are added. */
int ANeuralNetworksModel_addOperand(ANeuralNetworksModel* model,
                                    const ANeuralNetworksOperandType* type);
/**
 * Makes an operand a constant, or omits it if `buffer` is NULL. A value of more than 128 bytes is
 * read by ANeuralNetworksModel_finish, and must last until then.
 */
int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel* model, int32_t index,
                                         const void* buffer, size_t length);
/** The same, from memory that is not device memory. It is read by ANeuralNetworksModel_finish. */
int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel* model, int32_t index,
                                                   const ANeuralNetworksMemory* memory,
                                                   size_t offset, size_t length);
/** Makes a MODEL operand refer to a finished model, for IF and WHILE. */
int ANeuralNetworksModel_setOperandValueFromModel(ANeuralNetworksModel* model, int32_t index,
                                                  const ANeuralNetworksModel* value);
/** Required for each TENSOR_QUANT8_SYMM_PER_CHANNEL operand. */
int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel* model, int32_t index,
    const ANeuralNetworksSymmPerChannelQuantParams* channelQuant);
/** Operations may come in any order. A refused one leaves the model as it was. */
int ANeuralNetworksModel_addOperation(ANeuralNetworksModel* model,
                                      ANeuralNetworksOperationType type, uint32_t inputCount,
                                      const uint32_t* inputs, uint32_t outputCount,
                                      const uint32_t* outputs);
/** Executions number the inputs and outputs by their places in these lists. */
int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel* model, uint32_t inputCount,
                                                  const uint32_t* inputs, uint32_t outputCount,
                                                  const uint32_t* outputs);
/** Lets devices compute float32 with the range and precision of float16. */
int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool allow);
/** Checks the whole graph. Whatever the result, the model can no longer change. */
int ANeuralNetworksModel_finish(ANeuralNetworksModel* model);
/** For each operation, in the order added, stores whether any of the devices supports it. */
int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const ANeuralNetworksModel* model, const ANeuralNetworksDevice* const* devices,
    uint32_t numDevices, bool* supportedOps);
void ANeuralNetworksModel_free(ANeuralNetworksModel* model);

/* Compilations. */

/** The daemon chooses the devices, and falls back to the CPU if one fails. */
int ANeuralNetworksCompilation_create(ANeuralNetworksModel* model,
                                      ANeuralNetworksCompilation** compilation);
/** Uses only these devices, with no fallback. */
int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel* model,
                                                const ANeuralNetworksDevice* const* devices,
                                                uint32_t numDevices,
                                                ANeuralNetworksCompilation** compilation);
/** Takes a PreferenceCode. */
int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation* compilation,
                                             int32_t preference);
/** Takes a PriorityCode. */
int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation* compilation, int priority);
/** Limits ANeuralNetworksCompilation_finish, in nanoseconds; 0 is no limit. Needs one device. */
int ANeuralNetworksCompilation_setTimeout(ANeuralNetworksCompilation* compilation,
                                          uint64_t duration);
/** Lets drivers keep compiled forms in `cacheDir`. The 32 bytes of `token` identify the model. */
int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation* compilation,
                                          const char* cacheDir, const uint8_t* token);
/** Compiles. Whatever the result, it cannot be called again. */
int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation);
/**
 * These four store, in bytes, what the address or the length of an argument is best a multiple of.
 */
int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment);
int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding);
int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment);
int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding);
void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation);
/** Stands for a rapid sequence of executions, one at a time. */
int ANeuralNetworksBurst_create(ANeuralNetworksCompilation* compilation,
                                ANeuralNetworksBurst** burst);
void ANeuralNetworksBurst_free(ANeuralNetworksBurst* burst);

/* Executions. Nothing can be set once one has started. */

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation* compilation,
                                    ANeuralNetworksExecution** execution);
/** A reusable execution may run again once it has ended. */
int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution* execution, bool reusable);
/** Lets arguments be longer than their tensors. Must come before they are bound. */
int ANeuralNetworksExecution_enableInputAndOutputPadding(ANeuralNetworksExecution* execution,
                                                         bool enable);
/**
 * Binds an argument, once; a NULL buffer omits it. `type` may be NULL, and only fills in unknown
 * dimensions. Buffers are read, or written, by each run.
 */
int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution* execution, int32_t index,
                                      const ANeuralNetworksOperandType* type, const void* buffer,
                                      size_t length);
int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                const ANeuralNetworksOperandType* type,
                                                const ANeuralNetworksMemory* memory, size_t offset,
                                                size_t length);
/** An output whose shape is not known takes any length. */
int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                       const ANeuralNetworksOperandType* type, void* buffer,
                                       size_t length);
int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                 const ANeuralNetworksOperandType* type,
                                                 const ANeuralNetworksMemory* memory, size_t offset,
                                                 size_t length);
/** Needs one device. */
int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution* execution, bool measure);
/** Limits each run, in nanoseconds; 0 is no limit. Needs one device. */
int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution* execution, uint64_t duration);
/** Limits each WHILE loop, in nanoseconds. Above the maximum, or 0, is the maximum. */
int ANeuralNetworksExecution_setLoopTimeout(ANeuralNetworksExecution* execution, uint64_t duration);
/** Runs, blocking until the end. */
int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution);
/** The same through an idle burst of the same compilation. */
int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksBurst* burst);
/** Starts a run. Its failure is reported by the event. */
int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksEvent** event);
/**
 * Starts a run that begins once the dependencies have happened, and fails if one of them did.
 * Never waits for them. Output shapes must be known. A `duration` other than 0 limits the
 * nanoseconds after the last dependency, and needs one device.
 */
int ANeuralNetworksExecution_startComputeWithDependencies(
    ANeuralNetworksExecution* execution, const ANeuralNetworksEvent* const* dependencies,
    uint32_t num_dependencies, uint64_t duration, ANeuralNetworksEvent** event);
/**
 * These two answer after a run that succeeded or ended with OUTPUT_INSUFFICIENT_SIZE, and return
 * that code for an output that did not fit.
 */
int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution* execution,
                                                  int32_t index, uint32_t* rank);
int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution* execution,
                                                        int32_t index, uint32_t* dimensions);
/**
 * Stores the nanoseconds of a DurationCode for a measured run that succeeded, or UINT64_MAX if
 * they are not known.
 */
int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution* execution,
                                         int32_t durationCode, uint64_t* duration);
/** A run in progress goes on; its buffers must last until its event. */
void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution);

/* Events. */

/**
 * Happens when a duplicate of the descriptor (a sync_file, an eventfd, a pipe) becomes readable.
 */
int ANeuralNetworksEvent_createFromSyncFenceFd(int sync_fence_fd, ANeuralNetworksEvent** event);
/**
 * Stores a pollable descriptor for the caller to close, or -1 for the event of
 * ANeuralNetworksExecution_startCompute, which has none.
 */
int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent* event, int* sync_fence_fd);
/** Blocks until the work has ended, and returns its result. */
int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event);
/** Waits first. */
void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event);

#ifdef __cplusplus
}
#endif

#endif /* ANDROID_NEURAL_NETWORKS_H_ */
