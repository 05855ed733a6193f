#include "tools/random_graph/graph_case.h"

#include <fmt/format.h>

#include <cstring>
#include <set>

#include "core/base/half.h"
#include "core/graph/extract.h"
#include "core/ops/op_context.h"
#include "nnd/op_type.h"

namespace nnd {
namespace {

template <typename T>
T Load(const Bytes& bytes, size_t index) {
  T value;
  std::memcpy(&value, bytes.data() + index * sizeof value, sizeof value);
  return value;
}

std::string Preview(OperandType type, const Bytes& bytes) {
  constexpr size_t kMost = 24;
  const size_t count = ElementBytes(type) == 0 ? 0 : bytes.size() / ElementBytes(type);
  std::vector<float> values;
  while (values.size() < std::min(count, kMost)) {
    values.push_back(static_cast<float>(ElementAt(type, bytes, values.size())));
  }
  return fmt::format("{{{}{}}}", fmt::join(values, ", "), count > kMost ? ", ..." : "");
}

std::string Declaration(const Subgraph& subgraph, uint32_t index) {
  const Operand& operand = subgraph.operands[index];
  const Quantization& quantization = operand.quantization;
  std::string text = fmt::format("%{}: {}", index, Name(operand.type));
  if (!IsScalar(operand.type)) text += " " + ToString(operand.shape);
  if (quantization.scale != 0) {
    text += fmt::format(" scale {} zero point {}", quantization.scale, quantization.zero_point);
  }
  if (!quantization.channel_scales.empty()) {
    text += fmt::format(" scales {}", fmt::join(quantization.channel_scales, " "));
  }
  return text;
}

std::string Listing(const Subgraph& subgraph) {
  std::string text;
  for (const Operation& operation : subgraph.operations) {
    std::vector<std::string> arguments;
    for (const uint32_t index : operation.inputs) {
      const Operand& operand = subgraph.operands[index];
      if (operand.lifetime == Lifetime::kConstant && IsScalar(operand.type)) {
        arguments.push_back(
            fmt::to_string(static_cast<float>(ElementAt(operand.type, operand.value, 0))));
        continue;
      }
      if (operand.lifetime == Lifetime::kSubgraph) {
        arguments.push_back(fmt::format("subgraph {}", operand.subgraph));
        continue;
      }
      arguments.push_back(operand.lifetime == Lifetime::kOmitted ? "-" : fmt::format("%{}", index));
      if (operand.lifetime != Lifetime::kConstant) continue;
      text += fmt::format("  constant {} = {}\n", Declaration(subgraph, index),
                          Preview(operand.type, operand.value));
    }
    std::vector<std::string> results;
    for (const uint32_t index : operation.outputs) results.push_back(Declaration(subgraph, index));
    text += fmt::format("  {} = {}({})\n", fmt::join(results, ", "), Name(operation.type),
                        fmt::join(arguments, ", "));
  }
  return text + fmt::format("  outputs %{}\n", fmt::join(subgraph.outputs, ", %"));
}

}  // namespace

Graph ExposeResults(Graph graph) {
  Subgraph& main = graph.main();
  for (uint32_t index = 0; index < main.operands.size(); ++index) {
    if (main.operands[index].lifetime != Lifetime::kTemporary) continue;
    main.operands[index].lifetime = Lifetime::kOutput;
    main.outputs.push_back(index);
  }
  return graph;
}

std::vector<TensorValue> OperandValues(const GraphCase& whole,
                                       std::span<const TensorValue> results) {
  const Graph exposed = ExposeResults(whole.graph);
  const Subgraph& main = exposed.main();
  std::vector<TensorValue> values(main.operands.size());
  for (size_t i = 0; i < main.inputs.size(); ++i) values[main.inputs[i]] = whole.inputs[i];
  for (size_t i = 0; i < main.outputs.size(); ++i) values[main.outputs[i]] = results[i];
  return values;
}

GraphCase ExtractOperations(const Graph& whole, std::span<const TensorValue> values,
                            std::span<const uint32_t> operations) {
  Subgraph source = whole.main();
  std::set<uint32_t> read;
  std::set<uint32_t> written;
  for (const uint32_t position : operations) {
    const Operation& operation = source.operations[position];
    read.insert(operation.inputs.begin(), operation.inputs.end());
    written.insert(operation.outputs.begin(), operation.outputs.end());
  }
  std::vector<uint32_t> outputs;
  for (const uint32_t index : written) {
    Operand& operand = source.operands[index];
    operand.shape = values[index].shape;
    if (operand.lifetime == Lifetime::kOutput || !read.contains(index)) outputs.push_back(index);
  }
  std::vector<uint32_t> inputs;
  std::vector<TensorValue> input_values;
  for (const uint32_t index : read) {
    Operand& operand = source.operands[index];
    if (written.contains(index) || operand.lifetime > Lifetime::kOutput) continue;
    operand.shape = values[index].shape;
    if (operand.lifetime != Lifetime::kInput && kIndexTensors.contains(operand.type) &&
        operand.shape.rank() <= 1) {
      operand.lifetime = Lifetime::kConstant;
      operand.value = values[index].bytes;
    } else {
      inputs.push_back(index);
      input_values.push_back(values[index]);
    }
  }
  Subgraph part;
  AppendOperations(source, operations, inputs, outputs, part);
  return {WithMain(whole, std::move(part)), std::move(input_values)};
}

double ElementAt(OperandType type, const Bytes& bytes, size_t index) {
  using enum OperandType;
  switch (type) {
    case kFloat32:
    case kTensorFloat32: return Load<float>(bytes, index);
    case kFloat16:
    case kTensorFloat16: return static_cast<float>(Load<Half>(bytes, index));
    case kInt32:
    case kTensorInt32: return Load<int32_t>(bytes, index);
    case kTensorFloat64: return Load<double>(bytes, index);
    case kUint32: return Load<uint32_t>(bytes, index);
    case kTensorInt64: return static_cast<double>(Load<int64_t>(bytes, index));
    case kTensorQuant16Symm: return Load<int16_t>(bytes, index);
    case kTensorQuant16Asymm: return Load<uint16_t>(bytes, index);
    case kTensorQuant8Asymm: return Load<uint8_t>(bytes, index);
    case kBool:
    case kTensorBool8: return Load<uint8_t>(bytes, index) != 0;
    default: return Load<int8_t>(bytes, index);
  }
}

std::string ToString(const GraphCase& graph_case) {
  const Subgraph& main = graph_case.graph.main();
  std::string text;
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    text += fmt::format("  input {} = {}\n", Declaration(main, main.inputs[i]),
                        Preview(main.input(i).type, graph_case.inputs[i].bytes));
  }
  text += Listing(main);
  for (size_t i = 1; i < graph_case.graph.subgraphs.size(); ++i) {
    const Subgraph& nested = graph_case.graph.subgraphs[i];
    text += fmt::format("  subgraph {} of %{}:\n{}", i, fmt::join(nested.inputs, ", %"),
                        Listing(nested));
  }
  return text;
}

}  // namespace nnd
