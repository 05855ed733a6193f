// A partitioned graph, ready to run. layout.h makes one, and plan_run.h runs it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "core/base/idle_list.h"
#include "core/graph/operand_size.h"
#include "core/ipc/plan_report.h"
#include "core/memory/pool.h"
#include "cpu_backend/shapes/specialize.h"
#include "daemon/plan/device_set.h"
#include "daemon/plan/lazy.h"

namespace nnd::daemon {

/// A tensor that enters or leaves a step.
struct StepTensor {
  Shape shape;
  /// 0 if nobody here knows the size of the type.
  uint64_t element_bytes = 0;
  Lifetime lifetime = Lifetime::kTemporary;
  Bytes value;  ///< Of a constant.
  /// Where it is kept, unless the caller supplies the memory. Indexes Plan::cell_bytes.
  uint32_t cell = 0;
  /// Whether the plan itself needs the value of this output, even if the client does not.
  bool needed = false;

  /// Whether a tensor of `actual` shape has a size that is known here, and that size.
  bool IsSized(const Shape& actual) const { return element_bytes != 0 && actual.known(); }
  uint64_t BytesOf(const Shape& actual) const {
    return TensorBytes(element_bytes, actual).value_or(0);
  }
};

/// A Step, with what it takes to run it.
struct PreparedStep {
  uint32_t number = 0;  ///< Indexes PlanReport::steps.
  /// Null for an IF or a WHILE that the daemon interprets.
  const UsableDevice* device = nullptr;
  /// Tensors. Those of an interpreted step are the operation's own, without the two subgraphs.
  std::vector<uint32_t> inputs;
  std::vector<uint32_t> outputs;

  /// Kept after preparation only if the step may have to be retried.
  std::shared_ptr<const Graph> graph;
  std::shared_ptr<PreparedModel> model;
  Lazy<PreparedModel> cpu_retry;
  /// The OperationReport::index of each of its operations.
  std::vector<uint32_t> origins;

  bool is_loop = false;
  /// The two branches, or the condition and the body.
  std::array<uint32_t, 2> routines{};
  /// A loop's tensors for the condition's verdict, and for two copies of what the body updates.
  std::vector<uint32_t> scratch;
};

/// A subgraph in steps. Its first tensors are its inputs, and the next its outputs.
struct Routine {
  size_t input_count = 0;
  size_t output_count = 0;
  std::vector<StepTensor> tensors;
  std::vector<PreparedStep> steps;
};

/// The memory of one execution, which is kept for later ones.
struct Workspace {
  /// Room for one tensor at a time.
  struct Cell {
    std::shared_ptr<Pool> pool;
    uint64_t offset = 0;
    uint64_t size_bytes = 0;
  };
  /// Subgraphs form no cycle, so each routine runs at most once at a time.
  struct Frame {
    std::vector<Argument> values;  ///< For each tensor.
    std::vector<bool> in_cell;     ///< For each tensor: whether the plan supplies its memory.
  };

  std::vector<Cell> cells;
  std::vector<Frame> frames;
  /// Of the step that is running.
  std::vector<Argument> arguments;
  std::vector<OutputShape> shapes;
};

/// Immutable once prepared, apart from the fields that guard themselves.
struct Plan {
  /// What it was specialised for. Empty if that is what the graph declares.
  std::vector<InputShape> inputs;
  ipc::PlanReport report;
  Reservation description;  ///< For the report, and the graphs of the steps.
  /// For each subgraph; empty for those that no step interprets.
  std::vector<Routine> routines;
  /// The first size of each cell, a multiple of what every device prefers.
  std::vector<uint64_t> cell_bytes;
  uint64_t padding_bytes = 1;
  /// For each input, then each output: the driver that runs all the steps that touch it, or null.
  std::vector<const UsableDevice*> sole_drivers;
  /// If set, this is only a report. That one runs instead, and serves other shapes too.
  const Plan* stand_in = nullptr;
  bool lowered = false;  ///< Whether operations were rewritten for drivers.
  /// What it is called among the Contenders, and what the others are.
  std::string favourite;
  std::vector<std::string> rivals;
  /// Takes over the whole model when this plan fails.
  Lazy<Plan> substitute;

  mutable std::mutex mutex;
  mutable IdleList<std::unique_ptr<Workspace>> idle_workspaces{16};

  const Plan& runnable() const { return stand_in != nullptr ? *stand_in : *this; }
  const Routine& main() const { return routines.front(); }
  /// The device, if the plan is one step on one device.
  const UsableDevice* sole_device() const {
    return main().steps.size() == 1 ? main().steps[0].device : nullptr;
  }
};

}  // namespace nnd::daemon
