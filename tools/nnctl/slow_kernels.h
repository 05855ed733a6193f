// Tells when much of a model's time goes to operations that have no fast kernel.
#pragma once

#include <string>
#include <vector>

#include "tools/nnctl/plans.h"

namespace nnd::nnctl {

/// The operations of one type that nnd-cpu ran on its reference kernel.
struct SlowKernel {
  std::string operation;
  size_t count = 0;
  double percent = 0;  ///< Of the run.
};

bool IsOnTunedCpu(const ipc::StepReport& step);

/// Of a measured plan. The slowest first, and none unless they take a tenth of it together.
std::vector<SlowKernel> FindSlowKernels(const ipc::PlanReport& plan);

Json ToJson(const std::vector<SlowKernel>& kernels);
void PrintSlowKernels(const std::vector<SlowKernel>& kernels);

}  // namespace nnd::nnctl
