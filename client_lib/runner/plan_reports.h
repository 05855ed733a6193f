// Asks the daemon how it runs a loaded model.
#pragma once

#include <functional>
#include <vector>

#include "core/ipc/plan_report.h"
#include "nnd/loaded_model.h"

namespace nnd {

/// The plan for inputs of these shapes, and for the state that the model begins with. For
/// `rehearse`, see ExplainRequest.
Result<ipc::PlanReport> FetchPlan(const LoadedModel& model, std::vector<Shape> input_shapes,
                                  bool rehearse = false);

/// The plan and times of the fastest of the runs that `run` makes.
Result<ipc::PlanReport> ProfileRuns(const LoadedModel& model, const std::function<Status()>& run);

}  // namespace nnd
