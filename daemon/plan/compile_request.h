// The devices and settings that a graph is planned with.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "daemon/calibration/calibration_store.h"
#include "daemon/calibration/winner_store.h"
#include "daemon/placement/policy.h"
#include "daemon/scheduler/gate.h"
#include "nnd/device.h"

namespace nnd::daemon {

/// A device as a compilation sees it. Both views accept Request::wait_fences, whatever they
/// declare.
struct PlanDevice {
  std::shared_ptr<Device> device;
  /// The same device with its work left out of the totals, for calibration. Null means `device`. If
  /// it has a queue, its Timing::driver_ns is the whole call less the time spent there.
  std::shared_ptr<Device> unmetered;
  /// Told the cause each time that work is taken away from the device. May be empty.
  std::function<void(const Status&)> on_fallback;
  /// Its queue, which `device` keeps alive. Compiling waits at that of nnd-cpu. May be null.
  Gate* gate = nullptr;
};

/// What happens when the client names no devices.
enum class Partitioning : uint8_t {
  kOff,  ///< Everything runs on the CPU.
  kWithFallback,
  kWithoutFallback,
};

struct PlanSettings {
  Placement placement = Placement::kCost;
  Partitioning partitioning = Partitioning::kWithFallback;
  /// Whether a graph that cannot be sliced for a device is an error, or merely unsupported.
  bool strict_slicing = false;
};

struct CompileRequest {
  /// The devices that the client named, or else the usable drivers; `cpu` is then implied.
  std::vector<PlanDevice> devices;
  /// If so, no other device is used, and nothing falls back.
  bool named = false;
  /// nnd-cpu and nnapi-reference. Where `devices` names one of them, it holds the same pointer.
  PlanDevice cpu;
  PlanDevice reference;
  /// `deadline` and `control` apply to Compile alone. A plan made later has those of the execution
  /// that needs it.
  PrepareOptions options;
  PlanSettings settings;
  /// May be null, and then devices are timed for every compilation that depends on them.
  std::shared_ptr<CalibrationStore> calibrations;
  /// May be null, and then predictions alone decide.
  std::shared_ptr<WinnerStore> winners;
};

/// How many sets of input shapes a compilation keeps plans for, if a device needs static
/// graphs.
inline constexpr size_t kMaxPlansPerModel = 16;

}  // namespace nnd::daemon
