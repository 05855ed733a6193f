#pragma once

#include <memory>
#include <string>

#include "daemon/plan/roster.h"

namespace nnd {

/// A driver's memory, with the name of the driver, so that a plan knows when it has to copy.
class PlacedBuffer final : public DeviceBuffer {
 public:
  PlacedBuffer(const Member& home, std::shared_ptr<DeviceBuffer> buffer)
      : device_(home.handle.device), name_(home.info.name), buffer_(std::move(buffer)) {}

  Status CopyFrom(std::span<const std::byte> bytes, const Shape& shape) override {
    return buffer_->CopyFrom(bytes, shape);
  }
  Status CopyTo(std::span<std::byte> bytes) override { return buffer_->CopyTo(bytes); }

  /// What `member`, which may be null, knows `buffer` as. Null if it belongs to someone else.
  static DeviceBuffer* Unwrap(DeviceBuffer& buffer, const Member* member) {
    const auto* placed = dynamic_cast<const PlacedBuffer*>(&buffer);
    const bool at_home =
        placed != nullptr && member != nullptr && placed->name_ == member->info.name;
    return at_home ? placed->buffer_.get() : nullptr;
  }

 private:
  std::shared_ptr<Device> device_;  // Outlives its buffer.
  std::string name_;
  std::shared_ptr<DeviceBuffer> buffer_;
};

}  // namespace nnd
