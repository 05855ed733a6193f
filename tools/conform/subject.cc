#include "tools/conform/subject.h"

#include <algorithm>

namespace nnd::conform {
namespace {

/// Other inputs, with values from the same ranges: each tensor's elements move along by one, and a
/// lone boolean changes.
Values Rotated(const Graph& graph, Values inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::vector<std::byte> bytes(inputs[i].bytes.view().begin(), inputs[i].bytes.view().end());
    if (bytes.empty()) continue;
    const OperandType type = graph.main().input(i).type;
    std::rotate(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(ElementBytes(type)),
                bytes.end());
    if (type == OperandType::kTensorBool8 && bytes.size() == 1) bytes[0] ^= std::byte{1};
    inputs[i].bytes = Bytes::Copy(bytes);
  }
  return inputs;
}

void SetShapes(Subgraph& subgraph, const std::vector<uint32_t>& indices, const Values& values) {
  for (size_t i = 0; i < indices.size(); ++i) subgraph.operands[indices[i]].shape = values[i].shape;
}

}  // namespace

template <typename Answer>
Status Subject::AddSets(Values inputs, size_t set_count, Answer answer) {
  while (true) {
    NND_ASSIGN(expected_.emplace_back(), answer(inputs));
    inputs_.push_back(inputs);
    if (inputs_.size() >= set_count) return {};
    inputs = Rotated(graph_, std::move(inputs));
  }
}

Result<Subject> Subject::Create(const GraphCase& graph_case, size_t set_count,
                                const Tolerance& tolerance) {
  Subject subject;
  subject.graph_ = graph_case.graph;
  subject.tolerance_ = tolerance;
  NND_ASSIGN(const Compilation reference, CompileForReference(graph_case.graph));
  NND_TRY(subject.AddSets(graph_case.inputs, set_count,
                          [&](const Values& inputs) { return Compute(reference, inputs); }));
  return subject;
}

Result<Subject> Subject::CreateOn(const std::string& device, GraphCase graph_case,
                                  size_t set_count) {
  Subject subject;
  subject.graph_ = std::move(graph_case.graph);
  Subgraph& main = subject.graph_.main();
  SetShapes(main, main.inputs, graph_case.inputs);
  NND_TRY(subject.AddSets(graph_case.inputs, set_count, [&](const Values& inputs) {
    return Evaluate({subject.graph_, inputs}, {.devices = {device}});
  }));
  SetShapes(main, main.outputs, subject.expected_.front());
  return subject;
}

Status Subject::Check(size_t turn, const Result<Values>& outputs, ErrorSums* sums) const {
  NND_TRY(outputs.status());
  return CompareOutputs(graph_, expected_[turn % expected_.size()], *outputs, tolerance_, sums);
}

}  // namespace nnd::conform
