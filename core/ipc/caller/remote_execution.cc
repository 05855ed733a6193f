#include "core/ipc/caller/remote_execution.h"

#include <algorithm>

#include "core/base/errors.h"
#include "core/base/wait_limit.h"
#include "core/ipc/caller/open_mailbox.h"
#include "core/ipc/grpc_codes.h"

namespace nnd::ipc {
namespace {

/// How often a sleeping caller looks for the server's death, and for cancellation.
constexpr uint64_t kWatchIntervalNs = 25'000'000;
/// With nothing to watch but the server's life. A crowd of queued clients should not keep waking.
constexpr uint64_t kPatientIntervalNs = 200'000'000;

/// Longer than it takes to wake an idle core.
constexpr uint64_t kStuckNs = 200'000;

/// At least the size of the request, and of any reply to it.
size_t MailboxBytesFor(const Request& request) {
  constexpr size_t kItemBytes = 192;
  size_t bytes = kMaxErrorBytes + kItemBytes * (2 + request.inputs.size() + request.outputs.size() +
                                                request.wait_fences.size());
  for (const Attribute& attribute : request.attributes) {
    bytes += kItemBytes + attribute.extension.size() + attribute.value.size();
  }
  return bytes;
}

Status DescribeArguments(Connection& connection, std::span<const Argument> arguments,
                         Deadline deadline, std::vector<WireArgument>& described) {
  described.clear();
  const Pool* last_pool = nullptr;
  uint64_t last_id = 0;
  for (const Argument& argument : arguments) {
    WireArgument& wire = described.emplace_back(WireArgument{.shape = argument.shape});
    if (argument.omitted) continue;
    if (argument.device_buffer != nullptr) {
      const auto* buffer = dynamic_cast<const RemoteBuffer*>(argument.device_buffer);
      if (buffer == nullptr || buffer->object().connection().get() != &connection) {
        return OpFailed("the device memory was lost in a restart, or belongs to another device");
      }
      wire.buffer = buffer->object().id();
      continue;
    }
    if (argument.pool == nullptr) return BadData("an argument is not in shared memory");
    if (argument.pool != last_pool) {
      NND_ASSIGN(last_id, connection.SharePool(*argument.pool, PoolUse::kDirect, deadline));
      last_pool = argument.pool;
    }
    wire.pool = last_id;
    wire.offset = static_cast<uint64_t>(argument.data - argument.pool->data());
    wire.size_bytes = argument.size_bytes;
  }
  return {};
}

bool InOrder(uint64_t lesser_ns, uint64_t greater_ns) {
  return lesser_ns == kUnknownDuration || lesser_ns <= greater_ns;
}

Status CheckShapes(const ExecuteRequest& request, const ExecuteReply& reply) {
  const bool succeeded = reply.code == Code::kOk;
  const bool implied = succeeded && reply.output_shapes.empty();
  if (!implied && reply.output_shapes.size() != request.outputs.size()) {
    return OpFailed("the reply has {} output shapes, expected {}", reply.output_shapes.size(),
                    request.outputs.size());
  }
  bool all_fit = true;
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    const WireArgument& bound = request.outputs[i];
    const Shape& shape = implied ? bound.shape : reply.output_shapes[i].shape;
    const bool omitted = bound.pool == 0 && bound.buffer == 0;
    if (!shape.CompatibleWith(bound.shape) || (succeeded && !omitted && !shape.known())) {
      return OpFailed("the reply gives output {} the shape {}, expected {}", i, ToString(shape),
                      ToString(bound.shape));
    }
    all_fit &= implied || reply.output_shapes[i].sufficient;
  }
  if (all_fit != succeeded) return OpFailed("the reply's status contradicts its output shapes");
  return {};
}

}  // namespace

Result<std::shared_ptr<RemoteBuffer>> RemoteBuffer::Allocate(Connection& connection,
                                                             const AllocateRequest& request,
                                                             uint64_t timeout_ns) {
  NND_ASSIGN(const AllocateReply reply,
             connection.Call(kAllocate, request, Deadline::After(timeout_ns)));
  return std::shared_ptr<RemoteBuffer>(
      new RemoteBuffer(connection.Adopt(reply.buffer), timeout_ns));
}

Status RemoteBuffer::Copy(const Pool& pool, CopyRequest request) {
  const std::shared_ptr<Connection> connection = object_.connection();
  if (!connection) return Fail(Code::kDeadObject, "the device memory was lost in a restart");
  const Deadline deadline = Deadline::After(timeout_ns_);
  request.buffer = object_.id();
  NND_ASSIGN(request.pool, connection->SharePool(pool, PoolUse::kStaging, deadline));
  return connection->Call(kCopy, request, deadline).status();
}

Status RemoteBuffer::CopyFrom(std::span<const std::byte> bytes, const Shape& shape) {
  NND_ASSIGN(const auto pool, Pool::Create("nnd-copy", bytes.size()));
  std::copy(bytes.begin(), bytes.end(), pool->data());
  return Copy(*pool, {.to_buffer = true, .shape = shape});
}

Status RemoteBuffer::CopyTo(std::span<std::byte> bytes) {
  NND_ASSIGN(const auto pool, Pool::Create("nnd-copy", bytes.size()));
  NND_TRY(Copy(*pool, {}));
  std::copy_n(pool->data(), bytes.size(), bytes.begin());
  return {};
}

