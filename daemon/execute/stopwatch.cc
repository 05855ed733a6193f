#include "daemon/execute/stopwatch.h"

#include <fmt/format.h>

#include <unordered_map>
#include <utility>

namespace nnd::daemon {

void Stopwatch::OnOperation(uint32_t index, std::string_view kernel, uint64_t start_ns,
                            uint64_t end_ns) {
  kernels_.push_back({index, std::string(kernel), end_ns - start_ns});
}

void Stopwatch::OnStep(const ipc::PlanReport& plan, uint32_t step, std::string_view device,
                       uint64_t elapsed_ns) {
  if (std::exchange(plan_, &plan) != &plan) steps_.assign(plan.steps.size(), {});
  Times& times = steps_[step];
  times.elapsed_ns += elapsed_ns;
  if (times.device != device || times.kernels.size() != kernels_.size()) {
    times.device = device;
    times.kernels.swap(kernels_);
  } else {
    for (size_t i = 0; i < kernels_.size(); ++i)
      times.kernels[i].elapsed_ns += kernels_[i].elapsed_ns;
  }
  kernels_.clear();
}

ipc::PlanReport Stopwatch::Report(uint64_t elapsed_ns) && {
  ipc::PlanReport report = *plan_;
  report.measured_ns = elapsed_ns;
  for (size_t at = 0; at < steps_.size(); ++at) {
    ipc::StepReport& step = report.steps[at];
    Times& times = steps_[at];
    step.measured_ns = times.elapsed_ns;
    if (!times.device.empty() && times.device != step.device) {
      step.reason = fmt::format("{} failed while it ran", step.device);
      step.device = std::move(times.device);
    }
    std::unordered_map<uint32_t, ipc::OperationReport*> operations;
    for (ipc::OperationReport& operation : step.operations) {
      operations.emplace(operation.index, &operation);
    }
    for (const Kernel& kernel : times.kernels) {
      const auto found = operations.find(kernel.index);
      if (found == operations.end()) continue;
      ipc::OperationReport& operation = *found->second;
      operation.measured_ns += kernel.elapsed_ns;
      if (operation.kernel.find(kernel.name) != std::string::npos) continue;
      operation.kernel += (operation.kernel.empty() ? "" : ", ") + kernel.name;
    }
  }
  return report;
}

}  // namespace nnd::daemon
