#include "daemon/placement/partition.h"

#include <algorithm>
#include <array>

#include "core/ops/op_table.h"
#include "daemon/placement/search.h"

namespace nnd::daemon {
namespace {

/// Android's figures: what a device claims for an operation, relative to the CPU.
class Claims {
 public:
  Claims(const Graph& graph, const Capabilities& capabilities, Preference preference)
      : graph_(graph),
        capabilities_(capabilities),
        figure_(preference == Preference::kLowPower ? &Performance::power
                                                    : &Performance::exec_time),
        sums_(graph.subgraphs.size()) {}

  float Of(const Subgraph& subgraph, const Operation& operation) {
    if (IsControlFlow(operation.type)) {
      const auto [first, second] = Referenced(subgraph, operation);
      const float inner = Sum(first) + Sum(second);
      return operation.type == OpType::kIf ? capabilities_.if_operation.*figure_ + inner / 2
                                           : capabilities_.while_operation.*figure_ + inner;
    }
    if (operation.inputs.empty()) return capabilities_.other_types.*figure_;
    return capabilities_.For(subgraph.operands[operation.inputs[0]].type, graph_.relaxed).*figure_;
  }

 private:
  float Sum(uint32_t index) {
    if (!sums_[index]) {
      float sum = 0;
      const Subgraph& subgraph = graph_.subgraphs[index];
      for (const Operation& operation : subgraph.operations) sum += Of(subgraph, operation);
      sums_[index] = sum;
    }
    return *sums_[index];
  }

  const Graph& graph_;
  const Capabilities& capabilities_;
  float Performance::* figure_;
  std::vector<std::optional<float>> sums_;
};

class Partitioner {
 public:
  Partitioner(const Graph& graph, std::span<const Candidate> candidates, Placement placement,
              Preference preference)
      : graph_(graph), candidates_(candidates), tried_(graph.subgraphs.size()) {
    partition_.steps.resize(graph.subgraphs.size());
    if (EffectivePlacement(placement, preference) == Placement::kCost) {
      predictor_.emplace(graph, candidates, partition_);
      return;
    }
    for (const Candidate& candidate : candidates) {
      claims_.emplace_back(graph, candidate.info.capabilities, preference);
    }
  }

  Partitioner(const Graph& graph, std::span<const Candidate> candidates, size_t favourite)
      : graph_(graph),
        candidates_(candidates),
        tried_(graph.subgraphs.size()),
        favourite_(favourite) {
    partition_.steps.resize(graph.subgraphs.size());
  }

  /// Fills in the steps of a subgraph, or returns the operation that has no assignee.
  std::optional<uint32_t> Place(uint32_t index) {
    tried_[index] = true;
    const Subgraph& subgraph = graph_.subgraphs[index];
    for (uint32_t at = 0; at < subgraph.operations.size(); ++at) {
      const auto supports = [&](const Candidate& c) { return c.support[index][at].supported; };
      if (std::ranges::none_of(candidates_, supports) && !CanInterpret(index, at)) return at;
    }
    Dataflow flow(subgraph);
    Assignment assignment;
    if (predictor_) {
      const size_t effort = kDefaultSearchEffort / graph_.subgraphs.size();
      assignment = SearchAssignment(flow, CostsOf(index), effort);
    } else {
      for (uint32_t at = 0; at < flow.operations(); ++at) assignment.push_back(Declared(index, at));
    }
    partition_.steps[index] = flow.FormSteps(assignment);
    return std::nullopt;
  }

  Partition Take() { return std::move(partition_); }

 private:
  bool CanInterpret(uint32_t index, uint32_t at) {
    const Subgraph& subgraph = graph_.subgraphs[index];
    const Operation& operation = subgraph.operations[at];
    if (!IsControlFlow(operation.type) || HasUnknownSizes(graph_, subgraph, operation))
      return false;
    return std::ranges::all_of(Referenced(subgraph, operation), [&](uint32_t inner) {
      if (!tried_[inner]) Place(inner);
      return !partition_.steps[inner].empty();
    });
  }

  Assignee Declared(uint32_t index, uint32_t at) {
    const Subgraph& subgraph = graph_.subgraphs[index];
    const Operation& operation = subgraph.operations[at];
    Assignee best = kInterpreter;
    float best_claim = 0;
    for (size_t device = 0; device < candidates_.size(); ++device) {
      if (!candidates_[device].support[index][at].supported) continue;
      const float claim =
          favourite_ ? (device == *favourite_ ? 0 : 1) : claims_[device].Of(subgraph, operation);
      if (best != kInterpreter && claim >= best_claim) continue;
      best = AssigneeOf(device);
      best_claim = claim;
    }
    if (best == kInterpreter || !candidates_[DeviceOf(best)].is_cpu || !CanInterpret(index, at)) {
      return best;
    }
    // Interpreting is pointless if all the work would come back to the same device.
    const bool stays = std::ranges::all_of(Referenced(subgraph, operation), [&](uint32_t inner) {
      return partition_.steps[inner].size() == 1 && partition_.steps[inner][0].assignee == best;
    });
    return stays ? best : kInterpreter;
  }

