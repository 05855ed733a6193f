// Builds and compiles models through the C API, for its tests and its benchmark.
#pragma once

#include <android/NeuralNetworksExtensions.h>

#include <array>
#include <memory>
#include <vector>

namespace nnd {

struct CFree {
  void operator()(ANeuralNetworksModel* handle) const { ANeuralNetworksModel_free(handle); }
  void operator()(ANeuralNetworksCompilation* handle) const {
    ANeuralNetworksCompilation_free(handle);
  }
  void operator()(ANeuralNetworksExecution* handle) const { ANeuralNetworksExecution_free(handle); }
  void operator()(ANeuralNetworksBurst* handle) const { ANeuralNetworksBurst_free(handle); }
  void operator()(ANeuralNetworksEvent* handle) const { ANeuralNetworksEvent_free(handle); }
  void operator()(ANeuralNetworksMemory* handle) const { ANeuralNetworksMemory_free(handle); }
  void operator()(ANeuralNetworksMemoryDesc* handle) const {
    ANeuralNetworksMemoryDesc_free(handle);
  }
};
template <typename T>
using CHandle = std::unique_ptr<T, CFree>;

/// Throws unless `result` is NO_ERROR.
void Check(int result);

/// Calls `create(arguments..., &handle)`, which must succeed.
template <typename T, typename Create, typename... Arguments>
CHandle<T> Make(Create create, Arguments... arguments) {
  T* handle = nullptr;
  Check(create(arguments..., &handle));
  return CHandle<T>(handle);
}

/// A model under construction. Methods that add an operand return its index.
class CModel {
 public:
  /// output = input 0 + input 1, finished.
  static CModel Sum(const std::vector<uint32_t>& output_dims = {4});

  ANeuralNetworksModel* get() const { return model_.get(); }

  uint32_t Operand(int32_t type, const std::vector<uint32_t>& dims = {}, float scale = 0,
                   int32_t zero_point = 0);
  uint32_t Floats(const std::vector<uint32_t>& dims) {
    return Operand(ANEURALNETWORKS_TENSOR_FLOAT32, dims);
  }
  /// A constant: a scalar, or a tensor of one element.
  uint32_t Int32(int32_t value, int32_t type = ANEURALNETWORKS_INT32);

  /// These two return a ResultCode.
  int Operation(int32_t type, const std::vector<uint32_t>& inputs, uint32_t output);
  int Finish(const std::vector<uint32_t>& inputs, uint32_t output);

  /// Not yet finished. With a `device`, for that one alone.
  CHandle<ANeuralNetworksCompilation> Compilation(const char* device = nullptr) const;
  CHandle<ANeuralNetworksCompilation> Compile(const char* device = nullptr) const;

 private:
  CHandle<ANeuralNetworksModel> model_ = Make<ANeuralNetworksModel>(ANeuralNetworksModel_create);
  uint32_t operands_ = 0;
};

/// Throws if there is none.
const ANeuralNetworksDevice* FindDevice(const char* name);

/// An execution of CModel::Sum that adds `input` to itself.
CHandle<ANeuralNetworksExecution> BindSum(ANeuralNetworksCompilation* compilation,
                                          const std::array<float, 4>& input,
                                          std::array<float, 4>& output);

}  // namespace nnd
