#include "client_lib/onnxruntime/default_input.h"

#include <algorithm>

namespace nnd::provider {
namespace {

/// The host copies small initializers, so a caller's array could come to lie where one was.
constexpr size_t kMinStayingBytes = 1024;

size_t HashOf(const std::byte* data, size_t size_bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(data), size_bytes});
}

}  // namespace

DefaultInput::DefaultInput(size_t source, const onnx::TensorDef& tensor)
    : source_(source),
      dims_(tensor.dims),
      address_(tensor.data.data()),
      size_bytes_(tensor.data.size()),
      hash_(HashOf(address_, size_bytes_)) {}

bool DefaultInput::Matches(const HostTensor& given) const {
  if (!std::ranges::equal(given.dims, dims_)) return false;
  const bool in_place = given.data == address_ && size_bytes_ >= kMinStayingBytes;
  if (in_place && stays_.load(std::memory_order_relaxed)) return true;
  if (HashOf(given.data, size_bytes_) != hash_) return false;
  if (in_place) stays_.store(true, std::memory_order_relaxed);
  return true;
}

}  // namespace nnd::provider
