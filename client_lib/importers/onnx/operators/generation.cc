// Operators that make a tensor from a description of it.
#include <numbers>

#include "client_lib/importers/onnx/scope.h"

namespace nnd::onnx {
namespace {

Status LowerConstant(Node& n) {
  Emitter& g = n.g();
  if (const AttributeDef* value = n.Find("value"); value && value->tensor) {
    return n.Return(n.scope().Constant(*value->tensor));
  }
  if (const AttributeDef* list = n.Find("value_floats")) return n.Return(Float32s(g, list->floats));
  if (const AttributeDef* list = n.Find("value_ints")) return n.Return(Int64s(g, list->ints));
  if (n.Find("value_float")) return n.Return(Number(g, kTensorFloat32, n.Float("value_float", 0)));
  const AttributeDef* number = n.Find("value_int");
  if (number == nullptr) return BadData("it has no value");
  return n.Return(Reshape(Int64s(g, {number->ints.empty() ? 0 : number->ints[0]}), {}));
}

Status LowerConstantOfShape(Node& n) {
  const AttributeDef* given = n.Find("value");
  const Value value = given && given->tensor ? n.scope().Constant(*given->tensor)
                                             : Number(n.g(), kTensorFloat32, 0);
  return n.Return(BroadcastTo(Reshape(value, {}), n.In(0)));
}

Status LowerRange(Node& n) {
  const OperandType type = n.In(0).type();
  // The count is rounded up from the exact quotient, which float32 may round to a whole number.
  const auto input = [&](size_t index) {
    return Reshape(IsFloat(type) ? Cast(n.In(index), kTensorFloat64) : Widen(n.In(index)), {});
  };
  const Value start = input(0);
  return n.Return(Cast(Emit(kRange, {start, input(1), input(2)}, start.Like(1)), type));
}

Status LowerOneHot(Node& n) {
  Emitter& g = n.g();
  const Value indices = Cast(n.In(0), kTensorInt64);
  const auto value = [&](int64_t index) { return Take(n.In(2), 0, Int64s(g, {index})); };
  return n.Return(Emit(kOneHot,
                       {indices, Cast(n.In(1), kTensorInt64), value(1), value(0),
                        IntParameter(g, n.Int("axis", -1)), BoolParameter(g, n.opset() >= 11)},
                       n.In(2).Like(indices.rank() + 1)));
}

Status LowerEyeLike(Node& n) {
  const Value x = n.In(0);
  const Value rows = Unsqueeze(Iota(Dim(x, 0)), {1}) + static_cast<double>(n.Int("k", 0));
  return n.Return(Cast(Binary(kEqual, rows, Iota(Dim(x, 1))), n.Type("dtype", x.type())));
}

Status LowerAffineGrid(Node& n) {
  Emitter& g = n.g();
  const Value theta = n.In(0);
  const int64_t spatial = theta.dim(1) > 0 ? theta.dim(1) : n.In(1).elements() - 2;
  if (spatial != 2 && spatial != 3) return Unsupported("unless it is known to have 2 or 3 axes");
  const Value sizes = Slice(n.In(1), 0, 2, 2 + spatial);
  const Value column_shape = Concat({sizes, Int64s(g, {1})});
  std::vector<Value> columns;
  for (int64_t axis = spatial; axis-- > 0;) {
    const Value size = Take(sizes, 0, Int64s(g, {axis}));
    const Value count = Cast(size, theta.type());
    const Value doubled = Cast(Iota(size), theta.type()) * 2;
    const Value line =
        n.Flag("align_corners") ? doubled / Binary(kMaximum, count + -1, 1) : (doubled + 1) / count;
    columns.push_back(
        BroadcastTo(Unsqueeze(line + -1, AxisRange(1, 1 + spatial - axis)), column_shape));
  }
  columns.push_back(BroadcastTo(NumberLike(theta, 1), column_shape));
  const Value points = Reshape(Concat(columns, -1), {-1, spatial + 1});
  const Value grid = MatMul(points, Transpose(theta, {0, 2, 1}));
  return n.Return(Reshape(grid, Concat({Dim(theta, 0), sizes, Int64s(g, {spatial})})));
}

/// Numbers between 0 and 1, of 24 random bits each. RANDOM_MULTINOMIAL draws 12 at a time.
Value Uniform(Value shape) {
  constexpr int64_t kClasses = 4096;
  Emitter& g = shape.emitter();
  const Value count = Reduce(kReduceProd, Concat({Int64s(g, {1}), shape}), {0}, true);
  const Value rows = count / Int64s(g, {kClasses}) + 1;
  const Value logits =
      BroadcastTo(Number(g, kTensorFloat32, 0), Concat({rows, Int64s(g, {kClasses})}));
  const auto draw = [&] {
    return Cast(Emit(kRandomMultinomial, {logits, IntParameter(g, kClasses), Int32s(g, {0, 0})},
                     {kTensorInt32, 2}),
                kTensorFloat32);
  };
  const Value all = Reshape((draw() * kClasses + draw()) * 0x1p-24, {-1});
  const Value none = Omitted(g, kTensorInt64);
  return Reshape(Slice(all, Int64s(g, {0}), count, none, none), shape);
}

/// RandomUniform and RandomNormal, and their forms that take the shape of an input.
Status LowerRandom(Node& n) {
  const Value shape = n.Has(0) ? ShapeOf(n.Stored(0)) : Int64s(n.g(), n.Ints("shape"));
  const OperandType type = n.Type("dtype", n.Has(0) ? n.In(0).type() : kTensorFloat32);
  if (!IsFloat(type)) return BadData("it would draw {}, expected floats", Name(type));
  if (n.name().starts_with("RandomUniform")) {
    const float low = n.Float("low", 0);
    return n.Return(Cast(Uniform(shape), type) * (n.Float("high", 1) - low) + low);
  }
  // The transform of Box and Muller.
  const Value radius = Unary(kSqrt, Unary(kLog, Uniform(shape) * -1 + 1) * -2);
  const Value normal = radius * Unary(kSin, Uniform(shape) * (2 * std::numbers::pi));
  return n.Return(Cast(normal, type) * n.Float("scale", 1) + n.Float("mean", 0));
}

constexpr Operator kGenerationOperators[] = {
    {"AffineGrid", LowerAffineGrid, "align_corners"},
    {"Constant", LowerConstant, "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", LowerConstantOfShape, "value"},
    {"EyeLike", LowerEyeLike, "dtype k"},
    {"OneHot", LowerOneHot, "axis"},
    {"RandomNormal", LowerRandom, "dtype mean scale shape"},
    {"RandomNormalLike", LowerRandom, "dtype mean scale"},
    {"RandomUniform", LowerRandom, "dtype high low shape"},
    {"RandomUniformLike", LowerRandom, "dtype high low"},
    {"Range", LowerRange, "stash_type"},
};

}  // namespace

std::span<const Operator> GenerationOperators() { return kGenerationOperators; }

}  // namespace nnd::onnx
