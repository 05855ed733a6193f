// Matrix products. A product with weights becomes FULLY_CONNECTED, which every driver has.
#include <algorithm>
#include <cmath>

#include "client_lib/importers/emitter/blocks.h"
#include "client_lib/importers/onnx/weights.h"

namespace nnd::onnx {
namespace {

/// `x` [..., depth] times the transpose of `weights` [units, depth], as [rows, units].
Value FullyConnected(Value x, Value weights, std::optional<Value> bias) {
  Emitter& g = x.emitter();
  const int64_t units = weights.dim(0);
  // The operation would take any input whose size is a multiple of the depth.
  if (x.dim(-1) == kUnknownDim) {
    x = Reshape(x, Concat({DimProduct(x, 0, -1), Dim(weights, 1)}));
  } else if (x.dim(-1) != weights.dim(1)) {
    return g.Fail(
        BadData("it multiplies rows of {} elements by columns of {}", x.dim(-1), weights.dim(1)));
  }
  return Emit(kFullyConnected,
              {x, weights, bias ? *bias : Zeros(g, x.type(), units), IntParameter(g, 0)},
              x.Like(Shape{x.rank() == 2 ? x.dim(0) : kUnknownDim, units}));
}

bool IsWeightMatrix(Value x) {
  return IsWeight(x) && x.rank() == 2 && x.elements() > 0 && x.type() == kTensorFloat32;
}

std::optional<Value> ProductWithBlocks(Value x, Value weights, int64_t depth_axis) {
  const auto blocks = BlockWeights::Of(weights, depth_axis);
  if (!blocks) return {};
  return blocks->Multiply(x, Omitted(x.emitter(), kTensorFloat32), false);
}

Status LowerMatMul(Node& n) {
  const Value a = n.In(0);
  const Value b = n.In(1);
  if (const auto product = ProductWithBlocks(a, b, 0)) return n.Return(*product);
  if (!IsWeightMatrix(b) || a.rank() < 2) return n.Return(MatMul(a, b));
  const Value rows = FullyConnected(a, Rearrange(b, {1, 0}), {});
  if (a.rank() == 2) return n.Return(rows);
  Shape shape = a.shape();
  shape[shape.rank() - 1] = b.dim(1);
  const Value dims = Cast(Concat({Dims(a, 0, -1), Dim(b, 1)}), kTensorInt32);
  const bool sized = Shape::Checked(shape.dims()).ok();
  return n.Return(Emit(kReshape, {rows, dims}, sized ? a.Like(shape) : a.Like(a.rank())));
}

Status LowerGemm(Node& n) {
  const Value a = n.Flag("transA") && n.In(0).rank() != 1 ? MoveAxis(n.In(0), -1, -2) : n.In(0);
  const Value b = n.In(1);
  const bool transposed = n.Flag("transB");
  const float alpha = n.Float("alpha", 1);
  const float beta = n.Has(2) ? n.Float("beta", 1) : 0;
  const auto scaled = [](Value x, float factor) {
    if (IsFloat(x.type()) || factor == std::floor(factor)) return x * factor;
    return Cast(AsFloat(x) * factor, x.type());
  };
  std::optional<Value> product = ProductWithBlocks(a, b, transposed ? 1 : 0);
  if (!product && IsWeightMatrix(b) && (a.rank() == 2 || n.opset() < 29)) {
    const Value weights = transposed ? b : Rearrange(b, {1, 0});
    const int64_t units = weights.dim(0);
    if (alpha == 1 && beta == 1 && n.In(2).elements() == units && n.In(2).dim(-1) == units) {
      return n.Return(FullyConnected(a, weights, Reshape(n.In(2), {units})));
    }
    product = FullyConnected(a, weights, {});
  }
  if (!product) product = MatMul(a, transposed ? Transpose(b, {1, 0}) : b);
  const Value result = scaled(*product, alpha);
  return n.Return(beta == 0 ? result : result + scaled(n.In(2), beta));
}

Status LowerFusedMatMul(Node& n) {
  if (n.Flag("transBatchA") || n.Flag("transBatchB")) return Unsupported("with transposed batches");
  const auto input = [&](size_t index, std::string_view flag) {
    return n.Flag(flag) && n.In(index).rank() != 1 ? MoveAxis(n.In(index), -1, -2) : n.In(index);
  };
  return n.Return(n.Delegate("MatMul", {input(0, "transA"), input(1, "transB")}) *
                  n.Float("alpha", 1));
}

constexpr Operator kProductOperators[] = {
    {"Gemm", LowerGemm, "alpha beta transA transB broadcast"},
    {"MatMul", LowerMatMul},
    {"com.microsoft.FusedMatMul", LowerFusedMatMul, "alpha transA transB transBatchA transBatchB"},
};

}  // namespace

std::span<const Operator> ProductOperators() { return kProductOperators; }

}  // namespace nnd::onnx
