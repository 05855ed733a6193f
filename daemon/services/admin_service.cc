#include "daemon/services/admin_service.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <thread>

#include "core/base/log/log.h"
#include "core/base/version.h"
#include "core/ipc/messages/admin.h"
#include "core/ipc/messages/diagnostics.h"
#include "daemon/clients/admission.h"
#include "daemon/execute/compilation.h"

namespace nnd::daemon {
namespace {

ipc::DeviceList ListDevices(const ServiceContext& context) {
  const auto config = context.config.Get();
  ipc::DeviceList list;
  for (const auto& device : context.devices.All()) {
    ManagedDevice::Snapshot now = device->Current();
    const bool disabled = device->is_driver() && !config->EnablesDriver(device->name());
    if (device->is_driver()) {
      now.info.feature_level =
          std::min(now.info.feature_level, static_cast<FeatureLevel>(config->max_feature_level));
    }
    list.devices.push_back({.info = std::move(now.info),
                            .state = std::string(disabled ? "disabled" : Name(now.state)),
                            .compilations = device->compilations,
                            .executions = device->usage.executions,
                            .fallbacks = device->fallbacks});
  }
  return list;
}

/// Whose doings a caller may see.
class Viewer {
 public:
  Viewer(const ServiceContext& context, const ipc::Call& call)
      : uid_(call.peer().uid),
        administrator_(context.config.Get()->access.administrators.Allows(call.peer())) {}

  uid_t uid() const { return uid_; }
  bool administrator() const { return administrator_; }
  bool Sees(uid_t owner) const { return administrator_ || owner == uid_; }

 private:
  uid_t uid_;
  bool administrator_;
};

ipc::DaemonStatus GetStatus(const ServiceContext& context, const Viewer& viewer) {
  ipc::DaemonStatus status{.version = std::string(kVersion),
                           .pid = static_cast<uint32_t>(getpid()),
                           .uid = geteuid(),
                           .runtime_dir = context.runtime_dir,
                           .uptime_ms = (NowNs() - context.started_ns) / 1'000'000,
                           .log_level = std::string(Name(GetLogLevel())),
                           .caller_is_administrator = viewer.administrator(),
                           .cache_error = std::string(CheckCache(*context.config.Get()).message())};
  for (const auto& [key, value] : ListSettings(*context.config.Get())) {
    status.settings.push_back({key, value});
  }
  return status;
}

ipc::SessionStatus Describe(const ipc::Session& session) {
  const ipc::Allowance& held = session.allowance();
  ipc::SessionStatus status{.id = session.number(),
                            .uid = session.peer().uid,
                            .pid = static_cast<uint32_t>(session.peer().pid),
                            .memory_bytes = held.memory->used_bytes(),
                            .descriptors = held.descriptors->used(),
                            .compilations = held.models->used()};
  for (const auto& [device, usage] : SessionUsage::Of(session).All()) {
    if (usage->executions == 0) continue;
    status.usage.push_back(
        {device, usage->executions, usage->failures, usage->queued_ns, usage->running_ns});
  }
  return status;
}

ipc::SessionList ListSessions(const ipc::Endpoint& endpoint, const Viewer& viewer) {
  ipc::SessionList list;
  for (const auto& session : endpoint.Sessions()) {
    if (viewer.Sees(session->peer().uid)) list.sessions.push_back(Describe(*session));
  }
  return list;
}

ipc::CompilationList ListCompilations(const ipc::Endpoint& endpoint, const Viewer& viewer,
                                      ipc::CompilationFilter filter) {
  ipc::CompilationList list;
  for (const auto& session : endpoint.Sessions()) {
    if (!viewer.Sees(session->peer().uid)) continue;
    if (filter.session != 0 && filter.session != session->number()) continue;
    for (const auto& [id, model] : session->Models()) {
      list.compilations.push_back(
          {.session = session->number(),
           .id = id,
           .operations = model->graph->main().operations.size(),
           .plans = static_cast<const PlannedModel&>(*model->prepared).DescribePlans()});
    }
  }
  return list;
}

ipc::EventList ListEvents(const ServiceContext& context, const Viewer& viewer) {
  ipc::EventList list{context.events.Recent()};
  std::erase_if(list.events, [&](const ipc::WireEvent& event) { return !viewer.Sees(event.uid); });
  return list;
}

Result<ipc::Empty> ChangeLogLevel(const Viewer& viewer, const ipc::LogLevelRequest& request) {
  if (!viewer.administrator()) {
    return Fail(Code::kPermissionDenied, "uid {} is not in the daemon's access.administrators",
                viewer.uid());
  }
  NND_ASSIGN(const LogLevel level, ParseLogLevel(request.level));
  SetLogLevel(level);
  return ipc::Empty{};
}

/// Gives each user one recording at a time, which bounds the memory that spans take.
class Tracer {
 public:
  Result<ipc::TraceReply> Trace(ipc::Call& call, const Viewer& viewer, ipc::TraceRequest request) {
    if (request.duration_ms == 0 || request.duration_ms > ipc::kMaxTraceMs) {
      return BadData("duration_ms is {}, expected 1 to {}", request.duration_ms, ipc::kMaxTraceMs);
    }
    NND_ASSIGN(const ipc::Claim claim, ipc::Claim::Make(QuotaOf(viewer.uid())));
    const Deadline end = Deadline::After(uint64_t{request.duration_ms} * 1'000'000);
    TraceRecorder recorder(viewer.administrator() ? TraceRecorder::kAllUsers : viewer.uid());
    while (!end.passed() && !recorder.full()) {
      NND_TRY(call.Checkpoint());
      std::this_thread::sleep_for(kPollInterval);
    }
    const bool full = recorder.full();
    return ipc::TraceReply{recorder.Take(), full};
  }

