#include "cpu_backend/tuned/compiler.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "core/graph/extract.h"
#include "cpu_backend/shapes/outline.h"
#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

/// A rough time for the plain nodes of a network, on one thread.
double EstimateNs(const Network& network, Isa isa) {
  constexpr double kVectorNs = 0.13;
  constexpr double kByteNs = 0.02;
  double total_ns = 0;
  for (const Node& node : network.nodes) {
    if (!node.plain()) continue;
    std::vector<Tensor> tensors;
    for (const auto* list : {&node.inputs, &node.outputs}) {
      for (const TensorId id : *list) tensors.push_back(Tensor::Declared(network[id]));
    }
    const std::span<Tensor> outputs = std::span(tensors).subspan(node.inputs.size());
    const double cost = OperationCost({node.type, {tensors.data(), node.inputs.size()}, outputs});
    total_ns += cost * kVectorNs / VectorKernelsFor(isa).lanes +
                static_cast<double>(outputs[0].size_bytes()) * kByteNs;
  }
  return total_ns;
}

bool IsEmpty(const Network& network, const Node& node) {
  const auto empty = [&](TensorId id) { return !network.omitted(id) && network.elements(id) == 0; };
  return (!node.inputs.empty() && empty(node.inputs[0])) ||
         std::ranges::any_of(node.outputs, empty);
}

/// Of the operations of `subgraph` whose shapes are known.
Result<std::shared_ptr<const Schedule>> MakeSchedule(OpenSubgraph subgraph, Outline& outline,
                                                     Formulas& formulas, const Target& target) {
  Network network{.tensors = std::move(subgraph.operands),
                  .inputs = std::move(subgraph.inputs),
                  .outputs = std::move(subgraph.outputs),
                  .formulas = &formulas};
  std::vector<Label> labels;
  labels.reserve(subgraph.operations.size());
  network.nodes.reserve(subgraph.operations.size());
  for (OpenOperation& operation : subgraph.operations) {
    if (operation.stage >= Stage::kAlone) continue;
    labels.push_back({operation.type, operation.origin, network[operation.outputs[0]].name});
    Node& node = network.nodes.emplace_back(
        Node{static_cast<Operation&&>(operation), static_cast<uint32_t>(labels.size() - 1)});
    if (IsControlFlow(node.type)) {
      ControlFlow flow;
      for (size_t i = 0; i < flow.schedules.size(); ++i) {
        const uint32_t callee =
            network[node.inputs[i + (node.type == OpType::kIf ? 1 : 0)]].subgraph;
        NND_ASSIGN(flow.schedules[i],
                   MakeSchedule(std::move(outline.nested[callee]), outline, formulas, target));
      }
      node.detail = std::move(flow);
    } else if (operation.stage == Stage::kUnchecked || IsEmpty(network, node)) {
      node.detail = Interpreted();
    }
  }
  subgraph.operations = std::vector<OpenOperation>();
  network.RemoveUnusedNodes();
  const double sample_ns = EstimateNs(network, target.isa);
  Target own = target;
  if (sample_ns < target.min_threaded_ns) own.threads = 1;
  NND_TRY(RunPasses(network, own));
  return std::make_shared<const Schedule>(std::move(network), labels, sample_ns, target);
}

/// Cuts the sequels out of an outline that is not complete.
class Divider {
 public:
  Divider(const Graph& graph, const Outline& outline)
      : outline_(outline.main),
        main_(OpenSubgraph(outline.main).Closed()),
        nested_{.extensions = graph.extensions, .relaxed = graph.relaxed} {
    for (const OpenSubgraph& subgraph : outline.nested) {
      nested_.subgraphs.push_back(OpenSubgraph(subgraph).Closed());
    }
    for (const uint32_t input : main_.inputs) Number(input);
  }

  /// Fills in all but the schedule, and returns the operands that its program has to give.
  std::vector<uint32_t> Divide(Segment& segment) {
    std::vector<bool> late(main_.operands.size());
    std::vector<uint32_t> exported;
    const auto need = [&](uint32_t operand) {
      if (!late[operand] && !numbers_.contains(operand)) exported.push_back(Number(operand));
    };
    for (const OpenOperation& operation : outline_.operations) {
      if (operation.stage < Stage::kAlone) continue;
      for (const uint32_t input : operation.inputs) {
        if (main_.operands[input].lifetime <= Lifetime::kOutput) need(input);
      }
      for (const uint32_t output : operation.outputs) late[output] = true;
    }
    std::ranges::for_each(main_.outputs, need);

    std::vector<uint32_t> later;
    for (uint32_t index = 0; index < outline_.operations.size(); ++index) {
      const OpenOperation& operation = outline_.operations[index];
      if (operation.stage == Stage::kLater) later.push_back(index);
      if (operation.stage == Stage::kAlone)
        segment.alone.push_back(Cut({index}, operation.outputs));
    }
    std::vector<uint32_t> last;
    std::ranges::copy_if(main_.outputs, std::back_inserter(last),
                         [&](uint32_t output) { return !numbers_.contains(output); });
    if (!later.empty()) segment.later = Cut(later, last);
    for (const uint32_t output : main_.outputs) segment.outputs.push_back(numbers_.at(output));
    return exported;
  }

 private:
  uint32_t Number(uint32_t operand) {
    numbers_.emplace(operand, numbers_.size());
    return operand;
  }

  Sequel Cut(const std::vector<uint32_t>& operations, std::span<const uint32_t> outputs) {
    Sequel sequel;
    std::vector<uint32_t> inputs;
    std::unordered_set<uint32_t> listed;
    for (const uint32_t index : operations) {
      sequel.origins.push_back(outline_.operations[index].origin);
      for (const uint32_t input : outline_.operations[index].inputs) {
        const auto found = numbers_.find(input);
        if (found == numbers_.end() || !listed.insert(input).second) continue;
        inputs.push_back(input);
        sequel.inputs.push_back(found->second);
      }
    }
    Subgraph main;
    AppendOperations(main_, operations, inputs, outputs, main);
    sequel.graph = WithMain(nested_, std::move(main));
    for (const uint32_t output : outputs) Number(output);
    return sequel;
  }

  const OpenSubgraph& outline_;
  const Subgraph main_;
  Graph nested_;
  std::unordered_map<uint32_t, uint32_t> numbers_;  // By operand.
};

}  // namespace

Result<Segment> Compile(const Graph& graph, std::span<const uint32_t> origins,
                        std::span<const Tensor> samples, Formulas& formulas, const Target& target) {
  NND_ASSIGN(Outline outline, OutlineGraph(graph, samples, formulas,
                                           {.account = target.account,
                                            .supervision = target.supervision,
                                            .origins = origins}));
  Segment segment;
  if (outline.main.complete()) {
    segment.outputs.resize(outline.main.outputs.size());
    std::iota(segment.outputs.begin(), segment.outputs.end(), samples.size());
  } else {
    outline.main.outputs = Divider(graph, outline).Divide(segment);
  }
  NND_ASSIGN(segment.schedule, MakeSchedule(std::move(outline.main), outline, formulas, target));
  return segment;
}

}  // namespace nnd::tuned
