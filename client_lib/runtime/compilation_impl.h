#pragma once

#include <memory>
#include <vector>

#include "core/base/idle_list.h"
#include "core/ipc/caller/connection.h"
#include "core/ipc/messages/runtime.h"
#include "nnd/compilation.h"

namespace nnd {

/// A compilation on one connection. Thread-safe. A forked child only ever destroys it.
class CompiledOnDaemon {
 public:
  CompiledOnDaemon(const std::shared_ptr<ipc::Connection>& connection, uint64_t id)
      : connection_(connection), model_(connection->Adopt(id)) {}

  const std::shared_ptr<ipc::Connection>& connection() const { return connection_; }
  uint64_t id() const { return model_.id(); }

  /// A pool to copy one run's arguments through. Those that come back are kept for later runs, and
  /// go with the compilation.
  Result<std::shared_ptr<Pool>> TakeStaging(uint64_t size_bytes, Deadline deadline);
  void ReturnStaging(std::shared_ptr<Pool> pool);

 private:
  std::shared_ptr<ipc::Connection> connection_;
  ipc::RemoteObject model_;
  IdleList<std::shared_ptr<Pool>> idle_staging_{16};  // Guarded by ProcessMutex.
};

class Compilation::Impl {
 public:
  Impl(Model source, CompileOptions settings)
      : model(std::move(source)), options(std::move(settings)) {}

  /// Compiles, unless that has been done on a connection that is still alive. If a WaitLimit ends
  /// the call, the daemon goes on, and the next call takes up the wait.
  Result<std::shared_ptr<CompiledOnDaemon>> Current();

  const Model model;
  const CompileOptions options;
  /// From the first compilation.
  std::vector<MemoryPreference> input_preferences;
  std::vector<MemoryPreference> output_preferences;

 private:
  struct Attempt {
    std::shared_ptr<ipc::Connection> connection;
    Deadline give_up;
    ipc::RemoteObject cache;
    ipc::PendingCall<ipc::CompileReply> call;
  };

  std::shared_ptr<CompiledOnDaemon> Last() const;
  Result<std::unique_ptr<Attempt>> StartAttempt() const;
  Result<std::shared_ptr<CompiledOnDaemon>> FinishAttempt(std::unique_ptr<Attempt> attempt);

  ipc::ProcessLock compiling_;
  // Guarded by ProcessMutex.
  std::shared_ptr<CompiledOnDaemon> last_;
  std::unique_ptr<Attempt> unfinished_;
};

}  // namespace nnd
