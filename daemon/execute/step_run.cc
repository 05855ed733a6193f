// The part of PlanRun that calls devices, and checks what they answer.
#include <algorithm>

#include "core/base/errors.h"
#include "core/memory/dma_buf_access.h"
#include "daemon/execute/plan_run.h"

namespace nnd::daemon {
namespace {

/// How often a driver may find a dma-buf busy that the daemon has just seen idle.
constexpr int kMaxDeclines = 16;

/// Turns a step's operation indices into those of its report.
class Renumbering final : public ExecutionObserver {
 public:
  Renumbering(ExecutionObserver* observer, std::span<const uint32_t> origins)
      : observer_(observer), origins_(origins) {}

  void OnOperation(uint32_t index, std::string_view kernel, uint64_t start_ns,
                   uint64_t end_ns) override {
    if (index < origins_.size()) observer_->OnOperation(origins_[index], kernel, start_ns, end_ns);
  }

 private:
  ExecutionObserver* observer_;
  std::span<const uint32_t> origins_;
};

}  // namespace

Status PlanRun::RunStep(const Scope& scope, const PreparedStep& step) {
  const Status status = RunUntilItFits(scope, step, *step.device, *step.model);
  if (!step.graph || abandoned_ || !device_set_.ShouldFallBack(status)) return status;
  // The CPU cannot use device memory. The substitute for the whole plan copies it out.
  const auto on_device = [&](uint32_t tensor) {
    return scope.frame.values[tensor].device_buffer != nullptr;
  };
  if (std::ranges::any_of(step.inputs, on_device) || std::ranges::any_of(step.outputs, on_device)) {
    return status;
  }
  const UsableDevice& cpu = device_set_.cpu()[0];
  const auto retry = step.cpu_retry.GetOrMake([&]() -> Result<std::shared_ptr<PreparedModel>> {
    if (!device_set_.CpuSupports(*step.graph)) return status;
    return device_set_.Prepare(cpu, step.graph, Supervision::Of(request_));
  });
  if (!retry.ok()) return status;
  step.device->NoteFallback(status);
  return RunUntilItFits(scope, step, cpu, **retry);
}

Status PlanRun::RunUntilItFits(const Scope& scope, const PreparedStep& step,
                               const UsableDevice& usable, const PreparedModel& model) {
  const uint64_t start_ns = stopwatch_ != nullptr ? NowNs() : 0;
  culprit_ = &usable;
  Status status = Call(scope, step, usable, model);
  while (status.code() == Code::kOutputInsufficientSize) {
    NND_TRY(GrowOutputs(scope, step, status));
    status = Call(scope, step, usable, model);
  }
  NND_TRY(std::move(status));
  NND_TRY(AcceptShapes(scope, step));
  culprit_ = nullptr;
  NoteStep(step, usable.info.name, start_ns);
  return {};
}

Status PlanRun::Call(const Scope& scope, const PreparedStep& step, const UsableDevice& usable,
                     const PreparedModel& model) {
  const FeatureLevel level = usable.info.feature_level;
  std::vector<Argument>& arguments = workspace_->arguments;
  arguments.clear();
  for (const auto* list : {&step.inputs, &step.outputs}) {
    for (const uint32_t tensor : *list) {
      Argument& argument = arguments.emplace_back(scope.frame.values[tensor]);
      const StepTensor& declared = scope.routine.tensors[tensor];
      if (level < FeatureLevel::k5 && argument.data != nullptr &&
          declared.IsSized(argument.shape)) {
        argument.size_bytes = std::min(argument.size_bytes, declared.BytesOf(argument.shape));
      }
    }
  }
  Renumbering renumbering(request_.observer, step.origins);
  Request request = request_;
  request.inputs = std::span(arguments).first(step.inputs.size());
  request.outputs = std::span(arguments).subspan(step.inputs.size());
  request.measure_timing &= level >= FeatureLevel::k3 && plan_.sole_device() != nullptr;
  // A driver cannot be made to give way.
  if (!usable.is_cpu)
    request.loop_timeout_ns = std::min(request.loop_timeout_ns, kMaxLoopTimeoutNs);
  if (request.observer != nullptr) request.observer = &renumbering;
  workspace_->shapes.clear();
  for (const Argument& output : request.outputs) workspace_->shapes.push_back({output.shape});

  Outcome outcome{.output_shapes = workspace_->shapes};
  const bool first = !std::exchange(begun_, true);
  Status status = has_dma_buf_ ? ExecuteOnDmaBufs(usable, model, request, outcome)
                               : model.Execute(request, outcome);
  loops_.Discount(outcome.queued_ns);
  outcome_.queued_ns += outcome.queued_ns;
  if (status.ok()) {
    outcome_.timing = outcome.timing;
    return status;
  }
  if (stopwatch_ != nullptr) stopwatch_->DropKernels();
  if (outcome.outputs_abandoned) {
    abandoned_ = true;
    // A loop or a branch can write to the client's memory from any depth.
    for (const Argument& output : request_.outputs) {
      const auto same = [&](const Argument& written) {
        return written.pool != nullptr && written.data == output.data;
      };
      outcome_.outputs_abandoned |= std::ranges::any_of(request.outputs, same);
    }
  }
  if (!first && status.code() == Code::kMissedDeadlinePersistent) {
    return {Code::kMissedDeadlineTransient, std::string(status.message())};
  }
  return status;
}

Status PlanRun::ExecuteOnDmaBufs(const UsableDevice& usable, const PreparedModel& model,
                                 const Request& request, Outcome& outcome) const {
  DmaBufAccess access;
  for (const auto& [arguments, kind] :
       {std::pair(request.inputs, Access::kRead), std::pair(request.outputs, Access::kReadWrite)}) {
    for (const Argument& argument : arguments) {
      // What a driver is not shown as it lies, the daemon copies.
      if (usable.is_cpu || argument.pool == nullptr) {
        access.Add(DmaBufOf(argument), kind);
      } else {
        access.AddForPeer(argument.pool, kind);
      }
    }
  }
  // A device can be given work on a buffer while the step queues. A driver then declines the step.
  for (int declines = 0; declines < kMaxDeclines; ++declines) {
    NND_TRY(access.Begin(request.deadline, request.control));
    Status status = model.Execute(request, outcome);
    Status ended = access.End();
    if (status.ok()) return ended;
    if (usable.is_cpu || status.code() != Code::kIncomplete) return status;
  }
  return OpFailed("{} found a dma-buf busy {} times in a row", usable.info.name, kMaxDeclines);
}

Status PlanRun::AcceptShapes(const Scope& scope, const PreparedStep& step) {
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    const Argument& value = scope.frame.values[step.outputs[i]];
    const StepTensor& declared = scope.routine.tensors[step.outputs[i]];
    const Shape& shape = workspace_->shapes[i].shape;
    if (value.omitted || value.shape.known()) continue;
    const bool overflows = value.data != nullptr && declared.IsSized(shape) &&
                           declared.BytesOf(shape) > value.size_bytes;
    if (!shape.known() || !shape.CompatibleWith(value.shape) || overflows) {
      return OpFailed("{} reports the shape {} for an output of shape {} and {} bytes",
                      culprit_->info.name, ToString(shape), ToString(value.shape),
                      value.size_bytes);
    }
  }
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    Shape& shape = scope.frame.values[step.outputs[i]].shape;
    if (!shape.known()) shape = shape.FilledFrom(workspace_->shapes[i].shape);
  }
  return {};
}

