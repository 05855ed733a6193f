#include "core/ipc/server/executor.h"

#include <algorithm>
#include <exception>

#include "core/base/trace.h"
#include "core/graph/loop_timer.h"
#include "core/graph/operand_size.h"
#include "core/ipc/server/served_buffer.h"
#include "core/memory/fence.h"

namespace nnd::ipc {
namespace {

/// How long a caller who would rather be declined is kept waiting for a dma-buf.
constexpr uint64_t kBusyGraceNs = 5'000'000;

/// Fills in the durations that the device left unknown, and puts all four in order.
void CompleteTiming(Timing& timing, uint64_t total_ns, uint64_t since_fences_ns) {
  if (timing.driver_ns == kUnknownDuration) {
    timing.driver_ns = total_ns;
    if (timing.fenced_driver_ns == kUnknownDuration) timing.fenced_driver_ns = since_fences_ns;
  }
  if (timing.hardware_ns != kUnknownDuration) {
    timing.hardware_ns = std::min(timing.hardware_ns, timing.driver_ns);
  }
  timing.fenced_driver_ns = std::min(timing.fenced_driver_ns, timing.driver_ns);
  timing.fenced_hardware_ns = std::min(timing.fenced_hardware_ns, timing.hardware_ns);
  if (timing.fenced_hardware_ns != kUnknownDuration) {
    timing.fenced_hardware_ns = std::min(timing.fenced_hardware_ns, timing.fenced_driver_ns);
  }
}

/// An exception from a vendor's code, or from a failed allocation, costs only this execution.
Status ExecuteGuarded(const PreparedModel& model, const Request& request, Outcome& outcome) {
  try {
    return model.Execute(request, outcome);
  } catch (const std::bad_alloc&) {
    return Fail(Code::kOutOfMemory, "the execution ran out of memory");
  } catch (const std::exception& error) {
    return OpFailed("the execution failed: {}", error.what());
  }
}

}  // namespace

uint64_t Executor::TensorBytes(const Operand& operand, const Shape& shape) const {
  return nnd::TensorBytes(model_->BytesPerElement(operand), shape).value_or(0);
}

Status Executor::BindPool(const WireArgument& wire, bool is_input, Argument& argument) {
  if (wire.pool != last_pool_id_) {
    NND_ASSIGN(auto found, session_.Find<ServedPool>(wire.pool));
    last_pool_ = found.get();
    last_pool_id_ = wire.pool;
    held_.push_back(std::move(found));
  }
  const Pool& pool = *last_pool_->pool;
  if (!is_input && pool.access() != Access::kReadWrite) return BadData("its memory is read-only");
  NND_ASSIGN(const std::span<std::byte> bytes, pool.Slice(wire.offset, wire.size_bytes));
  argument.data = bytes.data();
  // The caller's core has it. For a small tensor, fetching it is much of the execution's time.
  __builtin_prefetch(argument.data);
  argument.size_bytes = bytes.size();
  argument.pool = last_pool_->staging ? nullptr : &pool;
  return {};
}

Status Executor::BindDmaBuf(const Operand& operand, bool is_input, size_t index,
                            Argument& argument) {
  const Pool& pool = *last_pool_->pool;
  const Access access = is_input ? Access::kRead : Access::kReadWrite;
  const size_t alignment = ElementBytes(operand.type) != 0 ? ElementBytes(operand.type) : 8;
  if (last_pool_->staging || reinterpret_cast<uintptr_t>(argument.data) % alignment != 0) {
    return dma_bufs_.AddCopy(pool, access, index, argument, session_.allowance().memory);
  }
  dma_bufs_.AddInPlace(pool, access);
  return {};
}

Status Executor::BindBuffer(const ExecuteRequest& request, bool is_input, size_t index,
                            Argument& argument) {
  const WireArgument& wire = (is_input ? request.inputs : request.outputs)[index];
  NND_ASSIGN(auto buffer, session_.Find<ServedBuffer>(wire.buffer));
  if (!buffer->HasRole(request.model, is_input, index)) {
    return BadData("its device memory was not allocated for this role");
  }
  const std::optional<Shape> shape = is_input ? buffer->contents() : buffer->shape;
  if (!shape) return OpFailed("its device memory has not been written");
  NND_TRY(MergeShapes(*shape, Shape(argument.shape), argument.shape));
  argument.device_buffer = buffer->buffer.get();
  if (argument.shape.known()) {
    argument.size_bytes = nnd::TensorBytes(buffer->element_bytes, argument.shape).value_or(0);
  }
  if (!is_input) written_buffers_.emplace_back(index, buffer.get());
  held_.push_back(std::move(buffer));
  return {};
}

Status Executor::BindArgument(const ExecuteRequest& request, bool is_input, size_t index,
                              Argument& argument) {
  const WireArgument& wire = (is_input ? request.inputs : request.outputs)[index];
  const Subgraph& main = model_->graph->main();
  const Operand& operand = is_input ? main.input(index) : main.output(index);
  argument = {};
  if (wire.pool == 0 && wire.buffer == 0) {
    argument.omitted = true;
    argument.shape = operand.shape;
    return {};
  }
  NND_TRY(MergeShapes(operand.shape, wire.shape, argument.shape));
  if (wire.buffer != 0) {
    if (wire.pool != 0) return BadData("it names both a pool and a buffer");
    return BindBuffer(request, is_input, index, argument);
  }
  NND_TRY(BindPool(wire, is_input, argument));
  if (last_pool_->pool->is_dma_buf()) NND_TRY(BindDmaBuf(operand, is_input, index, argument));
  if (const size_t alignment = ElementBytes(operand.type);
      alignment > 1 && reinterpret_cast<uintptr_t>(argument.data) % alignment != 0) {
    return BadData("its address is not a multiple of {}", alignment);
  }
  if (!is_input) return {};
  if (!argument.shape.known()) {
    return BadData("its shape is {}, expected a fully known one", ToString(argument.shape));
  }
  if (const uint64_t needed = TensorBytes(operand, argument.shape); argument.size_bytes < needed) {
    return BadData("it has {} bytes, expected {} for the shape {}", argument.size_bytes, needed,
                   ToString(argument.shape));
  }
  return {};
}

Status Executor::Bind(const ExecuteRequest& request) {
  NND_ASSIGN(model_, session_.Find<ServedModel>(request.model));
  const Subgraph& main = model_->graph->main();
  if (request.inputs.size() != main.inputs.size() ||
      request.outputs.size() != main.outputs.size()) {
    return BadData("the request has {} inputs and {} outputs, expected {} and {}",
                   request.inputs.size(), request.outputs.size(), main.inputs.size(),
                   main.outputs.size());
  }
  inputs_.resize(main.inputs.size());
  outputs_.resize(main.outputs.size());
  for (const bool is_input : {true, false}) {
    std::vector<Argument>& arguments = is_input ? inputs_ : outputs_;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (const Status status = BindArgument(request, is_input, i, arguments[i]); !status.ok()) {
        return status.Within(fmt::format("{} {}", is_input ? "input" : "output", i));
      }
    }
  }
  for (const Argument& output : outputs_) output_shapes_.push_back({output.shape});

