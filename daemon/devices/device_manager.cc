#include "daemon/devices/device_manager.h"

#include <algorithm>

#include "core/base/errors.h"

namespace nnd::daemon {
namespace {

ManagedDevice::Snapshot SnapshotOf(std::shared_ptr<Device> device, DeviceState state) {
  DeviceInfo info = device->Describe();
  info.max_concurrency = std::max(info.max_concurrency, 1U);
  return {std::move(device), std::move(info), state};
}

}  // namespace

DeviceManager::DeviceManager(std::shared_ptr<Device> cpu, std::shared_ptr<Device> reference) {
  // The two share the machine's cores, and so one queue.
  const uint32_t count = cpu->Describe().max_concurrency;
  const auto cores = std::make_shared<Gate>(count, Gate::Preemption::kAtCheckpoints, 2 * count);
  const auto manage = [&](std::shared_ptr<Device> device) {
    return devices_.emplace_back(std::make_shared<ManagedDevice>(
        SnapshotOf(std::move(device), DeviceState::kReady), cores, false));
  };
  reference_ = manage(std::move(reference));
  cpu_ = manage(std::move(cpu));
}

Status DeviceManager::Report(std::shared_ptr<Device> driver, DeviceState state) {
  ManagedDevice::Snapshot snapshot = SnapshotOf(std::move(driver), state);
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find(devices_, snapshot.info.name, &ManagedDevice::name);
  if (known != devices_.end()) {
    if (!(*known)->is_driver()) return BadData("the name {} is taken", snapshot.info.name);
    (*known)->Update(std::move(snapshot));
    return {};
  }
  if (static_cast<size_t>(std::ranges::count_if(devices_, &ManagedDevice::is_driver)) ==
      kMaxDrivers) {
    return Fail(Code::kResourceExhaustedPersistent, "the daemon has seen its limit of {} drivers",
                kMaxDrivers);
  }
  auto gate = std::make_shared<Gate>(snapshot.info.max_concurrency, Gate::Preemption::kNone);
  devices_.push_back(std::make_shared<ManagedDevice>(std::move(snapshot), std::move(gate), true));
  return {};
}

std::vector<std::shared_ptr<ManagedDevice>> DeviceManager::All() const {
  const std::scoped_lock lock(mutex_);
  return devices_;
}

std::shared_ptr<ManagedDevice> DeviceManager::Find(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(devices_, name, &ManagedDevice::name);
  return found == devices_.end() ? nullptr : *found;
}

}  // namespace nnd::daemon
