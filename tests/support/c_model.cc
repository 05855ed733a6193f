#include "tests/support/c_model.h"

#include <cstring>
#include <stdexcept>
#include <string>

namespace nnd {

void Check(int result) {
  if (result != ANEURALNETWORKS_NO_ERROR) {
    throw std::runtime_error("the C API returned " + std::to_string(result));
  }
}

CModel CModel::Sum(const std::vector<uint32_t>& output_dims) {
  CModel model;
  const uint32_t a = model.Floats({4});
  const uint32_t b = model.Floats({4});
  const uint32_t sum = model.Floats(output_dims);
  Check(model.Operation(ANEURALNETWORKS_ADD, {a, b, model.Int32(0)}, sum));
  Check(model.Finish({a, b}, sum));
  return model;
}

uint32_t CModel::Operand(int32_t type, const std::vector<uint32_t>& dims, float scale,
                         int32_t zero_point) {
  const ANeuralNetworksOperandType described{type, static_cast<uint32_t>(dims.size()), dims.data(),
                                             scale, zero_point};
  Check(ANeuralNetworksModel_addOperand(get(), &described));
  return operands_++;
}

uint32_t CModel::Int32(int32_t value, int32_t type) {
  const uint32_t index = type == ANEURALNETWORKS_INT32 ? Operand(type) : Operand(type, {1});
  Check(ANeuralNetworksModel_setOperandValue(get(), index, &value, sizeof value));
  return index;
}

int CModel::Operation(int32_t type, const std::vector<uint32_t>& inputs, uint32_t output) {
  return ANeuralNetworksModel_addOperation(get(), type, inputs.size(), inputs.data(), 1, &output);
}

int CModel::Finish(const std::vector<uint32_t>& inputs, uint32_t output) {
  const int result = ANeuralNetworksModel_identifyInputsAndOutputs(get(), inputs.size(),
                                                                   inputs.data(), 1, &output);
  return result != ANEURALNETWORKS_NO_ERROR ? result : ANeuralNetworksModel_finish(get());
}

CHandle<ANeuralNetworksCompilation> CModel::Compilation(const char* device) const {
  if (device == nullptr) {
    return Make<ANeuralNetworksCompilation>(ANeuralNetworksCompilation_create, get());
  }
  const ANeuralNetworksDevice* const handle = FindDevice(device);
  return Make<ANeuralNetworksCompilation>(ANeuralNetworksCompilation_createForDevices, get(),
                                          &handle, 1);
}

CHandle<ANeuralNetworksCompilation> CModel::Compile(const char* device) const {
  auto compilation = Compilation(device);
  Check(ANeuralNetworksCompilation_finish(compilation.get()));
  return compilation;
}

const ANeuralNetworksDevice* FindDevice(const char* name) {
  uint32_t count = 0;
  Check(ANeuralNetworks_getDeviceCount(&count));
  for (uint32_t index = 0; index < count; ++index) {
    ANeuralNetworksDevice* device = nullptr;
    const char* found = nullptr;
    Check(ANeuralNetworks_getDevice(index, &device));
    Check(ANeuralNetworksDevice_getName(device, &found));
    if (std::strcmp(found, name) == 0) return device;
  }
  throw std::runtime_error(std::string("there is no device ") + name);
}

CHandle<ANeuralNetworksExecution> BindSum(ANeuralNetworksCompilation* compilation,
                                          const std::array<float, 4>& input,
                                          std::array<float, 4>& output) {
  auto execution = Make<ANeuralNetworksExecution>(ANeuralNetworksExecution_create, compilation);
  for (const int32_t index : {0, 1}) {
    Check(ANeuralNetworksExecution_setInput(execution.get(), index, nullptr, &input, sizeof input));
  }
  Check(ANeuralNetworksExecution_setOutput(execution.get(), 0, nullptr, &output, sizeof output));
  return execution;
}

}  // namespace nnd
