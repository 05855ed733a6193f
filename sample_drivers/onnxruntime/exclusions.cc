#include "exclusions.h"

#include <algorithm>
#include <sstream>

#include "nnd/op_type.h"

namespace nnd::ort {
namespace {

std::optional<OperandType> ParseTensorType(const std::string& name) {
  for (int32_t code = 0; code <= static_cast<int32_t>(OperandType::kTensorFloat64); ++code) {
    const auto type = static_cast<OperandType>(code);
    if (ElementBytes(type) != 0 && !IsScalar(type) && Name(type) == name) return type;
  }
  return std::nullopt;
}

}  // namespace

Status Exclusions::Add(const std::string& text, std::string reason) {
  Rule rule{.reason = std::move(reason)};
  std::istringstream words(text + ":");
  for (std::string word; std::getline(words, word, ':');) {
    if (const auto operation = ParseOpType(word); operation && !rule.operation) {
      rule.operation = operation;
    } else if (const auto type = ParseTensorType(word); type && !rule.type) {
      rule.type = type;
    } else {
      return {Code::kBadData,
              "--exclude is '" + text +
                  "', expected a name like CONV_2D, TENSOR_FLOAT16 or CONV_2D:TENSOR_FLOAT16"};
    }
  }
  rules_.push_back(std::move(rule));
  return {};
}

void Exclusions::Apply(const Graph& graph, std::vector<Support>& answers) const {
  const Rule* nested = nullptr;
  for (const Subgraph& subgraph : std::span(graph.subgraphs).subspan(1)) {
    for (const Operation& operation : subgraph.operations) {
      if (nested == nullptr) nested = Find(subgraph, operation);
    }
  }
  for (size_t index = 0; index < answers.size(); ++index) {
    const Operation& operation = graph.main().operations[index];
    const Rule* rule = Find(graph.main(), operation);
    if (rule == nullptr && (operation.type == OpType::kIf || operation.type == OpType::kWhile))
      rule = nested;
    if (rule != nullptr) answers[index] = {false, rule->reason};
  }
}

const Exclusions::Rule* Exclusions::Find(const Subgraph& subgraph,
                                         const Operation& operation) const {
  for (const Rule& rule : rules_) {
    if (rule.operation.value_or(operation.type) != operation.type) continue;
    const auto has_type = [&](uint32_t index) {
      return subgraph.operands[index].type == rule.type;
    };
    if (!rule.type || std::ranges::any_of(operation.inputs, has_type) ||
        std::ranges::any_of(operation.outputs, has_type))
      return &rule;
  }
  return nullptr;
}

}  // namespace nnd::ort
