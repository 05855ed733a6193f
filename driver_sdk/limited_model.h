// Keeps a device to its DeviceInfo::max_concurrency. The daemon's queue does that too, but it stops
// counting an execution at its deadline, when the device may still be running it.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "nnd/device.h"

namespace nnd {

/// Thread-safe.
class ExecutionSlots {
 public:
  explicit ExecutionSlots(uint32_t count) : free_(count) {}

  /// Waits for a slot. Fails as Request::Checkpoint does.
  Status Take(const Request& request);
  void Return();

 private:
  std::mutex mutex_;
  std::condition_variable returned_;
  uint32_t free_;
};

/// A device's model, each execution of which takes a slot.
class LimitedModel final : public PreparedModel {
 public:
  /// `slots` must outlive this.
  LimitedModel(std::shared_ptr<PreparedModel> inner, ExecutionSlots& slots)
      : inner_(std::move(inner)), slots_(slots) {}

  const PreparedModel& inner() const { return *inner_; }
  Status Execute(const Request& request, Outcome& outcome) const override;

 private:
  std::shared_ptr<PreparedModel> inner_;
  ExecutionSlots& slots_;
};

}  // namespace nnd
