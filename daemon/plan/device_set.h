#pragma once

#include <memory>
#include <span>
#include <vector>

#include "cpu_backend/shapes/supervision.h"
#include "daemon/placement/partition.h"
#include "daemon/plan/compile_request.h"
#include "daemon/scheduler/rehearsal.h"

namespace nnd::daemon {

/// A device, as it described itself when the compilation began.
struct UsableDevice {
  PlanDevice handle;
  DeviceInfo info;
  bool is_cpu = false;

  /// Counts and logs that `cause` took work away from the device.
  void NoteFallback(const Status& cause) const;
};

/// The devices that one compilation may use, and the rules for using them. Thread-safe.
class DeviceSet {
 public:
  explicit DeviceSet(CompileRequest request);

  /// Those that a plan may choose from. CPUs come first, since they win ties.
  std::span<const UsableDevice> devices() const { return devices_; }
  /// For fallbacks, as lists of one.
  std::span<const UsableDevice> cpu() const { return {&cpu_, 1}; }
  std::span<const UsableDevice> reference() const { return {&reference_, 1}; }
  bool IsReference(const UsableDevice& usable) const {
    return usable.handle.device == reference_.handle.device;
  }
  const PrepareOptions& options() const { return request_.options; }
  Placement placement() const { return request_.settings.placement; }
  /// Why `devices` is a list of one, if it is.
  std::string_view lone_reason() const;

  /// Null unless plans are placed by cost, and some driver is among several devices.
  WinnerStore* winners() const;
  /// Whether no work is running or waiting on any of them.
  bool idle() const;

  bool falls_back() const;
  /// Whether another device should try what failed with `status`.
  bool ShouldFallBack(const Status& status) const;

  /// What each of `devices` supports of `graph`.
  Result<std::vector<Candidate>> Ask(std::span<const UsableDevice> devices,
                                     const Graph& graph) const;
  /// The stored speed, or else one that is measured now.
  Result<DeviceSpeed> SpeedOf(const UsableDevice& usable, Deadline deadline) const;
  /// Fills in the speeds of the `candidates` that Ask returned for `devices`.
  void Time(std::span<const UsableDevice> devices, std::span<Candidate> candidates,
            Deadline deadline) const;

  Result<std::shared_ptr<PreparedModel>> Prepare(const UsableDevice& usable,
                                                 std::shared_ptr<const Graph> graph,
                                                 Supervision supervision) const;
  /// Calls `work` with a Supervision once it is its turn on the CPU. It must not wait for a device.
  template <typename Work>
  auto InCpuTurn(Supervision supervision, const Work& work) const -> decltype(work(supervision)) {
    if (request_.cpu.gate == nullptr) return work(supervision);
    const Priority priority = Rehearsal::Current() != nullptr ? Priority::kLow : options().priority;
    Turn turn(*request_.cpu.gate, priority, options().uid, supervision.deadline,
              supervision.control);
    NND_TRY(turn.Begin(NowNs()));
    return work({supervision.deadline, &turn});
  }
  bool CpuSupports(const Graph& graph) const;

 private:
  CompileRequest request_;
  UsableDevice cpu_;
  UsableDevice reference_;
  std::vector<UsableDevice> devices_;
};

}  // namespace nnd::daemon
