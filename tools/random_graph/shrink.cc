#include "tools/random_graph/shrink.h"

#include <numeric>

namespace nnd {
namespace {

uint64_t TensorBytes(const GraphCase& graph_case) {
  uint64_t total = 0;
  for (const Operand& operand : graph_case.graph.main().operands) {
    if (operand.shape.known()) total += SizeBytes(operand.type, operand.shape);
  }
  return total;
}

GraphCase DropOperations(const GraphCase& whole, const Evaluator& evaluate,
                         const std::function<bool(const GraphCase&)>& fails) {
  const auto results = evaluate({ExposeResults(whole.graph), whole.inputs});
  if (!results.ok()) return whole;
  const std::vector<TensorValue> values = OperandValues(whole, *results);
  std::vector<uint32_t> kept(whole.graph.main().operations.size());
  std::iota(kept.begin(), kept.end(), 0);
  GraphCase smallest = whole;
  for (size_t position = 0; position < kept.size() && kept.size() > 1;) {
    std::vector<uint32_t> fewer = kept;
    fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(position));
    GraphCase candidate = ExtractOperations(whole.graph, values, fewer);
    if (!fails(candidate)) {
      ++position;
      continue;
    }
    smallest = std::move(candidate);
    kept = std::move(fewer);
    position = 0;
  }
  return smallest;
}

}  // namespace

GraphCase Shrink(GraphCase failing, RandomGraphOptions options, const Evaluator& evaluate,
                 const std::function<bool(const GraphCase&)>& fails) {
  constexpr uint64_t kSeedsPerSize = 24;
  GraphCase smallest = DropOperations(failing, evaluate, fails);
  if (smallest.graph.main().operations.size() > 1) return smallest;

  const OpType type = smallest.graph.main().operations[0].type;
  std::erase_if(options.forms, [&](const OpForm& form) { return form.op != type; });
  options.operations = 1;
  const int64_t largest = options.max_dim;
  for (options.max_dim = 1; options.max_dim <= largest; options.max_dim *= 2) {
    for (uint64_t seed = 0; seed < kSeedsPerSize; ++seed) {
      std::optional<GraphCase> candidate = RandomGraph(seed, options);
      if (candidate && TensorBytes(*candidate) < TensorBytes(smallest) && fails(*candidate)) {
        smallest = *std::move(candidate);
      }
    }
  }
  return smallest;
}

}  // namespace nnd
