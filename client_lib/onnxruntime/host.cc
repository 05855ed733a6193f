#include "client_lib/onnxruntime/host.h"

#include "core/base/errors.h"

namespace nnd::provider {

Status FromHost(OrtStatus* status) {
  if (status == nullptr) return {};
  Status converted = OpFailed("ONNX Runtime says: {}", ort->GetErrorMessage(status));
  ort->ReleaseStatus(status);
  return converted;
}

OrtStatus* ToHost(const Status& status) {
  if (status.ok()) return nullptr;
  // After ORT_EP_FAIL, a Python session drops the provider for good, and nnd's errors pass.
  return ort->CreateStatus(status.code() == Code::kBadData ? ORT_INVALID_ARGUMENT : ORT_FAIL,
                           fmt::format("nnd: {}", status.message()).c_str());
}

Result<std::string_view> NameOf(const OrtValueInfo* value) {
  const char* name = "";
  if (value != nullptr) NND_ORT(GetValueInfoName(value, &name));
  return std::string_view(name);
}

Result<HostTensor> Inspect(const OrtValue* tensor) {
  ONNXTensorElementDataType type{};
  const int64_t* dims = nullptr;
  size_t rank = 0;
  const void* data = nullptr;
  NND_ORT(GetTensorElementTypeAndShapeDataReference(tensor, &type, &dims, &rank));
  NND_ORT(GetTensorData(tensor, &data));
  return HostTensor{type, {dims, rank}, static_cast<const std::byte*>(data)};
}

}  // namespace nnd::provider
