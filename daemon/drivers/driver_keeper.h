#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "daemon/drivers/remote_device.h"
#include "daemon/drivers/waker.h"

namespace nnd::daemon {

struct KeeperSettings {
  ProxySettings proxy;
  /// Whether that process may be a driver. Asked again after each Poke.
  std::function<Status(const ipc::Peer&)> admit;
  /// As DeviceManager::Report.
  std::function<Status(std::shared_ptr<Device>, DeviceState)> report;
};

/// Keeps in touch with the driver of one name, and reports its state. Each has a thread of its own,
/// so that a driver that does not answer holds up no other.
class DriverKeeper {
 public:
  /// `base` is the driver's socket path less its suffix.
  DriverKeeper(std::string name, std::string base, KeeperSettings settings, Waker waker);
  ~DriverKeeper();

  /// The driver's socket may be new, or its rights have changed.
  void Poke();
  /// Waits until the first attempt to reach the driver has ended, or `deadline`.
  void AwaitFirstAttempt(Deadline deadline) const;
  /// Whether a driver of this name has ever been reported.
  bool listed() const { return listed_; }

 private:
  void Run();
  Result<std::shared_ptr<const DriverLink>> Greet() const;
  /// Returns when the driver has gone or been refused, or the keeper stops.
  Status Accompany(const std::shared_ptr<const DriverLink>& link);
  void EndAttempt();

  const std::string name_;
  const std::string base_;
  const KeeperSettings settings_;
  const Waker waker_;
  const std::shared_ptr<RemoteDevice> device_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> poked_ = false;
  std::atomic<bool> listed_ = false;
  std::optional<std::promise<void>> first_attempt_{std::in_place};
  const std::future<void> first_attempt_ended_ = first_attempt_->get_future();
  std::thread thread_;
};

}  // namespace nnd::daemon
