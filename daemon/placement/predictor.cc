#include "core/ops/op_table.h"
#include "daemon/placement/partition.h"

namespace nnd::daemon {
namespace {

constexpr double kAssumedIterations = 10;

}  // namespace

Predictor::Predictor(const Graph& graph, std::span<const Candidate> candidates,
                     const Partition& partition)
    : graph_(graph),
      candidates_(candidates),
      partition_(partition),
      whole_ns_(graph.subgraphs.size() * AssigneeOf(candidates.size())) {
  for (const Subgraph& subgraph : graph.subgraphs) {
    channels_first_.push_back(HasChannelsFirst(subgraph));
    std::vector<Work>& work = work_.emplace_back();
    for (const Operation& operation : subgraph.operations) {
      work.push_back(EstimateWork(subgraph, operation));
    }
  }
}

double Predictor::OperationNs(uint32_t subgraph, uint32_t operation, Assignee assignee) {
  const Subgraph& owner = graph_.subgraphs[subgraph];
  const Operation& op = owner.operations[operation];
  if (!IsControlFlow(op.type)) {
    return candidates_[DeviceOf(assignee)].speed.Time(work_[subgraph][operation]);
  }
  double inner_ns = 0;
  for (const uint32_t input : op.inputs) {
    const Operand& operand = owner.operands[input];
    if (operand.lifetime == Lifetime::kSubgraph) inner_ns += WholeNs(operand.subgraph, assignee);
  }
  return inner_ns * (op.type == OpType::kIf ? 0.5 : kAssumedIterations);
}

double Predictor::ByteNs(uint32_t subgraph, Assignee assignee) const {
  const DeviceSpeed& speed = candidates_[DeviceOf(assignee)].speed;
  return speed.byte_ns + (channels_first_[subgraph] ? speed.layout_byte_ns : 0);
}

double Predictor::StepNs(uint32_t subgraph, const Step& step) {
  double total_ns = 0;
  for (const uint32_t operation : step.operations) {
    total_ns += OperationNs(subgraph, operation, step.assignee);
  }
  if (step.assignee == kInterpreter) return total_ns;
  const double byte_ns = ByteNs(subgraph, step.assignee);
  for (const std::vector<uint32_t>* side : {&step.inputs, &step.outputs}) {
    for (const uint32_t operand : *side) {
      total_ns += byte_ns * EstimateBytes(graph_.subgraphs[subgraph].operands[operand]);
    }
  }
  return total_ns + candidates_[DeviceOf(step.assignee)].speed.call_ns;
}

double Predictor::PartitionedNs(uint32_t subgraph) { return WholeNs(subgraph, kInterpreter); }

double Predictor::WholeNs(uint32_t subgraph, Assignee assignee) {
  std::optional<double>& known = whole_ns_[subgraph * AssigneeOf(candidates_.size()) + assignee];
  if (known) return *known;
  double total_ns = 0;
  if (assignee == kInterpreter) {
    for (const Step& step : partition_.steps[subgraph]) total_ns += StepNs(subgraph, step);
  } else {
    for (uint32_t index = 0; index < work_[subgraph].size(); ++index) {
      total_ns += OperationNs(subgraph, index, assignee);
    }
  }
  known = total_ns;
  return total_ns;
}

}  // namespace nnd::daemon
