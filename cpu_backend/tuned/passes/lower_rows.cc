// Softmax, normalizations and reductions: operations that combine the elements of a row.
#include "core/ops/normalization.h"
#include "core/ops/reduction.h"
#include "core/ops/softmax.h"
#include "cpu_backend/tuned/passes/lowering.h"

namespace nnd::tuned {
namespace {

/// A row has no checkpoint within it. Longer ones are left to the reference kernels.
constexpr int64_t kMaxRow = 1 << 21;

template <auto kParse>
Result<Findings<int64_t>> LanesRule(const OpContext& op) {
  NND_ASSIGN(const auto params, kParse(op));
  return Findings<int64_t>{.sizes = {params.lanes.outer, params.lanes.size, params.lanes.inner}};
}

Result<OpenLanes> FindLanes(const Site& site, Rule rule) {
  NND_ASSIGN(const Findings<Size> found, site.Apply(rule));
  return OpenLanes{found.sizes[0], found.sizes[1], found.sizes[2]};
}

/// Emits `chain`, whose last term is the result and whose rows are `lanes` of input 0.
bool EmitAlong(const Site& site, const OpenLanes& lanes, Chain chain,
               std::vector<TensorId> inputs) {
  chain.elements = site.input(0).dims().elements();
  chain.columns = lanes.size;
  chain.results = {static_cast<int>(chain.terms.size()) - 1};
  Rewriter& rewriter = site.rewriter;
  const Node& node = site.node;
  if (lanes.inner == 1) {
    rewriter.Emit(node, std::move(chain), std::move(inputs), node.outputs[0]);
    return true;
  }
  constexpr size_t kSwap[] = {0, 2, 1};
  const Dims shape{lanes.outer, lanes.size, lanes.inner};
  inputs[0] = rewriter.Permute(node, rewriter.Reshape(node, inputs[0], shape), kSwap);
  const TensorId rows = site.network.AddLike(node.outputs[0], Permuted(shape, kSwap));
  rewriter.Emit(node, std::move(chain), std::move(inputs), rows);
  rewriter.ReshapeInto(node, rewriter.Permute(node, rows, kSwap), node.outputs[0]);
  return true;
}

/// `function` of each element and the value that `per_row` has for its row.
int WithRow(Chain& chain, Function function, int elements, int per_row) {
  return chain.Apply(function, {elements, chain.Apply(Function::kRepeat, {per_row})});
}

/// Of rows whose largest element is 1. It stays accurate when adding the others to 1 loses them.
int LogOfRowSum(Chain& chain, int powers) {
  const int ones = chain.Apply(Function::kFloor, {powers});
  const int whole = chain.Apply(Function::kRowSum, {ones});
  const int rest =
      chain.Apply(Function::kRowSum, {chain.Apply(Function::kSubtract, {powers, ones})});
  const int total = chain.Apply(Function::kAdd, {whole, rest});
  const int lost =
      chain.Apply(Function::kSubtract, {rest, chain.Apply(Function::kSubtract, {total, whole})});
  return chain.Apply(Function::kAdd, {chain.Apply(Function::kLog, {total}),
                                      chain.Apply(Function::kDivide, {lost, total})});
}

Result<bool> LowerSoftmax(const Site& site) {
  const Result<SoftmaxParams> params = ParseSoftmax(site.op);
  if (!params.ok() || !IsFloat32OrQuant8(site.input(0)) || !IsFloat32OrQuant8(site.output())) {
    return false;
  }
  NND_ASSIGN(const OpenLanes lanes, FindLanes(site, LanesRule<ParseSoftmax>));
  if (lanes.size > kMaxRow) return false;
  Chain chain;
  int x = LoadReal(chain, 0, site.input(0));
  // Short rows fill vectors better one function at a time.
  constexpr int64_t kMinLongRow = 8;
  if (site.node.type == OpType::kSoftmax && (lanes.size.open() || lanes.size >= kMinLongRow) &&
      params->beta > 0) {
    StoreReal(chain, chain.Apply(Function::kSoftmax, {x}, {.scale = params->beta}), site.output());
    return EmitAlong(site, lanes, std::move(chain), {site.node.inputs[0]});
  }
  x = WithRow(chain, Function::kSubtract, x, chain.Apply(Function::kRowMax, {x}));
  if (params->beta != 1) x = chain.Apply(Function::kAffine, {x}, {.scale = params->beta});
  const int powers = chain.Apply(Function::kExp, {x});
  const int result =
      site.node.type == OpType::kSoftmax
          ? WithRow(chain, Function::kMultiply, powers,
                    chain.Apply(Function::kReciprocal, {chain.Apply(Function::kRowSum, {powers})}))
          : WithRow(chain, Function::kSubtract, x, LogOfRowSum(chain, powers));
  StoreReal(chain, result, site.output());
  return EmitAlong(site, lanes, std::move(chain), {site.node.inputs[0]});
}

Result<bool> LowerStandardization(const Site& site) {
  const Result<StandardizeParams> params = ParseStandardize(site.op);
  if (!params.ok() || !IsFloat32(site.input(0))) return false;
  NND_ASSIGN(const OpenLanes lanes, FindLanes(site, LanesRule<ParseStandardize>));
  if (lanes.size > kMaxRow) return false;
  Chain chain;
  int x = chain.Apply(Function::kStandardize, {chain.Load(0)},
                      {.scale = params->centered ? 1.0F : 0.0F, .offset = params->epsilon});
  if (params->gamma != 1 || params->beta != 0) {
    x = chain.Apply(Function::kAffine, {x}, {.scale = params->gamma, .offset = params->beta});
  }
  std::vector<TensorId> inputs{site.node.inputs[0]};
  const auto apply = [&](Function function, size_t index) {
    x = chain.Apply(function, {x, chain.Load(inputs.size())});
    chain.terms[x - 1].load->period = lanes.size;
    inputs.push_back(site.node.inputs[index]);
  };
  if (params->has_scale) apply(Function::kMultiply, 1);
  if (params->has_bias) apply(Function::kAdd, 2);
  return EmitAlong(site, lanes, std::move(chain), std::move(inputs));
}

Result<Findings<int64_t>> L2LanesRule(const OpContext& op) {
  NND_ASSIGN(const Lanes lanes, ParseLanes(op, 1));
  return Findings<int64_t>{.sizes = {lanes.outer, lanes.size, lanes.inner}};
}

Result<bool> LowerL2Normalization(const Site& site) {
  if (!IsFloat32(site.input(0)) || !ParseLanes(site.op, 1).ok()) return false;
  NND_ASSIGN(const OpenLanes lanes, FindLanes(site, L2LanesRule));
  if (lanes.size > kMaxRow) return false;
  Chain chain;
  const int x = chain.Load(0);
  const int squares = chain.Apply(Function::kRowSum, {chain.Apply(Function::kMultiply, {x, x})});
  const int norm = chain.Apply(Function::kAffine, {chain.Apply(Function::kSqrt, {squares})},
                               {.min = kLeastL2Norm});
  WithRow(chain, Function::kDivide, x, norm);
  return EmitAlong(site, lanes, std::move(chain), {site.node.inputs[0]});
}

Result<bool> LowerReduction(const Site& site, Combiner combiner) {
  const Dims shape = site.input(0).dims();
  const Result<Shape> reduced = ParseReducedShape(site.op);
  const Size count = shape.elements() / site.output().dims().elements();
  if (!reduced.ok()) return false;
  if (count == 1 && site.network.SameEncoding(site.node.inputs[0], site.node.outputs[0])) {
    site.rewriter.ReshapeInto(site.node, site.node.inputs[0], site.node.outputs[0]);
    return true;
  }
  if (count == 1 || !CanCombine(site.input(0), site.output(), combiner, count)) return false;
  Reduction reduction{combiner, site.node.type == OpType::kMean, shape};
  for (size_t axis = 0; axis < shape.rank(); ++axis) reduction.axes[axis] = (*reduced)[axis] == 1;
  site.rewriter.Emit(site.node, reduction, {site.node.inputs[0]}, site.node.outputs[0]);
  return true;
}

template <Combiner kCombiner>
Result<bool> LowerReductionBy(const Site& site) {
  return LowerReduction(site, kCombiner);
}

constexpr Lowering kRowLowerings[] = {
    {OpType::kSoftmax, LowerSoftmax},
    {OpType::kLogSoftmax, LowerSoftmax},
    {OpType::kLayerNorm, LowerStandardization},
    {OpType::kRmsNorm, LowerStandardization},
    {OpType::kInstanceNormalization, LowerStandardization},
    {OpType::kL2Normalization, LowerL2Normalization},
    {OpType::kMean, LowerReductionBy<Combiner::kSum>},
    {OpType::kReduceSum, LowerReductionBy<Combiner::kSum>},
    {OpType::kReduceMax, LowerReductionBy<Combiner::kMax>},
    {OpType::kReduceMin, LowerReductionBy<Combiner::kMin>},
};

}  // namespace

std::span<const Lowering> RowLowerings() { return kRowLowerings; }

}  // namespace nnd::tuned
