#include "daemon/devices/scheduled_device.h"

#include <algorithm>

#include "core/base/errors.h"
#include "core/base/trace.h"
#include "core/memory/fence.h"
#include "daemon/scheduler/rehearsal.h"

namespace nnd::daemon {
namespace {

/// Turns kernels' times into spans.
class KernelTracer final : public ExecutionObserver {
 public:
  explicit KernelTracer(ExecutionObserver* next) : next_(next) {}

  void OnOperation(uint32_t index, std::string_view kernel, uint64_t start_ns,
                   uint64_t end_ns) override {
    TraceRecorder::Record("kernel", kernel, start_ns, end_ns);
    if (next_ != nullptr) next_->OnOperation(index, kernel, start_ns, end_ns);
  }

 private:
  ExecutionObserver* next_;
};

class ScheduledModel final : public PreparedModel {
 public:
  ScheduledModel(std::shared_ptr<ManagedDevice> managed, std::shared_ptr<Device> device,
                 std::shared_ptr<PreparedModel> model, const DeviceUse& use,
                 const PrepareOptions& options, bool takes_fences)
      : managed_(std::move(managed)),
        device_(std::move(device)),
        model_(std::move(model)),
        session_usage_(use.session_usage),
        await_memory_(use.await_memory),
        priority_(options.priority),
        uid_(options.uid),
        named_(use.named),
        metered_(use.metered),
        takes_fences_(takes_fences) {}

  const PreparedModel& inner() const { return *model_; }

  Status Execute(const Request& given, Outcome& outcome) const override {
    if (!named_ && managed_->state() == DeviceState::kSetAside) {
      return Fail(Code::kUnavailableDevice, "{} is set aside, since it keeps failing",
                  managed_->name());
    }
    Request request = given;
    // Work behind a closed fence would hold a slot that others could use, so a driver is left to
    // wait for fences only while it has slots to spare.
    Gate& gate = managed_->gate();
    if (!takes_fences_ || request.wait_fences.empty() || gate.free_slots() < 2) {
      NND_TRY(OpenFences(request));
    }
    if (await_memory_) NND_TRY(await_memory_(request));
    const uint64_t arrival_ns = NowNs();
    const bool rehearsed = Rehearsal::Current() != nullptr;
    Turn turn(gate, rehearsed ? Priority::kLow : priority_, uid_, request.deadline,
              request.control);
    NND_TRY(turn.Begin(arrival_ns));
    const uint64_t start_ns = arrival_ns + turn.queued_ns();
    request.control = &turn;
    KernelTracer tracer(request.observer);
    const bool tracing = TraceRecorder::active();
    if (tracing) request.observer = &tracer;

    Status status = model_->Execute(request, outcome);

    const uint64_t end_ns = NowNs();
    outcome.queued_ns = turn.queued_ns();
    if (!metered_ || (request.measure_timing && outcome.timing.driver_ns == kUnknownDuration)) {
      outcome.timing.driver_ns = end_ns - start_ns;
    }
    // A driver that declines a busy dma-buf is asked again.
    if (metered_ && !rehearsed && status.code() != Code::kIncomplete)
      Count(status.ok(), turn.queued_ns(), end_ns - arrival_ns);
    if (tracing) {
      if (start_ns != arrival_ns) TraceRecorder::Record("queue", "Queued", arrival_ns, start_ns);
      TraceRecorder::Record("step", managed_->name(), start_ns, end_ns);
    }
    return status;
  }

 private:
  void Count(bool succeeded, uint64_t queued_ns, uint64_t latency_ns) const {
    managed_->usage.Add(succeeded, queued_ns, latency_ns - queued_ns);
    if (!session_usage_) return;
    session_usage_->Add(succeeded, queued_ns, latency_ns - queued_ns);
    managed_->latency.Add(latency_ns);
  }

  const std::shared_ptr<ManagedDevice> managed_;
  const std::shared_ptr<Device> device_;  // A prepared model must not outlive it.
  const std::shared_ptr<PreparedModel> model_;
  const std::shared_ptr<Usage> session_usage_;
  const std::function<Status(const Request&)> await_memory_;
  const Priority priority_;
  const uint32_t uid_;
  const bool named_;
  const bool metered_;
  const bool takes_fences_;
};

class ScheduledDevice final : public Device {
 public:
  ScheduledDevice(std::shared_ptr<ManagedDevice> managed, DeviceUse use)
      : managed_(std::move(managed)), device_(managed_->Current().device), use_(std::move(use)) {}

  DeviceInfo Describe() const override {
    DeviceInfo info = managed_->Current().info;
    info.feature_level = std::min(info.feature_level, use_.max_level);
    return info;
  }

  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override {
    return device_->GetSupportedOperations(graph);
  }

  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                 const PrepareOptions& options) override {
    const TraceSpan span("compile", managed_->name());
    const ClientCache& client = use_.client_cache;
    const UserCache user_cache{client.directory ? client.directory->get() : -1, client.token};
    NND_ASSIGN(CachedPreparation prepared,
               use_.cache->Prepare(*device_, std::move(graph), options,
                                   client.directory ? &user_cache : nullptr));
    if (use_.metered && !prepared.hit) ++managed_->compilations;
    return std::make_shared<ScheduledModel>(managed_, device_, std::move(prepared.model), use_,
                                            options, Describe().takes_fences);
  }

  Result<std::shared_ptr<DeviceBuffer>> Allocate(const Operand& operand,
                                                 std::span<const BufferRole> roles) override {
    std::vector<BufferRole> inner(roles.begin(), roles.end());
    for (BufferRole& role : inner) {
      role.model = &static_cast<const ScheduledModel*>(role.model)->inner();
    }
    return device_->Allocate(operand, inner);
  }

  Status WaitUntilReady(Deadline deadline) override { return device_->WaitUntilReady(deadline); }

 private:
  const std::shared_ptr<ManagedDevice> managed_;
  const std::shared_ptr<Device> device_;
  const DeviceUse use_;
};

}  // namespace

std::shared_ptr<Device> CreateScheduledDevice(std::shared_ptr<ManagedDevice> managed,
                                              DeviceUse use) {
  return std::make_shared<ScheduledDevice>(std::move(managed), std::move(use));
}

}  // namespace nnd::daemon
