// The constants, types and arithmetic of algebra.h.
#include <algorithm>

#include "client_lib/importers/emitter/algebra.h"
#include "core/base/half.h"

namespace nnd::emit {
namespace {

using enum OperandType;
using enum OpType;

template <typename T>
Bytes BytesOf(T value) {
  return Bytes::Copy(std::as_bytes(std::span(&value, 1)));
}

int32_t ClampToInt32(int64_t value) {
  return static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
}

/// What is known of the broadcast of two shapes. A contradiction is left to the operation's rules.
Shape Broadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::UnknownRank();
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  for (size_t axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& dim = result[result.rank() - shorter.rank() + axis];
    if (dim == 1 || (dim == kUnknownDim && shorter[axis] != 1)) dim = shorter[axis];
  }
  return Shape::Checked(result.dims()).ok() ? result : Shape::UnknownDims(result.rank());
}

/// NNAPI has no tensors of rank 0, and [1] broadcasts alike against anything of a higher rank.
Value Lift(Value x, Value other) {
  return x.constant() && x.rank() == 0 && other.rank() > 0 ? Reshape(x, {1}) : x;
}

}  // namespace

Value Emit(OpType type, List<Value> inputs, const Declaration& output) {
  return inputs[0].emitter().Emit(type, inputs, {output})[0];
}

Value IntParameter(Emitter& g, int64_t value) {
  return g.Constant({kInt32, 0}, BytesOf(ClampToInt32(value)));
}

Value BoolParameter(Emitter& g, bool value) { return g.Constant({kBool, 0}, BytesOf(value)); }

Value FloatParameter(Emitter& g, float value, OperandType tensor_type) {
  if (tensor_type == kTensorFloat16) return g.Constant({kFloat16, 0}, BytesOf(Half(value)));
  return g.Constant({kFloat32, 0}, BytesOf(value));
}

Value Omitted(Emitter& g, OperandType type) { return g.Add({type, kNoRank}, Lifetime::kOmitted); }

Value Int32s(Emitter& g, List<int64_t> values) {
  std::vector<int32_t> narrow(values.size());
  std::transform(values.begin(), values.end(), narrow.begin(), ClampToInt32);
  return g.Constant({kTensorInt32, Shape{std::ssize(values)}}, Bytes::Of(narrow));
}

Value Int64s(Emitter& g, List<int64_t> values) {
  return g.Constant({kTensorInt64, Shape{std::ssize(values)}},
                    Bytes::Copy(std::as_bytes(std::span<const int64_t>(values))));
}

Value Float32s(Emitter& g, List<float> values) {
  return g.Constant({kTensorFloat32, Shape{std::ssize(values)}},
                    Bytes::Copy(std::as_bytes(std::span<const float>(values))));
}

Value Zeros(Emitter& g, OperandType type, int64_t count) {
  // A few bytes of a file can ask for any count, so no memory is spent on it here.
  alignas(8) static constexpr std::byte kZeros[16384] = {};
  const uint64_t size_bytes = static_cast<uint64_t>(count) * ElementBytes(type);
  if (size_bytes > sizeof(kZeros)) return BroadcastTo(Number(g, type, 0), Int64s(g, {count}));
  return g.Constant({type, Shape{count}}, Bytes({kZeros, size_bytes}, nullptr));
}

Value Number(Emitter& g, OperandType type, double value) {
  if (type == kTensorFloat64) return g.Constant({type, 0}, BytesOf(value));
  const auto real = static_cast<float>(value);
  if (type == kTensorFloat32) return g.Constant({type, 0}, BytesOf(real));
  if (type == kTensorFloat16) return g.Constant({type, 0}, BytesOf(Half(real)));
  // The comparison is false for NaN, too.
  const auto integer = std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : 0;
  const auto low_bytes = std::as_bytes(std::span(&integer, 1)).first(ElementBytes(type));
  return g.Constant({type, 0}, Bytes::Copy(low_bytes));
}

bool IsFloat(OperandType type) {
  return type == kTensorFloat32 || type == kTensorFloat16 || type == kTensorFloat64;
}
bool IsNarrow(OperandType type) { return Declaration(type, 0).scale != 0; }

Value Cast(Value x, OperandType type) {
  if (x.type() == type) return Plain(x);
  // From int32 alone, CAST saturates.
  if (x.type() == kTensorInt32 && type == kTensorQuant8Asymm) x = Cast(x, kTensorInt64);
  return Emit(kCast, {Plain(x)}, {type, x.shape()});
}

Value Reinterpret(Value x, float scale, int32_t zero_point) {
  Declaration declaration = x.Like();
  if (declaration.scale == scale && declaration.zero_point == zero_point) return x;
  declaration.scale = scale;
  declaration.zero_point = zero_point;
  if (x.constant()) return x.emitter().Constant(declaration, x.operand().value);
  return Emit(kCast, {x}, declaration);
}

