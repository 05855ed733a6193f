// Reductions, running sums, and the search for the largest elements.
#include <set>

#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

Value Reduce(const OpWriter& op, Draft& draft, Value x, const Longs& axes, bool keep_dims) {
  const auto emit = [&](std::string_view type, Value input) {
    return draft.Emit(type, {input, draft.Vector(axes)}, {{"keepdims", keep_dims}});
  };
  const bool least = op.type() == kReduceMin || op.type() == kReduceAll;
  if (x.type == Element::kBool) {
    const Value best = emit(least ? "ReduceMin" : "ReduceMax", draft.Cast(x, Element::kInt32));
    return draft.Test("Greater", best, draft.Scalar(Element::kInt32, 0));
  }
  // Runtimes saturate where int32 should wrap.
  const auto wide = [&] { return x.type == Element::kInt32 ? draft.Cast(x, Element::kInt64) : x; };
  switch (op.type()) {
    case kMean: return emit("ReduceMean", x);
    case kReduceSum: return emit("ReduceSum", wide());
    case kReduceProd: return emit("ReduceProd", wide());
    default: return emit(least ? "ReduceMin" : "ReduceMax", x);
  }
}

Status WriteReduction(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const size_t rank, op.Rank());
  NND_ASSIGN(const Longs listed, op.Ints(1));
  NND_ASSIGN(const int64_t keep_dims, op.Int(2));
  if (listed.empty()) return op.Set(op.Real(0));
  std::set<int64_t> axes;
  for (const int64_t value : listed) {
    NND_ASSIGN(const size_t axis, NormalizeAxis(value, rank, 1));
    axes.insert(static_cast<int64_t>(axis));
  }
  const bool keeps = keep_dims > 0;
  // Without height and width, the other axes are in the same order in both layouts.
  const bool any_layout = keeps || (axes.contains(1) && axes.contains(2));
  const Layout layout = any_layout ? op.CommonLayout(1) : Layout::kDeclared;
  Longs placed;
  for (const int64_t axis : axes) placed.push_back(AxisIn(layout, axis));
  const Value y = Reduce(op, draft, op.Real(0, layout), placed, keeps);
  return keeps ? op.Set(y, layout) : op.Set(op.Shrunk(y, rank - axes.size()));
}

Status WriteCumulativeSum(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const bool exclusive, op.Bool(2));
  NND_ASSIGN(const bool reverse, op.Bool(3));
  return op.Set(draft.Emit("CumSum", {op.Real(0), op.Index(1)},
                           {{"exclusive", exclusive}, {"reverse", reverse}}));
}

Status WriteBestIndex(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const size_t rank, op.Rank());
  NND_ASSIGN(const int64_t axis, op.SignedAxis(1));
  const Layout layout = axis == 3 ? op.CommonLayout(1) : Layout::kDeclared;
  Value x = op.Real(0, layout);
  if (x.type == Element::kBool) x = draft.Cast(x, Element::kInt32);
  const Value best = draft.EmitAs(Element::kInt64, op.type() == kArgmax ? "ArgMax" : "ArgMin", {x},
                                  {{"axis", AxisIn(layout, axis)}, {"keepdims", 0}});
  return op.Set(op.Shrunk(best, rank - 1));
}

Status WriteTopKAxis(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const int64_t axis, op.SignedAxis(2));
  NND_ASSIGN(const bool largest, op.Bool(3));
  const Value x = op.Real(0);
  const std::vector<Value> top =
      draft.EmitAll({x.type, Element::kInt64}, "TopK", {x, op.IndexList(1)},
                    {{"axis", axis}, {"largest", largest}});
  NND_TRY(op.Set(top[0]));
  return op.Set(top[1], 1);
}

/// TopK prefers the first of equal elements and TOPK_V2 the last, so it searches backwards.
Status WriteTopK(const OpWriter& op, Draft& draft) {
  const Value back = draft.Vector(Longs{-1});
  const Value x =
      op.Moved(draft.Emit("Slice", {op.Real(0), back, draft.Vector(Longs{INT64_MIN}), back, back}));
  const std::vector<Value> top =
      draft.EmitAll({x.type, Element::kInt64}, "TopK", {x, op.IndexList(1)});
  const Value size = draft.EmitAs(Element::kInt64, "Shape", {op.Stored(0)}, {{"start", -1}});
  NND_TRY(op.Set(top[0]));
  return op.Set(draft.Emit("Sub", {draft.With("Sub", size, 1), top[1]}), 1);
}

Status WriteSuppression(const OpWriter& op, Draft& draft) {
  if (!op.has_input(1)) return BadData("input 1 is omitted, but is required");
  NND_ASSIGN(const bool centered, op.Bool(5));
  return op.Set(draft.EmitAs(Element::kInt64, "NonMaxSuppression",
                             {op.Wide(0), op.Wide(1), op.IndexList(2), op.Wide(3), op.Wide(4)},
                             {{"center_point_box", centered}}));
}

constexpr Writer kReductionWriters[] = {
    {kMean, WriteReduction},
    {kReduceSum, WriteReduction},
    {kReduceProd, WriteReduction},
    {kReduceMax, WriteReduction},
    {kReduceMin, WriteReduction},
    {kReduceAll, WriteReduction},
    {kReduceAny, WriteReduction},
    {kCumulativeSum, WriteCumulativeSum},
    {kArgmax, WriteBestIndex},
    {kArgmin, WriteBestIndex},
    {kTopKAxis, WriteTopKAxis},
    {kTopkV2, WriteTopK},
    {kNonMaxSuppression, WriteSuppression},
};

}  // namespace

std::span<const Writer> ReductionWriters() { return kReductionWriters; }

}  // namespace nnd::onnx_writer
