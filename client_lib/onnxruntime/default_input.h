#pragma once

#include <atomic>
#include <vector>

#include "client_lib/importers/onnx/model.h"
#include "client_lib/onnxruntime/host.h"

namespace nnd::provider {

/// An initializer that a run may replace. Older exporters list every weight so, and hardly any
/// program does replace one. Thread-safe.
class DefaultInput {
 public:
  /// It is input `source` of a fused node.
  DefaultInput(size_t source, const onnx::TensorDef& tensor);

  size_t source() const { return source_; }
  /// Whether `given` has the default value.
  bool Matches(const HostTensor& given) const;

 private:
  const size_t source_;
  const std::vector<int64_t> dims_;
  const std::byte* const address_;  // Never read: the host may have moved the value since.
  const size_t size_bytes_;
  const size_t hash_;
  /// Whether a run has found the value still at `address_`, which is then the host's for good.
  mutable std::atomic<bool> stays_ = false;
};

}  // namespace nnd::provider
