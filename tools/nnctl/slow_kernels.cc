#include "tools/nnctl/slow_kernels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace nnd::nnctl {

bool IsOnTunedCpu(const ipc::StepReport& step) { return step.device == "nnd-cpu"; }

std::vector<SlowKernel> FindSlowKernels(const ipc::PlanReport& plan) {
  // Below this, the time is that of calling the kernels.
  constexpr uint64_t kMinNs = 50'000;
  std::map<std::string, SlowKernel> by_type;
  uint64_t total_ns = 0;
  for (const ipc::StepReport& step : plan.steps) {
    for (const ipc::OperationReport& operation : step.operations) {
      if (!IsOnTunedCpu(step) || operation.kernel != "reference") continue;
      SlowKernel& kernel =
          by_type.try_emplace(operation.type, SlowKernel{operation.type}).first->second;
      ++kernel.count;
      kernel.percent += 100.0 * operation.measured_ns / std::max<uint64_t>(plan.measured_ns, 1);
      total_ns += operation.measured_ns;
    }
  }
  std::vector<SlowKernel> kernels;
  if (total_ns < std::max(kMinNs, plan.measured_ns / 10)) return kernels;
  for (const auto& [type, kernel] : by_type) {
    if (kernel.percent >= 1) kernels.push_back(kernel);
  }
  std::ranges::sort(kernels, std::greater(), &SlowKernel::percent);
  return kernels;
}

Json ToJson(const std::vector<SlowKernel>& kernels) {
  Json list = Json::List();
  for (const auto& [operation, count, percent] : kernels) {
    list.Append(Json::Object({{"operation", operation}, {"count", count}, {"percent", percent}}));
  }
  return list;
}

void PrintSlowKernels(const std::vector<SlowKernel>& kernels) {
  if (kernels.empty()) return;
  std::vector<std::string> items;
  for (const auto& [operation, count, percent] : kernels) {
    items.push_back(fmt::format("{} {} ({:.0f}%)", count, operation, percent));
  }
  PrintLine();
  PrintLine(fmt::format("Much of the time goes to operations with no fast kernel: {}.",
                        fmt::join(items, ", ")));
}

}  // namespace nnd::nnctl
