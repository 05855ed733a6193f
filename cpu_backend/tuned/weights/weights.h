// The memory of packed weights, and the one copy that a user has of them.
#pragma once

#include <cstddef>
#include <memory>

#include "core/memory/buffer.h"
#include "cpu_backend/tuned/options.h"
#include "cpu_backend/tuned/runtime/huge_pages.h"

namespace nnd::tuned::gemm {

/// Zeroed, aligned to kTensorAlignment, and charged to an account. Large ones lie side by side on
/// huge pages.
class Weights {
 public:
  static Result<Weights> Allocate(uint64_t size_bytes, const Target& target);

  std::byte* data() const { return buffer_.data(); }
  size_t size() const { return buffer_.size(); }

  /// Returns weights of `target.uid` that are equal to these and still in use, or else these. Users
  /// never share: what a compilation costs would tell one what models another has.
  std::shared_ptr<const Weights> Share(const Target& target) &&;

 private:
  PagedBuffer buffer_;
};

}  // namespace nnd::tuned::gemm
