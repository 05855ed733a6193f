// Turns a choice of device for each operation into steps, and predicts their time.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "nnd/graph.h"

namespace nnd::daemon {

/// Whether an operand's value arrives at run time.
inline bool IsVariable(const Operand& operand) {
  return operand.lifetime == Lifetime::kInput || operand.lifetime == Lifetime::kTemporary ||
         operand.lifetime == Lifetime::kOutput;
}

/// Who runs something: the daemon, which interprets one IF or WHILE in a step, or else the device
/// at this index minus one. When several have work ready, the lowest goes first.
using Assignee = uint32_t;
inline constexpr Assignee kInterpreter = 0;
constexpr Assignee AssigneeOf(size_t device) { return static_cast<Assignee>(device + 1); }
constexpr size_t DeviceOf(Assignee assignee) { return assignee - 1; }

/// An assignee for each operation of a subgraph.
using Assignment = std::vector<Assignee>;

struct Step {
  Assignee assignee = kInterpreter;
  std::vector<uint32_t> operations;  ///< Ascending.
  /// The operands that it reads from elsewhere, constants aside, and those it writes for others.
  std::vector<uint32_t> inputs;
  std::vector<uint32_t> outputs;
};

inline constexpr double kImpossible = std::numeric_limits<double>::infinity();

/// What the operations of one subgraph would take, in nanoseconds.
struct Costs {
  /// Indexed by assignee, as in DeviceSpeed.
  std::vector<double> call_ns;
  std::vector<double> byte_ns;
  /// For each operation, for each assignee; kImpossible where it cannot run.
  std::vector<double> operation_ns;

  size_t assignees() const { return call_ns.size(); }
  double Time(size_t operation, Assignee assignee) const {
    return operation_ns[operation * assignees() + assignee];
  }
};

/// The flow of data in a subgraph. Each query takes linear time. Not thread-safe.
class Dataflow {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  /// `subgraph` is borrowed.
  explicit Dataflow(const Subgraph& subgraph);

  size_t operations() const { return reads_.size(); }
  /// The variable operands that an operation reads, each once.
  std::span<const uint32_t> reads(size_t operation) const { return reads_[operation]; }
  /// The operation that writes an operand, or kNone.
  uint32_t writer(uint32_t operand) const { return writers_[operand]; }
  double bytes(uint32_t operand) const { return bytes_[operand]; }

  /// An assignee takes every operation of its own that is ready, until none is, and that is a step.
  std::vector<Step> FormSteps(const Assignment& assignment);

  /// The time of those steps: their calls, operations, and bytes in and out.
  double Predict(const Assignment& assignment, const Costs& costs);

 private:
  /// Fills `order_` and `step_of_`, and returns the number of steps.
  uint32_t Schedule(const Assignment& assignment);
  /// Calls `enter(operation, operand)` for each input of a step, and `leave` for each output.
  template <typename Enter, typename Leave>
  void ForEachCrossing(Enter enter, Leave leave);

  const Subgraph& subgraph_;
  std::vector<std::vector<uint32_t>> reads_;
  std::vector<std::vector<uint32_t>> followers_;
  std::vector<uint32_t> predecessors_;
  std::vector<uint32_t> writers_;
  std::vector<double> bytes_;

  // Scratch, kept because a search asks thousands of times.
  std::vector<std::vector<uint32_t>> ready_;
  std::vector<uint32_t> waiting_;
  std::vector<uint32_t> order_;
  std::vector<uint32_t> step_of_;
  std::vector<uint32_t> last_entered_;
};

}  // namespace nnd::daemon
