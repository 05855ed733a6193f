#include "core/graph/extract.h"

#include <unordered_map>

namespace nnd {

void AppendOperations(const Subgraph& source, std::span<const uint32_t> operations,
                      std::span<const uint32_t> inputs, std::span<const uint32_t> outputs,
                      Subgraph& target) {
  std::unordered_map<uint32_t, uint32_t> copies;
  const auto copy_of = [&](uint32_t index) {
    const auto [entry, is_new] = copies.try_emplace(index, target.operands.size());
    if (is_new) {
      Operand& operand = target.operands.emplace_back(source.operands[index]);
      if (operand.lifetime == Lifetime::kOutput) operand.lifetime = Lifetime::kTemporary;
    }
    return entry->second;
  };
  for (const uint32_t input : inputs) {
    target.operands[target.inputs.emplace_back(copy_of(input))].lifetime = Lifetime::kInput;
  }
  for (const uint32_t index : operations) {
    Operation& operation = target.operations.emplace_back(source.operations[index]);
    for (uint32_t& input : operation.inputs) input = copy_of(input);
    for (uint32_t& output : operation.outputs) output = copy_of(output);
  }
  for (const uint32_t output : outputs) {
    target.operands[target.outputs.emplace_back(copy_of(output))].lifetime = Lifetime::kOutput;
  }
}

Graph WithMain(const Graph& source, Subgraph main) {
  Graph graph{.extensions = source.extensions, .relaxed = source.relaxed};
  graph.subgraphs.push_back(std::move(main));
  std::unordered_map<uint32_t, uint32_t> copies;
  std::vector<uint32_t> originals;  // Of subgraph 1 onwards.
  for (size_t at = 0; at <= originals.size(); ++at) {
    if (at > 0) graph.subgraphs.push_back(source.subgraphs[originals[at - 1]]);
    for (Operand& operand : graph.subgraphs[at].operands) {
      if (operand.lifetime != Lifetime::kSubgraph) continue;
      const auto [entry, is_new] = copies.try_emplace(operand.subgraph, originals.size() + 1);
      if (is_new) originals.push_back(operand.subgraph);
      operand.subgraph = entry->second;
    }
  }
  return graph;
}

}  // namespace nnd
