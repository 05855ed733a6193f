#pragma once

#include <nnd/device.h>

#include <atomic>
#include <memory>

#include "runtime.h"

namespace nnd::opencl {

/// Device memory, which kernels read and write in place.
class DeviceTensor final : public DeviceBuffer {
 public:
  DeviceTensor(std::shared_ptr<Runtime> runtime, OwnedMemory memory, size_t size_bytes)
      : runtime_(std::move(runtime)), memory_(std::move(memory)), size_bytes_(size_bytes) {}

  Status CopyFrom(std::span<const std::byte> bytes, const Shape& shape) override;
  Status CopyTo(std::span<std::byte> bytes) override;

  /// The memory, if it has `size_bytes`. New memory may hold another user's data, so reading also
  /// needs it to have been written.
  Result<cl_mem> ForReading(size_t size_bytes) const;
  Result<cl_mem> ForWriting(size_t size_bytes) const;
  void MarkWritten() { written_ = true; }

 private:
  std::shared_ptr<Runtime> runtime_;
  OwnedMemory memory_;
  size_t size_bytes_;
  std::atomic<bool> written_ = false;
};

}  // namespace nnd::opencl
