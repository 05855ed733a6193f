#include "client_lib/importers/onnx/node.h"

#include <algorithm>

#include "client_lib/importers/onnx/scope.h"

namespace nnd::onnx {

#define NND_ONNX_FAMILY(name) std::span<const Operator> name##Operators();
#include "client_lib/importers/onnx/operators/families.inc"
#undef NND_ONNX_FAMILY

namespace {

std::map<std::string_view, const Operator*> CollectOperators() {
  std::map<std::string_view, const Operator*> operators;
  for (const std::span<const Operator> family : {
#define NND_ONNX_FAMILY(name) name##Operators(),
#include "client_lib/importers/onnx/operators/families.inc"
#undef NND_ONNX_FAMILY
       }) {
    for (const Operator& op : family) operators[op.name] = &op;
  }
  return operators;
}

}  // namespace

const Operator* FindOperator(std::string_view name) {
  static const auto* const kOperators = new auto(CollectOperators());
  const auto found = kOperators->find(name);
  return found == kOperators->end() ? nullptr : found->second;
}

Node::Node(Scope& scope, const Operator& op, std::vector<std::optional<Value>> inputs,
           std::span<const Attribute> attributes, size_t output_count)
    : scope_(scope),
      op_(op),
      inputs_(std::move(inputs)),
      attributes_(attributes),
      output_count_(output_count) {}

Emitter& Node::g() const { return scope_.emitter(); }
int64_t Node::opset() const { return scope_.opset(); }

Value Node::Stored(size_t index) const {
  return Has(index) ? *inputs_[index] : g().Fail(BadData("input {} is missing", index));
}

Value Node::Optional(size_t index, OperandType type) const {
  return Has(index) ? In(index) : Omitted(g(), type);
}

Value Node::ListOperand(size_t index, std::string_view attribute) const {
  if (const AttributeDef* list = Find(attribute)) return Int64s(g(), list->ints);
  // Exporters write a single axis as a scalar, too.
  return Has(index) && In(index).rank() == 0 ? Reshape(In(index), {1}) : Optional(index);
}

const AttributeDef* Node::Find(std::string_view attribute) const {
  for (const Attribute& candidate : attributes_) {
    if (candidate.name == attribute) return candidate.value;
  }
  return nullptr;
}

// Writers may leave out a value that is zero.
int64_t Node::Int(std::string_view attribute, int64_t otherwise) const {
  const AttributeDef* found = Find(attribute);
  if (found == nullptr) return otherwise;
  // No operator needs more, and this leaves room for arithmetic.
  return found->ints.empty() ? 0 : std::clamp<int64_t>(found->ints[0], -kMaxDim, kMaxDim);
}

int64_t Node::RequiredInt(std::string_view attribute) const {
  if (Find(attribute) == nullptr) g().Fail(BadData("the attribute {} is missing", attribute));
  return Int(attribute, 1);
}

bool Node::Flag(std::string_view attribute, bool otherwise) const {
  return Int(attribute, otherwise ? 1 : 0) != 0;
}

float Node::Float(std::string_view attribute, float otherwise) const {
  const AttributeDef* found = Find(attribute);
  if (found == nullptr) return otherwise;
  return found->floats.empty() ? static_cast<float>(Int(attribute, 0)) : found->floats[0];
}

std::vector<int64_t> Node::Ints(std::string_view attribute, List<int64_t> otherwise) const {
  const AttributeDef* found = Find(attribute);
  if (found == nullptr || found->ints.empty()) return {otherwise.begin(), otherwise.end()};
  std::vector<int64_t> values = found->ints;
  for (int64_t& value : values) value = std::clamp<int64_t>(value, -kMaxDim, kMaxDim);
  return values;
}

int64_t Node::Choice(std::string_view attribute, List<std::string_view> choices,
                     int64_t otherwise) const {
  const AttributeDef* found = Find(attribute);
  if (found == nullptr || found->strings.empty() || found->strings[0].empty()) return otherwise;
  const auto chosen = std::find(choices.begin(), choices.end(), found->strings[0]);
  if (chosen != choices.end()) return chosen - choices.begin();
  g().Fail(Unsupported("{} '{}'", attribute, found->strings[0]));
  return otherwise;
}

OperandType Node::Type(std::string_view attribute, OperandType otherwise) const {
  const auto code = static_cast<DataType>(Int(attribute, 0));
  if (code == DataType::kNotATensor) return otherwise;
  const Result<OperandType> type = ToOperandType(code);
  if (!type.ok()) return g().Fail(type.status()).type();
  return *type == kTensorFloat16 ? kTensorFloat32 : *type;
}

Status Node::ReturnAll(List<Value> outputs) {
  outputs_.assign(outputs.begin(), outputs.end());
  return {};
}

Value Node::Delegate(std::string_view name, List<Value> inputs,
                     std::span<const Attribute> attributes) const {
  const Operator& op = *FindOperator(name);
  Node node(scope_, op, {inputs.begin(), inputs.end()}, attributes, 1);
  const Status status = op.lower(node);
  return status.ok() ? node.outputs_[0] : g().Fail(status);
}

Result<int64_t> KnownRank(Value x) {
  if (x.rank() < 0) return Unsupported("on a tensor whose rank is not known until run time");
  return x.rank();
}

Result<int64_t> KnownAxis(Value x, int64_t axis) {
  NND_ASSIGN(const int64_t rank, KnownRank(x));
  if (axis < -rank || axis >= rank)
    return BadData("it names axis {}, but the rank is {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Value MoveAxis(Value x, int64_t from, int64_t to) {
  if (from == to) return x;
  if (x.rank() < 0) {
    const Value axes = AllAxes(x);
    const Value moved = Take(axes, 0, Int64s(x.emitter(), {from}));
    const Value place = Take(axes, 0, Int64s(x.emitter(), {to}));
    const auto ones = [](Value condition) { return Cast(condition, kTensorInt64); };
    const Value among_others = axes - ones(Binary(kGreater, axes, place));
    const Value others = among_others + ones(Binary(kGreaterEqual, among_others, moved));
    const Value order = Select(Binary(kEqual, axes, place), moved, others);
    return Emit(kTranspose, {x, Cast(order, kTensorInt32)}, x.Like(kNoRank));
  }
  const Result<int64_t> source = KnownAxis(x, from);
  const Result<int64_t> target = KnownAxis(x, to);
  if (!source.ok()) return x.emitter().Fail(source.status());
  if (!target.ok()) return x.emitter().Fail(target.status());
  std::vector<int64_t> order = AxisRange(0, x.rank());
  order.erase(order.begin() + *source);
  order.insert(order.begin() + *target, *source);
  return Transpose(x, order);
}

Value AlongChannels(Value values, Value x) {
  Emitter& g = x.emitter();
  if (x.rank() < 0) return Reshape(values, Concat({Int64s(g, {-1}), Dims(x, 2) * 0 + 1}));
  std::vector<int64_t> dims(std::max<int64_t>(x.rank() - 1, 1), 1);
  dims[0] = -1;
  return Reshape(values, dims);
}

Value WithoutFloat16(Value x) {
  // Lowerings can read these; larger constants are left for the daemon to convert.
  constexpr int64_t kMaxParameterElements = 64;
  if (x.type() != kTensorFloat16) return x;
  if (!x.constant() || x.elements() > kMaxParameterElements) return Cast(x, kTensorFloat32);
  return x.emitter().Constant({kTensorFloat32, x.shape()}, Bytes::Of(*x.floats()));
}

Value AsFloat16(Value x) {
  const auto source = x.emitter().WrittenBy(x, kCast);
  return source && source->front().type() == kTensorFloat16 ? source->front()
                                                            : Cast(x, kTensorFloat16);
}

}  // namespace nnd::onnx
