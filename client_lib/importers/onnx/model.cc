#include "client_lib/importers/onnx/model.h"

#include <algorithm>
#include <queue>
#include <set>
#include <unordered_map>

#include "core/base/errors.h"

namespace nnd::onnx {
namespace {

/// Every name that `node` reads, itself or from within its graphs.
void CollectReads(const NodeDef& node, std::vector<std::string_view>& names) {
  names.insert(names.end(), node.inputs.begin(), node.inputs.end());
  for (const AttributeDef& attribute : node.attributes) {
    if (!attribute.graph) continue;
    const GraphDef& graph = *attribute.graph;
    std::unordered_map<std::string_view, size_t> own;
    std::vector<std::string_view> reads;
    for (const ValueDef& input : graph.inputs) ++own[input.name];
    for (const TensorDef& tensor : graph.initializers) ++own[tensor.name];
    for (const ValueDef& output : graph.outputs) reads.push_back(output.name);
    for (const NodeDef& inner : graph.nodes) {
      CollectReads(inner, reads);
      for (const std::string_view output : inner.outputs) ++own[output];
    }
    for (const std::string_view name : reads) {
      if (!own.contains(name)) names.push_back(name);
    }
  }
}

}  // namespace

Result<OperandType> ToOperandType(DataType type) {
  switch (type) {
    case DataType::kFloat: return OperandType::kTensorFloat32;
    case DataType::kDouble: return OperandType::kTensorFloat64;
    case DataType::kUint8: return OperandType::kTensorQuant8Asymm;
    case DataType::kInt8: return OperandType::kTensorQuant8AsymmSigned;
    case DataType::kUint16: return OperandType::kTensorQuant16Asymm;
    case DataType::kInt16: return OperandType::kTensorQuant16Symm;
    case DataType::kInt32: return OperandType::kTensorInt32;
    case DataType::kInt64: return OperandType::kTensorInt64;
    case DataType::kBool: return OperandType::kTensorBool8;
    case DataType::kFloat16: return OperandType::kTensorFloat16;
    case DataType::kUint4: return Unsupported("element type uint4");
    case DataType::kInt4: return Unsupported("element type int4");
    case DataType::kNotATensor: return Unsupported("not a dense tensor");
  }
  constexpr std::pair<int32_t, std::string_view> kNames[] = {
      {8, "string"},    {12, "uint32"}, {13, "uint64"}, {14, "complex64"}, {15, "complex128"},
      {16, "bfloat16"}, {17, "float8"}, {18, "float8"}, {19, "float8"},    {20, "float8"},
      {23, "float4"},   {24, "float8"}, {25, "uint2"},  {26, "int2"}};
  for (const auto& [code, name] : kNames) {
    if (code == static_cast<int32_t>(type)) return Unsupported("element type {}", name);
  }
  return Unsupported("element type {}", static_cast<int32_t>(type));
}

std::string QualifiedName(std::string_view domain, std::string_view op_type) {
  return fmt::format("{}{}{}", domain, domain.empty() ? "" : ".", op_type);
}

std::optional<size_t> FindContextFile(const NodeDef& node) {
  if (node.domain != "com.microsoft" || node.op_type != "EPContext") return {};
  const auto& attributes = node.attributes;
  const auto mode = std::ranges::find(attributes, "embed_mode", &AttributeDef::name);
  const auto context = std::ranges::find(attributes, "ep_cache_context", &AttributeDef::name);
  if (mode == attributes.end() || (!mode->ints.empty() && mode->ints[0] != 0) ||
      context == attributes.end() || context->strings.empty() || context->strings[0].empty()) {
    return {};
  }
  return context - attributes.begin();
}

std::vector<const ValueDef*> TrueInputs(const GraphDef& graph) {
  std::set<std::string_view> constants;
  for (const TensorDef& tensor : graph.initializers) constants.insert(tensor.name);
  std::vector<const ValueDef*> inputs;
  for (const ValueDef& input : graph.inputs) {
    if (!constants.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

Bytes WidenNibbles(const Bytes& packed, size_t count, bool is_signed) {
  const int sign_bit = is_signed ? 8 : 0;
  std::vector<int8_t> values(count);
  for (size_t i = 0; i < count; ++i) {
    const int nibble = std::to_integer<int>(packed.data()[i / 2]) >> (i % 2 * 4) & 15;
    values[i] = static_cast<int8_t>((nibble ^ sign_bit) - sign_bit);
  }
  return Bytes::Of(values);
}

Status SortNodes(GraphDef& graph) {
  std::vector<NodeDef>& nodes = graph.nodes;
  std::unordered_map<std::string_view, size_t> writers;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string_view name : nodes[index].outputs) {
      if (!name.empty() && !writers.emplace(name, index).second) {
        return BadData("the value '{}' is written twice", name);
      }
    }
  }
  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<size_t> missing(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t index = 0; index < nodes.size(); ++index) {
    std::vector<std::string_view> reads;
    CollectReads(nodes[index], reads);
    for (const std::string_view name : reads) {
      const auto writer = writers.find(name);
      if (writer == writers.end()) continue;
      readers[writer->second].push_back(index);
      ++missing[index];
    }
    if (missing[index] == 0) ready.push(index);
  }
  std::vector<NodeDef> sorted;
  while (!ready.empty()) {
    const size_t index = ready.top();
    ready.pop();
    sorted.push_back(std::move(nodes[index]));
    for (const size_t reader : readers[index]) {
      if (--missing[reader] == 0) ready.push(reader);
    }
  }
  if (sorted.size() != nodes.size()) return BadData("the nodes form a cycle");
  nodes = std::move(sorted);
  return {};
}

}  // namespace nnd::onnx