  if (request.wait_fences.size() > kMaxWaitFences) {
    return BadData("the request has {} fences, above the limit of {}", request.wait_fences.size(),
                   kMaxWaitFences);
  }
  for (const uint64_t id : request.wait_fences) {
    NND_ASSIGN(auto fence, session_.Find<ServedDescriptor>(id));
    fences_.push_back(fence->fd.get());
    held_.push_back(std::move(fence));
  }
  return {};
}

Status Executor::CheckOutputSizes() {
  Status status;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Shape& shape = output_shapes_[i].shape;
    if (outputs_[i].data == nullptr || !shape.known()) continue;
    const uint64_t needed = TensorBytes(model_->graph->main().output(i), shape);
    if (needed <= outputs_[i].size_bytes) continue;
    output_shapes_[i].sufficient = false;
    status =
        Fail(Code::kOutputInsufficientSize, "output {} has {} bytes, but its shape {} needs {}", i,
             outputs_[i].size_bytes, ToString(shape), needed);
  }
  return status;
}

Status Executor::ExecuteOnDmaBufs(const ExecuteRequest& wire, const Request& request,
                                  Outcome& outcome) {
  NND_TRY(dma_bufs_.CopyInputs(request));
  DmaBufAccess access;
  if (!model_->brackets_dma_bufs) dma_bufs_.AddInPlaceTo(access);
  const Deadline patience = wire.decline_busy_dma_bufs ? Deadline::After(kBusyGraceNs) : Deadline();
  Status begun = access.Begin(request.deadline.OrEarlier(patience), request.control);
  if (IsMissedDeadline(begun.code()) && !request.deadline.passed()) {
    return Fail(Code::kIncomplete, "a device is using a dma-buf");
  }
  NND_TRY(std::move(begun));
  NND_TRY(ExecuteGuarded(*model_->prepared, request, outcome));
  NND_TRY(access.End());
  NND_TRY(CheckOutputSizes());
  if (!dma_bufs_.has_copies()) return {};
  std::vector<uint64_t> sizes_bytes;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Operand& operand = model_->graph->main().output(i);
    const Shape& shape = output_shapes_[i].shape;
    const bool sized = shape.known() && model_->BytesPerElement(operand) != 0;
    sizes_bytes.push_back(sized ? TensorBytes(operand, shape) : outputs_[i].size_bytes);
  }
  return dma_bufs_.CopyOutputs(request, sizes_bytes);
}

