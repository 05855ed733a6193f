#include "daemon/services/runtime_service.h"

#include <algorithm>
#include <functional>

#include "core/base/trace.h"
#include "core/base/wait_limit.h"
#include "core/ipc/messages/plan.h"
#include "core/ops/validate.h"
#include "daemon/clients/admission.h"
#include "daemon/devices/scheduled_device.h"

namespace nnd::daemon {
namespace {

Result<std::shared_ptr<ManagedDevice>> FindDevice(const ServiceContext& context,
                                                  const Config& config, const std::string& name) {
  std::shared_ptr<ManagedDevice> device = context.devices.Find(name);
  if (!device) {
    std::string known;
    for (const auto& other : context.devices.All()) {
      known += (known.empty() ? "" : ", ") + other->name();
    }
    return Fail(Code::kUnavailableDevice, "there is no device \"{}\"; the devices are {}", name,
                known);
  }
  if (device->is_driver() && !config.EnablesDriver(name)) {
    return Fail(Code::kUnavailableDevice, "the daemon's settings disable the driver {}", name);
  }
  return device;
}

/// Gives the devices of one compilation.
class DeviceViews {
 public:
  DeviceViews(ServiceContext& context, const Config& config, const ipc::Session& session,
              DeviceUse use)
      : context_(context), config_(config), session_(session), use_(std::move(use)) {
    use_.cache = &context.cache;
    use_.await_memory = std::bind_front(&Quarantine::AwaitRelease, context.quarantine);
  }

  PlanDevice Of(const std::shared_ptr<ManagedDevice>& managed) const {
    DeviceUse use = use_;
    if (managed->is_driver()) use.max_level = static_cast<FeatureLevel>(config_.max_feature_level);
    DeviceUse unmetered{.cache = use.cache, .max_level = use.max_level, .metered = false};
    if (config_.telemetry) use.session_usage = SessionUsage::Of(session_).On(managed->name());
    return {.device = CreateScheduledDevice(managed, std::move(use)),
            .unmetered = CreateScheduledDevice(managed, std::move(unmetered)),
            .on_fallback =
                [managed, &events = context_.events, peer = session_.peer()](const Status& cause) {
                  ++managed->fallbacks;
                  events.Fallback(peer, managed->name(), cause);
                },
            .gate = &managed->gate()};
  }

  /// Fills in the devices of `request`: those of `names`, or with none, every usable driver.
  Status Choose(const std::vector<std::string>& names, CompileRequest& request) const {
    const DeviceManager& devices = context_.devices;
    request.named = !names.empty();
    request.cpu = Of(devices.cpu());
    request.reference = Of(devices.reference());
    for (auto name = names.begin(); name != names.end(); ++name) {
      if (std::find(names.begin(), name, *name) != name) {
        return BadData("the device {} is named twice", *name);
      }
      NND_ASSIGN(const auto device, FindDevice(context_, config_, *name));
      request.devices.push_back(device->is_driver()       ? Of(device)
                                : device == devices.cpu() ? request.cpu
                                                          : request.reference);
    }
    if (request.named) return {};
    for (const auto& device : devices.All()) {
      if (device->is_driver() && device->state() == DeviceState::kReady &&
          config_.EnablesDriver(device->name())) {
        request.devices.push_back(Of(device));
      }
    }
    return {};
  }

