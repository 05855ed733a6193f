#include "client_lib/importers/tflite/node.h"

#include <algorithm>

#include "client_lib/importers/tflite/tensors.h"
#include "core/base/errors.h"

namespace nnd::tflite {
namespace {

using enum OperandType;

const TensorDef& NoTensor() {
  static const TensorDef kNone;
  return kNone;
}

/// QUANTIZE_LINEAR or DEQUANTIZE_LINEAR, with the scales and zero points of `tensor`.
Value ConvertForeign(OpType type, Value x, const TensorDef& tensor, const Declaration& result) {
  Emitter& g = x.emitter();
  std::vector<int64_t> zero_points = tensor.zero_points;
  zero_points.resize(tensor.scales.size(), zero_points.empty() ? 0 : zero_points[0]);
  const OperandType stored = type == OpType::kQuantizeLinear ? result.type : x.type();
  return Emit(type,
              {x, Float32s(g, tensor.scales), Cast(Int64s(g, zero_points), stored),
               IntParameter(g, tensor.quantized_axis), IntParameter(g, 0)},
              result);
}

bool IsQuantized(const TensorDef& tensor) {
  using enum TensorType;
  return !tensor.scales.empty() &&
         (tensor.type == kInt8 || tensor.type == kUint8 || tensor.type == kInt16);
}

}  // namespace

Node Node::Dequantized() const {
  Node node = *this;
  node.dequantized_ = true;
  return node;
}

const TensorDef& Node::tensor(size_t input) const {
  return has(input) ? scope_.tensor(def_.inputs[input]) : NoTensor();
}

const TensorDef& Node::result(size_t output) const {
  return output < output_count() ? scope_.tensor(def_.outputs[output]) : NoTensor();
}

Value Node::disguised(size_t input) const {
  return has(input) ? scope_.Read(def_.inputs[input])
                    : g().Fail(BadData("input {} is missing", input));
}

Value Node::in(size_t input) const {
  const Value value = stored(input);
  const bool narrow = IsNarrow(value.type()) || value.type() == kTensorQuant8SymmPerChannel;
  return dequantized_ && narrow ? real(input) : value;
}

Value Node::stored(size_t input) const {
  const Value value = disguised(input);
  // What an unsupported operator left of an unsupported type is refused here too.
  if (!value.constant() || tensor(input).type == TensorType::kResource) {
    scope_.Declare(tensor(input), {});
  }
  return value;
}

Values Node::inputs() const {
  Values values{in(0)};
  for (size_t i = 1; i < input_count(); ++i) values.push_back(in(i));
  return values;
}

Value Node::indices(size_t input) const {
  const Value value = in(input);
  if (value.type() == kTensorInt32) return value;
  if (const auto known = value.ints()) return Reshape(Int32s(g(), *known), value.shape().dims());
  return IsNarrow(value.type()) ? Cast(value, kTensorInt32) : value;
}

Value Node::real(size_t input) const {
  Value x = stored(input);
  if (const auto& blocks = tensor(input).blocks) {
    if (x.rank() != 2) return Refuse("blocks in other than a matrix");
    const Value scales = Reshape(Cast(scope_.Read(blocks->scales), kTensorFloat32), {x.dim(0), -1});
    return Emit(OpType::kDequantizeLinear,
                {x, scales, Omitted(g(), x.type()), Int(1), Int(blocks->size)},
                {kTensorFloat32, x.shape()});
  }
  if (HasForeignQuantization(tensor(input))) {
    return ConvertForeign(OpType::kDequantizeLinear, x, tensor(input), {kTensorFloat32, x.shape()});
  }
  const std::vector<float>& scales = tensor(input).scales;
  if (x.type() == kTensorInt32 && scales.size() == 1 && scales[0] > 0) {
    x = Reinterpret(x, scales[0], 0);
  } else if (x.type() == kTensorFloat16) {
    return Cast(x, kTensorFloat32);
  } else if (ElementBytes(x.type()) > 2) {
    return x;
  } else if (x.type() == kTensorQuant8Asymm && x.constant() && input > 0 &&
             tensor(0).type == TensorType::kFloat32 && x.Like().zero_point == 0) {
    x = symmetric(input);  // The weights of an old hybrid layer.
  }
  return Emit(OpType::kDequantize, {x}, {kTensorFloat32, x.shape()});
}

Value Node::symmetric(size_t input) const {
  const Value weights = stored(input);
  if (weights.type() == kTensorQuant8SymmPerChannel) return weights;
  Declaration declaration = weights.Like();
  if (!weights.constant() || ElementBytes(weights.type()) != 1 || !IsNarrow(weights.type()) ||
      declaration.zero_point != 0 || HasForeignQuantization(tensor(input))) {
    return Refuse("weights that are not symmetric 8-bit constants");
  }
  // Old files label such weights uint8.
  declaration.type = kTensorQuant8Symm;
  return g().Constant(declaration, weights.operand().value);
}

int64_t Node::integer(size_t input) const {
  const Value value = in(input);
  if (value.constant() && value.elements() == 1 && !IsFloat(value.type())) {
    return std::clamp<int64_t>(value.ints()->front(), INT32_MIN, INT32_MAX);
  }
  Refuse(fmt::format("input {} is not a constant integer", input));
  return 0;
}

int64_t Node::fixed_dim(size_t input, int64_t axis) const {
  if (const int64_t dim = in(input).dim(axis); dim != kUnknownDim) return dim;
  const Shape& shape = tensor(input).declared_shape();
  const auto at = static_cast<size_t>(FromStart(axis, std::ssize(shape.dims())));
  return at < shape.rank() ? shape[at] : kUnknownDim;
}

Declaration Node::out(const Shape& shape, size_t output) const {
  if (dequantized_) return {kTensorFloat32, shape};
  return scope_.Declare(result(output), shape);
}

Declaration Node::out(int64_t rank, size_t output) const {
  return out(Declaration(kTensorFloat32, rank).shape, output);
}

Value Node::Requantized(Value x) const {
  const Declaration wanted = out(x.shape());
  const Declaration found = x.Like();
  if (found.type == kTensorFloat32 && !dequantized_ && HasForeignQuantization(result())) {
    return ConvertForeign(OpType::kQuantizeLinear, x, result(), wanted);
  }
  if (!IsNarrow(wanted.type) || (wanted.type == found.type && wanted.scale == found.scale &&
                                 wanted.zero_point == found.zero_point)) {
    return x;
  }
  return Emit(OpType::kQuantize, {x}, wanted);
}

Value Node::Activated(Value x) const {
  switch (options().activation) {
    case Fused::kNone: return x;
    case Fused::kRelu: return Unary(OpType::kRelu, x);
    case Fused::kRelu1: return Unary(OpType::kRelu1, x);
    case Fused::kRelu6: return Unary(OpType::kRelu6, x);
    default: return Activation();
  }
}

Value Node::Activation() const {
  const auto code = static_cast<uint8_t>(options().activation);
  if (code <= static_cast<uint8_t>(Fused::kRelu6)) return Int(code);  // NNAPI's are the same.
  return Refuse(fmt::format("fused activation {}", code));
}

Value Node::Refuse(std::string_view why) const { return g().Fail(Unsupported("{}", why)); }

Results LowerReal(const Node& n, Results (*lower)(const Node&)) {
  bool quantized = IsQuantized(n.result());
  bool foreign = HasForeignQuantization(n.result());
  for (size_t i = 0; i < n.input_count(); ++i) {
    quantized &= n.tensor(i).type != TensorType::kFloat32 || !n.has(i);
    foreign |= HasForeignQuantization(n.tensor(i));
  }
  if (!quantized) {
    // Float layers dequantize their weights themselves.
    if (foreign && n.result().type != TensorType::kFloat32) return n.Refuse("a mix of types");
    return lower(n);
  }
  Status refusal;
  if (!foreign) {
    Results direct = lower(n);
    refusal = n.g().TakeError();
    if (refusal.ok()) return direct;
    if (refusal.code() != Code::kUnsupported) return n.g().Fail(refusal);
  }
  const Value result = n.Requantized(lower(n.Dequantized()).front());
  if (!n.g().failed() || refusal.ok()) return result;
  // The first error speaks of the file's own types.
  const Status error = n.g().TakeError();
  return n.g().Fail(error.code() == Code::kUnsupported ? refusal : error);
}

std::vector<int64_t> Distinct(std::vector<int64_t> axes) {
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

const Operator* FindOperator(const NodeDef& node) {
  static const auto kBuiltins = [] {
    std::map<std::string_view, const Operator*> by_name;
    for (const std::span<const Operator> family :
         {ControlFlowOperators(), ConversionOperators(), DetectionOperators(),
          ElementwiseOperators(), IndexingOperators(), LayerOperators(), MovementOperators(),
          RecurrentOperators(), ReductionOperators(), SignalOperators(), SlicingOperators()}) {
      for (const Operator& entry : family) by_name[entry.name] = &entry;
    }
    return by_name;
  }();
  const auto found = kBuiltins.find(OperatorName(node));
  const bool known =
      node.custom_name == kDetectionPostProcess || node.custom_name == kBiasedTransposeConv;
  if (node.code == kCustomCode && !known) return &ExtensionOperator();
  return found == kBuiltins.end() ? nullptr : found->second;
}

uint64_t Steps(const NodeDef& node) {
  return 1 + node.inputs.size() + node.outputs.size() + node.options.dims.size() +
         node.options.boundaries.size() + node.custom_options.size();
}

}  // namespace nnd::tflite
