// Executions that the daemon stopped waiting for, and the memory that their drivers can still
// write.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "core/ipc/caller/remote_execution.h"
#include "daemon/drivers/driver_link.h"

namespace nnd::daemon {

/// Holds each execution until its driver answers or dies. Thread-safe, and while it is empty, no
/// method takes a lock but Add.
class Quarantine {
 public:
  /// The driver counts as hung from `due` on. Only `outputs` that have a pool are at risk.
  void Add(std::shared_ptr<const DriverLink> link, ipc::RemoteExecution execution,
           std::span<const Argument> outputs, Deadline due);

  /// From when the driver counts as hung; none if it owes no answer.
  std::optional<Deadline> HungFrom(const DriverLink& link);

  /// Waits until no driver can write to the request's arguments. Fails with kUnavailableDevice if
  /// that is up to one that has hung, and as Request::Checkpoint does.
  Status AwaitRelease(const Request& request);

 private:
  struct Region {
    std::shared_ptr<const Pool> pool;  ///< Keeps the addresses from being reused.
    std::span<const std::byte> bytes;
  };
  struct Entry {
    std::shared_ptr<const DriverLink> link;
    ipc::RemoteExecution execution;
    std::vector<Region> outputs;
    Deadline due;

    bool Threatens(std::span<const Argument> arguments) const;
  };

  /// Takes the lock, and forgets the executions that have ended.
  std::unique_lock<std::mutex> Sweep();

  std::atomic<bool> empty_ = true;
  std::mutex mutex_;
  std::list<Entry> entries_;
};

}  // namespace nnd::daemon
