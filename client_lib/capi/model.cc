#include "client_lib/capi/boundary.h"
#include "client_lib/capi/handles.h"
#include "client_lib/capi/registry.h"
#include "client_lib/runtime/memory_impl.h"
#include "core/base/errors.h"
#include "core/memory/dma_buf_access.h"

using namespace nnd;
using namespace nnd::capi;

namespace {

Status StoreExtensionType(const char* extension, uint16_t code, int32_t* type) {
  NND_ASSIGN(*type, ProcessExtensionType(extension, code));
  return {};
}

}  // namespace

int ANeuralNetworksModel_create(ANeuralNetworksModel** model) {
  return Create(__func__, {}, model, [] { return Result<ModelBuilder>(ModelBuilder()); });
}

void ANeuralNetworksModel_free(ANeuralNetworksModel* model) { delete model; }

int ANeuralNetworksModel_addOperand(ANeuralNetworksModel* model,
                                    const ANeuralNetworksOperandType* type) {
  return Call(__func__, {model, type}, [&] { return model->builder.AddOperand(*type); });
}

int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel* model, int32_t index,
                                         const void* buffer, size_t length) {
  return Call(__func__, {model, UnlessEmpty(buffer, length)}, [&] {
    if (buffer == nullptr) return model->builder.Omit(index);
    // The length is checked before anything is read.
    NND_TRY(model->builder.SetValue(index, Bytes(AsBytes(buffer, length), nullptr)));
    if (length > ANEURALNETWORKS_MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES) return Status();
    return model->builder.SetValue(index, Bytes::Copy(AsBytes(buffer, length)));
  });
}

int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel* model, int32_t index,
                                                   const ANeuralNetworksMemory* memory,
                                                   size_t offset, size_t length) {
  return Call(__func__, {model, memory}, [&] {
    NND_TRY(model->builder.RequireUnfinished());
    const std::span<const std::byte> bytes = memory->memory.bytes();
    if (bytes.empty()) return BadData("a constant cannot be in device memory");
    if (offset > bytes.size() || length > bytes.size() - offset) {
      return BadData("{} bytes at offset {} do not fit a memory of {}", length, offset,
                     bytes.size());
    }
    const std::span<const std::byte> view = bytes.subspan(offset, length);
    const Pool* const pool = memory->memory.impl().pool.get();
    if (pool == nullptr || !pool->is_dma_buf()) {
      return model->builder.SetValue(index, Bytes(view, std::make_shared<Memory>(memory->memory)));
    }
    // Adding an operation may read the value, at a time when a device could be using the buffer.
    DmaBufAccess access;
    access.Add(pool, Access::kRead);
    NND_TRY(access.Begin());
    Bytes copy = Bytes::Copy(view);
    NND_TRY(access.End());
    return model->builder.SetValue(index, std::move(copy));
  });
}

int ANeuralNetworksModel_setOperandValueFromModel(ANeuralNetworksModel* model, int32_t index,
                                                  const ANeuralNetworksModel* value) {
  return Call(__func__, {model, value},
              [&] { return model->builder.SetSubgraph(index, value->builder); });
}

int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel* model, int32_t index,
    const ANeuralNetworksSymmPerChannelQuantParams* channelQuant) {
  return Call(__func__, {model, channelQuant},
              [&] { return model->builder.SetChannelScales(index, *channelQuant); });
}

int ANeuralNetworksModel_setOperandExtensionData(ANeuralNetworksModel* model, int32_t index,
                                                 const void* data, size_t length) {
  return Call(__func__, {model, UnlessEmpty(data, length)},
              [&] { return model->builder.SetExtensionData(index, data, length); });
}

int ANeuralNetworksModel_getExtensionOperandType(ANeuralNetworksModel* model,
                                                 const char* extensionName,
                                                 uint16_t operandCodeWithinExtension,
                                                 int32_t* type) {
  return Call(__func__, {model, extensionName, type},
              [&] { return StoreExtensionType(extensionName, operandCodeWithinExtension, type); });
}

int ANeuralNetworksModel_getExtensionOperationType(ANeuralNetworksModel* model,
                                                   const char* extensionName,
                                                   uint16_t operationCodeWithinExtension,
                                                   ANeuralNetworksOperationType* type) {
  return Call(__func__, {model, extensionName, type}, [&] {
    return StoreExtensionType(extensionName, operationCodeWithinExtension, type);
  });
}

int ANeuralNetworksModel_addOperation(ANeuralNetworksModel* model,
                                      ANeuralNetworksOperationType type, uint32_t inputCount,
                                      const uint32_t* inputs, uint32_t outputCount,
                                      const uint32_t* outputs) {
  return Call(__func__, {model, inputs, outputs}, [&] {
    return model->builder.AddOperation(type, {inputs, inputCount}, {outputs, outputCount});
  });
}

int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel* model, uint32_t inputCount,
                                                  const uint32_t* inputs, uint32_t outputCount,
                                                  const uint32_t* outputs) {
  return Call(__func__, {model, inputs, outputs}, [&] {
    return model->builder.Identify({inputs, inputCount}, {outputs, outputCount});
  });
}

int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool allow) {
  return Call(__func__, {model}, [&] { return model->builder.SetRelaxed(allow); });
}

int ANeuralNetworksModel_finish(ANeuralNetworksModel* model) {
  return Call(__func__, {model}, [&] { return model->builder.Finish(); });
}

int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const ANeuralNetworksModel* model, const ANeuralNetworksDevice* const* devices,
    uint32_t numDevices, bool* supportedOps) {
  const void* const list = static_cast<const void*>(devices);
  return Call(__func__, {model, list, supportedOps}, [&]() -> Status {
    NND_ASSIGN(const auto names, DeviceNames({devices, numDevices}));
    NND_ASSIGN(const Model finished, model->builder.model());
    NND_ASSIGN(const auto answers, finished.GetSupportedOperations(names));
    for (size_t i = 0; i < answers.size(); ++i) {
      supportedOps[model->builder.added_order()[i]] = answers[i].supported;
    }
    return {};
  });
}