  Costs CostsOf(uint32_t index) {
    Costs costs{.call_ns = {0}, .byte_ns = {0}};
    for (size_t device = 0; device < candidates_.size(); ++device) {
      costs.call_ns.push_back(candidates_[device].speed.call_ns);
      costs.byte_ns.push_back(predictor_->ByteNs(index, AssigneeOf(device)));
    }
    for (uint32_t at = 0; at < graph_.subgraphs[index].operations.size(); ++at) {
      for (Assignee assignee = 0; assignee < costs.assignees(); ++assignee) {
        const bool able = assignee == kInterpreter
                              ? CanInterpret(index, at)
                              : candidates_[DeviceOf(assignee)].support[index][at].supported;
        costs.operation_ns.push_back(able ? predictor_->OperationNs(index, at, assignee)
                                          : kImpossible);
      }
    }
    return costs;
  }

  const Graph& graph_;
  std::span<const Candidate> candidates_;
  Partition partition_;
  std::vector<bool> tried_;
  std::optional<size_t> favourite_;
  std::optional<Predictor> predictor_;  // For Placement::kCost.
  std::vector<Claims> claims_;          // For Placement::kDeclared.
};

Status NoDeviceSupports(const Graph& graph, std::span<const Candidate> candidates, uint32_t index,
                        std::span<const uint32_t> origins) {
  std::string reasons;
  for (const Candidate& candidate : candidates) {
    const std::string& reason = candidate.support[0][index].reason;
    reasons += fmt::format("{}{}: {}", reasons.empty() ? "" : "; ", candidate.info.name,
                           reason.empty() ? "it gives no reason" : reason);
  }
  return BadData("no device supports operation {} ({}): {}",
                 origins.empty() ? index : origins[index],
                 Name(graph.main().operations[index].type), reasons);
}

}  // namespace

std::array<uint32_t, 2> Referenced(const Subgraph& subgraph, const Operation& operation) {
  const size_t first = operation.type == OpType::kIf ? 1 : 0;
  return {subgraph.operands[operation.inputs[first]].subgraph,
          subgraph.operands[operation.inputs[first + 1]].subgraph};
}

std::vector<uint32_t> SubgraphsInUse(const Graph& graph, const Partition& partition) {
  std::vector<uint32_t> used{0};
  std::vector<bool> seen(graph.subgraphs.size());
  for (size_t at = 0; at < used.size(); ++at) {
    const Subgraph& subgraph = graph.subgraphs[used[at]];
    for (const Step& step : partition.steps[used[at]]) {
      if (step.assignee != kInterpreter) continue;
      for (const uint32_t inner : Referenced(subgraph, subgraph.operations[step.operations[0]])) {
        if (!seen[inner]) used.push_back(inner);
        seen[inner] = true;
      }
    }
  }
  return used;
}

Result<Partition> PartitionGraph(const Graph& graph, std::span<const Candidate> candidates,
                                 Placement placement, Preference preference,
                                 std::span<const uint32_t> origins) {
  if (candidates.size() == 1) {
    const std::vector<Support>& support = candidates[0].support[0];
    for (uint32_t at = 0; at < support.size(); ++at) {
      if (!support[at].supported) return NoDeviceSupports(graph, candidates, at, origins);
    }
    return Partition{{Dataflow(graph.main()).FormSteps(Assignment(support.size(), AssigneeOf(0)))}};
  }
  Partitioner partitioner(graph, candidates, placement, preference);
  if (const std::optional<uint32_t> stuck = partitioner.Place(0)) {
    return NoDeviceSupports(graph, candidates, *stuck, origins);
  }
  return partitioner.Take();
}

Partition PartitionFavouring(const Graph& graph, std::span<const Candidate> candidates,
                             size_t favourite) {
  Partitioner partitioner(graph, candidates, favourite);
  partitioner.Place(0);
  return partitioner.Take();
}

bool IsContested(std::span<const Candidate> candidates, size_t index) {
  const SupportTable& own = candidates[index].support;
  for (const Candidate& rival : candidates) {
    for (size_t row = 0; &rival != &candidates[index] && row < own.size(); ++row) {
      for (size_t at = 0; at < own[row].size(); ++at) {
        if (own[row][at].supported && rival.support[row][at].supported) return true;
      }
    }
  }
  return false;
}

}  // namespace nnd::daemon
