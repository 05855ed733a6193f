#pragma once

#include <memory>
#include <optional>
#include <span>

#include "daemon/plan/plan.h"

namespace nnd::daemon {

/// Makes the plans of one compilation: specialises, asks the devices, partitions, and prepares.
/// Its const methods are thread-safe. It must outlive the plans.
class Planner {
 public:
  Planner(std::shared_ptr<const Graph> graph, CompileRequest request);

  const Graph& graph() const { return *graph_; }
  const DeviceSet& device_set() const { return device_set_; }
  /// False if one plan serves all inputs. nnapi-reference is given the graph as it is, so that it
  /// can judge what is done for the other devices.
  bool specializes() const;

  /// Rewrites the graph for `inputs`, or for the declared shapes if that is empty.
  Result<Specialized> SpecializeFor(std::span<const InputShape> inputs, Deadline deadline) const;
  /// `source` is what SpecializeFor returned for `inputs`.
  Result<std::unique_ptr<Plan>> MakePlan(const Specialized& source,
                                         std::span<const InputShape> inputs,
                                         Deadline deadline) const;
  /// The whole model on nnd-cpu or, if that is what `failed` was, on nnapi-reference.
  Result<std::unique_ptr<Plan>> MakeSubstitute(const Plan& failed, Deadline deadline) const;

  /// For a graph whose plans have to wait for its inputs: folds what they will share, and checks
  /// that its operations are supported. Call it before anything else.
  Status Defer(Deadline deadline);

 private:
  /// Folds the rest of the weights, and puts them where a driver can read them.
  Result<Specialized> ForDrivers(const Specialized& source, Deadline deadline) const;
  Status CheckSupport(const Specialized& source, Deadline deadline) const;
  Result<std::unique_ptr<Plan>> Draft(const Specialized& source,
                                      std::span<const UsableDevice> devices,
                                      Deadline deadline) const;
  Result<std::unique_ptr<Plan>> PlanAcross(const Specialized& source, Deadline deadline) const;
  /// One step on a CPU device, for `reason`.
  Result<std::unique_ptr<Plan>> PlanWhole(const Specialized& source,
                                          std::span<const UsableDevice> usable,
                                          std::string_view reason, Deadline deadline) const;
  Status PrepareDriverSteps(Plan& plan, Deadline deadline) const;
  Status PrepareCpuSteps(Plan& plan, Deadline deadline) const;
  Specialized Unchanged() const;

  std::shared_ptr<const Graph> graph_;
  DeviceSet device_set_;
  std::optional<Specialized> folded_;  // Set by Defer.
};

/// Whether a failure of nnd-cpu could be its own fault, rather than the model's or the data's.
bool ReferenceMightSucceed(const Status& status);

}  // namespace nnd::daemon
