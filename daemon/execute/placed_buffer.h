#pragma once

#include <memory>
#include <string>

#include "daemon/plan/device_set.h"

namespace nnd::daemon {

/// A driver's memory, with the name of the driver, so that a plan knows when it has to copy.
class PlacedBuffer final : public DeviceBuffer {
 public:
  PlacedBuffer(const UsableDevice& driver, std::shared_ptr<DeviceBuffer> buffer)
      : device_(driver.handle.device), name_(driver.info.name), buffer_(std::move(buffer)) {}

  Status CopyFrom(std::span<const std::byte> bytes, const Shape& shape) override {
    return buffer_->CopyFrom(bytes, shape);
  }
  Status CopyTo(std::span<std::byte> bytes) override { return buffer_->CopyTo(bytes); }

  /// What `usable`, which may be null, knows `buffer` as. Null if it belongs to someone else.
  static DeviceBuffer* Unwrap(DeviceBuffer& buffer, const UsableDevice* usable) {
    const auto* placed = dynamic_cast<const PlacedBuffer*>(&buffer);
    const bool is_own =
        placed != nullptr && usable != nullptr && placed->name_ == usable->info.name;
    return is_own ? placed->buffer_.get() : nullptr;
  }

 private:
  std::shared_ptr<Device> device_;  // Outlives its buffer.
  std::string name_;
  std::shared_ptr<DeviceBuffer> buffer_;
};

}  // namespace nnd::daemon
