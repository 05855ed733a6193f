#include "daemon/plan/layout.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/graph/extract.h"
#include "nnd/op_type.h"

namespace nnd {
namespace {

/// The first guess for a tensor of unknown size.
constexpr uint64_t kGuessBytes = 4096;
/// Pools are aligned to no more than a page.
constexpr uint64_t kMaxPaddingBytes = 4096;

uint64_t ElementBytesOf(const Graph& graph, OperandType type, std::span<const Member> members) {
  if (type == OperandType::kTensorOemByte) return 1;
  if (!IsExtension(type)) return ElementBytes(type);
  for (const Member& member : members) {
    for (const Extension& extension : member.info.extensions) {
      if (extension.name != graph.ExtensionOf(type)) continue;
      for (const ExtensionOperandType& entry : extension.operand_types) {
        if (entry.code == ExtensionCode(type)) return entry.element_bytes;
      }
    }
  }
  return 0;
}

class RoutineBuilder {
 public:
  RoutineBuilder(const Specialized& source, uint32_t index, std::span<const Member> members,
                 Plan& plan)
      : graph_(source.graph),
        subgraph_(graph_.subgraphs[index]),
        origins_(index == 0 ? source.origins : std::span<const uint32_t>()),
        members_(members),
        plan_(plan),
        routine_(plan.routines[index]) {}

  void Build(std::span<const Step> steps, uint32_t& next_number) {
    routine_.input_count = SlotsOf(subgraph_.inputs).size();
    routine_.output_count = SlotsOf(subgraph_.outputs).size();
    routine_.stages = std::vector<Stage>(steps.size());
    for (size_t at = 0; at < steps.size(); ++at) {
      Stage& stage = routine_.stages[at];
      stage.number = next_number++;
      if (steps[at].runner == kInterpreter) {
        FillInterpreted(subgraph_.operations[steps[at].operations[0]], stage);
      } else {
        FillOnDevice(steps[at], stage);
      }
      for (const uint32_t slot : stage.inputs) routine_.slots[slot].needed = true;
    }
    AssignCells();
  }

 private:
  uint32_t AddSlot(const Operand& operand, Lifetime lifetime) {
    routine_.slots.push_back({.shape = operand.shape,
                              .element_bytes = ElementBytesOf(graph_, operand.type, members_),
                              .lifetime = lifetime,
                              .value = operand.value});
    return static_cast<uint32_t>(routine_.slots.size() - 1);
  }

  uint32_t SlotOf(uint32_t index) {
    const auto [entry, is_new] = slots_.try_emplace(index);
    const Operand& operand = subgraph_.operands[index];
    if (is_new) entry->second = AddSlot(operand, operand.lifetime);
    return entry->second;
  }

  std::vector<uint32_t> SlotsOf(std::span<const uint32_t> operands) {
    std::vector<uint32_t> slots;
    for (const uint32_t operand : operands) slots.push_back(SlotOf(operand));
    return slots;
  }

  /// A device that is given a whole model sees its inputs and outputs in the client's order.
  std::vector<uint32_t> InSlotOrder(std::vector<uint32_t> operands) {
    for (const uint32_t operand : operands) SlotOf(operand);
    std::ranges::sort(operands, {}, [&](uint32_t operand) { return slots_[operand]; });
    return operands;
  }

  void FillOnDevice(const Step& step, Stage& stage) {
    stage.member = &members_[DeviceOf(step.runner)];
    const std::vector<uint32_t> inputs = InSlotOrder(step.inputs);
    const std::vector<uint32_t> outputs = InSlotOrder(step.outputs);
    stage.inputs = SlotsOf(inputs);
    stage.outputs = SlotsOf(outputs);
    Subgraph main;
    AppendOperations(subgraph_, step.operations, inputs, outputs, main);
    Graph graph = WithMain(graph_, std::move(main));
    graph.relaxed &= KnowsRelaxed(stage.member->info);
    stage.graph = std::make_shared<const Graph>(std::move(graph));
    for (const uint32_t operation : step.operations) {
      stage.origins.push_back(origins_.empty() ? operation : origins_[operation]);
    }
  }

