#include "tools/conform/subject.h"

#include <algorithm>

#include "tools/random_graph/compare.h"

namespace nnd::conform {
namespace {

/// Other inputs, with values from the same ranges: each tensor's elements move along by one.
Values Rotated(const Graph& graph, Values inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::vector<std::byte> bytes(inputs[i].bytes.view().begin(), inputs[i].bytes.view().end());
    const auto step = static_cast<ptrdiff_t>(ElementBytes(graph.main().input(i).type));
    std::rotate(bytes.begin(), bytes.begin() + step, bytes.end());
    inputs[i].bytes = Bytes::Copy(bytes);
  }
  return inputs;
}

}  // namespace

Result<Subject> Subject::Create(const GraphCase& graph_case, size_t set_count) {
  Subject subject;
  subject.graph_ = graph_case.graph;
  NND_ASSIGN(const Compilation reference, CompileForReference(graph_case.graph));
  Values inputs = graph_case.inputs;
  while (subject.inputs_.size() < set_count) {
    NND_ASSIGN(subject.expected_.emplace_back(), Compute(reference, inputs));
    subject.inputs_.push_back(inputs);
    inputs = Rotated(graph_case.graph, inputs);
  }
  return subject;
}

Status Subject::Check(size_t turn, const Result<Values>& outputs) const {
  NND_TRY(outputs.status());
  return CompareOutputs(graph_, expected_[turn % expected_.size()], *outputs,
                        Tolerance::For(graph_));
}

}  // namespace nnd::conform
