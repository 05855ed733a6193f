// What `explain` and `profile` share.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "client_lib/runner/plan_reports.h"
#include "tools/nnctl/model_flags.h"
#include "tools/nnctl/report.h"

namespace nnd::nnctl {

/// Loads the model once its devices have been timed, so that its plans predict well.
Result<LoadedModel> LoadWithPredictions(const ModelFlags& flags);

/// The measured times are included if there are any.
Json ToJson(const ipc::PlanReport& plan);

/// "3 steps, placed by cost, predicted to take 1.20 ms".
std::string Headline(const ipc::PlanReport& plan);
/// "12 CONV_2D, 3 ADD, 2 more", the most common first.
std::string CountTypes(std::span<const ipc::OperationReport> operations, size_t max_types);
/// "2", or "2 (subgraph 1)".
std::string StepLabel(const ipc::PlanReport& plan, size_t step);
/// "512 B", "1.5 KB" or "12.0 MB".
std::string FormatBytes(uint64_t bytes);

}  // namespace nnd::nnctl
