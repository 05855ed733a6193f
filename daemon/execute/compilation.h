// Everything between a validated graph and the devices that run it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/ipc/plan_report.h"
#include "daemon/plan/compile_request.h"
#include "nnd/device.h"

namespace nnd::daemon {

/// A graph with its plans: one or, if a device needs static graphs, one for each recent set of
/// input shapes. Execute accepts
/// Request::wait_fences, and buffers from AllocateForRoles.
class PlannedModel : public PreparedModel {
 public:
  /// As it was given to Compile.
  virtual const Graph& graph() const = 0;
  /// Require: `index` is that of an input, or an output, of the graph.
  virtual MemoryPreference InputPreference(size_t index) const = 0;
  virtual MemoryPreference OutputPreference(size_t index) const = 0;

  /// The plans that it holds now.
  virtual std::vector<ipc::PlanReport> DescribePlans() const = 0;
  /// The plan for inputs of these shapes, one for each, which is made if need be.
  virtual Result<ipc::PlanReport> DescribePlan(std::span<const Shape> input_shapes) const = 0;
  /// See ExplainRequest.rehearse. Requires: DescribePlan took these shapes.
  virtual Result<ipc::PlanReport> Rehearse(std::span<const Shape> input_shapes) const = 0;

  /// Times each execution from now on, in place of any Request::observer.
  virtual void StartProfile() = 0;
  /// The plan of the fastest execution since then, with its times; kBadState if none succeeded.
  virtual Result<ipc::PlanReport> StopProfile() = 0;
};

/// Plans and prepares a validated graph. If its input shapes are not all known, that may be left to
/// the executions, but an operation that no device supports is still kBadData here. Shapes that
/// contradict each other are for the executions to report.
Result<std::shared_ptr<PlannedModel>> Compile(std::shared_ptr<const Graph> graph,
                                              CompileRequest request);

/// Times each device that `request` could use and that has no stored speed, so that later plans
/// predict well even where no choice depends on it. A device that fails is skipped.
void CalibrateDevices(CompileRequest request);

/// One answer for each operation of the main subgraph. The device is asked only about what its
/// feature level and extensions cover. If it fails, it supports nothing.
Result<std::vector<Support>> SupportedOperations(const Graph& graph, Device& device,
                                                 const PlanSettings& settings);

/// Allocates on the driver that plays every role; kUnsupported if there is none. Here each
/// BufferRole::model is a PlannedModel. The buffer's copies go straight to the driver.
Result<std::shared_ptr<DeviceBuffer>> AllocateForRoles(const Operand& operand,
                                                       std::span<const BufferRole> roles);

}  // namespace nnd::daemon
