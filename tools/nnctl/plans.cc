#include "tools/nnctl/plans.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "client_lib/runtime/session.h"
#include "core/base/errors.h"
#include "core/ipc/caller/connection.h"
#include "core/ipc/messages/plan.h"

namespace nnd::nnctl {
namespace {

double Microseconds(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }

Json ToJson(const ipc::OperationReport& operation, bool measured) {
  Json json = Json::Object({{"index", operation.index},
                            {"type", operation.type},
                            {"sources", operation.sources},
                            {"reason", operation.reason},
                            {"predicted_us", Microseconds(operation.predicted_ns)}});
  if (!measured) return json;
  const bool timed = !operation.kernel.empty();
  json.Set("measured_us", timed ? Json(Microseconds(operation.measured_ns)) : Json());
  json.Set("kernel", timed ? Json(operation.kernel) : Json());
  return json;
}

Json ToJson(const ipc::StepReport& step, bool measured) {
  Json json = Json::Object({{"device", step.device},
                            {"subgraph", step.subgraph},
                            {"reason", step.reason},
                            {"input_bytes", step.input_bytes},
                            {"output_bytes", step.output_bytes},
                            {"predicted_us", Microseconds(step.predicted_ns)}});
  if (measured) json.Set("measured_us", Microseconds(step.measured_ns));
  if (!step.subgraphs.empty()) json.Set("interprets", step.subgraphs);
  Json operations = Json::List();
  for (const ipc::OperationReport& operation : step.operations) {
    operations.Append(ToJson(operation, measured));
  }
  json.Set("operations", operations);
  return json;
}

}  // namespace

Result<LoadedModel> LoadWithPredictions(const ModelFlags& flags) {
  const CompileOptions options = flags.compile_options();
  NND_ASSIGN(const auto connection, DaemonConnection());
  NND_TRY(connection->Call(ipc::kCalibrate, {options.devices, options.threads}).status());
  return flags.Load();
}

Json ToJson(const ipc::PlanReport& plan) {
  const bool measured = plan.measured_ns != 0;
  Json json = Json::Object({{"placement", plan.placement},
                            {"input_shapes", plan.input_shapes},
                            {"predicted_us", Microseconds(plan.predicted_ns)}});
  if (measured) json.Set("measured_us", Microseconds(plan.measured_ns));
  Json steps = Json::List();
  for (const ipc::StepReport& step : plan.steps) steps.Append(ToJson(step, measured));
  json.Set("steps", steps);
  return json;
}

std::string Headline(const ipc::PlanReport& plan) {
  return fmt::format("{} step{}, placed by {}, predicted to take {}", plan.steps.size(),
                     plan.steps.size() == 1 ? "" : "s",
                     plan.placement == "cost" ? "cost" : "declared figures",
                     FormatDuration(static_cast<double>(plan.predicted_ns)));
}

std::string CountTypes(std::span<const ipc::OperationReport> operations, size_t max_types) {
  std::map<std::string_view, size_t> counts;
  for (const ipc::OperationReport& operation : operations) ++counts[operation.type];
  std::vector<std::pair<std::string_view, size_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::string text;
  size_t left = operations.size();
  for (const auto& [type, count] : std::span(sorted).first(std::min(sorted.size(), max_types))) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, type);
    left -= count;
  }
  return left == 0 ? text : fmt::format("{}, {} more", text, left);
}

std::string StepLabel(const ipc::PlanReport& plan, size_t step) {
  const uint32_t subgraph = plan.steps[step].subgraph;
  return subgraph == 0 ? std::to_string(step) : fmt::format("{} (subgraph {})", step, subgraph);
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  const auto count = static_cast<double>(bytes);
  return count < 1e6 ? fmt::format("{:.1f} KB", count / 1e3)
                     : fmt::format("{:.1f} MB", count / 1e6);
}

}  // namespace nnd::nnctl
