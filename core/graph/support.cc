#include "core/graph/support.h"

#include <optional>

namespace nnd {

std::vector<Support> SupportWithSubgraphs(
    const Graph& graph, const std::function<Support(const Subgraph&, const Operation&)>& judge) {
  // A subgraph may be referred to many times at each level, so each is judged once.
  std::vector<std::optional<Support>> whole(graph.subgraphs.size());
  const auto judge_deeply = [&](const auto& self, const Subgraph& subgraph,
                                const Operation& operation) -> Support {
    Support support = judge(subgraph, operation);
    for (const uint32_t input : operation.inputs) {
      const Operand& operand = subgraph.operands[input];
      if (!support.supported || operand.lifetime != Lifetime::kSubgraph) continue;
      if (!whole[operand.subgraph]) {
        const Subgraph& inner = graph.subgraphs[operand.subgraph];
        Support verdict{true};
        for (const Operation& nested : inner.operations) {
          if (verdict.supported) verdict = self(self, inner, nested);
        }
        whole[operand.subgraph] = std::move(verdict);
      }
      support = *whole[operand.subgraph];
    }
    return support;
  };
  std::vector<Support> answers;
  for (const Operation& operation : graph.main().operations) {
    answers.push_back(judge_deeply(judge_deeply, graph.main(), operation));
  }
  return answers;
}

}  // namespace nnd
