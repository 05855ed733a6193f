// Operators that combine or rank the elements along some axes.
#include "client_lib/importers/tflite/node.h"

namespace nnd::tflite {
namespace {

using enum OpType;

Results ReduceAxes(const Node& n) {
  const Value x = n.in(0);
  Value axes = n.indices(1);
  if (auto known = axes.ints()) {
    for (int64_t& axis : *known) axis = FromStart(axis, x.rank());
    axes = Int32s(n.g(), Distinct(*known));
  }
  if (axes.elements() == 0 || x.rank() == 0) return n.Requantized(x);
  // Unless its rank is declared, a result of rank 0 would become [1].
  const bool ranked = x.rank() >= 0 && axes.constant();
  const bool keep = n.options().keep_dims || !ranked;
  const Value result =
      Emit(n.type(), {x, axes, n.type() == kMean ? n.Int(keep ? 1 : 0) : n.Bool(keep)},
           n.out(x.rank() - (keep ? 0 : axes.elements())));
  if (keep == n.options().keep_dims) return result;
  return Emit(kSqueezeAxes, {result, axes},
              result.Like(axes.elements() < 0 ? kNoRank : x.rank() - axes.elements()));
}

Results ArgExtreme(const Node& n) {
  const Value x = n.in(0);
  const int64_t rank = x.rank() >= 0 ? x.rank() - 1 : std::ssize(n.result().shape.dims());
  // As int32, which is NNAPI's.
  const Value positions = Emit(n.type(), {x, n.Int(FromStart(n.integer(1), x.rank()))},
                               {OperandType::kTensorInt32, rank});
  return Cast(positions, n.out(rank).type);
}

Results TopK(const Node& n) {
  const Value x = n.in(0);
  const Value k = n.indices(1);
  const Declaration outputs[] = {x.Like(x.rank()), {OperandType::kTensorInt32, x.rank()}};
  // Not NNAPI's TOPK_V2, which puts the last of equal values first.
  const Values results =
      n.g().Emit(kTopKAxis, {x, k, n.Int(-1), n.Bool(true)}, {outputs[0], outputs[1]});
  return Values{results[0], Cast(results[1], n.out(x.rank(), 1).type)};
}

Results CumulativeSum(const Node& n) {
  const Value x = n.in(0);
  return Emit(kCumulativeSum,
              {x, n.in(1), n.Bool(n.options().exclusive), n.Bool(n.options().reverse)}, x.Like());
}

constexpr Operator kReductionOperators[] = {
    {"MEAN", Real<ReduceAxes>, kMean},
    {"SUM", Real<ReduceAxes>, kReduceSum},
    {"REDUCE_ALL", Real<ReduceAxes>, kReduceAll},
    {"REDUCE_ANY", Real<ReduceAxes>, kReduceAny},
    {"REDUCE_MAX", Real<ReduceAxes>, kReduceMax},
    {"REDUCE_MIN", Real<ReduceAxes>, kReduceMin},
    {"REDUCE_PROD", Real<ReduceAxes>, kReduceProd},
    {"ARG_MAX", ArgExtreme, kArgmax},
    {"ARG_MIN", ArgExtreme, kArgmin},
    {"TOPK_V2", TopK},
    {"CUMSUM", CumulativeSum},
};

}  // namespace

std::span<const Operator> ReductionOperators() { return kReductionOperators; }

}  // namespace nnd::tflite
