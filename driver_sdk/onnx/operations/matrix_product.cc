// Fully connected layers and matrix products.
#include <numeric>

#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

/// Input 0 as a matrix whose rows are as long as those of the weights.
Result<Value> AsRows(const OpWriter& op, Draft& draft, Value x) {
  if (!op.has_input(1)) return BadData("input 1 is omitted, but is required");
  NND_TRY(op.ExpectRank(1, 2));
  const Shape& shape = op.input(0).shape;
  const int64_t depth = op.input(1).rank() == 2 ? op.input(1).shape[1] : kUnknownDim;
  if (depth < 1) return Unsupported("ONNX needs the length of the weights' rows beforehand");
  op.scope().Refine(op.operation().outputs[0], {kUnknownDim, op.input(1).shape[0]});
  if (shape.rank() == 2 && shape[1] == depth) return x;
  return op.Moved(draft.Reshape(x, Longs{op.sized() ? op.output(0).shape[0] : -1, depth}));
}

Status WriteFullyConnected(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const Activation activation, ParseActivation(op, 3));
  NND_ASSIGN(const Value x, AsRows(op, draft, op.Real(0)));
  return op.Set(draft.Emit("Gemm", {x, op.Factor(1), op.Bias()}, {{"transB", 1}}),
                Layout::kDeclared, activation);
}

/// Round takes halves to the even neighbour.
Value RoundAway(Draft& draft, Value x) {
  const Value size = draft.Emit("Floor", {draft.With("Add", draft.Emit("Abs", {x}), 0.5)});
  return draft.Emit("Mul", {size, draft.Emit("Sign", {x})});
}

/// Each row, as it is after quantizing to 8 bits on its own range.
Value RoundRows(Draft& draft, Value x, bool asymmetric) {
  const auto reduce = [&](std::string_view type, Value values) {
    return draft.Emit(type, {values, draft.Vector(Longs{1})});
  };
  const Value min = draft.With("Min", reduce("ReduceMin", x), 0);
  const Value max = draft.With("Max", reduce("ReduceMax", x), 0);
  Value scale = asymmetric
                    ? draft.With("Div", draft.Emit("Sub", {max, min}), 255)
                    : draft.With("Div", draft.Emit("Max", {draft.Emit("Neg", {min}), max}), 127);
  const Value is_empty = draft.Test("Equal", scale, draft.Scalar(x.type, 0));
  scale = draft.Where(is_empty, draft.Scalar(x.type, 1), scale);
  const Value steps = draft.Emit("Div", {x, scale});
  if (!asymmetric) return draft.Emit("Mul", {RoundAway(draft, steps), scale});
  const Value zero = RoundAway(
      draft, draft.Emit("Sub", {draft.Scalar(x.type, INT8_MIN), draft.Emit("Div", {min, scale})}));
  const Value stored =
      draft.Clip(RoundAway(draft, draft.Emit("Add", {steps, zero})), INT8_MIN, INT8_MAX);
  return draft.Emit("Mul", {draft.Emit("Sub", {stored, zero}), scale});
}

Status WriteHybridFullyConnected(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const Activation activation, ParseActivation(op, 3));
  NND_ASSIGN(const bool asymmetric, op.Bool(4));
  NND_ASSIGN(const Value x, AsRows(op, draft, op.Wide(0)));
  return op.Set(draft.Emit("Gemm", {RoundRows(draft, x, asymmetric), op.Real(1), op.Wide(2)},
                           {{"transB", 1}}),
                Layout::kDeclared, activation);
}

Result<Value> Matrix(const OpWriter& op, size_t index) {
  NND_ASSIGN(const bool transposed, op.type() == kBatchMatmul ? op.Bool(2 + index) : false);
  if (!transposed) return op.Factor(index);
  NND_ASSIGN(const size_t rank, op.Rank(index));
  NND_TRY(op.ExpectRank(index, 2, kMaxRank));
  Longs order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 1], order[rank - 2]);
  return op.Factor(index, order);
}

Status WriteMatMul(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const Value a, Matrix(op, 0));
  NND_ASSIGN(const Value b, Matrix(op, 1));
  return op.Set(draft.Emit("MatMul", {a, b}));
}

Status WriteMatMulInteger(const OpWriter& op, Draft& draft) {
  if (!op.has_input(1)) return BadData("input 1 is omitted, but is required");
  const Shape& rows = op.input(2).shape;
  if (!op.has_input(2) || (rows.known() && rows.elements() == 1)) {
    std::vector<Value> inputs(4);
    for (const size_t index : {0, 1}) {
      std::tie(inputs[index], inputs[index + 2]) = op.StoredAsWeights(index, index + 2);
    }
    return op.Set(draft.EmitAs(Element::kInt32, "MatMulInteger", inputs));
  }
  // Runtimes lack a zero point for each row.
  const auto centered = [&](size_t index, const Longs& dims) {
    const Value values = draft.Cast(op.Stored(index), Element::kInt32);
    if (!op.has_input(index + 2)) return values;
    return draft.Emit(
        "Sub", {values, draft.Reshape(draft.Cast(op.Stored(index + 2), Element::kInt32), dims)});
  };
  return op.Set(draft.Emit("MatMul", {centered(0, {-1, 1}), centered(1, {-1})}));
}

constexpr Writer kMatrixProductWriters[] = {
    {kFullyConnected, WriteFullyConnected},
    {kHybridFullyConnected, WriteHybridFullyConnected},
    {kBatchMatmul, WriteMatMul},
    {kMatMul, WriteMatMul},
    {kMatMulInteger, WriteMatMulInteger},
};

}  // namespace

std::span<const Writer> MatrixProductWriters() { return kMatrixProductWriters; }

}  // namespace nnd::onnx_writer
