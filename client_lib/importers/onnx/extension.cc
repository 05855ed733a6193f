#include "client_lib/importers/onnx/extension.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "client_lib/importers/onnx/sequences.h"

namespace nnd::onnx {
namespace {

constexpr size_t kMaxExtensions = 1000;
constexpr OperandType kByteTensor = kTensorQuant8Asymm;

Value ByteConstant(Emitter& g, const Bytes& bytes) {
  if (bytes.size() == 0) return Omitted(g, kByteTensor);
  if (std::cmp_greater(bytes.size(), kMaxDim))
    return g.Fail(Unsupported("an attribute of 2 GiB or more"));
  return g.Constant({kByteTensor, Shape{std::ssize(bytes.view())}}, bytes);
}

/// Each text, and a zero byte after it.
Value TextList(Scope& scope, std::span<const std::string_view> texts) {
  std::string joined;
  for (const std::string_view text : texts) joined.append(text).push_back('\0');
  scope.translation().inlined_size += joined.size() / 16;
  return ByteConstant(scope.emitter(), Bytes::Copy(std::as_bytes(std::span(joined))));
}

/// Int64 only where it must be, since that needs a driver of level 9.
Value IntList(Emitter& g, const std::vector<int64_t>& values) {
  if (!std::ranges::all_of(values, [](int64_t value) { return std::in_range<int32_t>(value); })) {
    return Int64s(g, values);
  }
  return g.Constant({kTensorInt32, Shape{std::ssize(values)}},
                    Bytes::Of(std::vector<int32_t>(values.begin(), values.end())));
}

Result<Value> AttributeOperand(Scope& scope, const AttributeDef& attribute) {
  Emitter& g = scope.emitter();
  if (attribute.graph) return Unsupported("a graph as its attribute {}", attribute.name);
  if (const auto& tensor = attribute.tensor) {
    if (tensor->four_bit) return Unsupported("on integers of 4 bits");
    NND_ASSIGN(const OperandType type, ToOperandType(tensor->type));
    return g.Constant({type, Shape(tensor->dims)}, tensor->data);
  }
  if (!attribute.ints.empty()) return IntList(g, attribute.ints);
  if (!attribute.floats.empty()) {
    return g.Constant({kTensorFloat32, Shape{std::ssize(attribute.floats)}},
                      Bytes::Of(attribute.floats));
  }
  if (attribute.strings.size() != 1) return TextList(scope, attribute.strings);
  // It may be a whole compiled model, so it is not copied.
  return ByteConstant(g, Bytes(std::as_bytes(std::span(attribute.strings[0])), attribute.owner));
}

/// Nothing but the file can tell.
Result<Declaration> DeclaredOutput(Scope& scope, std::string_view name) {
  if (name.empty()) return Unsupported("an omitted output");
  const ValueDef* const declared = scope.Declared(name);
  if (declared == nullptr) return Unsupported("the file declares no type for its output");
  NND_ASSIGN(const OperandType type, ToOperandType(declared->type));
  if (!declared->dims) return Declaration(type, kNoRank);
  NND_ASSIGN(const Shape shape, Shape::Checked(*declared->dims));
  return Declaration(type, shape);
}

Result<OpType> OperationOf(const NodeDef& node, std::vector<std::string>& extensions) {
  const std::string name = ExtensionName(node);
  const size_t index = std::ranges::find(extensions, name) - extensions.begin();
  if (index == kMaxExtensions) return Unsupported("too many kinds of custom operator");
  if (index == extensions.size()) extensions.push_back(name);
  return static_cast<OpType>(ExtensionType(index + 1, 0));
}

}  // namespace

bool HasCustomDomain(const NodeDef& node) {
  return !node.domain.empty() && !node.domain.starts_with("ai.onnx.");
}

std::string ExtensionName(const NodeDef& node) {
  std::string name = "onnx.";
  for (const unsigned char letter : QualifiedName(node.domain, node.op_type)) {
    const bool kept = letter == '.' || (letter < 0x80 && std::isalnum(letter) != 0);
    name += kept ? static_cast<char>(std::tolower(letter)) : '_';
  }
  return name;
}

Result<std::vector<Value>> LowerAsExtension(Scope& scope, const NodeDef& node,
                                            const std::vector<Scope::MaybeValue>& inputs,
                                            std::span<const Node::Attribute> attributes) {
  if (node.outputs.empty()) return BadData("it has no outputs");
  if (FindContextFile(node)) return Unsupported("its context is in a file of its own");
  Emitter& g = scope.emitter();
  std::vector<Value> operands;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) {
      operands.push_back(Omitted(g, kTensorFloat32));
      continue;
    }
    if (IsSequence(*inputs[i])) return Unsupported("on a sequence");
    const ValueDef* const declared = scope.Declared(node.inputs[i]);
    const bool half = declared != nullptr && declared->type == DataType::kFloat16;
    operands.push_back(half ? AsFloat16(*inputs[i]) : Plain(*inputs[i]));
  }
  std::vector<std::string_view> names;
  for (const auto& [name, attribute] : attributes) {
    if (name.find('\0') != std::string_view::npos)
      return BadData("an attribute's name has a zero byte");
    NND_ASSIGN(const Value operand, AttributeOperand(scope, *attribute));
    operands.push_back(operand);
    names.push_back(name);
  }
  operands.push_back(TextList(scope, names));

  std::vector<Declaration> outputs;
  for (const std::string_view name : node.outputs) {
    NND_ASSIGN(const Declaration output, DeclaredOutput(scope, name));
    outputs.push_back(output);
  }
  NND_ASSIGN(const OpType type, OperationOf(node, scope.translation().extensions));
  std::vector<Value> results = g.Emit(type, operands, outputs);
  for (Value& result : results) result = WithoutFloat16(result);
  return results;
}

}  // namespace nnd::onnx
