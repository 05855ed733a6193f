#include "client_lib/importers/onnx/scope.h"

#include <algorithm>

#include "client_lib/importers/onnx/extension.h"
#include "client_lib/importers/onnx/sequences.h"
#include "core/ops/validate.h"

namespace nnd::onnx {
namespace {

Status CheckAttributes(const Operator& op, std::span<const Node::Attribute> attributes) {
  const std::string accepted = fmt::format(" {} consumed_inputs ", op.attributes);
  for (const Node::Attribute& attribute : attributes) {
    // Tools keep their own notes in attributes that start with an underscore.
    if (!attribute.name.starts_with('_') &&
        accepted.find(fmt::format(" {} ", attribute.name)) == std::string::npos) {
      return Unsupported("attribute {}", attribute.name);
    }
  }
  return {};
}

size_t SizeOf(const NodeDef& node) {
  size_t size = 1 + node.inputs.size() + node.outputs.size();
  for (const AttributeDef& attribute : node.attributes) {
    size += 1 + (attribute.ints.size() + attribute.floats.size() + attribute.strings.size()) / 16;
  }
  return size;
}

}  // namespace

std::string FunctionKey(std::string_view domain, std::string_view name, std::string_view overload) {
  return fmt::format("{}:{}:{}", domain, name, overload);
}

Scope::Scope(const Scope& outer, Emitter& emitter)
    : translation_(outer.translation_),
      emitter_(emitter),
      opset_(outer.opset_),
      depth_(outer.depth_ + 1),
      outer_(&outer),
      arguments_(outer.arguments_) {}

Result<Scope::MaybeValue> Scope::Lookup(std::string_view name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    const auto found = scope->values_.find(name);
    if (found == scope->values_.end()) continue;
    if (!found->second) return MaybeValue();
    const Value value = *found->second;
    return IsSequence(value) ? AdoptSequence(emitter_, value) : emitter_.Adopt(value);
  }
  return BadData("the value '{}' is never defined", name);
}

Result<std::vector<Scope::MaybeValue>> Scope::Run(const GraphDef& graph) {
  if (depth_ > kMaxDepth) {
    return BadData("functions call themselves, or nest deeper than the limit of {}", kMaxDepth);
  }
  graph_ = &graph;
  translation_.inlined_size += graph.inputs.size() + graph.outputs.size();
  for (const TensorDef& tensor : graph.initializers) {
    const Value value = Constant(tensor);
    const Status status = emitter_.TakeError();
    if (!status.ok())
      translation_.unsupported.insert(fmt::format("constant ({})", status.message()));
    Bind(tensor.name, status.ok() ? value : MaybeValue());
  }
  for (const NodeDef& node : graph.nodes) NND_TRY(RunNode(node));
  std::vector<MaybeValue> outputs;
  for (const ValueDef& output : graph.outputs) {
    NND_ASSIGN(outputs.emplace_back(), Lookup(output.name));
  }
  return outputs;
}

Status Scope::RunNode(const NodeDef& node) {
  translation_.inlined_size += SizeOf(node);
  if (translation_.inlined_size > kMaxInlinedSize || emitter_.total_operands() > kMaxOperands) {
    return Fail(Code::kResourceExhaustedPersistent,
                "the model expands past the limit of {} operands, or of {} nodes, values and "
                "attributes",
                kMaxOperands, kMaxInlinedSize);
  }
  const std::string name = QualifiedName(node.domain, node.op_type);
  const bool unnamed = node.name.empty() && !node.outputs.empty();
  const std::string outer_origin = emitter_.origin();
  emitter_.SetOrigin(fmt::format("{} node '{}'", name, unnamed ? node.outputs[0] : node.name));
  const std::string origin = emitter_.origin();
  Result<std::vector<MaybeValue>> outputs = Lower(node, name);
  emitter_.SetOrigin(outer_origin);
  if (Status first = emitter_.TakeError(); !first.ok()) outputs = std::move(first);
  const Status& status = outputs.status();
  if (status.code() == Code::kUnsupported) {
    translation_.unsupported.insert(fmt::format("{} ({})", name, status.message()));
    translation_.custom_operations.erase(name);
  } else if (!status.ok() && status.code() != Code::kIncomplete) {
    return status.Within(origin);
  }
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index].empty()) continue;
    if (status.ok() && index >= outputs->size()) {
      translation_.unsupported.insert(fmt::format("{} (output {})", name, index));
    }
    Bind(node.outputs[index],
         status.ok() && index < outputs->size() ? (*outputs)[index] : MaybeValue());
  }
  return {};
}

Result<std::vector<Scope::MaybeValue>> Scope::Lower(const NodeDef& node, const std::string& name) {
  std::vector<MaybeValue> inputs;
  bool complete = true;
  for (const std::string_view input : node.inputs) {
    MaybeValue& value = inputs.emplace_back();
    if (input.empty()) continue;
    NND_ASSIGN(value, Lookup(input));
    complete &= value.has_value();
    if (value && translation_.four_bit.contains(value->operand().value.data()) &&
        node.op_type != "DequantizeLinear" && node.op_type != "GatherBlockQuantized") {
      return Unsupported("on integers of 4 bits");
    }
  }
  const std::vector<Node::Attribute> attributes = Resolve(node);
  const auto function =
      translation_.functions.find(FunctionKey(node.domain, node.op_type, node.overload));
  const bool calls = function != translation_.functions.end();
  const Operator* op = calls ? nullptr : FindOperator(name);
  if (op != nullptr) NND_TRY(CheckAttributes(*op, attributes));
  if (complete && !calls && op == nullptr && HasCustomDomain(node)) {
    NND_ASSIGN(const std::vector<Value> results, LowerAsExtension(*this, node, inputs, attributes));
    return std::vector<MaybeValue>(results.begin(), results.end());
  }
  // Unknown operators have been listed already.
  if (!complete || (!calls && op == nullptr)) return Status(Code::kIncomplete, "");
  if (calls) return Call(*function->second, inputs, attributes);
  if (node.outputs.empty()) return BadData("it has no outputs");
  if (node.domain.empty() && opset_ < 1) {
    return BadData("the model names no opset for it; the file may be truncated");
  }
  Node lowered(*this, *op, std::move(inputs), attributes, node.outputs.size());
  NND_TRY(op->lower(lowered));
  return std::vector<MaybeValue>(lowered.outputs().begin(), lowered.outputs().end());
}

