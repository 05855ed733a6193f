#include "daemon/placement/steps.h"

#include <algorithm>

#include "daemon/placement/speed.h"

namespace nnd::daemon {

Dataflow::Dataflow(const Subgraph& subgraph)
    : subgraph_(subgraph),
      reads_(subgraph.operations.size()),
      followers_(subgraph.operations.size()),
      predecessors_(subgraph.operations.size()),
      writers_(subgraph.operands.size(), kNone),
      step_of_(subgraph.operations.size()) {
  for (const Operand& operand : subgraph.operands) bytes_.push_back(EstimateBytes(operand));
  std::vector<uint32_t> last_reader(subgraph.operands.size(), kNone);
  for (uint32_t index = 0; index < subgraph.operations.size(); ++index) {
    for (const uint32_t input : subgraph.operations[index].inputs) {
      if (!IsVariable(subgraph.operands[input]) || last_reader[input] == index) continue;
      last_reader[input] = index;
      reads_[index].push_back(input);
      if (writers_[input] == kNone) continue;
      followers_[writers_[input]].push_back(index);
      ++predecessors_[index];
    }
    for (const uint32_t output : subgraph.operations[index].outputs) writers_[output] = index;
  }
}

uint32_t Dataflow::Schedule(const Assignment& assignment) {
  ready_.resize(*std::ranges::max_element(assignment) + 1);
  waiting_ = predecessors_;
  order_.clear();
  for (uint32_t index = 0; index < operations(); ++index) {
    if (waiting_[index] == 0) ready_[assignment[index]].push_back(index);
  }
  uint32_t steps = 0;
  for (; order_.size() < operations(); ++steps) {
    Assignee assignee = 0;
    while (ready_[assignee].empty()) ++assignee;
    do {
      const uint32_t index = order_.emplace_back(ready_[assignee].back());
      ready_[assignee].pop_back();
      step_of_[index] = steps;
      for (const uint32_t follower : followers_[index]) {
        if (--waiting_[follower] == 0) ready_[assignment[follower]].push_back(follower);
      }
    } while (assignee != kInterpreter && !ready_[assignee].empty());
  }
  return steps;
}

template <typename Enter, typename Leave>
void Dataflow::ForEachCrossing(Enter enter, Leave leave) {
  last_entered_.assign(writers_.size(), kNone);
  for (const uint32_t index : order_) {
    const uint32_t step = step_of_[index];
    for (const uint32_t operand : reads_[index]) {
      const uint32_t source = writers_[operand];
      if (last_entered_[operand] == step || (source != kNone && step_of_[source] == step)) continue;
      if (source != kNone && last_entered_[operand] == kNone) leave(source, operand);
      last_entered_[operand] = step;
      enter(index, operand);
    }
  }
  for (const uint32_t operand : subgraph_.outputs) {
    if (last_entered_[operand] == kNone) leave(writers_[operand], operand);
  }
}

std::vector<Step> Dataflow::FormSteps(const Assignment& assignment) {
  std::vector<Step> steps(Schedule(assignment));
  for (uint32_t index = 0; index < operations(); ++index) {
    steps[step_of_[index]].assignee = assignment[index];
    steps[step_of_[index]].operations.push_back(index);
  }
  ForEachCrossing(
      [&](uint32_t index, uint32_t operand) { steps[step_of_[index]].inputs.push_back(operand); },
      [&](uint32_t index, uint32_t operand) { steps[step_of_[index]].outputs.push_back(operand); });
  for (Step& step : steps) {
    // A model needs an output, even one that nobody reads.
    if (step.outputs.empty()) step.outputs = subgraph_.operations[step.operations.back()].outputs;
  }
  return steps;
}

double Dataflow::Predict(const Assignment& assignment, const Costs& costs) {
  Schedule(assignment);
  double total_ns = 0;
  uint32_t step = kNone;
  for (const uint32_t index : order_) {
    if (step_of_[index] != step) total_ns += costs.call_ns[assignment[index]];
    step = step_of_[index];
    total_ns += costs.Time(index, assignment[index]);
  }
  const auto transfer = [&](uint32_t index, uint32_t operand) {
    total_ns += bytes_[operand] * costs.byte_ns[assignment[index]];
  };
  ForEachCrossing(transfer, transfer);
  return total_ns;
}

}  // namespace nnd::daemon
