#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "daemon/devices/usage.h"
#include "daemon/scheduler/gate.h"
#include "nnd/device.h"

namespace nnd::daemon {

enum class DeviceState : uint8_t {
  kReady,
  kGone,
  kSetAside,  ///< It keeps failing, and gets no new work for a while.
};

/// "ready", "gone" or "set-aside".
std::string_view Name(DeviceState state);

/// A device with its queue and its totals, which outlast a driver's restarts. Thread-safe.
class ManagedDevice {
 public:
  struct Snapshot {
    std::shared_ptr<Device> device;
    DeviceInfo info;
    DeviceState state = DeviceState::kGone;
  };

  ManagedDevice(Snapshot first, std::shared_ptr<Gate> gate, bool is_driver)
      : name_(first.info.name),
        gate_(std::move(gate)),
        is_driver_(is_driver),
        state_(first.state),
        current_(std::move(first)) {}

  const std::string& name() const { return name_; }
  bool is_driver() const { return is_driver_; }
  Gate& gate() const { return *gate_; }

  DeviceState state() const { return state_.load(std::memory_order_relaxed); }
  Snapshot Current() const;
  void Update(Snapshot next);

  std::atomic<uint64_t> compilations = 0;
  std::atomic<uint64_t> fallbacks = 0;
  Usage usage;
  LatencyHistogram latency;

 private:
  const std::string name_;
  const std::shared_ptr<Gate> gate_;
  const bool is_driver_;
  std::atomic<DeviceState> state_;
  mutable std::mutex mutex_;
  Snapshot current_;
};

}  // namespace nnd::daemon
