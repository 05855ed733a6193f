#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/ipc/plan_report.h"
#include "nnd/request.h"

namespace nnd::daemon {

/// Times the steps and the kernels of one execution.
class Stopwatch final : public ExecutionObserver {
 public:
  /// `index` is an OperationReport::index of the step that is running.
  void OnOperation(uint32_t index, std::string_view kernel, uint64_t start_ns,
                   uint64_t end_ns) override;
  /// Step `step` of `plan`, which is borrowed, has ended. After a fallback, `device` or `plan` is
  /// not the usual one.
  void OnStep(const ipc::PlanReport& plan, uint32_t step, std::string_view device,
              uint64_t elapsed_ns);
  /// Forgets the kernels of a step that failed.
  void DropKernels() { kernels_.clear(); }

  /// The plan that ran last, with its times. Requires: a step has ended.
  ipc::PlanReport Report(uint64_t elapsed_ns) &&;

 private:
  struct Kernel {
    uint32_t index = 0;
    std::string name;
    uint64_t elapsed_ns = 0;
  };
  struct Times {
    std::string device;
    uint64_t elapsed_ns = 0;
    std::vector<Kernel> kernels;  // In running order, summed over the step's runs.
  };

  const ipc::PlanReport* plan_ = nullptr;
  std::vector<Times> steps_;
  std::vector<Kernel> kernels_;  // Of the step that is running.
};

}  // namespace nnd::daemon
