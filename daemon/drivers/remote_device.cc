#include "daemon/drivers/remote_device.h"

#include <algorithm>
#include <chrono>

#include "core/base/errors.h"
#include "core/base/wait_limit.h"
#include "daemon/drivers/remote_model.h"

namespace nnd::daemon {
namespace {

constexpr size_t kMaxReasonBytes = 256;
constexpr uint32_t kUnknownUser = UINT32_MAX;
/// Nothing tells of the answer to an abandoned execution, so it is looked for this often.
constexpr uint64_t kOwedAnswerPollNs = 50'000'000;

/// Shares `files` with the driver for as long as `shared` lives.
Result<ipc::WireCacheFiles> ShareCache(ipc::Connection& connection, const CacheFiles& files,
                                       Deadline give_up, std::vector<ipc::RemoteObject>& shared) {
  ipc::WireCacheFiles wire{.token = {files.token.begin(), files.token.end()}};
  for (const auto& [fds, ids] :
       {std::tie(files.model, wire.model), std::tie(files.data, wire.data)}) {
    for (const int fd : fds) {
      NND_ASSIGN(shared.emplace_back(), connection.ShareDescriptor(fd, give_up));
      ids.push_back(shared.back().id());
    }
  }
  return wire;
}

}  // namespace

void RemoteDevice::Attach(std::shared_ptr<const DriverLink> link) {
  const std::scoped_lock lock(mutex_);
  link_ = std::move(link);
  attached_.notify_all();
}

RemoteDevice::Link RemoteDevice::link() const {
  const std::scoped_lock lock(mutex_);
  return link_;
}

RemoteDevice::Condition RemoteDevice::Examine() const {
  const Link current = link();
  const std::optional<Deadline> hung_from = settings_.quarantine->HungFrom(*current);
  if (!current->connection->alive()) return {};
  const Deadline next_poll = hung_from ? Deadline::After(kOwedAnswerPollNs) : Deadline();
  if (current->silent || (hung_from && hung_from->passed()))
    return {DeviceState::kSetAside, next_poll};
  const Deadline pause_end = backoff_.pause_end();
  if (!pause_end.passed()) return {DeviceState::kSetAside, pause_end.OrEarlier(next_poll)};
  return {DeviceState::kReady, next_poll};
}

Status RemoteDevice::CheckUsable(const DriverLink& link) const {
  if (!link.connection->alive())
    return Fail(Code::kDeadObject, "driver {} is gone", link.info.name);
  const std::optional<Deadline> hung_from = settings_.quarantine->HungFrom(link);
  if (hung_from && hung_from->passed()) {
    return Fail(Code::kUnavailableDevice, "driver {} has hung in an earlier execution",
                link.info.name);
  }
  return {};
}

Status RemoteDevice::NoteTimeout(const DriverLink& link) {
  // Finding out again would cost a client the whole timeout, so one is enough.
  backoff_.Failed(NowNs(), Backoff::kFaultsInARow);
  link.silent = true;
  on_change_();
  return Fail(Code::kUnavailableDevice, "driver {} did not answer within the timeout of {} ms",
              link.info.name, settings_.timeout_ns / 1'000'000);
}

Status RemoteDevice::NoteError(const DriverLink& link, uint32_t uid, Status error) {
  bool paused = false;
  if (error.code() == Code::kOpFailed) {
    paused = backoff_.FailedFor(uid, NowNs());
  } else if (error.code() == Code::kDeadObject || error.code() == Code::kUnavailableDevice) {
    const bool news = link.connection->alive() || !link.death_counted.exchange(true);
    paused = news && backoff_.Failed(NowNs());
  }
  // The other codes blame the request.
  if (paused) on_change_();
  return error;
}

void RemoteDevice::NoteGoodExecution(uint32_t uid) {
  if (backoff_.Succeeded(uid, NowNs())) on_change_();
}

Status RemoteDevice::Watched(const DriverLink& link, uint32_t uid, Deadline deadline,
                             const std::function<Status(Deadline)>& calls) {
  NND_TRY(CheckUsable(link));
  const Deadline due = Deadline::After(settings_.timeout_ns);
  Status status = calls(due.OrEarlier(deadline));
  if (!status.ok()) NND_TRY(WaitLimit::Reached());
  if (IsMissedDeadline(status.code()) && due.passed() && !deadline.passed()) {
    return NoteTimeout(link);
  }
  return NoteError(link, uid, std::move(status));
}

DeviceInfo RemoteDevice::Describe() const { return link()->info; }

Result<std::vector<Support>> RemoteDevice::GetSupportedOperations(const Graph& graph) {
  ipc::SupportRequest request{.graph = graph};
  NND_TRY(FreezeConstants(request.graph));
  const Link current = link();
  ipc::SupportReply reply;
  NND_TRY(Watched(*current, kUnknownUser, {}, [&](Deadline give_up) -> Status {
    NND_ASSIGN(reply, current->connection->Call(ipc::kDriverSupport, request, give_up));
    if (reply.operations.size() == graph.main().operations.size()) return {};
    return OpFailed("driver {} answered for {} operations, expected {}", current->info.name,
                    reply.operations.size(), graph.main().operations.size());
  }));
  for (Support& answer : reply.operations) answer.reason = answer.reason.substr(0, kMaxReasonBytes);
  return std::move(reply.operations);
}

Result<std::shared_ptr<PreparedModel>> RemoteDevice::PrepareBy(
    ipc::Method<ipc::PrepareRequest, ipc::PrepareReply> method, std::shared_ptr<const Graph> graph,
    const PrepareOptions& options) {
  // Constants that the daemon folded are not in a pool yet, and may not fit a message.
  ipc::PrepareRequest request{.graph = *graph, .options = options};
  NND_TRY(FreezeConstants(request.graph, options.account));
  const Link current = link();
  ipc::Connection& connection = *current->connection;
  ipc::RemoteObject object;
  Status refusal;
  const WaitLimit limit(
      {}, [&] { return options.control != nullptr ? options.control->Checkpoint() : Status(); });
  NND_TRY(Watched(*current, options.uid, options.deadline, [&](Deadline give_up) -> Status {
    std::vector<ipc::RemoteObject> files;
    if (!options.cache.empty()) {
      NND_ASSIGN(request.cache, ShareCache(connection, options.cache, give_up, files));
    }
    const Result<ipc::PrepareReply> reply = connection.Call(method, request, give_up);
    if (!reply.ok()) {
      // Turning a cache entry down is no fault.
      const bool turned_down = method.path == ipc::kPrepareFromCache.path && connection.alive() &&
                               !IsMissedDeadline(reply.status().code());
      if (turned_down) refusal = reply.status();
      return turned_down ? Status() : reply.status();
    }
    // Odd ids are the daemon's own, and releasing this one would take a pool from another model.
    if (reply->model == 0 || reply->model % 2 != 0) {
      return OpFailed("driver {} named a model {}, expected an even id", current->info.name,
                      reply->model);
    }
    object = connection.Adopt(reply->model);
    return {};
  }));
  NND_TRY(std::move(refusal));
  return std::make_shared<RemoteModel>(
      shared_from_this(), std::make_shared<const Graph>(std::move(request.graph)), options,
      RemoteModel::Preparation{current, std::move(object)});
}

Result<std::shared_ptr<PreparedModel>> RemoteDevice::Prepare(std::shared_ptr<const Graph> graph,
                                                             const PrepareOptions& options) {
  return PrepareBy(ipc::kPrepare, std::move(graph), options);
}

Result<std::shared_ptr<PreparedModel>> RemoteDevice::PrepareFromCache(
    std::shared_ptr<const Graph> graph, const PrepareOptions& options) {
  return PrepareBy(ipc::kPrepareFromCache, std::move(graph), options);
}

Result<std::shared_ptr<DeviceBuffer>> RemoteDevice::Allocate(const Operand& operand,
                                                             std::span<const BufferRole> roles) {
  const Link current = link();
  NND_TRY(CheckUsable(*current));
  ipc::AllocateRequest request{.shape = operand.shape};
  for (const BufferRole& role : roles) {
    const auto* model = dynamic_cast<const RemoteModel*>(role.model);
    if (model == nullptr) return BadData("a role is not of driver {}", current->info.name);
    NND_ASSIGN(const auto preparation, model->Bind({}));
    if (preparation->link != current)
      return BadData("a role is not of driver {}", current->info.name);
    request.roles.push_back({preparation->object.id(), role.is_input, role.index, role.frequency});
  }
  NND_ASSIGN(auto buffer,
             ipc::RemoteBuffer::Allocate(*current->connection, request, settings_.timeout_ns));
  return buffer;
}

Status RemoteDevice::WaitUntilReady(Deadline deadline) {
  // A link is attached only once its driver has said that it is ready.
  const uint64_t wait_ns =
      std::min({deadline.remaining_ns(), settings_.timeout_ns, uint64_t{1} << 60});
  std::unique_lock lock(mutex_);
  attached_.wait_for(lock, std::chrono::nanoseconds(wait_ns),
                     [&] { return link_->connection->alive(); });
  return CheckUsable(*link_);
}

}  // namespace nnd::daemon
