#include "driver_sdk/driver_server.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/log/log.h"
#include "core/graph/device_info.h"
#include "core/ops/validate.h"
#include "nnd/op_type.h"

namespace nnd {
namespace {

/// Anyone else could use the device past the daemon's quotas and priorities.
Status AdmitDaemon(const std::filesystem::path& runtime_dir, const ipc::Peer& peer) {
  struct stat directory{};
  if (peer.uid == 0 || peer.uid == geteuid() ||
      (stat(runtime_dir.c_str(), &directory) == 0 && peer.uid == directory.st_uid)) {
    return {};
  }
  return Fail(Code::kPermissionDenied, "user {} is not root, the driver's user or the owner of {}",
              peer.uid, runtime_dir.string());
}

/// Turns an exception of the vendor's code into an error that keeps its message.
template <typename Function, typename... Args>
auto Guarded(Function function, Device& device, const Args&... args)
    -> std::invoke_result_t<Function, Device&, const Args&...> {
  try {
    return (device.*function)(args...);
  } catch (const std::exception& error) {
    return OpFailed("the device threw an exception: {}", error.what());
  }
}

}  // namespace

Result<std::unique_ptr<DriverServer>> DriverServer::Start(const std::filesystem::path& runtime_dir,
                                                          std::shared_ptr<Device> device,
                                                          DeviceInfo info) {
  NND_TRY(ValidateDeviceInfo(info).Within("the device's description"));
  const std::filesystem::path directory = runtime_dir / "drivers";
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) return OpFailed("cannot create {}: {}", directory.string(), error.message());
  if (ipc::Connect(ipc::SessionSocketPath(directory / info.name), SOCK_SEQPACKET, Deadline{0})
          .ok()) {
    return BadState("a driver named {} is already running in {}", info.name, directory.string());
  }
  std::unique_ptr<DriverServer> server(
      new DriverServer(runtime_dir, std::move(device), std::move(info)));
  NND_TRY(server->endpoint_.Start());
  return server;
}

DriverServer::DriverServer(const std::filesystem::path& runtime_dir, std::shared_ptr<Device> device,
                           DeviceInfo info)
    : device_(std::move(device)),
      info_(std::move(info)),
      slots_(info_.max_concurrency),
      endpoint_(Options(runtime_dir)) {
  endpoint_.Handle(
      ipc::kDescribe, [this](ipc::Call&, ipc::Empty&) { return info_; }, ipc::Audience::kAnyone);
  endpoint_.Handle(ipc::kWaitUntilReady,
                   [this](ipc::Call&, ipc::ReadyRequest& request) -> Result<ipc::Empty> {
                     NND_TRY(Guarded(&Device::WaitUntilReady, *device_, request.deadline));
                     return ipc::Empty{};
                   });
  endpoint_.Handle(ipc::kDriverSupport,
                   [this](ipc::Call&, ipc::SupportRequest& request) -> Result<ipc::SupportReply> {
                     NND_ASSIGN(std::vector<Support> answers, Ask(request.graph));
                     return ipc::SupportReply{std::move(answers)};
                   });
  endpoint_.Handle(ipc::kPrepare, [this](ipc::Call& call, ipc::PrepareRequest& request) {
    return Prepare(call, request, &Device::Prepare);
  });
  endpoint_.Handle(
      ipc::kPrepareFromCache,
      [this](ipc::Call& call, ipc::PrepareRequest& request) -> Result<ipc::PrepareReply> {
        if (!request.cache) return BadData("the request has no cache files");
        return Prepare(call, request, &Device::PrepareFromCache);
      });
}

