// The memory of packed weights, and the one copy that a user has of them.
#pragma once

#include <cstddef>
#include <memory>

#include "core/memory/buffer.h"
#include "cpu_backend/tuned/options.h"

namespace nnd::tuned::gemm {

/// Zeroed, aligned to kTensorAlignment, and charged to an account. Large ones lie side by side on
/// huge pages, if the system allows: those take a tenth of the time to touch first.
class Weights {
 public:
  static Result<Weights> Allocate(uint64_t size_bytes, const Target& target);

  std::byte* data() const { return pages_ != nullptr ? pages_.get() : buffer_.data(); }
  size_t size() const { return size_bytes_; }

  /// Returns weights of `target.uid` that are equal to these and still in use, or else these. Users
  /// never share: what a compilation costs would tell one what models another has.
  std::shared_ptr<const Weights> Share(const Target& target) &&;

 private:
  struct Unmap {
    void operator()(std::byte* pages) const;
    size_t size_bytes;
  };

  size_t size_bytes_ = 0;
  Buffer buffer_;
  Reservation reservation_;
  std::unique_ptr<std::byte, Unmap> pages_;
};

}  // namespace nnd::tuned::gemm
