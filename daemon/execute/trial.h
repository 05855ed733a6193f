// Times several plans of one model against each other.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "daemon/plan/plan.h"

namespace nnd::daemon {

/// The arguments of a trial's runs, in memory of their own.
class TrialArguments {
 public:
  /// Zeros, of the shapes that `plan` has. Fails if it does not know them all.
  static Result<TrialArguments> MakeUp(const Plan& plan,
                                       const std::shared_ptr<MemoryAccount>& account);
  /// Zeros of these shapes, and no outputs.
  static Result<TrialArguments> ZerosIn(const Subgraph& main, std::span<const Shape> input_shapes,
                                        const std::shared_ptr<MemoryAccount>& account);
  /// Those of a run that succeeded. Inputs in a dma-buf become zeros.
  static Result<TrialArguments> Copy(const Request& request,
                                     const std::shared_ptr<MemoryAccount>& account);

  std::span<const Argument> inputs() const { return std::span(arguments_).first(input_count_); }
  std::span<const Argument> outputs() const { return std::span(arguments_).subspan(input_count_); }

 private:
  /// Gives each of `arguments_` its `size_bytes`.
  Status Allocate(const std::shared_ptr<MemoryAccount>& account);

  std::shared_ptr<Pool> pool_;
  std::vector<Argument> arguments_;
  size_t input_count_ = 0;
};

struct Trial {
  const DeviceSet& device_set;
  const TrialArguments& arguments;
  /// How long the devices rest before each run, as they do between the client's.
  uint64_t rest_ns = 0;
  ExecutionControl& control;
  /// Calls its argument while the devices are idle, or fails.
  std::function<Status(const std::function<void()>&)> when_idle;
};

/// Runs `plans` in turns, and returns the median time of each. One that fails has UINT64_MAX.
Result<std::vector<uint64_t>> TimeInTurns(const Trial& trial,
                                          std::span<const std::shared_ptr<const Plan>> plans);

}  // namespace nnd::daemon
