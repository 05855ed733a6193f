#include "daemon/clients/admission.h"

#include <algorithm>

#include "core/ipc/server/frozen_pools.h"

namespace nnd::daemon {
namespace {

/// A client keeps up to two gRPC connections idle; the rest are for its threads and for tools.
constexpr uint64_t kConnectionsPerSession = 2;
constexpr uint64_t kSpareConnections = 64;
/// As many as a client keeps. Each has a thread, so a user's are bounded more tightly.
constexpr uint64_t kIdleMailboxesPerSession = 32;
constexpr uint64_t kIdleMailboxesPerUser = 12'288;
/// For its thread, and the buffers of its gRPC connections.
constexpr uint64_t kSessionBytes = 128 << 10;

uint64_t MemoryBytes(const HoldingLimits& limits, const ipc::MemoryBudget& budget) {
  return limits.memory_mb != 0 ? limits.memory_mb << 20 : budget.total_bytes / 2;
}

/// `table` is that of the limits in the config file.
ipc::Allowance MakeAllowance(std::string_view table, const HoldingLimits& limits,
                             uint64_t memory_bytes, const ipc::Allowance& parent) {
  const auto name = [&](std::string_view key) { return fmt::format("limits.{}.{}", table, key); };
  return {
      .memory = std::make_shared<MemoryAccount>(name("memory_mb"), memory_bytes, parent.memory),
      .descriptors =
          std::make_shared<ipc::Quota>(name("descriptors"), limits.descriptors, parent.descriptors),
      .models =
          std::make_shared<ipc::Quota>(name("compilations"), limits.compilations, parent.models),
      .executions =
          std::make_shared<ipc::Quota>(name("executions"), limits.executions, parent.executions),
      .mailboxes = std::make_shared<ipc::Quota>(name("executions plus the idle mailboxes allowed"),
                                                limits.executions + kIdleMailboxesPerSession,
                                                parent.mailboxes),
      .frozen_pools = parent.frozen_pools};
}

}  // namespace

SessionUsage& SessionUsage::Of(const ipc::Session& session) {
  return *static_cast<SessionUsage*>(session.allowance().attachment.get());
}

std::shared_ptr<Usage> SessionUsage::On(const std::string& device) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Usage>& usage = by_device_[device];
  if (!usage) usage = std::make_shared<Usage>();
  return usage;
}

std::map<std::string, std::shared_ptr<Usage>> SessionUsage::All() const {
  const std::scoped_lock lock(mutex_);
  return by_device_;
}

void Admission::SetLimits(User& user, const Config& config) const {
  user.sessions->set_limit(config.user_sessions);
  user.connections->set_limit(kConnectionsPerSession * config.user_sessions + kSpareConnections);
  user.holdings.memory->set_limit_bytes(MemoryBytes(config.user, budget_));
  user.holdings.descriptors->set_limit(config.user.descriptors);
  user.holdings.models->set_limit(config.user.compilations);
  user.holdings.executions->set_limit(config.user.executions);
  user.holdings.mailboxes->set_limit(
      config.user.executions +
      std::min(kIdleMailboxesPerSession * config.user_sessions, kIdleMailboxesPerUser));
}

Result<const Admission::User*> Admission::Admit(const ipc::Peer& peer, const Config& config) {
  if (!config.access.clients.Allows(peer) && !config.access.administrators.Allows(peer)) {
    return Fail(Code::kPermissionDenied, "uid {} is not in the daemon's access.clients", peer.uid);
  }
  const auto [entry, is_new] = users_.try_emplace(peer.uid);
  User& user = entry->second;
  if (is_new) {
    user = {std::make_shared<ipc::Quota>("limits.user.sessions", 0),
            std::make_shared<ipc::Quota>("the limit on a user's gRPC connections", 0),
            MakeAllowance("user", config.user, 0,
                          {.memory = MemoryAccount::Process(),
                           .frozen_pools = std::make_shared<ipc::FrozenPools>()})};
    SetLimits(user, config);
  }
  return &user;
}

Result<ipc::Claim> Admission::AdmitConnection(const ipc::Peer& peer) {
  const std::scoped_lock lock(mutex_);
  NND_ASSIGN(const User* user, Admit(peer, *config_.Get()));
  return ipc::Claim::Make(user->connections);
}

Result<ipc::Allowance> Admission::AdmitSession(const ipc::Peer& peer) {
  FollowMemory();
  const std::scoped_lock lock(mutex_);
  const auto config = config_.Get();
  NND_ASSIGN(const User* user, Admit(peer, *config));
  ipc::Allowance allowance = MakeAllowance("session", config->session,
                                           MemoryBytes(config->session, budget_), user->holdings);
  NND_ASSIGN(allowance.seat, ipc::Claim::Make(user->sessions));
  NND_ASSIGN(allowance.overhead, Reservation::Make(allowance.memory, kSessionBytes, "a session"));
  allowance.attachment = std::make_shared<SessionUsage>();
  return allowance;
}

void Admission::FollowMemory() {
  const ipc::MemoryBudget now;
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(budget_, now).total_bytes == now.total_bytes) return;
  }
  Refresh();
}

void Admission::Refresh() {
  const std::scoped_lock lock(mutex_);
  MemoryAccount::Process()->set_limit_bytes(budget_.account_bytes());
  for (auto& [uid, user] : users_) SetLimits(user, *config_.Get());
}

Status CheckGraphLimits(const Graph& graph, const Config& config) {
  uint64_t operations = 0;
  for (const Subgraph& subgraph : graph.subgraphs) operations += subgraph.operations.size();
  if (operations > config.graph_operations) {
    return Fail(Code::kResourceExhaustedPersistent,
                "the graph has {} operations, but limits.graph_operations is {}", operations,
                config.graph_operations);
  }
  if (const uint64_t nesting = NestingDepth(graph); nesting > config.graph_nesting) {
    return Fail(Code::kResourceExhaustedPersistent,
                "the graph nests {} deep, but limits.graph_nesting is {}", nesting,
                config.graph_nesting);
  }
  return {};
}

}  // namespace nnd::daemon