Status PlanRun::GrowOutputs(const Scope& scope, const PreparedStep& step, const Status& shortage) {
  bool grew = false;
  bool client_is_short = false;
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    const uint32_t tensor = step.outputs[i];
    const Argument& value = scope.frame.values[tensor];
    const StepTensor& declared = scope.routine.tensors[tensor];
    const OutputShape& reported = workspace_->shapes[i];
    const bool sized = declared.IsSized(reported.shape);
    const uint64_t bytes = sized ? declared.BytesOf(reported.shape) : 0;
    // Only a claim that could be true counts.
    if (reported.sufficient || value.data == nullptr || declared.IsSized(value.shape) ||
        !reported.shape.CompatibleWith(value.shape) || (sized && bytes <= value.size_bytes)) {
      continue;
    }
    if (scope.frame.in_cell[tensor]) {
      // Doubling bounds the number of retries, whatever the device reports.
      NND_TRY(Provide(scope, tensor, std::max(bytes, 2 * value.size_bytes)));
      grew = true;
    } else if (&scope.routine == &plan_.main()) {
      outcome_.output_shapes[tensor - scope.routine.input_count].sufficient = false;
      client_is_short = true;
    }
  }
  if (client_is_short) return ReportShortage(step, shortage);
  if (grew) return {};
  return OpFailed("{} wants a larger output, but names none that is too small",
                  culprit_->info.name);
}

Status PlanRun::ReportShortage(const PreparedStep& step, const Status& shortage) {
  const Scope main = ScopeOf(0);
  const size_t first = main.routine.input_count;
  for (size_t index = 0; index < main.routine.output_count; ++index) {
    outcome_.output_shapes[index].shape = main.frame.values[first + index].shape;
  }
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    if (main.routine.tensors[step.outputs[i]].lifetime != Lifetime::kOutput) continue;
    Shape& shape = outcome_.output_shapes[step.outputs[i] - first].shape;
    const Shape& reported = workspace_->shapes[i].shape;
    if (shape.CompatibleWith(reported)) shape = shape.FilledFrom(reported);
  }
  return shortage;
}

}  // namespace nnd::daemon
