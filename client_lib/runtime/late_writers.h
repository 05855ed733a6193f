#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "core/ipc/caller/remote_execution.h"

namespace nnd {

/// A run that its caller has stopped waiting for.
struct AbandonedRun {
  std::shared_ptr<ipc::Connection> connection;
  ipc::RemoteExecution remote;
};

/// The abandoned runs that may yet write to one memory. Thread-safe.
class LateWriters {
 public:
  void Add(std::shared_ptr<const AbandonedRun> run);
  /// Waits until the daemon has let go of them all, or has died. Fails as WaitLimit::Wait does.
  Status Await();

 private:
  std::atomic<bool> any_ = false;
  std::vector<std::shared_ptr<const AbandonedRun>> runs_;  // Guarded by ProcessMutex.
};

}  // namespace nnd
