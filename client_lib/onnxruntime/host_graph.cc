#include "client_lib/onnxruntime/host_graph.h"

#include <algorithm>
#include <cstring>

#include "client_lib/onnxruntime/options.h"
#include "core/base/errors.h"

namespace nnd::provider {
namespace {

using Values = std::vector<const OrtValueInfo*>;

Result<Values> InputsOf(const OrtNode* node) {
  return ListOf<OrtValueInfo>(node, ort->Node_GetNumInputs, ort->Node_GetInputs);
}

Result<Values> ResultsOf(const OrtNode* node) {
  return ListOf<OrtValueInfo>(node, ort->Node_GetNumOutputs, ort->Node_GetOutputs);
}

Result<std::vector<const OrtNode*>> NodesOf(const OrtGraph* graph) {
  return ListOf<OrtNode>(graph, ort->Graph_GetNumNodes, ort->Graph_GetNodes);
}

Result<onnx::ValueDef> ReadValue(const OrtValueInfo* info) {
  onnx::ValueDef value;
  NND_ASSIGN(value.name, NameOf(info));
  const OrtTypeInfo* type = nullptr;
  const OrtTensorTypeAndShapeInfo* tensor = nullptr;
  // A value may have no type.
  if (!FromHost(ort->GetValueInfoTypeInfo(info, &type)).ok() || type == nullptr) return value;
  ONNXType kind{};
  NND_ORT(GetOnnxTypeFromTypeInfo(type, &kind));
  if (kind != ONNX_TYPE_TENSOR) return value;
  NND_ORT(CastTypeInfoToTensorInfo(type, &tensor));
  ONNXTensorElementDataType element{};
  NND_ORT(GetTensorElementType(tensor, &element));
  value.type = static_cast<onnx::DataType>(element);
  if (!ort->TensorTypeAndShape_HasShape(tensor)) return value;
  size_t rank = 0;
  NND_ORT(GetDimensionsCount(tensor, &rank));
  NND_ORT(GetDimensions(tensor, value.dims.emplace(rank).data(), rank));
  for (int64_t& dim : *value.dims) dim = std::max(dim, kUnknownDim);
  return value;
}

/// One of a type that nnd lacks has no data, and the lowering refuses it.
Result<onnx::TensorDef> ReadTensor(const OrtValue* value, std::shared_ptr<const void> owner) {
  using enum onnx::DataType;
  NND_ASSIGN(const HostTensor host, Inspect(value));
  onnx::TensorDef tensor{.type = static_cast<onnx::DataType>(host.type),
                         .dims = {host.dims.begin(), host.dims.end()}};
  tensor.four_bit = tensor.type == kInt4 || tensor.type == kUint4;
  if (tensor.four_bit) tensor.type = tensor.type == kInt4 ? kInt8 : kUint8;
  const Result<OperandType> type = onnx::ToOperandType(tensor.type);
  if (!type.ok()) return tensor;
  NND_ASSIGN(const Shape shape, Shape::Checked(tensor.dims));
  const uint64_t size = SizeBytes(*type, shape);
  tensor.data = Bytes({host.data, tensor.four_bit ? (size + 1) / 2 : size}, std::move(owner));
  if (tensor.four_bit) tensor.data = onnx::WidenNibbles(tensor.data, size, tensor.type == kInt8);
  return tensor;
}

Result<onnx::TensorDef> ReadInitializer(const OrtValueInfo* info) {
  const OrtValue* value = nullptr;
  NND_ORT(ValueInfo_GetInitializerValue(info, &value));
  NND_ASSIGN(const std::string_view name, NameOf(info));
  if (value == nullptr) return OpFailed("the constant '{}' has no value", name);
  NND_ASSIGN(onnx::TensorDef tensor, ReadTensor(value, nullptr));
  tensor.name = name;
  return tensor;
}

template <typename List>
Status ReadList(const OrtOpAttr* attribute, OrtOpAttrType type, List& list) {
  size_t size = 0;
  // Asking for the size is an error, unless it is 0.
  std::ignore = FromHost(ort->ReadOpAttr(attribute, type, nullptr, 0, &size));
  list.resize(size / sizeof(list[0]));
  if (size != 0) NND_ORT(ReadOpAttr(attribute, type, list.data(), size, &size));
  return {};
}

}  // namespace

Result<std::unique_ptr<HostGraph>> HostGraph::Read(const OrtGraph* graph) {
  std::unique_ptr<HostGraph> read(new HostGraph);
  NND_TRY(read->ReadOpset(graph));
  NND_TRY(read->ReadMain(graph));
  return read;
}

Status HostGraph::ReadOpset(const OrtGraph* graph) {
  size_t count = 0;
  NND_ORT(Graph_GetNumOperatorSets(graph, &count));
  std::vector<const char*> domains(count);
  std::vector<int64_t> versions(count);
  NND_ORT(Graph_GetOperatorSets(graph, domains.data(), versions.data(), count));
  for (size_t i = 0; i < count; ++i) {
    if (*domains[i] == '\0') opset_ = versions[i];
  }
  return {};
}

Status HostGraph::ReadMain(const OrtGraph* graph) {
  // The host lists nodes after those that they depend on, but does not promise to.
  onnx::GraphDef sorted;
  std::map<std::vector<std::string_view>, HostNode> by_outputs;
  NND_ASSIGN(const auto nodes, NodesOf(graph));
  for (const OrtNode* node : nodes) {
    HostNode read{node};
    NND_TRY(ReadSignature(node, read.definition));
    NND_TRY(ReadUses(read));
    if (read.usable.ok()) read.usable = ReadAttributes(node, read.definition);
    const std::vector<std::string_view> outputs = read.definition.outputs;
    // One that writes nothing stays with the host, and only its inputs matter.
    if (by_outputs.contains(outputs)) outputs_.insert(read.reads.begin(), read.reads.end());
    if (by_outputs.contains(outputs)) continue;
    sorted.nodes.push_back({.inputs = read.reads, .outputs = outputs});
    by_outputs.emplace(outputs, std::move(read));
  }
  NND_TRY(onnx::SortNodes(sorted));
  for (const onnx::NodeDef& next : sorted.nodes) {
    for (const std::string_view name : next.inputs) readers_[name].push_back(nodes_.size());
    nodes_.push_back(std::move(by_outputs.at(next.outputs)));
  }
  NND_ASSIGN(const Values outputs,
             ListOf<OrtValueInfo>(graph, ort->Graph_GetNumOutputs, ort->Graph_GetOutputs));
  for (const OrtValueInfo* output : outputs) {
    NND_ASSIGN(const std::string_view name, NameOf(output));
    outputs_.insert(name);
  }
  return {};
}

Status HostGraph::Note(const OrtValueInfo* value) {
  NND_ASSIGN(const std::string_view name, NameOf(value));
  if (name.empty() || values_.contains(name)) return {};
  NND_ASSIGN(values_[name], ReadValue(value));
  bool constant = false;
  NND_ORT(ValueInfo_IsConstantInitializer(value, &constant));
  bool optional = false;
  NND_ORT(ValueInfo_IsOptionalGraphInput(value, &optional));
  if (!constant && !optional) return {};
  // One that cannot be read is left to the host, which passes it as an input.
  Result<onnx::TensorDef> tensor = ReadInitializer(value);
  if (!tensor.ok() || (!constant && tensor->four_bit)) return {};
  constants_[name] = *std::move(tensor);
  if (!constant) defaults_.insert(name);
  return {};
}

void HostGraph::ForgetDefaults() {
  for (const std::string_view name : std::exchange(defaults_, {})) constants_.erase(name);
}

Status HostGraph::ReadUses(HostNode& node) {
  NND_ASSIGN(Values reads, InputsOf(node.node));
  NND_ASSIGN(const Values implicit, ListOf<OrtValueInfo>(node.node, ort->Node_GetNumImplicitInputs,
                                                         ort->Node_GetImplicitInputs));
  reads.insert(reads.end(), implicit.begin(), implicit.end());
  for (const OrtValueInfo* value : reads) {
    NND_TRY(Note(value));
    NND_ASSIGN(const std::string_view name, NameOf(value));
    if (!name.empty()) node.reads.push_back(name);
  }
  for (const OrtValueInfo* value : host_passes_implicit_inputs ? Values() : implicit) {
    NND_ASSIGN(const std::string_view name, NameOf(value));
    if (is_constant(name) && !defaults_.contains(name)) continue;
    node.usable = Unsupported("its graphs read '{}', which needs ONNX Runtime 1.27", name);
  }
  NND_ASSIGN(const Values results, ResultsOf(node.node));
  for (const OrtValueInfo* value : results) NND_TRY(Note(value));
  const char* owner = nullptr;
  NND_ORT(Node_GetEpName(node.node, &owner));
  if (owner != nullptr && *owner != '\0' && std::strcmp(owner, kProviderName) != 0) {
    node.usable = Unsupported("{} has taken it", owner);
  }
  return {};
}

Status HostGraph::ReadSignature(const OrtNode* node, onnx::NodeDef& definition) {
  const char* name = nullptr;
  const char* domain = nullptr;
  const char* type = nullptr;
  NND_ORT(Node_GetName(node, &name));
  NND_ORT(Node_GetDomain(node, &domain));
  NND_ORT(Node_GetOperatorType(node, &type));
  definition = {name, std::strcmp(domain, "ai.onnx") == 0 ? "" : domain, type};
  NND_ASSIGN(const Values inputs, InputsOf(node));
  for (const OrtValueInfo* input : inputs) {
    NND_ASSIGN(definition.inputs.emplace_back(), NameOf(input));
  }
  NND_ASSIGN(const Values results, ResultsOf(node));
  for (const OrtValueInfo* result : results) {
    NND_ASSIGN(definition.outputs.emplace_back(), NameOf(result));
  }
  return {};
}

Status HostGraph::ReadAttributes(const OrtNode* node, onnx::NodeDef& definition) {
  NND_ASSIGN(const auto attributes,
             ListOf<OrtOpAttr>(node, ort->Node_GetNumAttributes, ort->Node_GetAttributes));
  for (const OrtOpAttr* attribute : attributes) NND_TRY(ReadAttribute(attribute, definition));
  size_t count = 0;
  NND_ORT(Node_GetNumSubgraphs(node, &count));
  std::vector<const OrtGraph*> graphs(count);
  std::vector<const char*> names(count);
  if (count != 0) NND_ORT(Node_GetSubgraphs(node, graphs.data(), count, names.data()));
  for (size_t i = 0; i < count; ++i) {
    const auto graph = std::make_shared<onnx::GraphDef>();
    NND_TRY(ReadNested(graphs[i], *graph));
    definition.attributes.push_back({.name = names[i], .graph = graph});
  }
  return {};
}

Status HostGraph::ReadAttribute(const OrtOpAttr* attribute, onnx::NodeDef& definition) {
  const char* name = nullptr;
  OrtOpAttrType type{};
  NND_ORT(OpAttr_GetName(attribute, &name));
  NND_ORT(OpAttr_GetType(attribute, &type));
  if (type == ORT_OP_ATTR_GRAPH) return {};
  onnx::AttributeDef& read = definition.attributes.emplace_back(onnx::AttributeDef{name});
  switch (type) {
    case ORT_OP_ATTR_INT:
    case ORT_OP_ATTR_INTS: return ReadList(attribute, type, read.ints);
    case ORT_OP_ATTR_FLOAT:
    case ORT_OP_ATTR_FLOATS: return ReadList(attribute, type, read.floats);
    case ORT_OP_ATTR_STRING:
      NND_TRY(ReadList(attribute, type, texts_.emplace_back()));
      read.strings.emplace_back(texts_.back());
      return {};
    case ORT_OP_ATTR_STRINGS:
      NND_TRY(ReadList(attribute, type, texts_.emplace_back()));
      // Each ends with a zero byte.
      for (size_t at = 0; at < texts_.back().size(); at += read.strings.back().size() + 1) {
        read.strings.emplace_back(&texts_.back()[at]);
      }
      return {};
    case ORT_OP_ATTR_TENSOR: {
      OrtValue* value = nullptr;
      NND_ORT(OpAttr_GetTensorAttributeAsOrtValue(attribute, &value));
      NND_ASSIGN(onnx::TensorDef tensor,
                 ReadTensor(value, std::shared_ptr<OrtValue>(value, ort->ReleaseValue)));
      read.tensor = std::make_shared<const onnx::TensorDef>(std::move(tensor));
      return {};
    }
    default: return Unsupported("the type of its attribute {}", name);
  }
}

Status HostGraph::ReadNested(const OrtGraph* graph, onnx::GraphDef& definition) {
  NND_ASSIGN(const Values inputs,
             ListOf<OrtValueInfo>(graph, ort->Graph_GetNumInputs, ort->Graph_GetInputs));
  for (const OrtValueInfo* input : inputs) {
    NND_ASSIGN(definition.inputs.emplace_back(), ReadValue(input));
  }
  NND_ASSIGN(const Values outputs,
             ListOf<OrtValueInfo>(graph, ort->Graph_GetNumOutputs, ort->Graph_GetOutputs));
  for (const OrtValueInfo* output : outputs) {
    NND_ASSIGN(definition.outputs.emplace_back(), ReadValue(output));
  }
  NND_ASSIGN(const Values constants, ListOf<OrtValueInfo>(graph, ort->Graph_GetNumInitializers,
                                                          ort->Graph_GetInitializers));
  for (const OrtValueInfo* constant : constants) {
    NND_ASSIGN(definition.initializers.emplace_back(), ReadInitializer(constant));
  }
  NND_ASSIGN(const auto nodes, NodesOf(graph));
  for (const OrtNode* node : nodes) {
    NND_TRY(ReadSignature(node, definition.nodes.emplace_back()));
    NND_TRY(ReadAttributes(node, definition.nodes.back()));
  }
  return onnx::SortNodes(definition);
}

std::span<const size_t> HostGraph::readers(std::string_view name) const {
  const auto found = readers_.find(name);
  return found != readers_.end() ? std::span(found->second) : std::span<const size_t>();
}

std::vector<std::string_view> HostGraph::OutputsOf(std::span<const size_t> members) const {
  const auto outside = [&](size_t index) { return !std::ranges::binary_search(members, index); };
  std::vector<std::string_view> outputs;
  for (const size_t index : members) {
    for (const std::string_view name : nodes_[index].definition.outputs) {
      if (outputs_.contains(name) || std::ranges::any_of(readers(name), outside)) {
        outputs.push_back(name);
      }
    }
  }
  return outputs;
}

onnx::ModelDef HostGraph::Extract(std::span<const size_t> members,
                                  std::span<const std::string_view> outputs) const {
  onnx::ModelDef model{.opset = opset_};
  std::set<std::string_view> defined;
  for (const size_t index : members) {
    const HostNode& node = nodes_[index];
    for (const std::string_view name : node.reads) {
      if (!defined.insert(name).second) continue;
      if (is_constant(name)) {
        model.graph.initializers.push_back(constants_.at(name));
      } else {
        model.graph.inputs.push_back(values_.at(name));
      }
    }
    defined.insert(node.definition.outputs.begin(), node.definition.outputs.end());
    for (const std::string_view name : node.definition.outputs) {
      if (!name.empty()) model.graph.values.push_back(values_.at(name));
    }
    model.graph.nodes.push_back(node.definition);
  }
  for (const std::string_view name : outputs) model.graph.outputs.push_back(values_.at(name));
  return model;
}

}  // namespace nnd::provider
