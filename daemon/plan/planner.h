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
  /// Whether every device does.
  bool takes_open_shapes() const;

  /// Rewrites the graph for `inputs`, or for the declared shapes if that is empty.
  Result<Specialized> SpecializeFor(std::span<const InputShape> inputs,
                                    Supervision supervision) const;
  /// What a plan is for. With no shapes, the declared ones.
  struct Goal {
    /// What its source was specialised for.
    std::span<const InputShape> fixed;
    /// Of a source with open shapes: what to predict its times for.
    std::span<const InputShape> sample;
    /// The Contender to make, in place of the one that is predicted best.
    std::string_view favourite;
  };
  /// `source` is what SpecializeFor returned for `goal.fixed`.
  Result<std::unique_ptr<Plan>> MakePlan(const Specialized& source, const Goal& goal,
                                         Supervision supervision) const;
  /// Names this user's model, on these devices and for `inputs`, in a WinnerStore.
  std::string WinnerKey(std::span<const InputShape> inputs) const;
  /// What a plan on nnd-cpu alone does for `inputs`, without making it.
  Result<ipc::PlanReport> Explain(std::span<const InputShape> inputs) const;
  /// The whole model on nnd-cpu or, if that is what `failed` was, on nnapi-reference.
  Result<std::unique_ptr<Plan>> MakeSubstitute(const Plan& failed, Supervision supervision) const;

  /// For a graph whose plans have to wait for its inputs: folds what they will share, and checks
  /// that its operations are supported. Call it before anything else.
  Status Defer(Supervision supervision);

 private:
  /// Calls `walk` in a turn on the CPU, with the rest of `options` filled in.
  Result<Specialized> Walk(
      SpecializeOptions options, Supervision supervision,
      const std::function<Result<Specialized>(const SpecializeOptions&)>& walk) const;
  /// Folds the rest of the weights, and puts them where a driver can read them.
  Result<Specialized> ForDrivers(const Specialized& source, Supervision supervision) const;
  /// What `devices` support of `source`, or else of the graph that is returned for it.
  Result<std::optional<Specialized>> AskAndLower(const Specialized& source,
                                                 std::span<const UsableDevice> devices,
                                                 std::vector<Candidate>& candidates) const;
  Status CheckSupport(const Specialized& source, Supervision supervision) const;
  Result<std::unique_ptr<Plan>> Draft(const Specialized& source,
                                      std::span<const UsableDevice> devices, const Goal& goal,
                                      Supervision supervision) const;
  Result<std::unique_ptr<Plan>> PlanOn(const Specialized& source,
                                       std::span<const UsableDevice> devices, const Goal& goal,
                                       Supervision supervision) const;
  Result<std::unique_ptr<Plan>> PlanAcross(const Specialized& source,
                                           std::span<const UsableDevice> devices, const Goal& goal,
                                           Supervision supervision) const;
  /// The whole model, for all shapes, on one of the device set that takes open shapes.
  Result<const Plan*> OpenPlanOn(const UsableDevice& usable, Supervision supervision) const;
  /// One step on a CPU device, for `reason`.
  Result<std::unique_ptr<Plan>> PlanWhole(const Specialized& source,
                                          std::span<const UsableDevice> usable,
                                          std::string_view reason, Supervision supervision) const;
  Status PrepareDriverSteps(Plan& plan, Supervision supervision) const;
  Status PrepareCpuSteps(Plan& plan, Supervision supervision) const;
  Specialized Unchanged() const;

  std::shared_ptr<const Graph> graph_;
  DeviceSet device_set_;
  std::optional<Specialized> folded_;   // Set by Defer.
  std::vector<Lazy<Plan>> open_plans_;  // For each device.
  Lazy<CacheToken> digest_;             // Of the graph and the options.
};

/// Whether a failure of nnd-cpu could be its own fault, rather than the model's or the data's.
bool ReferenceMightSucceed(const Status& status);

}  // namespace nnd::daemon
