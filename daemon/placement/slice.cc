#include "daemon/placement/slice.h"

#include <algorithm>

#include "core/graph/extract.h"
#include "core/ops/op_table.h"
#include "core/ops/validate.h"
#include "daemon/placement/steps.h"

namespace nnd::daemon {
namespace {

std::string LevelName(FeatureLevel level) {
  return fmt::format("feature level {}", static_cast<int>(level));
}

size_t RowCount(const Graph& graph, Slice::Scope scope) {
  return scope == Slice::Scope::kMain ? 1 : graph.subgraphs.size();
}

/// Decides what a device can be shown.
class Filter {
 public:
  Filter(const Graph& graph, const DeviceInfo& device)
      : graph_(graph), device_(device), rows_(graph.subgraphs.size()) {}

  const std::vector<Support>& Row(uint32_t index) { return Judged(index).operations; }

 private:
  struct Verdicts {
    std::vector<Support> operations;
    Support whole{true};
  };

  const Verdicts& Judged(uint32_t index) {
    Verdicts& row = rows_[index];
    if (!row.operations.empty()) return row;
    const Subgraph& subgraph = graph_.subgraphs[index];
    for (const Operation& operation : subgraph.operations) {
      row.operations.push_back(Judge(subgraph, operation));
      if (row.whole.supported) row.whole = row.operations.back();
    }
    return row;
  }

  Support Judge(const Subgraph& subgraph, const Operation& operation) {
    if (Support known = JudgeExtension(operation.type); !known.supported) return known;
    for (const std::vector<uint32_t>* side : {&operation.inputs, &operation.outputs}) {
      for (const uint32_t index : *side) {
        const Operand& operand = subgraph.operands[index];
        Support known = operand.lifetime == Lifetime::kSubgraph ? Judged(operand.subgraph).whole
                                                                : JudgeExtension(operand.type);
        if (!known.supported) return known;
      }
    }
    if (Support known = JudgeLevel(subgraph, operation); !known.supported) return known;
    if (device_.type != DeviceType::kCpu && IsControlFlow(operation.type) &&
        HasUnknownSizes(graph_, subgraph, operation)) {
      return {false, "control flow over unknown sizes stays on a CPU"};
    }
    return {true};
  }

  template <typename Type>
  Support JudgeExtension(Type type) const {
    const std::string_view name = graph_.ExtensionOf(type);
    if (!IsExtension(type) || std::ranges::count(device_.extensions, name, &Extension::name) > 0) {
      return {true};
    }
    return {false, fmt::format("it lacks extension {}", name)};
  }

  Support JudgeLevel(const Subgraph& subgraph, const Operation& operation) const {
    if (device_.feature_level == kLatestFeatureLevel) return {true};
    const Result<FeatureLevel> validated = ValidateOperation(graph_, subgraph, operation);
    if (!validated.ok()) return {false, std::string(validated.status().message())};
    FeatureLevel level = *validated;
    for (const uint32_t output : operation.outputs) {
      const Shape& shape = subgraph.operands[output].shape;
      if (!shape.known() || shape.elements() == 0) level = std::max(level, FeatureLevel::k3);
    }
    if (level <= device_.feature_level) return {true};
    return {false, fmt::format("the operation needs {}, and the device has {}", LevelName(level),
                               LevelName(device_.feature_level))};
  }