std::vector<Node::Attribute> Scope::Resolve(const NodeDef& node) const {
  std::vector<Node::Attribute> attributes;
  for (const AttributeDef& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes.push_back({attribute.name, &attribute});
      continue;
    }
    translation_.inlined_size += arguments_.size() / 16;
    const auto argument =
        std::find_if(arguments_.begin(), arguments_.end(),
                     [&](const auto& given) { return given.name == attribute.reference; });
    if (argument != arguments_.end()) attributes.push_back({attribute.name, argument->value});
  }
  return attributes;
}

Result<std::vector<Scope::MaybeValue>> Scope::Call(const FunctionDef& function,
                                                   const std::vector<MaybeValue>& inputs,
                                                   std::vector<Node::Attribute> attributes) const {
  const GraphDef& body = function.body;
  if (inputs.size() > body.inputs.size()) {
    return BadData("it has {} inputs, expected at most {}", inputs.size(), body.inputs.size());
  }
  // The first of a name counts, so these apply where the caller is silent.
  for (const AttributeDef& value : function.defaults) attributes.push_back({value.name, &value});
  translation_.inlined_size += attributes.size();
  Scope scope(translation_, emitter_, function.opset > 0 ? function.opset : opset_);
  scope.depth_ = depth_ + 1;
  scope.arguments_ = attributes;
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    const bool given = i < inputs.size() && inputs[i];
    scope.Bind(body.inputs[i].name, given ? inputs[i] : Omitted(emitter_, kTensorFloat32));
  }
  return scope.Run(body);
}

Result<std::vector<Value>> Scope::RunNested(const AttributeDef* attribute, Emitter& emitter,
                                            List<Value> inputs) const {
  NND_TRY(emitter.TakeError());
  if (attribute == nullptr || !attribute->graph) return BadData("one of its graphs is missing");
  const GraphDef& graph = *attribute->graph;
  if (graph.inputs.size() != inputs.size()) {
    return BadData("its {} has {} inputs, expected {}", attribute->name, graph.inputs.size(),
                   inputs.size());
  }
  Scope scope(*this, emitter);
  for (size_t i = 0; i < inputs.size(); ++i) scope.Bind(graph.inputs[i].name, inputs[i]);
  NND_ASSIGN(const std::vector<MaybeValue> results, scope.Run(graph));
  std::vector<Value> outputs;
  for (const MaybeValue& result : results) {
    if (!result) return Status(Code::kIncomplete, "");
    outputs.push_back(Plain(*result));
  }
  return outputs;
}

const ValueDef* Scope::Declared(std::string_view name) {
  if (declared_.empty()) {
    for (const std::vector<ValueDef>* list : {&graph_->inputs, &graph_->outputs, &graph_->values}) {
      translation_.inlined_size += list->size();
      for (const ValueDef& value : *list) {
        if (value.type != DataType::kNotATensor) declared_.emplace(value.name, &value);
      }
    }
  }
  const auto found = declared_.find(name);
  return found == declared_.end() ? nullptr : found->second;
}

Value Scope::Constant(const TensorDef& tensor) const {
  const Result<OperandType> type = ToOperandType(tensor.type);
  if (!type.ok()) return emitter_.Fail(type.status());
  if (tensor.four_bit && tensor.data.size() > 0) translation_.four_bit.insert(tensor.data.data());
  return WithoutFloat16(emitter_.Constant({*type, Shape(tensor.dims)}, tensor.data));
}

Value Scope::CastToFloat(Value x) const {
  const auto offered = floats_.find(x.index());
  if (offered != floats_.end()) return offered->second;
  // A bias may have been added to the integers.
  if (const auto sum = x.emitter().WrittenBy(x, kAdd); sum && x.type() == kTensorInt32) {
    for (const size_t side : {0, 1}) {
      const auto term = floats_.find((*sum)[side].index());
      if (term != floats_.end()) return term->second + Cast((*sum)[1 - side], kTensorFloat32);
    }
  }
  return Cast(x, kTensorFloat32);
}

Value Scope::Once(std::string_view what, Value source, const std::function<Value()>& make) {
  const std::pair key(what, source.index());
  const auto found = made_.find(key);
  return (found != made_.end() ? found : made_.emplace(key, make()).first)->second;
}

Value Scope::Refer(Subgraph subgraph) const {
  translation_.subgraphs.push_back(std::move(subgraph));
  return emitter_.Add({.type = kSubgraph,
                       .lifetime = Lifetime::kSubgraph,
                       .subgraph = static_cast<uint32_t>(translation_.subgraphs.size() - 1)});
}

}  // namespace nnd::onnx