Value Plain(Value x) { return IsNarrow(x.type()) ? Reinterpret(x, 1, 0) : x; }
Value Widen(Value x) { return IsNarrow(x.type()) ? Cast(x, kTensorInt32) : x; }

Value AsFloat(Value x) {
  if (IsFloat(x.type())) return x;
  return Cast(x, ElementBytes(x.type()) > 2 ? kTensorFloat64 : kTensorFloat32);
}

Value Unary(OpType type, Value x) { return Emit(type, {x}, x.Like()); }

Value Binary(OpType type, Value a, Value b, List<Value> parameters) {
  std::vector<Value> inputs{Lift(a, b), Lift(b, a)};
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  if (type == kAdd || type == kSub || type == kMul || type == kDiv) {
    inputs.push_back(IntParameter(a.emitter(), 0));  // No fused activation.
  }
  const bool compares = type == kEqual || type == kNotEqual || type == kLess ||
                        type == kLessEqual || type == kGreater || type == kGreaterEqual;
  return Emit(type, inputs, {compares ? kTensorBool8 : a.type(), Broadcast(a.shape(), b.shape())});
}

Value Select(Value condition, Value if_true, Value if_false) {
  const Shape shape = Broadcast(condition.shape(), Broadcast(if_true.shape(), if_false.shape()));
  return Emit(kSelect, {condition, if_true, if_false}, if_true.Like(shape));
}

Value operator+(Value a, Value b) { return Binary(kAdd, a, b); }
Value operator-(Value a, Value b) { return Binary(kSub, a, b); }
Value operator*(Value a, Value b) { return Binary(kMul, a, b); }
Value operator/(Value a, Value b) { return Binary(IsFloat(a.type()) ? kDiv : kTruncateDiv, a, b); }
Value operator+(Value a, double b) { return Binary(kAdd, a, b); }
Value operator*(Value a, double b) { return b == 1 ? a : Binary(kMul, a, b); }

Shape ProductShape(Value a, Value b) {
  if (a.rank() < 1 || b.rank() < 1) return Shape::UnknownRank();
  const auto batches = [](Value x) {
    return Shape(x.shape().dims().first(std::max<int64_t>(x.rank() - 2, 0)));
  };
  Shape shape = Broadcast(batches(a), batches(b));
  if (a.rank() > 1) shape.Append(a.dim(-2));
  if (b.rank() > 1) shape.Append(b.dim(-1));
  return Shape::Checked(shape.dims()).ok() ? shape : Shape::UnknownDims(shape.rank());
}

Value MatMul(Value a, Value b) {
  const Declaration output = a.Like(ProductShape(a, b));
  if (a.rank() < 2 || a.rank() != b.rank()) return Emit(kMatMul, {a, b}, output);
  const Value plain = BoolParameter(a.emitter(), false);
  return Emit(kBatchMatmul, {a, b, plain, plain}, output);
}

Value CumulativeSum(Value x) {
  const Value no = BoolParameter(x.emitter(), false);
  return Emit(kCumulativeSum, {x, IntParameter(x.emitter(), 0), no, no}, x.Like());
}

std::vector<int64_t> AxisRange(int64_t first, int64_t last) {
  std::vector<int64_t> axes;
  for (int64_t axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

Value AllAxes(Value x) {
  if (x.rank() < 0) return Iota(ShapeOf(ShapeOf(x)));
  return Int64s(x.emitter(), AxisRange(0, x.rank()));
}

Value Reduce(OpType type, Value x, Value axes, bool keep_dims) {
  Emitter& g = x.emitter();
  const int64_t count = axes.elements();
  if (count == 0) return x;
  const int64_t rank = keep_dims ? x.rank() : count > 0 ? x.rank() - count : kNoRank;
  if (!keep_dims && rank < 0) {
    // Unless it is declared, a result of rank 0 would become [1].
    return Emit(kSqueezeAxes, {Reduce(type, x, axes, true), axes}, x.Like(kNoRank));
  }
  const auto known = axes.ints();
  const Value keep = type == kMean ? IntParameter(g, keep_dims) : BoolParameter(g, keep_dims);
  return Emit(type, {x, known ? Int32s(g, *known) : axes, keep}, x.Like(rank));
}

Value Reduce(OpType type, Value x, List<int64_t> axes, bool keep_dims) {
  return Reduce(type, x, Int64s(x.emitter(), axes), keep_dims);
}

Value Softmax(OpType type, Value x, int64_t axis) {
  Emitter& g = x.emitter();
  if (axis == x.rank() - 1) axis = -1;
  return Emit(type, {x, FloatParameter(g, 1, x.type()), IntParameter(g, axis)}, x.Like());
}

}  // namespace nnd::emit