 private:
  ServiceContext& context_;
  const Config& config_;
  const ipc::Session& session_;
  DeviceUse use_;
};

Result<PrepareOptions> AdmitOptions(PrepareOptions options, const ipc::Session& session,
                                    const Config& config) {
  if (static_cast<int>(options.priority) == 0) options.priority = Priority::kMedium;
  if (options.priority != Priority::kLow && options.priority != Priority::kMedium &&
      options.priority != Priority::kHigh) {
    return BadData("there is no priority {}", static_cast<int>(options.priority));
  }
  if (options.preference < Preference::kLowPower ||
      options.preference > Preference::kSustainedSpeed) {
    return BadData("there is no preference {}", static_cast<int>(options.preference));
  }
  if (options.deadline.passed()) {
    return Fail(Code::kMissedDeadlinePersistent, "the deadline passed before compiling began");
  }
  // Any Android program may ask for high priority, so asking without the right is no error.
  if (options.priority == Priority::kHigh && !config.access.high_priority.Allows(session.peer())) {
    options.priority = Priority::kMedium;
  }
  options.uid = session.peer().uid;
  options.account = session.allowance().memory;
  return options;
}

Result<ClientCache> AdmitCache(const ipc::WireCompileRequest& request,
                               const ipc::Session& session) {
  ClientCache cache;
  if (request.cache_directory == 0) return cache;
  if (request.cache_token.size() != cache.token.size()) {
    return BadData("the cache token has {} bytes, expected {}", request.cache_token.size(),
                   cache.token.size());
  }
  std::ranges::copy(request.cache_token, cache.token.begin());
  NND_ASSIGN(const auto directory, session.Find<ipc::ServedDescriptor>(request.cache_directory));
  cache.directory = {directory, &directory->fd};
  return cache;
}

Result<ipc::SupportReply> GetSupportedOperations(ServiceContext& context,
                                                 const ipc::Session& session,
                                                 ipc::SupportRequest& request) {
  const ipc::WireCompileRequest wire{std::move(request.graph), std::move(request.devices)};
  NND_ASSIGN(CompileRequest admitted, AdmitCompilation(context, session, wire));
  if (!admitted.named) admitted.devices.push_back(admitted.cpu);
  ipc::SupportReply reply{std::vector<Support>(wire.graph.main().operations.size())};
  for (const PlanDevice& device : admitted.devices) {
    NND_ASSIGN(auto answers, SupportedOperations(wire.graph, *device.device, admitted.settings));
    for (size_t i = 0; i < answers.size(); ++i) {
      if (!reply.operations[i].supported) reply.operations[i] = std::move(answers[i]);
    }
  }
  return reply;
}

/// Compiles within the daemon's own limit on time, as well as the client's.
Result<std::shared_ptr<PlannedModel>> CompileInTime(std::shared_ptr<const Graph> graph,
                                                    CompileRequest request, uint64_t seconds) {
  const Deadline limit = Deadline::After(seconds * 1'000'000'000);
  request.options.deadline = request.options.deadline.OrEarlier(limit);
  auto compiled = Compile(std::move(graph), std::move(request));
  if (!limit.passed()) return compiled;
  return Fail(Code::kResourceExhaustedPersistent,
              "compiling took longer than limits.compile_seconds, which is {}", seconds);
}

Result<ipc::CompileReply> CompileForSession(ServiceContext& context, ipc::Call& call,
                                            ipc::WireCompileRequest& request) {
  ipc::Session& session = call.session();
  auto served = std::make_shared<ipc::ServedModel>();
  NND_ASSIGN(served->claim, ipc::Claim::Make(session.allowance().models));
  NND_ASSIGN(CompileRequest admitted, AdmitCompilation(context, session, request));
  for (const PlanDevice& device : admitted.devices) {
    std::ranges::move(device.device->Describe().extensions, std::back_inserter(served->extensions));
  }
  admitted.options.control = &call;
  const WaitLimit limit({}, [&] { return call.Checkpoint(); });
  served->graph = std::make_shared<const Graph>(std::move(request.graph));
  NND_ASSIGN(const auto compiled, CompileInTime(served->graph, std::move(admitted),
                                                context.config.Get()->compile_seconds));
  served->prepared = compiled;
  served->takes_fences = true;
  served->brackets_dma_bufs = true;

  ipc::CompileReply reply;
  const Subgraph& main = served->graph->main();
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    reply.inputs.push_back(compiled->InputPreference(i));
  }
  for (size_t i = 0; i < main.outputs.size(); ++i) {
    reply.outputs.push_back(compiled->OutputPreference(i));
  }
  NND_TRY(call.Checkpoint());  // A caller who has given up would never release it.
  NND_ASSIGN(reply.model, session.Add(std::move(served)));
  return reply;
}

Result<ipc::Empty> WaitForDevice(const ServiceContext& context, const ipc::WaitRequest& request) {
  const auto config = context.config.Get();
  NND_ASSIGN(const auto device, FindDevice(context, *config, request.device));
  NND_TRY(device->Current().device->WaitUntilReady(
      Deadline::After(config->driver_timeout_ms * 1'000'000)));
  return ipc::Empty{};
}

Result<ipc::Empty> Calibrate(ServiceContext& context, const ipc::Session& session,
                             const ipc::CalibrateRequest& request) {
  const auto config = context.config.Get();
  CompileRequest admitted{.settings = config->plan, .calibrations = context.calibrations};
  NND_ASSIGN(admitted.options, AdmitOptions({.threads = request.threads}, session, *config));
  admitted.options.deadline = Deadline::After(config->compile_seconds * 1'000'000'000);
  NND_TRY(DeviceViews(context, *config, session, {}).Choose(request.devices, admitted));
  CalibrateDevices(std::move(admitted));
  return ipc::Empty{};
}

Result<std::shared_ptr<PlannedModel>> FindCompiled(const ipc::Session& session, uint64_t id) {
  NND_ASSIGN(const auto served, session.Find<ipc::ServedModel>(id));
  return std::static_pointer_cast<PlannedModel>(served->prepared);
}

}  // namespace

Result<CompileRequest> AdmitCompilation(ServiceContext& context, const ipc::Session& session,
                                        const ipc::WireCompileRequest& request) {
  const TraceSpan span("build", "Check the graph");
  const auto config = context.config.Get();
  NND_TRY(ValidateGraph(request.graph).status());
  NND_TRY(CheckGraphLimits(request.graph, *config));
  CompileRequest admitted{
      .settings = config->plan, .calibrations = context.calibrations, .winners = context.winners};
  NND_ASSIGN(admitted.options, AdmitOptions(request.options, session, *config));
  if (request.options.priority == Priority::kHigh && admitted.options.priority != Priority::kHigh) {
    context.events.Demotion(session.peer());
  }
  DeviceUse use{.named = !request.devices.empty()};
  NND_ASSIGN(use.client_cache, AdmitCache(request, session));
  NND_TRY(DeviceViews(context, *config, session, std::move(use)).Choose(request.devices, admitted));
  return admitted;
}

void AddRuntimeService(ipc::Endpoint& endpoint, ServiceContext& context) {
  endpoint.Handle(ipc::kGetSupportedOperations, [&](ipc::Call& call, ipc::SupportRequest& request) {
    const WaitLimit limit({}, [&] { return call.Checkpoint(); });
    return GetSupportedOperations(context, call.session(), request);
  });
  endpoint.Handle(ipc::kCompile, [&](ipc::Call& call, ipc::WireCompileRequest& request) {
    return CompileForSession(context, call, request);
  });
  endpoint.Handle(ipc::kWaitForDevice, [&](ipc::Call&, const ipc::WaitRequest& request) {
    return WaitForDevice(context, request);
  });
  endpoint.Handle(ipc::kCalibrate, [&](ipc::Call& call, const ipc::CalibrateRequest& request) {
    return Calibrate(context, call.session(), request);
  });
  endpoint.Handle(
      ipc::kExplain,
      [](ipc::Call& call, const ipc::ExplainRequest& request) -> Result<ipc::PlanReport> {
        NND_ASSIGN(const auto model, FindCompiled(call.session(), request.model));
        Result<ipc::PlanReport> plan = model->DescribePlan(request.input_shapes);
        return plan.ok() && request.rehearse ? model->Rehearse(request.input_shapes) : plan;
      });
  endpoint.Handle(ipc::kStartProfile,
                  [](ipc::Call& call, const ipc::ProfileRequest& request) -> Result<ipc::Empty> {
                    NND_ASSIGN(const auto model, FindCompiled(call.session(), request.model));
                    model->StartProfile();
                    return ipc::Empty{};
                  });
  endpoint.Handle(
      ipc::kStopProfile,
      [](ipc::Call& call, const ipc::ProfileRequest& request) -> Result<ipc::PlanReport> {
        NND_ASSIGN(const auto model, FindCompiled(call.session(), request.model));
        return model->StopProfile();
      });
}

}  // namespace nnd::daemon
