#include "daemon/plan/layout.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/graph/extract.h"
#include "nnd/op_type.h"

namespace nnd::daemon {
namespace {

/// The first guess for a tensor of unknown size.
constexpr uint64_t kGuessBytes = 4096;
/// Pools are aligned to no more than a page.
constexpr uint64_t kMaxPaddingBytes = 4096;

uint64_t ElementBytesOf(const Graph& graph, OperandType type,
                        std::span<const UsableDevice> devices) {
  for (const UsableDevice& usable : devices) {
    if (const uint64_t bytes = BytesPerElement(graph, type, usable.info.extensions)) return bytes;
  }
  return 0;
}

class RoutineBuilder {
 public:
  RoutineBuilder(const Specialized& source, uint32_t index, std::span<const UsableDevice> devices,
                 Plan& plan)
      : graph_(source.graph),
        subgraph_(graph_.subgraphs[index]),
        origins_(index == 0 ? source.origins : std::span<const uint32_t>()),
        devices_(devices),
        plan_(plan),
        routine_(plan.routines[index]) {}

  void Build(std::span<const Step> steps, uint32_t& next_number) {
    routine_.input_count = TensorsOf(subgraph_.inputs).size();
    routine_.output_count = TensorsOf(subgraph_.outputs).size();
    routine_.steps = std::vector<PreparedStep>(steps.size());
    for (size_t at = 0; at < steps.size(); ++at) {
      PreparedStep& step = routine_.steps[at];
      step.number = next_number++;
      if (steps[at].assignee == kInterpreter) {
        FillInterpreted(subgraph_.operations[steps[at].operations[0]], step);
      } else {
        FillOnDevice(steps[at], step);
      }
      for (const uint32_t tensor : step.inputs) routine_.tensors[tensor].needed = true;
    }
    AssignCells();
  }

 private:
  uint32_t AddTensor(const Operand& operand, Lifetime lifetime) {
    routine_.tensors.push_back({.shape = operand.shape,
                                .element_bytes = ElementBytesOf(graph_, operand.type, devices_),
                                .lifetime = lifetime,
                                .value = operand.value});
    return static_cast<uint32_t>(routine_.tensors.size() - 1);
  }

  uint32_t TensorOf(uint32_t index) {
    const auto [entry, is_new] = tensors_.try_emplace(index);
    const Operand& operand = subgraph_.operands[index];
    if (is_new) entry->second = AddTensor(operand, operand.lifetime);
    return entry->second;
  }

  std::vector<uint32_t> TensorsOf(std::span<const uint32_t> operands) {
    std::vector<uint32_t> tensors;
    for (const uint32_t operand : operands) tensors.push_back(TensorOf(operand));
    return tensors;
  }

  /// A device that is given a whole model sees its inputs and outputs in the client's order.
  std::vector<uint32_t> InTensorOrder(std::vector<uint32_t> operands) {
    for (const uint32_t operand : operands) TensorOf(operand);
    std::ranges::sort(operands, {}, [&](uint32_t operand) { return tensors_[operand]; });
    return operands;
  }

  void FillOnDevice(const Step& placed, PreparedStep& step) {
    step.device = &devices_[DeviceOf(placed.assignee)];
    const std::vector<uint32_t> inputs = InTensorOrder(placed.inputs);
    const std::vector<uint32_t> outputs = InTensorOrder(placed.outputs);
    step.inputs = TensorsOf(inputs);
    step.outputs = TensorsOf(outputs);
    Subgraph main;
    if (placed.operations.size() == subgraph_.operations.size()) {
      main.operands.reserve(subgraph_.operands.size());
    }
    main.operations.reserve(placed.operations.size());
    AppendOperations(subgraph_, placed.operations, inputs, outputs, main);
    Graph graph = WithMain(graph_, std::move(main));
    graph.relaxed &= KnowsRelaxed(step.device->info);
    step.graph = std::make_shared<const Graph>(std::move(graph));
    for (const uint32_t operation : placed.operations) {
      step.origins.push_back(origins_.empty() ? operation : origins_[operation]);
    }
  }

