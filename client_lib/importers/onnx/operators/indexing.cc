// Operators that read or write at indices, or that find them.
#include "client_lib/importers/onnx/node.h"

namespace nnd::onnx {
namespace {

Status LowerGather(Node& n) { return n.Return(Take(n.Stored(0), n.Int("axis", 0), n.In(1))); }

Value GatherElements(Value x, Value indices, int64_t axis) {
  return Emit(kGatherElements, {x, indices, IntParameter(x.emitter(), axis)},
              x.Like(indices.shape()));
}

Status LowerGatherElements(Node& n) {
  return n.Return(GatherElements(n.Stored(0), n.In(1), n.Int("axis", 0)));
}

Status LowerGatherNd(Node& n) {
  const Value x = n.Stored(0);
  const Value indices = n.In(1);
  const int64_t batch_dims = n.Int("batch_dims", 0);
  const int64_t depth = indices.dim(-1);
  const int64_t rank = depth < 0 ? kNoRank : indices.rank() - 1 + x.rank() - depth - batch_dims;
  return n.Return(Emit(kGatherNd, {x, indices, IntParameter(n.g(), batch_dims)}, x.Like(rank)));
}

Status LowerScatter(Node& n) {
  const Value x = n.In(0);
  std::vector<Value> inputs{Widen(x), n.In(1), Widen(n.In(2))};
  if (n.type() == kScatterElements) inputs.push_back(IntParameter(n.g(), n.Int("axis", 0)));
  inputs.push_back(
      IntParameter(n.g(), n.Choice("reduction", {"none", "add", "mul", "max", "min"})));
  return n.Return(Cast(Emit(n.type(), inputs, inputs[0].Like()), x.type()));
}

Value NonZero(Value x) {
  return Emit(kNonZero, {x}, {kTensorInt64, Shape{std::max(x.rank(), kUnknownDim), kUnknownDim}});
}

Status LowerNonZero(Node& n) { return n.Return(NonZero(n.In(0))); }

Status LowerCompress(Node& n) {
  const Value x = n.Find("axis") ? n.Stored(0) : Reshape(n.Stored(0), {-1});
  return n.Return(Take(x, n.Int("axis", 0), Squeeze(NonZero(n.In(1)), {0})));
}

Status LowerTopK(Node& n) {
  Emitter& g = n.g();
  const Value x = n.In(0);
  const Value k = n.Has(1) ? n.In(1) : Int64s(g, {n.RequiredInt("k")});
  return n.ReturnAll(
      g.Emit(kTopKAxis,
             {x, k, IntParameter(g, n.Int("axis", -1)), BoolParameter(g, n.Flag("largest", true))},
             {x.Like(x.rank()), Declaration(kTensorInt64, x.rank())}));
}

Status LowerNonMaxSuppression(Node& n) {
  return n.Return(
      Emit(kNonMaxSuppression,
           {n.In(0), n.In(1), n.Optional(2), n.Optional(3, kTensorFloat32),
            n.Optional(4, kTensorFloat32), BoolParameter(n.g(), n.Flag("center_point_box"))},
           {kTensorInt64, Shape{kUnknownDim, 3}}));
}

/// Sorts the elements, which keeps equal ones in order, and finds where each run of them starts.
Status LowerUnique(Node& n) {
  Emitter& g = n.g();
  const auto sort = [&](Value values) {
    return g.Emit(kTopKAxis, {values, Dim(values, 0), IntParameter(g, 0), BoolParameter(g, false)},
                  {values.Like(1), Declaration(kTensorInt64, 1)});
  };
  const auto places = [&](Value order) { return sort(order)[1]; };
  const Value x = n.Find("axis") ? n.In(0) : Reshape(n.In(0), {-1});
  if (x.rank() != 1) return Unsupported("along an axis of more than a vector");
  NND_TRY(KnownAxis(x, n.Int("axis", 0)).status());
  const std::vector<Value> sorted = sort(x);
  const Value changes =
      Binary(kNotEqual, Slice(sorted[0], 0, 1, kMaxDim), Slice(sorted[0], 0, 0, -1));
  const Value is_start = Concat({Slice(sorted[1], 0, 0, 1) * 0 + 1, Cast(changes, kTensorInt64)});
  const Value starts = Squeeze(NonZero(is_start), {0});
  const Value runs = CumulativeSum(is_start);
  Value firsts = Take(sorted[1], 0, starts);
  Value inverse = Take(runs + -1, 0, places(sorted[1]));
  Value counts = Slice(Concat({starts, Dim(x, 0)}), 0, 1, kMaxDim) - starts;
  if (!n.Flag("sorted", true)) {
    const Value order = places(firsts);
    firsts = Take(firsts, 0, order);
    inverse = Take(places(order), 0, inverse);
    counts = Take(counts, 0, order);
  }
  return n.ReturnAll({Take(x, 0, firsts), firsts, inverse, counts});
}

/// The loss of `log_probabilities` [batch, classes, ...], for the labels and weights of `n`.
Value LikelihoodLoss(const Node& n, Value log_probabilities) {
  const Value labels = n.In(1);
  const Value zero = NumberLike(log_probabilities, 0);
  const Value counted =
      Binary(kNotEqual, labels, static_cast<double>(n.Int("ignore_index", -kMaxDim)));
  const Value classes = Select(counted, labels, NumberLike(labels, 0));
  const Value weights = Select(counted, n.Has(2) ? Take(n.In(2), 0, classes) : zero + 1, zero);
  const Value picked = Squeeze(GatherElements(log_probabilities, Unsqueeze(classes, {1}), 1), {1});
  const Value losses = Select(counted, Unary(kNeg, picked) * weights, zero);
  const auto total = [](Value x) { return Reduce(kReduceSum, x, AllAxes(x), false); };
  switch (n.Choice("reduction", {"mean", "sum", "none"})) {
    case 0: return total(losses) / total(weights);
    case 1: return total(losses);
    default: return losses;
  }
}

Status LowerLikelihoodLoss(Node& n) { return n.Return(LikelihoodLoss(n, n.In(0))); }

Status LowerCrossEntropyLoss(Node& n) {
  const Value log_probabilities = Softmax(kLogSoftmax, n.In(0), 1);
  return n.ReturnAll({LikelihoodLoss(n, log_probabilities), log_probabilities});
}

constexpr Operator kIndexingOperators[] = {
    {"Compress", LowerCompress, "axis"},
    {"Gather", LowerGather, "axis"},
    {"GatherElements", LowerGatherElements, "axis"},
    {"GatherND", LowerGatherNd, "batch_dims"},
    {"NegativeLogLikelihoodLoss", LowerLikelihoodLoss, "ignore_index reduction"},
    {"NonMaxSuppression", LowerNonMaxSuppression, "center_point_box"},
    {"NonZero", LowerNonZero},
    {"Scatter", LowerScatter, "axis", kScatterElements},
    {"ScatterElements", LowerScatter, "axis reduction", kScatterElements},
    {"ScatterND", LowerScatter, "reduction", kScatterNd},
    {"SoftmaxCrossEntropyLoss", LowerCrossEntropyLoss, "ignore_index reduction"},
    {"TopK", LowerTopK, "axis k largest sorted"},
    {"Unique", LowerUnique, "axis sorted"},
};

}  // namespace

std::span<const Operator> IndexingOperators() { return kIndexingOperators; }

}  // namespace nnd::onnx
