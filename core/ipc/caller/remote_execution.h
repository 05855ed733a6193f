#pragma once

#include <memory>

#include "core/ipc/caller/connection.h"
#include "core/ipc/mailbox.h"
#include "nnd/device.h"

namespace nnd::ipc {

/// A tensor in the server's device memory, or beyond. Bind it as Argument::device_buffer.
class RemoteBuffer final : public DeviceBuffer {
 public:
  /// Each call to the server, this one included, is given `timeout_ns`.
  static Result<std::shared_ptr<RemoteBuffer>> Allocate(Connection& connection,
                                                        const AllocateRequest& request,
                                                        uint64_t timeout_ns = Deadline::kNever);

  Status CopyFrom(std::span<const std::byte> bytes, const Shape& shape) override;
  Status CopyTo(std::span<std::byte> bytes) override;

  const RemoteObject& object() const { return object_; }

 private:
  RemoteBuffer(RemoteObject object, uint64_t timeout_ns)
      : object_(std::move(object)), timeout_ns_(timeout_ns) {}
  Status Copy(const Pool& pool, CopyRequest request);

  RemoteObject object_;
  uint64_t timeout_ns_;
};

/// Describes a request in the session's terms, sharing its pools; its fences are left to the
/// caller. Requires: each argument is omitted, has a `pool`, or has a RemoteBuffer.
Status DescribeRequest(Connection& connection, uint64_t model, const Request& request,
                       Deadline deadline, ExecuteRequest& described);

/// What a server does while a device is using an argument's dma-buf.
enum class IfBusy : uint8_t {
  kWait,
  kDecline,  ///< The execution fails with kIncomplete, and has not begun.
};

/// One execution, through a mailbox of the connection. Once warm, it allocates nothing. Destroying
/// it before the reply cancels it, but the server may then still write to the outputs.
class RemoteExecution {
 public:
  /// `connection` must outlive this.
  explicit RemoteExecution(Connection& connection);
  RemoteExecution(RemoteExecution&&) noexcept;
  ~RemoteExecution();

  /// Submits the request, as for DescribeRequest, with its fences. `give_up` bounds the waits of
  /// this side, as opposed to `request.deadline`, which is the server's to keep.
  Status Start(uint64_t model, const Request& request, Wake wake = Wake::kFutex,
               Deadline give_up = {}, IfBusy if_busy = IfBusy::kWait);

  /// Whether Finish would return at once. Requires: Start succeeded.
  bool done() const;

  /// Waits for the reply, `give_up`, an error from `control` (which may be null), or the server's
  /// death. The reply's counts, shapes and timing are checked against the request; whether a shape
  /// fits its buffer is not. Sets Outcome::outputs_abandoned if it stops waiting for a live server:
  /// the execution is then cancelled, and `done()` says when the server has let go of the outputs.
  /// Requires: Start succeeded.
  Status Finish(Outcome& outcome, Deadline give_up = {}, ExecutionControl* control = nullptr);

  /// After kDeadObject: whether the server had begun. If not, it is safe to run it elsewhere.
  bool began() const { return began_; }
  /// After an error: ExecuteReply::outputs_abandoned.
  bool abandoned_by_server() const { return abandoned_by_server_; }

 private:
  Status AwaitReply(Deadline give_up, ExecutionControl* control);

  Connection* connection_;
  std::unique_ptr<OpenMailbox> open_;
  bool began_ = false;
  bool abandoned_by_server_ = false;
};

/// Checks a server's `reply` to `request`, fills in `outcome`, and returns the execution's status.
Status AcceptReply(const ExecuteRequest& request, const ExecuteReply& reply, Outcome& outcome);

}  // namespace nnd::ipc
