#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "client_lib/runtime/compilation_impl.h"
#include "client_lib/runtime/execution_impl.h"
#include "core/ipc/caller/remote_execution.h"

namespace nnd {

/// One trip of an execution to the daemon and back, with the copies on either side.
class PendingRun {
 public:
  /// Requires: `execution` has begun, is fully bound, and outlives this.
  PendingRun(Execution::Impl& execution, Deadline deadline);

  /// Copies the inputs in and submits them. `fences` are for the daemon to wait on.
  Status Submit(ipc::Wake wake, std::span<const int> fences = {},
                uint64_t timeout_after_fences_ns = 0);

  /// These require that Submit succeeded.
  ipc::Connection& connection() const { return *compiled_->connection(); }
  /// When Finish stops waiting for the daemon.
  Deadline give_up() const { return give_up_; }
  void GiveUpBy(Deadline deadline) { give_up_ = give_up_.OrEarlier(deadline); }
  /// Whether Finish would return at once.
  bool done() const { return remote_->done() || give_up_.passed(); }
  /// Waits for the reply, records shapes and timing in the execution, and copies the outputs out.
  Status Finish();

  /// After an error: whether a new attempt is harmless and may succeed. Either the daemon died
  /// before it began, or a driver hung that had only the library's own memory.
  bool deserves_retry() const;

 private:
  Status Send(ipc::Wake wake, std::span<const int> fences, uint64_t timeout_after_fences_ns);
  Status DescribeArguments();
  Status DescribeDeviceMemory(const Binding& binding, bool is_input, Argument& argument);
  Status CopyIn(uint64_t total_bytes);
  Status Deliver();

  Execution::Impl& execution_;
  const Deadline deadline_;
  Deadline give_up_;
  std::shared_ptr<CompiledOnDaemon> compiled_;
  std::shared_ptr<Pool> staging_;
  std::vector<DeviceMemory::Storage> device_storage_;
  std::optional<ipc::RemoteExecution> remote_;
  bool began_ = false;
  bool met_hung_driver_ = false;
};

}  // namespace nnd
