// Operators that combine the elements along some axes.
#include <cfloat>

#include "client_lib/importers/onnx/node.h"

namespace nnd::onnx {
namespace {

Value ReducedAxes(const Node& n) {
  const Value axes = n.ListOperand(1, "axes");
  if (!axes.omitted() && axes.elements() != 0) return axes;
  return n.Flag("noop_with_empty_axes") ? Int64s(n.g(), {}) : AllAxes(n.In(0));
}

Value ReduceAsAsked(const Node& n, OpType type, Value x) {
  return Reduce(type, x, ReducedAxes(n), n.Flag("keepdims", true));
}

Value Sum(const Node& n, Value x) { return ReduceAsAsked(n, kReduceSum, x); }
Value FloatInput(const Node& n) { return AsFloat(n.In(0)); }
Status ReturnLikeInput(Node& n, Value result) { return n.Return(Cast(result, n.In(0).type())); }

Status LowerReduce(Node& n) {
  const Value x = Widen(n.In(0));
  if (x.type() == kTensorBool8) {
    return n.Return(ReduceAsAsked(n, n.type() == kReduceMax ? kReduceAny : kReduceAll, x));
  }
  return ReturnLikeInput(n, ReduceAsAsked(n, n.type(), x));
}

Status LowerL1(Node& n) { return n.Return(Sum(n, Unary(kAbs, n.In(0)))); }
Status LowerSumSquare(Node& n) { return n.Return(Sum(n, n.In(0) * n.In(0))); }
Status LowerLogSum(Node& n) { return ReturnLikeInput(n, Unary(kLog, Sum(n, FloatInput(n)))); }

Status LowerL2(Node& n) {
  const Value x = FloatInput(n);
  return ReturnLikeInput(n, Unary(kSqrt, Sum(n, x * x)));
}

Status LowerLogSumExp(Node& n) {
  const Value x = FloatInput(n);
  // Subtracting the maximum avoids overflow. It is kept finite, so that differences are numbers.
  const Value maximum = Reduce(kReduceMax, x, ReducedAxes(n), true);
  const double largest = x.type() == kTensorFloat64 ? DBL_MAX : FLT_MAX;
  const Value shift = Binary(kMinimum, Binary(kMaximum, maximum, -largest), largest);
  const Value logarithm = Unary(kLog, Sum(n, Unary(kExp, x - shift)));
  return ReturnLikeInput(n, logarithm + Sum(n, shift));
}

/// ARGMAX or ARGMIN, as int64, keeping `axis`.
Value FindExtreme(OpType type, Value x, int64_t axis) {
  // With the extra axis, no result has rank 0.
  const bool lifted = x.rank() < 2;
  const Value found = Emit(
      type,
      {lifted ? Unsqueeze(x, {0}) : x, IntParameter(x.emitter(), axis + (lifted && axis >= 0))},
      {kTensorInt32, x.rank() - !lifted});
  const Value kept = Unsqueeze(Cast(found, kTensorInt64), {axis + (lifted && axis >= 0)});
  return lifted ? Squeeze(kept, {0}) : kept;
}

Status LowerArgExtreme(Node& n) {
  const Value x = n.In(0);
  const int64_t axis = n.Int("axis", 0);
  const Value found = n.Flag("select_last_index")
                          ? Dim(x, axis) + -1 - FindExtreme(n.type(), Reverse(x, axis), axis)
                          : FindExtreme(n.type(), x, axis);
  return n.Return(n.Flag("keepdims", true) ? found : Squeeze(found, {axis}));
}

Value Hardmax(Value x, int64_t axis) {
  Emitter& g = x.emitter();
  const Value zeros = BroadcastTo(NumberLike(x, 0), ShapeOf(x));
  const Value found = FindExtreme(kArgmax, x, axis);
  const Value ones = BroadcastTo(NumberLike(x, 1), ShapeOf(found));
  return Emit(kScatterElements, {zeros, found, ones, IntParameter(g, axis), IntParameter(g, 0)},
              x.Like());
}

/// Softmax, LogSoftmax and Hardmax. Before opset 13 they treat all axes from `axis` on as one.
Status LowerSoftmax(Node& n) {
  const Value x = n.In(0);
  const auto apply = [&](Value input, int64_t axis) {
    return n.type() == kArgmax ? Hardmax(input, axis) : Softmax(n.type(), input, axis);
  };
  const int64_t axis = n.Int("axis", n.opset() >= 13 ? -1 : 1);
  if (n.opset() >= 13 || axis == -1 || axis == x.rank() - 1) return n.Return(apply(x, axis));
  return n.Return(Reshape(apply(n.Delegate("Flatten", {x}), 1), ShapeOf(x)));
}

Status LowerCumSum(Node& n) {
  Emitter& g = n.g();
  return n.Return(Emit(kCumulativeSum,
                       {n.In(0), n.In(1), BoolParameter(g, n.Flag("exclusive")),
                        BoolParameter(g, n.Flag("reverse"))},
                       n.In(0).Like()));
}

constexpr std::string_view kReduce = "axes keepdims noop_with_empty_axes";

constexpr Operator kReductionOperators[] = {
    {"ArgMax", LowerArgExtreme, "axis keepdims select_last_index", kArgmax},
    {"ArgMin", LowerArgExtreme, "axis keepdims select_last_index", kArgmin},
    {"CumSum", LowerCumSum, "exclusive reverse"},
    {"Hardmax", LowerSoftmax, "axis", kArgmax},
    {"LogSoftmax", LowerSoftmax, "axis", kLogSoftmax},
    {"ReduceL1", LowerL1, kReduce},
    {"ReduceL2", LowerL2, kReduce},
    {"ReduceLogSum", LowerLogSum, kReduce},
    {"ReduceLogSumExp", LowerLogSumExp, kReduce},
    {"ReduceMax", LowerReduce, kReduce, kReduceMax},
    {"ReduceMean", LowerReduce, kReduce, kMean},
    {"ReduceMin", LowerReduce, kReduce, kReduceMin},
    {"ReduceProd", LowerReduce, kReduce, kReduceProd},
    {"ReduceSum", LowerReduce, kReduce, kReduceSum},
    {"ReduceSumSquare", LowerSumSquare, kReduce},
    {"Softmax", LowerSoftmax, "axis", kSoftmax},
};

}  // namespace

std::span<const Operator> ReductionOperators() { return kReductionOperators; }

}  // namespace nnd::onnx
