#include "daemon/devices/managed_device.h"

namespace nnd::daemon {

std::string_view Name(DeviceState state) {
  switch (state) {
    case DeviceState::kReady: return "ready";
    case DeviceState::kGone: return "gone";
    case DeviceState::kSetAside: return "set-aside";
  }
  return {};
}

ManagedDevice::Snapshot ManagedDevice::Current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

void ManagedDevice::Update(Snapshot next) {
  gate_->Resize(next.info.max_concurrency);
  const std::scoped_lock lock(mutex_);
  state_ = next.state;
  std::swap(current_, next);
}

}  // namespace nnd::daemon
