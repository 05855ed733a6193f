#include "daemon/clients/admission.h"

#include <unistd.h>

namespace nnd::daemon {
namespace {

/// A client keeps up to two gRPC connections idle; the rest are for its threads and for tools.
constexpr uint64_t kConnectionsPerSession = 2;
constexpr uint64_t kSpareConnections = 64;

uint64_t MemoryBytes(const HoldingLimits& limits) {
  if (limits.memory_mb != 0) return limits.memory_mb << 20;
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2);
}

/// `table` is that of the limits in the config file.
ipc::Allowance MakeAllowance(std::string_view table, const HoldingLimits& limits,
                             const ipc::Allowance& parent) {
  const auto name = [&](std::string_view key) { return fmt::format("limits.{}.{}", table, key); };
  return {
      .memory =
          std::make_shared<MemoryAccount>(name("memory_mb"), MemoryBytes(limits), parent.memory),
      .descriptors =
          std::make_shared<ipc::Quota>(name("descriptors"), limits.descriptors, parent.descriptors),
      .models =
          std::make_shared<ipc::Quota>(name("compilations"), limits.compilations, parent.models),
      .executions =
          std::make_shared<ipc::Quota>(name("executions"), limits.executions, parent.executions)};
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

void Admission::SetLimits(User& user, const Config& config) {
  user.sessions->set_limit(config.user_sessions);
  user.connections->set_limit(kConnectionsPerSession * config.user_sessions + kSpareConnections);
  user.holdings.memory->set_limit_bytes(MemoryBytes(config.user));
  user.holdings.descriptors->set_limit(config.user.descriptors);
  user.holdings.models->set_limit(config.user.compilations);
  user.holdings.executions->set_limit(config.user.executions);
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
            MakeAllowance("user", config.user, {.memory = MemoryAccount::Process()})};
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
  const std::scoped_lock lock(mutex_);
  const auto config = config_.Get();
  NND_ASSIGN(const User* user, Admit(peer, *config));
  ipc::Allowance allowance = MakeAllowance("session", config->session, user->holdings);
  NND_ASSIGN(allowance.seat, ipc::Claim::Make(user->sessions));
  allowance.attachment = std::make_shared<SessionUsage>();
  return allowance;
}

void Admission::Refresh() {
  const std::scoped_lock lock(mutex_);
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
