#pragma once

#include <memory>
#include <vector>

#include "core/memory/pool.h"
#include "nnd/request.h"

namespace nnd::daemon {

/// Shared memory for those arguments of one execution that a driver cannot be shown where they lie.
/// Once it has grown, using it again allocates nothing.
class Staging {
 public:
  static bool NeededFor(const Request& request);

  /// Copies such inputs here, and returns `request` with them and such outputs replaced. The result
  /// is valid until the next call.
  Result<Request> Stage(const Request& request, uint32_t alignment_bytes,
                        const std::shared_ptr<MemoryAccount>& account);

  /// Copies the start of output `index` of `request` to where it belongs, if it was staged.
  /// Requires: `size_bytes` is at most the argument's.
  void Deliver(const Request& request, size_t index, uint64_t size_bytes) const;

 private:
  std::shared_ptr<Pool> pool_;
  std::vector<Argument> arguments_;  // Inputs, then outputs.
};

}  // namespace nnd::daemon
