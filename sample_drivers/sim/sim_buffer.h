// The simulated accelerator's own memory.
#pragma once

#include <memory>
#include <mutex>

#include "core/memory/buffer.h"
#include "nnd/device.h"

namespace nnd {

class SimBuffer final : public DeviceBuffer {
 public:
  /// Never changes once it is set, so readers need no lock.
  using Contents = std::shared_ptr<const Buffer>;

  Status CopyFrom(std::span<const std::byte> bytes, const Shape& shape) override;
  Status CopyTo(std::span<std::byte> bytes) override;

  /// Fails unless the buffer holds exactly `size_bytes`.
  Result<Contents> Get(uint64_t size_bytes) const;
  void Set(Contents contents);

 private:
  mutable std::mutex mutex_;
  Contents contents_;
};

/// Executes `model`, a compilation of `graph` that knows nothing of device memory, on a request
/// whose device buffers are SimBuffers.
Status ExecuteWithSimBuffers(const PreparedModel& model, const Subgraph& graph, Request request,
                             Outcome& outcome);

}  // namespace nnd
