#include "client_lib/runtime/pending_run.h"

#include <algorithm>

#include "client_lib/runtime/timeouts.h"
#include "core/base/errors.h"
#include "core/base/wait_limit.h"
#include "core/graph/loop_timer.h"

namespace nnd {
namespace {

using Kind = Binding::Kind;

/// The part of a binding that a tensor of `shape` takes; all of it, if that is not known.
std::span<std::byte> UsedBytes(const Binding& binding, const Shape& shape) {
  if (ElementBytes(binding.type) == 0 || !shape.known()) return binding.bytes;
  return binding.bytes.first(
      std::min<uint64_t>(binding.bytes.size(), SizeBytes(binding.type, shape)));
}

}  // namespace

PendingRun::PendingRun(Execution::Impl& execution, Deadline deadline)
    : execution_(execution), deadline_(deadline), give_up_(GiveUpAfter(deadline)) {}

Status PendingRun::DescribeDeviceMemory(const Binding& binding, bool is_input, Argument& argument) {
  DeviceMemory::Storage& storage = device_storage_.emplace_back();
  if (is_input) {
    NND_ASSIGN(DeviceMemory::Contents contents, binding.device().ForReading());
    if (contents.shape != binding.shape) {
      return OpFailed("the device memory holds shape {}, but is bound as {}",
                      ToString(contents.shape), ToString(binding.shape));
    }
    storage = std::move(contents.storage);
  } else {
    NND_ASSIGN(storage, binding.device().ForWriting());
  }
  argument.device_buffer = storage.buffer.get();
  if (storage.pool) {
    argument.pool = storage.pool.get();
    argument.data = storage.pool->data();
    argument.size_bytes = storage.pool->size();
  }
  return {};
}

Status PendingRun::DescribeArguments() {
  std::optional<uint64_t> staged_bytes;
  for (size_t i = 0; i < execution_.bindings.size(); ++i) {
    const Binding& binding = execution_.bindings[i];
    if (binding.memory) NND_TRY(binding.memory->impl().late_writers.Await());
    Argument& argument = execution_.arguments[i];
    argument = {.shape = binding.shape, .omitted = binding.kind == Kind::kOmitted};
    if (binding.kind == Kind::kStaged) {
      argument.size_bytes = UsedBytes(binding, binding.shape).size();
      staged_bytes = staged_bytes.value_or(0) + RoundUp(argument.size_bytes, kTensorAlignment);
    } else if (binding.kind == Kind::kInPlace) {
      argument.pool = binding.memory->impl().pool.get();
      argument.data = binding.bytes.data();
      argument.size_bytes = binding.bytes.size();
    } else if (binding.kind == Kind::kDevice) {
      NND_TRY(DescribeDeviceMemory(binding, i < execution_.input_count, argument));
    }
  }
  return staged_bytes ? CopyIn(*staged_bytes) : Status();
}

Status PendingRun::CopyIn(uint64_t total_bytes) {
  NND_ASSIGN(staging_, compiled_->TakeStaging(total_bytes, give_up_));
  std::byte* next = staging_->data();
  for (size_t i = 0; i < execution_.bindings.size(); ++i) {
    const Binding& binding = execution_.bindings[i];
    if (binding.kind != Kind::kStaged) continue;
    Argument& argument = execution_.arguments[i];
    argument.pool = staging_.get();
    argument.data = next;
    if (i < execution_.input_count) std::copy_n(binding.bytes.data(), argument.size_bytes, next);
    next += RoundUp(argument.size_bytes, kTensorAlignment);
  }
  return {};
}

Status PendingRun::Submit(ipc::Wake wake, std::span<const int> fences,
                          uint64_t timeout_after_fences_ns) {
  const WaitLimit limit(give_up_);
  Status status = Send(wake, fences, timeout_after_fences_ns);
  if (!status.ok()) NND_TRY(WaitLimit::Reached());
  return status;
}

Status PendingRun::Send(ipc::Wake wake, std::span<const int> fences,
                        uint64_t timeout_after_fences_ns) {
  NND_ASSIGN(compiled_, execution_.compilation.impl().Current());
  NND_TRY(DescribeArguments());
  const ExecutionOptions& options = execution_.options;
  const std::span<const Argument> arguments = execution_.arguments;
  const Request request{
      .inputs = arguments.first(execution_.input_count),
      .outputs = arguments.subspan(execution_.input_count),
      .deadline = deadline_,
      .loop_timeout_ns = LoopTimeoutNs(options.loop_timeout_ns, kMaxLoopTimeoutNs),
      .measure_timing = options.measure_timing,
      .attributes = options.attributes,
      .wait_fences = fences,
      .timeout_after_fences_ns = timeout_after_fences_ns};
  return remote_.emplace(connection()).Start(compiled_->id(), request, wake, give_up_);
}

Status PendingRun::Deliver() {
  for (size_t i = 0; i < execution_.outputs().size(); ++i) {
    const Binding& binding = execution_.outputs()[i];
    const Shape& shape = execution_.output_shapes[i].shape;
    if (binding.kind == Kind::kDevice) binding.device().MarkWritten(shape);
    if (binding.kind != Kind::kStaged) continue;
    const std::span<std::byte> target = UsedBytes(binding, shape);
    std::copy_n(execution_.arguments[execution_.input_count + i].data, target.size(),
                target.data());
    if (binding.memory) NND_TRY(binding.memory->impl().Flush(target));
  }
  return {};
}

Status PendingRun::Finish() {
  Outcome outcome{.output_shapes = execution_.output_shapes};
  Status status = remote_->Finish(outcome, give_up_);
  if (status.ok()) status = Deliver();
  if (status.ok() && execution_.options.measure_timing) execution_.timing = outcome.timing;
  began_ = remote_->began();
  const bool abandoned = outcome.outputs_abandoned || remote_->abandoned_by_server();
  if (staging_ && !abandoned) compiled_->ReturnStaging(std::move(staging_));
  const auto shared = [](const Binding& output) { return output.kind > Kind::kStaged; };
  execution_.outputs_abandoned = abandoned && std::ranges::any_of(execution_.outputs(), shared);
  met_hung_driver_ = remote_->abandoned_by_server() && !IsMissedDeadline(status.code()) &&
                     execution_.compilation.options().devices.empty();
  if (outcome.outputs_abandoned && execution_.outputs_abandoned) {
    const auto run = std::make_shared<const AbandonedRun>(
        AbandonedRun{compiled_->connection(), *std::move(remote_)});
    for (const Binding& output : execution_.outputs()) {
      if (shared(output)) output.memory->impl().late_writers.Add(run);
    }
  }
  return status;
}

bool PendingRun::deserves_retry() const {
  if (met_hung_driver_) return !execution_.outputs_abandoned;
  return compiled_ && !connection().alive() && !began_;
}

}  // namespace nnd
