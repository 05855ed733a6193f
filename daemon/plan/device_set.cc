#include "daemon/plan/device_set.h"

#include <algorithm>

#include "core/base/errors.h"
#include "daemon/calibration/calibration.h"

namespace nnd::daemon {
namespace {

/// For a device that could not be timed: it gets only what nothing else can run.
constexpr DeviceSpeed kLastResort{.call_ns = 1e12, .operation_ns = 1e12};

/// Probes run back to back, with every cache warm and the driver awake. Real calls do not.
constexpr double kMinDriverCallNs = 8000;

}  // namespace

void UsableDevice::NoteFallback(const Status& cause) const {
  if (Rehearsal* const rehearsal = Rehearsal::Current()) {
    rehearsal->fell_back = true;
  } else if (handle.on_fallback) {
    handle.on_fallback(cause);
  }
}

DeviceSet::DeviceSet(CompileRequest request)
    : request_(std::move(request)),
      cpu_{request_.cpu, request_.cpu.device->Describe(), true},
      reference_{request_.reference, request_.reference.device->Describe(), true} {
  if (!request_.named) devices_.push_back(cpu_);
  if (!request_.named && request_.settings.partitioning == Partitioning::kOff) return;
  for (const PlanDevice& handle : request_.devices) {
    const bool is_cpu =
        handle.device == cpu_.handle.device || handle.device == reference_.handle.device;
    devices_.push_back({handle, handle.device->Describe(), is_cpu});
  }
  std::ranges::stable_sort(devices_, {}, [&](const UsableDevice& usable) {
    return usable.is_cpu ? static_cast<int>(IsReference(usable)) : 2;
  });
}

std::string_view DeviceSet::lone_reason() const {
  if (request_.named) return "it is the only device named";
  return request_.settings.partitioning == Partitioning::kOff ? "partitioning is off"
                                                              : "no driver is ready";
}

WinnerStore* DeviceSet::winners() const {
  const bool by_cost = EffectivePlacement(placement(), options().preference) == Placement::kCost;
  return by_cost && devices_.size() > 1 && !devices_.back().is_cpu ? request_.winners.get()
                                                                   : nullptr;
}

bool DeviceSet::idle() const {
  return std::ranges::all_of(devices_, [](const UsableDevice& usable) {
    const Gate* const gate = usable.handle.gate;
    return gate == nullptr || gate->running() + gate->waiting() == 0;
  });
}

bool DeviceSet::falls_back() const {
  return !request_.named && request_.settings.partitioning != Partitioning::kWithoutFallback;
}

bool DeviceSet::ShouldFallBack(const Status& status) const {
  const Code code = status.code();
  return falls_back() && code != Code::kOk && code != Code::kOutputInsufficientSize &&
         code != Code::kCancelled && !IsMissedDeadline(code);
}

Result<std::vector<Candidate>> DeviceSet::Ask(std::span<const UsableDevice> devices,
                                              const Graph& graph) const {
  const Slice::Scope scope =
      devices.size() == 1 ? Slice::Scope::kMain : Slice::Scope::kAllSubgraphs;
  std::vector<Candidate> candidates;
  for (const UsableDevice& usable : devices) {
    NND_ASSIGN(SupportTable support, AskSupport(graph, *usable.handle.device, usable.info, scope,
                                                request_.settings.strict_slicing));
    candidates.push_back({usable.info, usable.is_cpu, std::move(support)});
  }
  return candidates;
}

Result<DeviceSpeed> DeviceSet::SpeedOf(const UsableDevice& usable, Deadline deadline) const {
  const auto measure = [&]() -> Result<DeviceSpeed> {
    Result<DeviceSpeed> speed =
        Calibrate(usable.handle.unmetered ? *usable.handle.unmetered : *usable.handle.device,
                  {.deadline = deadline, .threads = options().threads, .uid = options().uid});
    if (speed.ok() && !usable.is_cpu) speed->call_ns = std::max(speed->call_ns, kMinDriverCallNs);
    return speed;
  };
  if (!request_.calibrations) return measure();
  return request_.calibrations->FindOrMeasure(usable.info, options().threads, measure, deadline);
}

void DeviceSet::Time(std::span<const UsableDevice> devices, std::span<Candidate> candidates,
                     Deadline deadline) const {
  const bool by_cost = EffectivePlacement(placement(), options().preference) == Placement::kCost;
  const CalibrationStore* const store = request_.calibrations.get();
  for (size_t index = 0; index < devices.size(); ++index) {
    const UsableDevice& usable = devices[index];
    Candidate& candidate = candidates[index];
    if (!by_cost || !IsContested(candidates, index)) {
      if (store == nullptr) continue;
      candidate.speed = store->Find(usable.info, options().threads).value_or(DeviceSpeed());
    } else if (const Result<DeviceSpeed> speed = SpeedOf(usable, deadline); speed.ok()) {
      candidate.speed = *speed;
    } else if (!usable.is_cpu) {
      candidate.speed = kLastResort;
      candidate.untimed = speed.status().message();
    }
  }
}

Result<std::shared_ptr<PreparedModel>> DeviceSet::Prepare(const UsableDevice& usable,
                                                          std::shared_ptr<const Graph> graph,
                                                          Supervision supervision) const {
  NND_TRY(supervision.Checkpoint());
  const auto prepare = [&](Supervision own) {
    PrepareOptions step_options = options();
    step_options.deadline = own.deadline;
    step_options.control = own.control;
    return usable.handle.device->Prepare(std::move(graph), step_options);
  };
  return usable.is_cpu ? InCpuTurn(supervision, prepare) : prepare(supervision);
}

bool DeviceSet::CpuSupports(const Graph& graph) const {
  const Result<std::vector<Candidate>> candidates = Ask(cpu(), graph);
  return candidates.ok() && std::ranges::all_of((*candidates)[0].support[0], &Support::supported);
}

}  // namespace nnd::daemon