Status DescribeRequest(Connection& connection, uint64_t model, const Request& request,
                       Deadline deadline, ExecuteRequest& described) {
  described.model = model;
  described.deadline = request.deadline;
  described.loop_timeout_ns = request.loop_timeout_ns;
  described.measure_timing = request.measure_timing;
  described.attributes.assign(request.attributes.begin(), request.attributes.end());
  described.wait_fences.clear();
  described.timeout_after_fences_ns = request.timeout_after_fences_ns;
  NND_TRY(DescribeArguments(connection, request.inputs, deadline, described.inputs));
  return DescribeArguments(connection, request.outputs, deadline, described.outputs);
}

Status AcceptReply(const ExecuteRequest& request, const ExecuteReply& reply, Outcome& outcome) {
  if (reply.code == Code::kOk || reply.code == Code::kOutputInsufficientSize) {
    NND_TRY(CheckShapes(request, reply));
    for (size_t i = 0; i < request.outputs.size(); ++i) {
      const Shape& bound = request.outputs[i].shape;
      outcome.output_shapes[i] = reply.output_shapes.empty()
                                     ? OutputShape{bound}
                                     : OutputShape{reply.output_shapes[i].shape.FilledFrom(bound),
                                                   reply.output_shapes[i].sufficient};
    }
  }
  if (reply.code == Code::kIncomplete && request.decline_busy_dma_bufs) {
    return Fail(Code::kIncomplete, "a device is using a dma-buf");
  }
  if (reply.code != Code::kOk)
    return PeerStatus(reply.code, reply.message.substr(0, kMaxErrorBytes));
  if (request.measure_timing && reply.timing) {
    const Timing& timing = *reply.timing;
    if (!InOrder(timing.hardware_ns, timing.driver_ns) ||
        !InOrder(timing.fenced_hardware_ns, timing.fenced_driver_ns) ||
        !InOrder(timing.fenced_hardware_ns, timing.hardware_ns) ||
        !InOrder(timing.fenced_driver_ns, timing.driver_ns)) {
      return OpFailed("the reply's durations are out of order");
    }
    outcome.timing = timing;
  }
  return {};
}

RemoteExecution::RemoteExecution(Connection& connection) : connection_(&connection) {}
RemoteExecution::RemoteExecution(RemoteExecution&&) noexcept = default;
RemoteExecution::~RemoteExecution() = default;

Status RemoteExecution::Start(uint64_t model, const Request& request, Wake wake, Deadline give_up,
                              IfBusy if_busy) {
  NND_ASSIGN(open_, connection_->TakeMailbox(MailboxBytesFor(request), give_up));
  NND_TRY(DescribeRequest(*connection_, model, request, give_up, open_->request));
  open_->request.decline_busy_dma_bufs = if_busy == IfBusy::kDecline;
  for (const int fence : request.wait_fences) {
    NND_ASSIGN(open_->fences.emplace_back(), connection_->ShareDescriptor(fence, give_up));
    open_->request.wait_fences.push_back(open_->fences.back().id());
  }
  NND_TRY(Encode(open_->request, open_->bytes));
  Mailbox& mailbox = open_->mailbox;
  if (!mailbox.Send(open_->bytes, wake) && !connection_->Probe() && !mailbox.taken()) {
    return connection_->Dead();
  }
  // This caller does not give up its core.
  if (wake == Wake::kDoorbell && mailbox.stuck()) connection_->Untie(open_->registration.id());
  return {};
}

bool RemoteExecution::done() const { return !connection_->alive() || open_->mailbox.HasMessage(); }

Status RemoteExecution::AwaitReply(Deadline give_up, ExecutionControl* control) {
  Mailbox& mailbox = open_->mailbox;
  if (mailbox.Yield()) return {};
  if (mailbox.stuck() ? mailbox.Sleep(Deadline::After(kStuckNs).OrEarlier(give_up))
                      : mailbox.Spin())
    return {};
  const uint64_t interval_ns = control != nullptr ? kWatchIntervalNs : kPatientIntervalNs;
  Status stopped;
  NND_TRY(WaitLimit::Wait(give_up, [&](Deadline until) {
    if (mailbox.stuck()) {
      mailbox.StopOfferingCore();
      connection_->Untie(open_->registration.id());
    }
    if (!connection_->alive() || mailbox.Sleep(Deadline::After(interval_ns).OrEarlier(until)) ||
        !connection_->Probe()) {
      return true;
    }
    if (control != nullptr) stopped = control->Checkpoint();
    return !stopped.ok();
  }));
  NND_TRY(std::move(stopped));
  return mailbox.HasMessage() ? Status() : connection_->Dead();
}

Status RemoteExecution::Finish(Outcome& outcome, Deadline give_up, ExecutionControl* control) {
  // In a forked child the mailbox, and the reply that comes to it, are the parent's.
  Status status =
      connection_->socket_.inherited() ? connection_->Dead() : AwaitReply(give_up, control);
  std::unique_ptr<OpenMailbox> open = std::move(open_);
  began_ = status.ok() || open->mailbox.taken();
  if (!status.ok()) {
    outcome.outputs_abandoned = status.code() != Code::kDeadObject;
    open->registration = {};
    open_ = std::move(open);
    return status;
  }
  if (!open->mailbox.Receive(open->bytes).ok() || !Decode(open->bytes, open->reply).ok()) {
    outcome.outputs_abandoned = true;
    return connection_->Dead().Within("the mailbox is corrupt");
  }
  status = AcceptReply(open->request, open->reply, outcome);
  abandoned_by_server_ = !status.ok() && open->reply.outputs_abandoned;
  open->fences.clear();
  connection_->ReturnMailbox(std::move(open));
  return status;
}

}  // namespace nnd::ipc