  const Graph& graph_;
  const DeviceInfo& device_;
  std::vector<Verdicts> rows_;
};

/// Appends the marked operations to `target`, as a piece with inputs and outputs of its own.
void AppendMarked(const Subgraph& source, const std::vector<Support>& marks, Subgraph& target) {
  std::vector<uint32_t> operations;
  std::vector<uint32_t> inputs;
  std::vector<bool> present(source.operands.size());
  std::vector<bool> read(source.operands.size());
  for (uint32_t index = 0; index < marks.size(); ++index) {
    if (!marks[index].supported) continue;
    operations.push_back(index);
    for (const uint32_t input : source.operations[index].inputs) {
      if (!present[input] && IsVariable(source.operands[input])) inputs.push_back(input);
      present[input] = read[input] = true;
    }
    for (const uint32_t output : source.operations[index].outputs) present[output] = true;
  }
  std::vector<uint32_t> outputs;
  for (uint32_t index = 0; index < present.size(); ++index) {
    if (present[index] && !read[index]) outputs.push_back(index);
  }
  AppendOperations(source, operations, inputs, outputs, target);
}

}  // namespace

SupportTable NothingSupported(const Graph& graph, Slice::Scope scope, std::string_view reason) {
  SupportTable table;
  for (size_t index = 0; index < RowCount(graph, scope); ++index) {
    table.emplace_back(graph.subgraphs[index].operations.size(),
                       Support{false, std::string(reason)});
  }
  return table;
}

bool HasUnknownSizes(const Graph& graph, const Subgraph& subgraph, const Operation& operation) {
  const auto any_unknown = [](const Subgraph& owner, const std::vector<uint32_t>& indices) {
    return std::ranges::any_of(indices, [&](uint32_t index) {
      const Operand& operand = owner.operands[index];
      return operand.lifetime != Lifetime::kOmitted && !operand.shape.known();
    });
  };
  for (const uint32_t input : operation.inputs) {
    if (subgraph.operands[input].lifetime != Lifetime::kSubgraph) continue;
    const Subgraph& inner = graph.subgraphs[subgraph.operands[input].subgraph];
    if (any_unknown(inner, inner.inputs) || any_unknown(inner, inner.outputs)) return true;
  }
  return any_unknown(subgraph, operation.inputs) || any_unknown(subgraph, operation.outputs);
}

Result<Slice> Slice::Make(const Graph& graph, const DeviceInfo& device, Scope scope) {
  Slice slice;
  Filter filter(graph, device);
  const size_t rows = RowCount(graph, scope);
  for (uint32_t index = 0; index < rows; ++index) slice.table_.push_back(filter.Row(index));
  // Below the highest level, an operand that nothing uses could be one that the device cannot read.
  if (rows == 1 && device.feature_level == kLatestFeatureLevel &&
      std::ranges::all_of(slice.table_[0], &Support::supported)) {
    slice.whole_ = &graph;
    return slice;
  }
  Subgraph main;
  for (size_t index = 0; index < rows; ++index) {
    AppendMarked(graph.subgraphs[index], slice.table_[index], main);
  }
  if (main.operations.empty()) return slice;
  slice.cut_ = WithMain(graph, std::move(main));
  slice.cut_->relaxed &= KnowsRelaxed(device);
  NND_TRY(ValidateGraph(*slice.cut_)
              .status()
              .Within(fmt::format("cannot slice the graph for {}", device.name)));
  return slice;
}

SupportTable Slice::MapBack(Result<std::vector<Support>> answers) && {
  const size_t asked = question() != nullptr ? question()->main().operations.size() : 0;
  if (answers.ok() && answers->size() != asked) {
    answers = BadData("it gave {} answers for {} operations", answers->size(), asked);
  }
  const Support failure{false, fmt::format("it did not answer: {}", answers.status().message())};
  size_t next = 0;
  for (std::vector<Support>& row : table_) {
    for (Support& entry : row) {
      if (entry.supported) entry = answers.ok() ? (*answers)[next++] : failure;
    }
  }
  return std::move(table_);
}

Result<SupportTable> AskSupport(const Graph& graph, Device& device, const DeviceInfo& info,
                                Slice::Scope scope, bool strict) {
  Result<Slice> slice = Slice::Make(graph, info, scope);
  if (!slice.ok()) {
    if (strict) return slice.status();
    return NothingSupported(graph, scope, slice.status().message());
  }
  Result<std::vector<Support>> answers = std::vector<Support>();
  if (slice->question() != nullptr) answers = device.GetSupportedOperations(*slice->question());
  return std::move(*slice).MapBack(std::move(answers));
}

}  // namespace nnd::daemon
