#include "daemon/plan/roster.h"

#include <algorithm>

#include "core/base/errors.h"
#include "daemon/calibration/calibration.h"

namespace nnd {
namespace {

/// For a device that could not be timed: it gets only what nothing else can run.
constexpr DeviceSpeed kLastResort{.call_ns = 1e12, .operation_ns = 1e12};

/// Probes run back to back, with every cache warm and the driver awake. Real calls do not.
constexpr double kMinDriverCallNs = 8000;

}  // namespace

void Member::NoteFallback(const Status& cause) const {
  if (handle.on_fallback) handle.on_fallback(cause);
}

Roster::Roster(CompileRequest request)
    : request_(std::move(request)),
      cpu_{request_.cpu, request_.cpu.device->Describe(), true},
      reference_{request_.reference, request_.reference.device->Describe(), true} {
  if (!request_.named) members_.push_back(cpu_);
  if (!request_.named && request_.settings.partitioning == Partitioning::kOff) return;
  for (const PlanDevice& handle : request_.devices) {
    const bool is_cpu =
        handle.device == cpu_.handle.device || handle.device == reference_.handle.device;
    members_.push_back({handle, handle.device->Describe(), is_cpu});
  }
  std::ranges::stable_sort(members_, {}, [&](const Member& member) {
    return member.is_cpu ? static_cast<int>(IsReference(member)) : 2;
  });
}

std::string_view Roster::lone_reason() const {
  if (request_.named) return "it is the only device named";
  return request_.settings.partitioning == Partitioning::kOff ? "partitioning is off"
                                                              : "no driver is ready";
}

bool Roster::falls_back() const {
  return !request_.named && request_.settings.partitioning != Partitioning::kWithoutFallback;
}

bool Roster::ShouldFallBack(const Status& status) const {
  const Code code = status.code();
  return falls_back() && code != Code::kOk && code != Code::kOutputInsufficientSize &&
         code != Code::kCancelled && !IsMissedDeadline(code);
}

Result<std::vector<Candidate>> Roster::Ask(std::span<const Member> members,
                                           const Graph& graph) const {
  const Slice::Scope scope =
      members.size() == 1 ? Slice::Scope::kMain : Slice::Scope::kAllSubgraphs;
  std::vector<Candidate> candidates;
  for (const Member& member : members) {
    NND_ASSIGN(SupportTable support, AskSupport(graph, *member.handle.device, member.info, scope,
                                                request_.settings.strict_slicing));
    candidates.push_back({member.info, member.is_cpu, std::move(support)});
  }
  return candidates;
}

Result<DeviceSpeed> Roster::SpeedOf(const Member& member, Deadline deadline) const {
  const auto measure = [&]() -> Result<DeviceSpeed> {
    Result<DeviceSpeed> speed =
        Calibrate(member.handle.unmetered ? *member.handle.unmetered : *member.handle.device,
                  {.deadline = deadline, .threads = options().threads, .uid = options().uid});
    if (speed.ok() && !member.is_cpu) speed->call_ns = std::max(speed->call_ns, kMinDriverCallNs);
    return speed;
  };
  if (!request_.calibrations) return measure();
  return request_.calibrations->FindOrMeasure(member.info, options().threads, measure, deadline);
}

void Roster::Time(std::span<const Member> members, std::span<Candidate> candidates,
                  Deadline deadline) const {
  const bool by_cost = EffectivePlacement(placement(), options().preference) == Placement::kCost;
  const CalibrationStore* const store = request_.calibrations.get();
  for (size_t index = 0; index < members.size(); ++index) {
    const Member& member = members[index];
    Candidate& candidate = candidates[index];
    if (!by_cost || !IsContested(candidates, index)) {
      if (store == nullptr) continue;
      candidate.speed = store->Find(member.info, options().threads).value_or(DeviceSpeed());
    } else if (const Result<DeviceSpeed> speed = SpeedOf(member, deadline); speed.ok()) {
      candidate.speed = *speed;
    } else if (!member.is_cpu) {
      candidate.speed = kLastResort;
      candidate.untimed = speed.status().message();
    }
  }
}

Result<std::shared_ptr<PreparedModel>> Roster::Prepare(const Member& member,
                                                       std::shared_ptr<const Graph> graph,
                                                       Deadline deadline) const {
  if (deadline.passed()) {
    return Fail(Code::kMissedDeadlineTransient, "the deadline passed during the compilation");
  }
  PrepareOptions step_options = options();
  step_options.deadline = deadline;
  return member.handle.device->Prepare(std::move(graph), step_options);
}

bool Roster::CpuSupports(const Graph& graph) const {
  const Result<std::vector<Candidate>> candidates = Ask(cpu(), graph);
  return candidates.ok() && std::ranges::all_of((*candidates)[0].support[0], &Support::supported);
}

}  // namespace nnd
