#pragma once

#include <memory>
#include <span>

#include "core/graph/loop_timer.h"
#include "daemon/execute/stopwatch.h"
#include "daemon/plan/plan.h"

namespace nnd::daemon {

/// One execution of a plan. plan_run.cc binds its arguments and interprets control flow;
/// step_run.cc calls devices. Once the plan has a warm workspace, success without dma-bufs
/// allocates nothing.
///
/// Access to the client's dma-bufs is bracketed for each step, and for each touch between steps. It
/// begins before the step queues at its device, so that waiting for a fence holds no device.
class PlanRun {
 public:
  /// All are borrowed. `request` was validated against the graph, and has the plan's input shapes.
  /// `stopwatch` may be null.
  PlanRun(const Plan& plan, const DeviceSet& device_set, const Request& request, Outcome& outcome,
          Stopwatch* stopwatch);
  ~PlanRun();
  PlanRun(const PlanRun&) = delete;
  PlanRun& operator=(const PlanRun&) = delete;

  /// Retries a step that fails on a driver on the CPU, if the device_set allows it.
  Status Run();

  /// After an error: the device that it came from, or null.
  const UsableDevice* culprit() const { return culprit_; }

 private:
  /// A routine that is running.
  struct Scope {
    const Routine& routine;
    Workspace::Frame& frame;
  };
  Scope ScopeOf(uint32_t index) const { return {plan_.routines[index], workspace_->frames[index]}; }

  Status TakeWorkspace();
  Status BindInputs(const Scope& main);
  Status BindOutputs(const Scope& main);
  Status DeliverOutputs(const Scope& main);
  /// Points a tensor's value at its cell, which is first enlarged if it is below `min_bytes`.
  Status Provide(const Scope& scope, uint32_t tensor, uint64_t min_bytes = 0);

  /// The client's dma-buf that holds `value`, or null. `value.pool` may be hiding it from drivers.
  const Pool* DmaBufOf(const Argument& value) const;
  Status AwaitDmaBufs() const;
  Result<bool> ReadCondition(const Argument& condition) const;
  Status CopyValue(const Argument& source, const Argument& target, uint64_t size_bytes) const;

  Status RunRoutine(const Scope& scope);
  Status RunIf(const Scope& scope, const PreparedStep& step);
  Status RunWhile(const Scope& scope, const PreparedStep& step);
  Status Iterate(const Scope& scope, const PreparedStep& step);

  Status RunStep(const Scope& scope, const PreparedStep& step);
  Status RunUntilItFits(const Scope& scope, const PreparedStep& step, const UsableDevice& usable,
                        const PreparedModel& model);
  Status Call(const Scope& scope, const PreparedStep& step, const UsableDevice& usable,
              const PreparedModel& model);
  Status ExecuteOnDmaBufs(const UsableDevice& usable, const PreparedModel& model,
                          const Request& request, Outcome& outcome) const;
  Status AcceptShapes(const Scope& scope, const PreparedStep& step);
  Status GrowOutputs(const Scope& scope, const PreparedStep& step, const Status& shortage);
  Status ReportShortage(const PreparedStep& step, const Status& shortage);
  void NoteStep(const PreparedStep& step, std::string_view device, uint64_t start_ns) const;

  const Plan& plan_;
  const DeviceSet& device_set_;
  Request request_;
  LoopTimer loops_{request_};
  Outcome& outcome_;
  Stopwatch* const stopwatch_;
  const bool has_dma_buf_;
  std::unique_ptr<Workspace> workspace_;
  const UsableDevice* culprit_ = nullptr;
  bool begun_ = false;
  /// Whether a driver may yet write to the workspace, which must then never be used again.
  bool abandoned_ = false;
};

}  // namespace nnd::daemon