Status Executor::Execute(const ExecuteRequest& wire, ExecuteReply& reply, ExecutionControl* control,
                         ExecutionObserver* observer) {
  NND_TRY(Bind(wire));
  NND_TRY(CheckOutputSizes());
  if (wire.deadline.passed()) {
    return Fail(Code::kMissedDeadlinePersistent, "the deadline passed before the execution began");
  }
  Request request{.inputs = inputs_,
                  .outputs = outputs_,
                  .deadline = wire.deadline,
                  .loop_timeout_ns = LoopTimeoutNs(wire.loop_timeout_ns, kDefaultLoopTimeoutNs),
                  .measure_timing = wire.measure_timing,
                  .attributes = wire.attributes,
                  .wait_fences = fences_,
                  .timeout_after_fences_ns = wire.timeout_after_fences_ns,
                  .control = control,
                  .observer = observer};
  const uint64_t start_ns = wire.measure_timing ? NowNs() : 0;
  uint64_t opened_ns = start_ns;
  // Access to a dma-buf cannot begin until its producer has finished.
  if (!model_->takes_fences || !dma_bufs_.empty()) {
    NND_TRY(OpenFences(request));
    if (wire.measure_timing && !fences_.empty()) opened_ns = NowNs();
  }
  Outcome outcome{.output_shapes = output_shapes_};
  Status status = dma_bufs_.empty() ? ExecuteGuarded(*model_->prepared, request, outcome)
                                    : ExecuteOnDmaBufs(wire, request, outcome);
  reply.outputs_abandoned = !status.ok() && outcome.outputs_abandoned;
  NND_TRY(std::move(status));
  if (dma_bufs_.empty()) NND_TRY(CheckOutputSizes());
  if (wire.measure_timing) {
    const uint64_t end_ns = NowNs();
    CompleteTiming(outcome.timing, end_ns - start_ns, end_ns - opened_ns);
    reply.timing = outcome.timing;
  }
  return {};
}

Status Executor::Run(const ExecuteRequest& request, ExecuteReply& reply, ExecutionControl* control,
                     ExecutionObserver* observer) {
  const TraceSpan span("call", "Execute");
  Reset();
  codec::Clear(reply);
  Status status = Execute(request, reply, control, observer);
  for (const auto& [index, buffer] : written_buffers_) {
    const bool written = status.ok() && output_shapes_[index].shape.known();
    buffer->set_contents(written ? std::optional(output_shapes_[index].shape) : std::nullopt);
  }
  reply.code = status.code();
  reply.message = status.message().substr(0, kMaxErrorBytes);
  const auto is_known = [](const WireArgument& output) { return output.shape.known(); };
  if (status.code() == Code::kOutputInsufficientSize ||
      (status.ok() && !std::ranges::all_of(request.outputs, is_known))) {
    reply.output_shapes = output_shapes_;
  }
  return status;
}

void Executor::Reset() {
  last_pool_id_ = 0;
  output_shapes_.clear();
  fences_.clear();
  dma_bufs_.Clear();
  written_buffers_.clear();
  held_.clear();
  model_.reset();
}

}  // namespace nnd::ipc
