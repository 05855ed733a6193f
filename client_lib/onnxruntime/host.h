// The edge towards ONNX Runtime: its table of functions, and errors in both directions.
#pragma once

#include <onnxruntime_c_api.h>

#include <exception>
#include <span>
#include <string_view>
#include <vector>

#include "nnd/status.h"

namespace nnd::provider {

inline constexpr uint32_t kApiVersion = 24;

// Set before anything else is called.
inline const OrtApi* ort = nullptr;
/// Before 1.27, a fused node is not given the values that only its inner graphs read.
inline bool host_passes_implicit_inputs = false;

/// Takes `status` over.
Status FromHost(OrtStatus* status);
#define NND_ORT(...) NND_TRY(::nnd::provider::FromHost(::nnd::provider::ort->__VA_ARGS__))

OrtStatus* ToHost(const Status& status);

/// Runs the body of a callback, which returns a Status.
template <typename Body>
OrtStatus* Callback(const Body& body) noexcept {
  try {
    return ToHost(body());
  } catch (const std::exception& error) {
    return ort->CreateStatus(ORT_FAIL, error.what());
  }
}

/// What a pair of the host's functions count and list of `owner`.
template <typename Item, typename Owner, typename Count, typename Get>
Result<std::vector<const Item*>> ListOf(const Owner* owner, Count count, Get get) {
  size_t size = 0;
  NND_TRY(FromHost(count(owner, &size)));
  std::vector<const Item*> items(size);
  if (size != 0) NND_TRY(FromHost(get(owner, items.data(), size)));
  return items;
}

/// Empty for an omitted value.
Result<std::string_view> NameOf(const OrtValueInfo* value);

/// Borrows from `tensor`.
struct HostTensor {
  ONNXTensorElementDataType type{};
  std::span<const int64_t> dims;
  const std::byte* data = nullptr;
};
Result<HostTensor> Inspect(const OrtValue* tensor);

}  // namespace nnd::provider
