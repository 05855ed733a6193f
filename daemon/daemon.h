#pragma once

#include <memory>
#include <string>

#include "core/ipc/server/endpoint.h"
#include "daemon/clients/admission.h"
#include "daemon/drivers/driver_watcher.h"
#include "daemon/services/context.h"

namespace nnd::daemon {

/// Puts the parts together, and serves until it is destroyed.
class Daemon {
 public:
  /// Fails if another daemon has `runtime_dir`. Uses the sockets that systemd passed, if any.
  static Result<std::unique_ptr<Daemon>> Start(const std::string& runtime_dir, Config config);

  /// Its sockets go first, which tells a successor that the directory will soon be free.
  ~Daemon() { endpoint_.Withdraw(); }

  /// The cache, the metrics address and the driver timeout stay as they were at the start.
  void Reconfigure(Config config);

  void FollowMemory() { admission_.FollowMemory(); }
  bool WithdrawIfIdle(uint64_t idle_ns) { return endpoint_.WithdrawIfIdle(idle_ns); }
  size_t session_count() const { return endpoint_.Sessions().size(); }
  uint64_t last_activity_ns() const { return endpoint_.last_activity_ns(); }

 private:
  Daemon(const std::string& runtime_dir, const Config& config, UniqueFd lock);
  ipc::EndpointOptions MakeEndpointOptions();
  KeeperSettings MakeKeeperSettings();

  // Destroyed from the last to the first, so that work ends before what it uses.
  UniqueFd lock_;
  ServiceContext context_;
  Admission admission_;
  ipc::Endpoint endpoint_;
  std::shared_ptr<void> metrics_;
  std::unique_ptr<DriverWatcher> drivers_;  // Its end also ends every wait for a driver.
};

}  // namespace nnd::daemon
