#include "daemon/placement/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/ops/op_table.h"

namespace nnd::daemon {
namespace {

constexpr size_t kMaxReasonsPerStep = 6;

uint64_t Whole(double value) { return static_cast<uint64_t>(std::min(value, 1e18)); }

uint64_t TotalBytes(const Subgraph& subgraph, std::span<const uint32_t> operands) {
  double bytes = 0;
  for (const uint32_t operand : operands) bytes += EstimateBytes(subgraph.operands[operand]);
  return Whole(bytes);
}

/// "reason (ADD, MUL); other reason (TANH)"
std::string Summarize(std::span<const ipc::OperationReport> operations) {
  std::map<std::string_view, std::set<std::string_view>> types;
  for (const ipc::OperationReport& operation : operations)
    types[operation.reason].insert(operation.type);
  if (types.size() == 1) return operations[0].reason;
  std::vector<std::string> parts;
  for (const auto& [reason, names] : types) {
    if (parts.size() == kMaxReasonsPerStep) {
      parts.push_back(fmt::format("and {} other reasons", types.size() - kMaxReasonsPerStep));
      break;
    }
    parts.push_back(fmt::format("{} ({})", reason, fmt::join(names, ", ")));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

class Explainer {
 public:
  Explainer(const Graph& graph, std::span<const Candidate> candidates, Placement placement,
            Preference preference, std::span<const uint32_t> origins, const Partition& partition,
            bool by_trial)
      : graph_(graph),
        candidates_(candidates),
        by_cost_(EffectivePlacement(placement, preference) == Placement::kCost),
        by_trial_(by_trial),
        figure_(preference == Preference::kLowPower ? "power" : "time"),
        origins_(origins),
        partition_(partition),
        predictor_(graph, candidates, partition) {}

  ipc::PlanReport Run() {
    ipc::PlanReport report{.placement = by_cost_ ? "cost" : "declared",
                           .predicted_ns = Whole(predictor_.PartitionedNs(0))};
    for (const uint32_t input : graph_.main().inputs) {
      report.input_shapes.push_back(graph_.main().operands[input].shape);
    }
    for (const uint32_t index : SubgraphsInUse(graph_, partition_)) {
      const Dataflow flow(graph_.subgraphs[index]);
      for (const Step& step : partition_.steps[index]) {
        report.steps.push_back(Describe(index, flow, step));
      }
    }
    return report;
  }

 private:
  uint32_t Origin(uint32_t index, uint32_t at) const {
    return index == 0 && !origins_.empty() ? origins_[at] : at;
  }

  ipc::StepReport Describe(uint32_t index, const Dataflow& flow, const Step& step) {
    const Subgraph& subgraph = graph_.subgraphs[index];
    ipc::StepReport report{.subgraph = index,
                           .predicted_ns = Whole(predictor_.StepNs(index, step)),
                           .input_bytes = TotalBytes(subgraph, step.inputs),
                           .output_bytes = TotalBytes(subgraph, step.outputs)};
    for (const uint32_t at : step.operations) {
      ipc::OperationReport& operation = report.operations.emplace_back(ipc::OperationReport{
          .index = Origin(index, at),
          .type = Name(subgraph.operations[at].type),
          .predicted_ns = Whole(predictor_.OperationNs(index, at, step.assignee)),
          .reason = Reason(index, at, step.assignee)});
      for (const uint32_t operand : flow.reads(at)) {
        const uint32_t writer = flow.writer(operand);
        if (writer != Dataflow::kNone) operation.sources.push_back(Origin(index, writer));
      }
    }
    report.reason = Summarize(report.operations);
    if (step.assignee == kInterpreter) {
      const auto [first, second] = Referenced(subgraph, subgraph.operations[step.operations[0]]);
      report.device = "nnd";
      report.subgraphs = {first, second};
    } else {
      report.device = candidates_[DeviceOf(step.assignee)].info.name;
    }
    return report;
  }

  std::string Reason(uint32_t index, uint32_t at, Assignee assignee) {
    if (candidates_.size() == 1) return {};
    if (assignee == kInterpreter)
      return "interpreted, so that its subgraphs can use several devices";
    const Candidate& chosen = candidates_[DeviceOf(assignee)];
    std::vector<std::string> objections;
    size_t able = 0;
    for (size_t device = 0; device < candidates_.size(); ++device) {
      const Candidate& other = candidates_[device];
      able += other.support[index][at].supported;
      if (chosen.is_cpu && !other.is_cpu) {
        objections.push_back(fmt::format("not on {}: {}", other.info.name,
                                         Objection(index, at, AssigneeOf(device), assignee)));
      }
    }
    if (!objections.empty()) return fmt::format("{}", fmt::join(objections, "; "));
    if (able == 1) return "no other device supports it";
    if (by_trial_) return "this plan ran fastest in a trial";
    if (by_cost_) return "this gives the lowest predicted time";
    return fmt::format("it declares the lowest {}", figure_);
  }

  std::string Objection(uint32_t index, uint32_t at, Assignee loser, Assignee winner) {
    const Candidate& candidate = candidates_[DeviceOf(loser)];
    if (const Support& support = candidate.support[index][at]; !support.supported) {
      return support.reason.empty() ? "unsupported" : "unsupported, as " + support.reason;
    }
    if (!by_cost_) return fmt::format("it declares no lower {} than the CPU", figure_);
    if (!candidate.untimed.empty()) return "it could not be timed, as " + candidate.untimed;
    if (by_trial_) return "it ran slower in a trial";
    return predictor_.OperationNs(index, at, loser) < predictor_.OperationNs(index, at, winner)
               ? "not worth the call and the transfer"
               : "it is no faster than the CPU";
  }

  const Graph& graph_;
  std::span<const Candidate> candidates_;
  bool by_cost_;
  bool by_trial_;
  std::string_view figure_;
  std::span<const uint32_t> origins_;
  const Partition& partition_;
  Predictor predictor_;
};

}  // namespace

ipc::PlanReport ExplainPartition(const Graph& graph, std::span<const Candidate> candidates,
                                 Placement placement, Preference preference,
                                 std::span<const uint32_t> origins, const Partition& partition,
                                 bool by_trial) {
  return Explainer(graph, candidates, placement, preference, origins, partition, by_trial).Run();
}

}  // namespace nnd::daemon
