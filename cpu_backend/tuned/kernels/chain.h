// Runs a chain one tile at a time, so that the values between its terms stay in the cache.
#pragma once

#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {

class ChainKernel : public PreparedKernel {
 public:
  static std::unique_ptr<ChainKernel> Make(const KernelRequest& request, const Chain& chain);

  /// Computes elements [begin, end) on this thread. Input 0 and the outputs hold only those.
  /// Requires: they are whole rows, and those tensors have one value for each element.
  virtual void RunPart(const Frame& frame, int64_t begin, int64_t end) const = 0;
};

}  // namespace nnd::tuned
