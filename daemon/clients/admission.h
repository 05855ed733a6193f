// Who may connect, and what each user and session may hold.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "core/ipc/server/memory_budget.h"
#include "core/ipc/server/session.h"
#include "daemon/config/config.h"
#include "daemon/devices/usage.h"

namespace nnd::daemon {

/// A session's totals, by device. Thread-safe.
class SessionUsage {
 public:
  /// Requires: `session` was admitted by Admission.
  static SessionUsage& Of(const ipc::Session& session);

  std::shared_ptr<Usage> On(const std::string& device);
  std::map<std::string, std::shared_ptr<Usage>> All() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Usage>> by_device_;
};

/// Thread-safe.
class Admission {
 public:
  explicit Admission(const LiveConfig& config) : config_(config) {}

  Result<ipc::Claim> AdmitConnection(const ipc::Peer& peer);
  Result<ipc::Allowance> AdmitSession(const ipc::Peer& peer);

  /// Applies the limits on users now in force. Open sessions keep their own.
  void Refresh();
  /// Refreshes if the cgroup's limit on memory has changed.
  void FollowMemory();

 private:
  struct User {
    std::shared_ptr<ipc::Quota> sessions;
    std::shared_ptr<ipc::Quota> connections;
    ipc::Allowance holdings;
  };
  /// These require `mutex_`.
  void SetLimits(User& user, const Config& config) const;
  Result<const User*> Admit(const ipc::Peer& peer, const Config& config);

  const LiveConfig& config_;
  std::mutex mutex_;
  ipc::MemoryBudget budget_;
  std::unordered_map<uid_t, User> users_;
};

/// Fails with kResourceExhaustedPersistent if a valid graph is larger or deeper than `config`
/// allows.
Status CheckGraphLimits(const Graph& graph, const Config& config);

}  // namespace nnd::daemon