 private:
  static constexpr std::chrono::milliseconds kPollInterval{10};

  std::shared_ptr<ipc::Quota> QuotaOf(uid_t uid) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<ipc::Quota>& quota = quotas_[uid];
    if (!quota) quota = std::make_shared<ipc::Quota>("the limit on a user's recordings", 1);
    return quota;
  }

  std::mutex mutex_;
  std::unordered_map<uid_t, std::shared_ptr<ipc::Quota>> quotas_;
};

Status CheckWritable(const std::string& folder) {
  std::string path = folder + "/.trial-XXXXXX";
  const UniqueFd file(mkostemp(path.data(), O_CLOEXEC));
  if (file.valid() && unlink(path.c_str()) == 0 && write(file.get(), "", 1) == 1) return {};
  return SystemError(Code::kOpFailed, "cannot write to the cache in " + folder);
}

}  // namespace

Status CheckCache(const Config& config) {
  // The cache makes its folders again too, if somebody has removed them.
  std::error_code error;
  std::filesystem::create_directories(config.cache_directory, error);
  if (error) {
    return OpFailed("cannot create the cache in {}: {}", config.cache_directory, error.message());
  }
  NND_TRY(CheckWritable(config.cache_directory));
  if (config.cache_size_mb == 0) return {};
  const std::string compilations = config.cache_directory + "/compilations";
  mkdir(compilations.c_str(), S_IRWXU);
  return CheckWritable(compilations);
}

void AddAdminService(ipc::Endpoint& endpoint, ServiceContext& context) {
  const auto offer = [&](auto method, auto answer) {
    const auto handler = [&context, answer](ipc::Call& call, auto& request) {
      return answer(call, Viewer(context, call), request);
    };
    endpoint.Handle(method, handler, ipc::Audience::kAnyone);
  };
  offer(ipc::kGetStatus,
        [&](ipc::Call&, const Viewer& viewer, ipc::Empty) { return GetStatus(context, viewer); });
  offer(ipc::kListDevices,
        [&](ipc::Call&, const Viewer&, ipc::Empty) { return ListDevices(context); });
  offer(ipc::kListSessions, [&](ipc::Call&, const Viewer& viewer, ipc::Empty) {
    return ListSessions(endpoint, viewer);
  });
  offer(ipc::kListCompilations,
        [&](ipc::Call&, const Viewer& viewer, ipc::CompilationFilter filter) {
          return ListCompilations(endpoint, viewer, filter);
        });
  offer(ipc::kListEvents,
        [&](ipc::Call&, const Viewer& viewer, ipc::Empty) { return ListEvents(context, viewer); });
  offer(ipc::kSetLogLevel,
        [](ipc::Call&, const Viewer& viewer, const ipc::LogLevelRequest& request) {
          return ChangeLogLevel(viewer, request);
        });
  offer(ipc::kTrace, [tracer = std::make_shared<Tracer>()](ipc::Call& call, const Viewer& viewer,
                                                           ipc::TraceRequest request) {
    return tracer->Trace(call, viewer, request);
  });
}

}  // namespace nnd::daemon