ipc::EndpointOptions DriverServer::Options(const std::filesystem::path& runtime_dir) {
  ipc::EndpointOptions options{.base = runtime_dir / "drivers" / info_.name, .mode = 0666};
  options.admit_connection = [runtime_dir](const ipc::Peer& peer) -> Result<ipc::Claim> {
    NND_TRY(AdmitDaemon(runtime_dir, peer));
    return ipc::Claim();
  };
  options.admit_session = [runtime_dir](const ipc::Peer& peer) -> Result<ipc::Allowance> {
    NND_TRY(AdmitDaemon(runtime_dir, peer));
    return ipc::Allowance();
  };
  options.allocate = [this](const Operand& operand, std::span<const BufferRole> given) {
    std::vector<BufferRole> roles(given.begin(), given.end());
    for (BufferRole& role : roles)
      role.model = &static_cast<const LimitedModel*>(role.model)->inner();
    return Guarded(&Device::Allocate, *device_, operand, roles);
  };
  // The daemon logs the errors of calls, with the client that they were for.
  options.on_error = [](const ipc::Peer& peer, std::string_view action, const Status& status) {
    if (status.code() != Code::kPermissionDenied) return;
    Log(LogLevel::kWarning, "process {} was refused ({}): {}", peer.pid, action, status.message());
  };
  return options;
}

Result<std::vector<Support>> DriverServer::Ask(const Graph& graph) {
  NND_ASSIGN(const FeatureLevel level, ValidateGraph(graph));
  if (level > info_.feature_level) {
    return BadData("the graph needs feature level {}, but the driver has {}",
                   static_cast<int32_t>(level), static_cast<int32_t>(info_.feature_level));
  }
  NND_ASSIGN(std::vector<Support> answers,
             Guarded(&Device::GetSupportedOperations, *device_, graph));
  if (answers.size() != graph.main().operations.size()) {
    return OpFailed("the device answered for {} operations, expected {}", answers.size(),
                    graph.main().operations.size());
  }
  return answers;
}

Result<CacheFiles> DriverServer::FindCache(
    const ipc::Session& session, const ipc::WireCacheFiles& wire,
    std::vector<std::shared_ptr<ipc::ServedDescriptor>>& held) const {
  CacheFiles files;
  if (wire.token.size() != files.token.size() || wire.model.size() != info_.model_cache_files ||
      wire.data.size() != info_.data_cache_files || wire.model.size() + wire.data.size() == 0) {
    return BadData("the cache has a token of {} bytes and {} + {} files, expected {} and {} + {}",
                   wire.token.size(), wire.model.size(), wire.data.size(), files.token.size(),
                   info_.model_cache_files, info_.data_cache_files);
  }
  std::ranges::copy(wire.token, files.token.begin());
  for (const auto& [ids, fds] :
       {std::tie(wire.model, files.model), std::tie(wire.data, files.data)}) {
    for (const uint64_t id : ids) {
      NND_ASSIGN(held.emplace_back(), session.Find<ipc::ServedDescriptor>(id));
      fds.push_back(held.back()->fd.get());
    }
  }
  return files;
}

Result<ipc::PrepareReply> DriverServer::Prepare(ipc::Call& call, ipc::PrepareRequest& request,
                                                PrepareFunction prepare) {
  const auto graph = std::make_shared<const Graph>(std::move(request.graph));
  // A device's Prepare may then rely on all that its GetSupportedOperations checks.
  NND_ASSIGN(const std::vector<Support> answers, Ask(*graph));
  for (size_t i = 0; i < answers.size(); ++i) {
    if (answers[i].supported) continue;
    return BadData("operation {} ({}) is not supported: {}", i,
                   Name(graph->main().operations[i].type), answers[i].reason);
  }
  std::vector<std::shared_ptr<ipc::ServedDescriptor>> held;
  if (request.cache) {
    NND_ASSIGN(request.options.cache, FindCache(call.session(), *request.cache, held));
  }
  if (request.options.deadline.passed()) {
    return Fail(Code::kMissedDeadlinePersistent, "the deadline passed before compiling began");
  }
  request.options.control = &call;
  NND_ASSIGN(auto prepared, Guarded(prepare, *device_, graph, request.options));
  if (!prepared) return OpFailed("the device returned no model");
  // A daemon that has given up would never release the model.
  NND_TRY(call.Checkpoint());
  auto model = std::make_shared<ipc::ServedModel>(
      ipc::ServedModel{.graph = graph,
                       .prepared = std::make_shared<LimitedModel>(std::move(prepared), slots_),
                       .extensions = info_.extensions,
                       .takes_fences = info_.takes_fences,
                       .brackets_dma_bufs = info_.imports_dma_bufs});
  NND_ASSIGN(const uint64_t id, call.session().Add(std::move(model)));
  return ipc::PrepareReply{id};
}

}  // namespace nnd
