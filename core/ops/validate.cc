#include "core/ops/validate.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>

#include "core/base/errors.h"
#include "core/ops/op_table.h"

namespace nnd {
namespace {

using enum OperandType;

bool IsOpaque(OperandType type) {
  return IsExtension(type) || type == kOemScalar || type == kTensorOemByte;
}

FeatureLevel LevelOf(OperandType type) {
  if (IsExtension(type)) return FeatureLevel::k3;
  if (type == kTensorFloat64) return FeatureLevel::k10;
  if (type == kTensorInt64) return FeatureLevel::kExtended;
  if (type == kTensorQuant8AsymmSigned || type == kSubgraph) return FeatureLevel::k4;
  return type <= kTensorQuant8Asymm || IsOpaque(type) ? FeatureLevel::k1 : FeatureLevel::k3;
}

FeatureLevel LevelOf(const Operand& operand) {
  const bool tensor = ElementBytes(operand.type) != 0 && !IsScalar(operand.type);
  // NNAPI has no way to write a tensor of rank 0.
  if (tensor && operand.lifetime != Lifetime::kOmitted && operand.shape == Shape()) {
    return std::max(LevelOf(operand.type), FeatureLevel::kExtended);
  }
  return LevelOf(operand.type);
}

Status ValidateQuantization(OperandType type, const Quantization& quantization) {
  const auto expect = [&](bool scale_ok, std::string_view scale, int32_t min, int32_t max) {
    if (!scale_ok || !std::isfinite(quantization.scale)) {
      return BadData("{} has scale {}, expected {}", Name(type), quantization.scale, scale);
    }
    if (quantization.zero_point < min || quantization.zero_point > max) {
      return BadData("{} has zero point {}, expected {} to {}", Name(type), quantization.zero_point,
                     min, max);
    }
    return Status();
  };
  const bool positive = quantization.scale > 0;
  switch (type) {
    case kTensorQuant8Asymm: return expect(positive, "above 0", 0, UINT8_MAX);
    case kTensorQuant8AsymmSigned: return expect(positive, "above 0", INT8_MIN, INT8_MAX);
    case kTensorQuant16Asymm: return expect(positive, "above 0", 0, UINT16_MAX);
    case kTensorQuant8Symm:
    case kTensorQuant16Symm: return expect(positive, "above 0", 0, 0);
    case kTensorInt32: return expect(quantization.scale >= 0, "at least 0", 0, 0);
    case kOemScalar:
    case kTensorOemByte: return {};
    default: return expect(quantization.scale == 0, "0", 0, 0);
  }
}

Status ValidateChannelScales(const Operand& operand) {
  const Quantization& quantization = operand.quantization;
  const std::vector<float>& scales = quantization.channel_scales;
  if (operand.type != kTensorQuant8SymmPerChannel) {
    return scales.empty() ? Status() : BadData("{} has per-channel scales", Name(operand.type));
  }
  if (quantization.channel_dim >= operand.shape.rank() || scales.empty() ||
      operand.shape[quantization.channel_dim] != static_cast<int64_t>(scales.size())) {
    return BadData("{} scales along axis {} do not fit shape {}", scales.size(),
                   quantization.channel_dim, ToString(operand.shape));
  }
  for (const float scale : scales) {
    if (!std::isfinite(scale) || scale <= 0) {
      return BadData("a channel has scale {}, expected above 0", scale);
    }
  }
  return {};
}

Status ValidateOperand(const Graph& graph, const Operand& operand) {
  NND_TRY(ValidateOperandType(operand).status());
  NND_TRY(ValidateChannelScales(operand));
  if (ExtensionPrefix(operand.type) > graph.extensions.size()) {
    return BadData("{} belongs to no extension of the graph", Name(operand.type));
  }
  if (operand.lifetime < Lifetime::kTemporary || operand.lifetime > Lifetime::kSubgraph) {
    return BadData("lifetime {} is unknown", static_cast<int32_t>(operand.lifetime));
  }
  if ((operand.type == kSubgraph) != (operand.lifetime == Lifetime::kSubgraph)) {
    return BadData("an operand refers to a subgraph if, and only if, its type is MODEL");
  }
  if (operand.type == kSubgraph && operand.subgraph >= graph.subgraphs.size()) {
    return BadData("it refers to subgraph {} of {}", operand.subgraph, graph.subgraphs.size());
  }
  if (operand.lifetime != Lifetime::kConstant || IsOpaque(operand.type)) return {};
  if (!operand.shape.known()) {
    return BadData("a constant has the unknown shape {}", ToString(operand.shape));
  }
  if (const uint64_t size = SizeBytes(operand.type, operand.shape); operand.value.size() != size) {
    return BadData("its value has {} bytes, expected {}", operand.value.size(), size);
  }
  return {};
}

Status ExpectAlike(const Operand& outer, const Operand& inner, std::string_view what,
                   size_t index) {
  if (outer.type == inner.type && outer.quantization == inner.quantization &&
      (outer.lifetime == Lifetime::kOmitted || outer.shape.CompatibleWith(inner.shape))) {
    return {};
  }
  return BadData("{} {} is {} {} with scale {}, expected {} {} with scale {}", what, index,
                 Name(inner.type), ToString(inner.shape), inner.quantization.scale,
                 Name(outer.type), ToString(outer.shape), outer.quantization.scale);
}

/// Checks the operands `inner_indices` of a referenced subgraph against as many of the caller's.
Status ExpectAllAlike(const Subgraph& outer, std::span<const uint32_t> outer_indices,
                      const Subgraph& inner, std::span<const uint32_t> inner_indices,
                      std::string_view what) {
  if (outer_indices.size() != inner_indices.size()) {
    return BadData("there are {} {}s, expected {}", inner_indices.size(), what,
                   outer_indices.size());
  }
  for (size_t i = 0; i < outer_indices.size(); ++i) {
    NND_TRY(
        ExpectAlike(outer.operands[outer_indices[i]], inner.operands[inner_indices[i]], what, i));
  }
  return {};
}

Result<const Subgraph*> Referenced(const Graph& graph, const Subgraph& subgraph,
                                   const Operation& operation, size_t index) {
  const Operand& operand = subgraph.operands[operation.inputs[index]];
  if (operand.lifetime != Lifetime::kSubgraph || operand.subgraph >= graph.subgraphs.size()) {
    return BadData("input {} refers to no subgraph", index);
  }
  return &graph.subgraphs[operand.subgraph];
}

Status ValidateIfBranches(const Graph& graph, const Subgraph& outer, const Operation& operation) {
  for (const size_t index : {1U, 2U}) {
    NND_ASSIGN(const Subgraph* branch, Referenced(graph, outer, operation, index));
    NND_TRY(ExpectAllAlike(outer, std::span(operation.inputs).subspan(3), *branch, branch->inputs,
                           "branch input"));
    NND_TRY(ExpectAllAlike(outer, operation.outputs, *branch, branch->outputs, "branch output"));
  }
  return {};
}

Status ValidateWhileBodies(const Graph& graph, const Subgraph& outer, const Operation& operation) {
  NND_ASSIGN(const Subgraph* condition, Referenced(graph, outer, operation, 0));
  NND_ASSIGN(const Subgraph* body, Referenced(graph, outer, operation, 1));
  const std::span<const uint32_t> state = std::span(operation.inputs).subspan(2);
  NND_TRY(ExpectAllAlike(outer, state, *condition, condition->inputs, "condition input"));
  NND_TRY(ExpectAllAlike(outer, state, *body, body->inputs, "body input"));
  if (condition->outputs.size() != 1 || condition->output(0).type != kTensorBool8 ||
      (condition->output(0).shape.known() && condition->output(0).shape.elements() != 1)) {
    return BadData("the condition must have one output, a TENSOR_BOOL8 of one element");
  }
  const size_t updated = body->outputs.size();
  const size_t results = operation.outputs.size();
  if (updated < results || updated > state.size()) {
    return BadData("the body has {} outputs, expected {} to {}", updated, results, state.size());
  }
  NND_TRY(ExpectAllAlike(*body, std::span(body->inputs).first(updated), *body, body->outputs,
                         "body output"));
  return ExpectAllAlike(outer, operation.outputs, *body, std::span(body->outputs).first(results),
                        "body output");
}

Status ValidateBoundary(const Subgraph& subgraph, std::span<const uint32_t> indices,
                        Lifetime lifetime, std::string_view side) {
  std::vector<bool> listed(subgraph.operands.size());
  for (const uint32_t index : indices) {
    if (index >= listed.size() || listed[index] || subgraph.operands[index].lifetime != lifetime) {
      return BadData("operand {} is missing, repeated or unfit to be an {}", index, side);
    }
    listed[index] = true;
  }
  for (size_t index = 0; index < listed.size(); ++index) {
    if (subgraph.operands[index].lifetime == lifetime && !listed[index]) {
      return BadData("operand {} is an {} that the graph does not list", index, side);
    }
  }
  return {};
}

Status ValidateOperands(const Graph& graph, const Subgraph& subgraph) {
  for (size_t index = 0; index < subgraph.operands.size(); ++index) {
    if (const Status status = ValidateOperand(graph, subgraph.operands[index]); !status.ok()) {
      return status.Within(fmt::format("operand {}", index));
    }
  }
  NND_TRY(ValidateBoundary(subgraph, subgraph.inputs, Lifetime::kInput, "input"));
  return ValidateBoundary(subgraph, subgraph.outputs, Lifetime::kOutput, "output");
}

bool NeedsWriter(const Operand& operand) {
  return operand.lifetime == Lifetime::kTemporary || operand.lifetime == Lifetime::kOutput;
}

Result<FeatureLevel> ValidateOperations(const Graph& graph, const Subgraph& subgraph) {
  if (subgraph.operations.empty() || subgraph.outputs.empty()) {
    return BadData("the graph has no operations or no outputs");
  }
  FeatureLevel level = FeatureLevel::k1;
  std::vector<bool> written(subgraph.operands.size());
  const auto check = [&](const Operation& operation) -> Status {
    NND_ASSIGN(const FeatureLevel needed, ValidateOperation(graph, subgraph, operation));
    level = std::max(level, needed);
    if (ExtensionPrefix(operation.type) > graph.extensions.size()) {
      return BadData("it belongs to no extension of the graph");
    }
    for (const uint32_t index : operation.inputs) {
      if (NeedsWriter(subgraph.operands[index]) && !written[index]) {
        return BadData("it reads operand {} before anything writes it", index);
      }
    }
    for (const uint32_t index : operation.outputs) {
      if (!NeedsWriter(subgraph.operands[index]) || written[index]) {
        return BadData("it writes operand {}, which already has a value", index);
      }
      written[index] = true;
    }
    return {};
  };
  for (size_t index = 0; index < subgraph.operations.size(); ++index) {
    const Operation& operation = subgraph.operations[index];
    if (const Status status = check(operation); !status.ok()) {
      return status.Within(fmt::format("operation {} ({})", index, Name(operation.type)));
    }
  }
  for (size_t index = 0; index < written.size(); ++index) {
    if (NeedsWriter(subgraph.operands[index]) && !written[index]) {
      return BadData("operand {} is never written", index);
    }
  }
  return level;
}

/// The depth of the references below subgraph `index`, itself included. `heights` remembers them.
Result<size_t> NestingHeight(const Graph& graph, size_t index, size_t depth,
                             std::vector<size_t>& heights) {
  if (depth + std::max<size_t>(heights[index], 1) - 1 > kMaxNesting) {
    return BadData("subgraphs form a cycle, or nest deeper than the limit of {}", kMaxNesting);
  }
  if (heights[index] != 0) return heights[index];
  size_t below = 0;
  for (const Operand& operand : graph.subgraphs[index].operands) {
    if (operand.lifetime != Lifetime::kSubgraph) continue;
    NND_ASSIGN(const size_t height, NestingHeight(graph, operand.subgraph, depth + 1, heights));
    below = std::max(below, height);
  }
  return heights[index] = below + 1;
}

Status ValidateSize(const Graph& graph) {
  size_t operands = 0;
  size_t operations = 0;
  for (const Subgraph& subgraph : graph.subgraphs) {
    operands += subgraph.operands.size();
    operations += subgraph.operations.size();
  }
  if (graph.subgraphs.empty()) return BadData("the graph is empty");
  if (graph.subgraphs.size() > kMaxSubgraphs || operands > kMaxOperands ||
      operations > kMaxOperations) {
    return Fail(Code::kResourceExhaustedPersistent,
                "the graph has {} subgraphs, {} operands and {} operations; the limits are {}, {} "
                "and {}",
                graph.subgraphs.size(), operands, operations, kMaxSubgraphs, kMaxOperands,
                kMaxOperations);
  }
  return {};
}

Status InSubgraph(const Status& status, size_t index) {
  return index == 0 ? status : status.Within(fmt::format("subgraph {}", index));
}

}  // namespace

Result<FeatureLevel> ValidateOperandType(const Operand& operand) {
  const OperandType type = operand.type;
  if (ElementBytes(type) == 0 && !IsOpaque(type) && type != kSubgraph) {
    return BadData("{} is unknown", Name(type));
  }
  NND_TRY(Shape::Checked(operand.shape.dims()).status());
  if ((IsScalar(type) || type == kSubgraph) && operand.shape != Shape()) {
    return BadData("{} has shape {}, but is a scalar", Name(type), ToString(operand.shape));
  }
  NND_TRY(ValidateQuantization(type, operand.quantization));
  return LevelOf(operand);
}

Result<FeatureLevel> ValidateOperation(const Graph& graph, const Subgraph& subgraph,
                                       const Operation& operation) {
  FeatureLevel level = FeatureLevel::k1;
  bool opaque_operand = false;
  for (const std::vector<uint32_t>* indices : {&operation.inputs, &operation.outputs}) {
    for (const uint32_t index : *indices) {
      if (index >= subgraph.operands.size()) {
        return BadData("it names operand {} of {}", index, subgraph.operands.size());
      }
      // A BOOL may be a trailing default, so a standard operation's own rules say what it needs.
      if (subgraph.operands[index].type != kBool || operation.type == OpType::kOemOperation) {
        level = std::max(level, LevelOf(subgraph.operands[index]));
      }
      opaque_operand |= IsOpaque(subgraph.operands[index].type);
    }
  }
  if (IsExtension(operation.type)) return std::max(level, FeatureLevel::k3);
  if (operation.type == OpType::kOemOperation) return level;
  const OpSpec* spec = FindOp(operation.type);
  if (spec == nullptr) return BadData("the operation type is unknown");
  if (opaque_operand) return BadData("a standard operation has an OEM or extension operand");
  NND_ASSIGN(const FeatureLevel needed,
             spec->validate(DeclaredOperation(subgraph.operands, operation).context()));
  if (operation.type == OpType::kIf) NND_TRY(ValidateIfBranches(graph, subgraph, operation));
  if (operation.type == OpType::kWhile) NND_TRY(ValidateWhileBodies(graph, subgraph, operation));
  return std::max({level, needed, spec->level});
}

Result<FeatureLevel> ValidateGraph(const Graph& graph) {
  NND_TRY(ValidateSize(graph));
  // All operands first: IF and WHILE look into other subgraphs.
  for (size_t index = 0; index < graph.subgraphs.size(); ++index) {
    NND_TRY(InSubgraph(ValidateOperands(graph, graph.subgraphs[index]), index));
  }
  FeatureLevel level = FeatureLevel::k1;
  std::vector<size_t> heights(graph.subgraphs.size());
  for (size_t index = 0; index < graph.subgraphs.size(); ++index) {
    NND_TRY(NestingHeight(graph, index, 0, heights).status());
    const Result<FeatureLevel> needed = ValidateOperations(graph, graph.subgraphs[index]);
    if (!needed.ok()) return InSubgraph(needed.status(), index);
    level = std::max(level, *needed);
  }
  return level;
}

size_t NestingDepth(const Graph& graph) {
  std::vector<size_t> heights(graph.subgraphs.size());
  return *NestingHeight(graph, 0, 0, heights) - 1;
}

Result<std::vector<uint32_t>> SortOperations(Subgraph& subgraph) {
  std::vector<Operation>& operations = subgraph.operations;
  std::vector<bool> pending(subgraph.operands.size());
  for (const Operation& operation : operations) {
    for (const uint32_t output : operation.outputs) pending[output] = true;
  }
  std::vector<std::vector<uint32_t>> readers(subgraph.operands.size());
  std::vector<size_t> missing(operations.size());
  std::priority_queue<uint32_t, std::vector<uint32_t>, std::greater<>> ready;
  for (uint32_t index = 0; index < operations.size(); ++index) {
    for (const uint32_t input : operations[index].inputs) {
      if (!pending[input]) continue;
      readers[input].push_back(index);
      ++missing[index];
    }
    if (missing[index] == 0) ready.push(index);
  }
  std::vector<uint32_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const uint32_t output : operations[order.back()].outputs) {
      for (const uint32_t reader : std::exchange(readers[output], {})) {
        if (--missing[reader] == 0) ready.push(reader);
      }
    }
  }
  if (order.size() != operations.size()) return BadData("the operations form a cycle");
  std::vector<Operation> sorted;
  sorted.reserve(order.size());
  for (const uint32_t index : order) sorted.push_back(std::move(operations[index]));
  operations = std::move(sorted);
  return order;
}

}  // namespace nnd