  void FillInterpreted(const Operation& operation, Stage& stage) {
    stage.is_loop = operation.type == OpType::kWhile;
    stage.routines = Referenced(subgraph_, operation);
    for (const uint32_t input : operation.inputs) {
      if (subgraph_.operands[input].lifetime == Lifetime::kSubgraph) continue;
      stage.inputs.push_back(SlotOf(input));
    }
    stage.outputs = SlotsOf(operation.outputs);
    for (const uint32_t slot : stage.outputs) routine_.slots[slot].needed = true;
    if (!stage.is_loop) return;
    const Subgraph& body = graph_.subgraphs[stage.routines[1]];
    const Operand& verdict = graph_.subgraphs[stage.routines[0]].output(0);
    stage.scratch.push_back(AddSlot(verdict, Lifetime::kTemporary));
    for (size_t i = 0; i < 2 * body.outputs.size(); ++i) {
      stage.scratch.push_back(AddSlot(body.output(i % body.outputs.size()), Lifetime::kTemporary));
    }
  }

  uint32_t NewCell() {
    plan_.cell_bytes.push_back(0);
    return static_cast<uint32_t>(plan_.cell_bytes.size() - 1);
  }

  /// Takes the smallest free cell that is large enough, or else enlarges the largest.
  void TakeCell(Slot& slot) {
    const uint64_t bytes = RoundUp(
        slot.IsSized(slot.shape) ? std::max<uint64_t>(slot.BytesOf(slot.shape), 1) : kGuessBytes,
        plan_.padding_bytes);
    if (free_cells_.empty()) free_cells_.emplace(0, NewCell());
    auto found = free_cells_.lower_bound(bytes);
    if (found == free_cells_.end()) --found;
    slot.cell = found->second;
    free_cells_.erase(found);
    plan_.cell_bytes[slot.cell] = std::max(plan_.cell_bytes[slot.cell], bytes);
  }

  void AssignCells() {
    std::vector<Slot>& slots = routine_.slots;
    // These stay empty unless an argument turns out to have no memory that a step can use.
    for (size_t i = 0; i < routine_.input_count + routine_.output_count; ++i) {
      slots[i].cell = NewCell();
    }
    std::vector<const Stage*> last_user(slots.size());
    for (const Stage& stage : routine_.stages) {
      for (const auto* list : {&stage.inputs, &stage.outputs, &stage.scratch}) {
        for (const uint32_t slot : *list) last_user[slot] = &stage;
      }
    }
    for (const Stage& stage : routine_.stages) {
      for (const auto* list : {&stage.outputs, &stage.scratch}) {
        for (const uint32_t slot : *list) {
          if (slots[slot].lifetime == Lifetime::kTemporary) TakeCell(slots[slot]);
        }
      }
      for (const auto* list : {&stage.inputs, &stage.outputs, &stage.scratch}) {
        for (const uint32_t slot : *list) {
          if (slots[slot].lifetime != Lifetime::kTemporary || last_user[slot] != &stage) continue;
          last_user[slot] = nullptr;
          free_cells_.emplace(plan_.cell_bytes[slots[slot].cell], slots[slot].cell);
        }
      }
    }
  }

  const Graph& graph_;
  const Subgraph& subgraph_;
  std::span<const uint32_t> origins_;
  std::span<const Member> members_;
  Plan& plan_;
  Routine& routine_;
  std::unordered_map<uint32_t, uint32_t> slots_;  // By operand.
  std::multimap<uint64_t, uint32_t> free_cells_;  // By size.
};

}  // namespace

std::unique_ptr<Plan> LayOutPlan(const Specialized& source, const Partition& partition,
                                 std::span<const Member> members) {
  auto plan = std::make_unique<Plan>();
  plan->padding_bytes = kTensorAlignment;
  for (const Member& member : members) {
    const uint64_t wish = std::max(member.info.alignment_bytes, member.info.padding_bytes);
    plan->padding_bytes = std::clamp(wish, plan->padding_bytes, kMaxPaddingBytes);
  }
  plan->routines.resize(partition.steps.size());
  uint32_t next_number = 0;
  for (const uint32_t index : SubgraphsInUse(source.graph, partition)) {
    RoutineBuilder(source, index, members, *plan).Build(partition.steps[index], next_number);
  }
  return plan;
}

}  // namespace nnd