  void FillInterpreted(const Operation& operation, PreparedStep& step) {
    step.is_loop = operation.type == OpType::kWhile;
    step.routines = Referenced(subgraph_, operation);
    for (const uint32_t input : operation.inputs) {
      if (subgraph_.operands[input].lifetime == Lifetime::kSubgraph) continue;
      step.inputs.push_back(TensorOf(input));
    }
    step.outputs = TensorsOf(operation.outputs);
    for (const uint32_t tensor : step.outputs) routine_.tensors[tensor].needed = true;
    if (!step.is_loop) return;
    const Subgraph& body = graph_.subgraphs[step.routines[1]];
    const Operand& verdict = graph_.subgraphs[step.routines[0]].output(0);
    step.scratch.push_back(AddTensor(verdict, Lifetime::kTemporary));
    for (size_t i = 0; i < 2 * body.outputs.size(); ++i) {
      step.scratch.push_back(AddTensor(body.output(i % body.outputs.size()), Lifetime::kTemporary));
    }
  }

  uint32_t NewCell() {
    plan_.cell_bytes.push_back(0);
    return static_cast<uint32_t>(plan_.cell_bytes.size() - 1);
  }

  /// Takes the smallest free cell that is large enough, or else enlarges the largest.
  void TakeCell(StepTensor& tensor) {
    const uint64_t bytes =
        RoundUp(tensor.IsSized(tensor.shape) ? std::max<uint64_t>(tensor.BytesOf(tensor.shape), 1)
                                             : kGuessBytes,
                plan_.padding_bytes);
    if (free_cells_.empty()) free_cells_.emplace(0, NewCell());
    auto found = free_cells_.lower_bound(bytes);
    if (found == free_cells_.end()) --found;
    tensor.cell = found->second;
    free_cells_.erase(found);
    plan_.cell_bytes[tensor.cell] = std::max(plan_.cell_bytes[tensor.cell], bytes);
  }

  void AssignCells() {
    std::vector<StepTensor>& tensors = routine_.tensors;
    // These stay empty unless an argument turns out to have no memory that a step can use.
    for (size_t i = 0; i < routine_.input_count + routine_.output_count; ++i) {
      tensors[i].cell = NewCell();
    }
    std::vector<const PreparedStep*> last_user(tensors.size());
    for (const PreparedStep& step : routine_.steps) {
      for (const auto* list : {&step.inputs, &step.outputs, &step.scratch}) {
        for (const uint32_t tensor : *list) last_user[tensor] = &step;
      }
    }
    for (const PreparedStep& step : routine_.steps) {
      for (const auto* list : {&step.outputs, &step.scratch}) {
        for (const uint32_t tensor : *list) {
          if (tensors[tensor].lifetime == Lifetime::kTemporary) TakeCell(tensors[tensor]);
        }
      }
      for (const auto* list : {&step.inputs, &step.outputs, &step.scratch}) {
        for (const uint32_t tensor : *list) {
          if (tensors[tensor].lifetime != Lifetime::kTemporary || last_user[tensor] != &step)
            continue;
          last_user[tensor] = nullptr;
          free_cells_.emplace(plan_.cell_bytes[tensors[tensor].cell], tensors[tensor].cell);
        }
      }
    }
  }

  const Graph& graph_;
  const Subgraph& subgraph_;
  std::span<const uint32_t> origins_;
  std::span<const UsableDevice> devices_;
  Plan& plan_;
  Routine& routine_;
  std::unordered_map<uint32_t, uint32_t> tensors_;  // By operand.
  std::multimap<uint64_t, uint32_t> free_cells_;    // By size.
};

}  // namespace

std::unique_ptr<Plan> LayOutPlan(const Specialized& source, const Partition& partition,
                                 std::span<const UsableDevice> devices) {
  auto plan = std::make_unique<Plan>();
  plan->padding_bytes = kTensorAlignment;
  for (const UsableDevice& usable : devices) {
    const uint64_t wish = std::max(usable.info.alignment_bytes, usable.info.padding_bytes);
    plan->padding_bytes = std::clamp(wish, plan->padding_bytes, kMaxPaddingBytes);
  }
  plan->routines.resize(partition.steps.size());
  uint32_t next_number = 0;
  for (const uint32_t index : SubgraphsInUse(source.graph, partition)) {
    RoutineBuilder(source, index, devices, *plan).Build(partition.steps[index], next_number);
  }
  return plan;
}

}  // namespace nnd::daemon
