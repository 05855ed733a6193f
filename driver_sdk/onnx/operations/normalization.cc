// Softmax and the normalizations.
#include "core/ops/normalization.h"

#include <numeric>

#include "core/ops/real_parameters.h"
#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

/// The axis in input `index`; the last, if the operation has fewer inputs.
Result<int64_t> LaneAxis(const OpWriter& op, size_t index) {
  return op.has_input(index) ? op.SignedAxis(index) : -1;
}

Status WriteSoftmax(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const float beta, PositiveFloat(op, 1));
  NND_ASSIGN(const int64_t axis, LaneAxis(op, 2));
  Value x = beta == 1 ? op.Real(0) : draft.With("Mul", op.Wide(0), beta);
  x = draft.Emit(op.type() == kSoftmax ? "Softmax" : "LogSoftmax", {x}, {{"axis", axis}});
  return op.Set(x);
}

Status WriteL2Normalization(const OpWriter& op, Draft& draft) {
  constexpr double kLeastNorm = 1e-6;
  NND_ASSIGN(const int64_t axis, LaneAxis(op, 1));
  const Layout layout = op.CommonLayout(1);
  const Value x = op.Wide(0, layout);
  const Value norm = draft.Emit("ReduceL2", {x, draft.Vector(Longs{AxisIn(layout, axis)})});
  return op.Set(draft.Emit("Div", {x, draft.With("Max", norm, kLeastNorm)}), layout);
}

Status WriteLocalResponse(const OpWriter& op, Draft& draft) {
  NND_TRY(op.RequireSized());
  NND_ASSIGN(const LocalResponseParams params, ParseLocalResponse(op));
  if (!(params.alpha > 0 && params.beta > 0)) {
    return Unsupported("runtimes take only a positive alpha and beta");
  }
  const Lanes& lanes = params.lanes;
  const int64_t size = 2 * std::min(params.radius, lanes.size) + 1;
  const Attributes attributes{{"size", size},
                              {"alpha", params.alpha * static_cast<float>(size)},
                              {"beta", params.beta},
                              {"bias", params.bias}};
  const Shape& shape = op.input(0).shape;
  if (shape.rank() == 4 && lanes.size == shape[3] && lanes.inner == 1) {
    return op.Set(draft.Emit("LRN", {op.Wide(0, Layout::kChannelsFirst)}, attributes),
                  Layout::kChannelsFirst);
  }
  const Value image = draft.Reshape(op.Wide(0), Longs{lanes.outer, lanes.size, lanes.inner, 1});
  return op.Set(draft.Reshape(draft.Emit("LRN", {image}, attributes), shape.dims()));
}

/// A tensor of `dims` that repeats `number`, in the type of `like`.
Value Repeated(Draft& draft, Value like, double number, const Longs& dims) {
  return draft.Emit("Expand", {draft.Scalar(like.type, number), draft.Vector(dims)});
}

Status WriteInstanceNormalization(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const float gamma, op.Float(1));
  NND_ASSIGN(const float beta, op.Float(2));
  NND_ASSIGN(const float epsilon, op.Float(3));
  NND_ASSIGN(const bool nchw, op.Bool(4));
  NND_TRY(op.Rank().status());
  NND_TRY(op.ExpectRank(0, 4));
  const int64_t channels = op.input(0).shape[nchw ? 1 : 3];
  if (channels == kUnknownDim) return op.RequireSized();
  const Value x = op.Real(0, ImageLayout(nchw));
  return op.Set(
      draft.Emit("InstanceNormalization",
                 {x, Repeated(draft, x, gamma, {channels}), Repeated(draft, x, beta, {channels})},
                 {{"epsilon", epsilon}}),
      ImageLayout(nchw));
}

Status WriteLayerNorm(const OpWriter& op, Draft& draft) {
  const size_t axis_index = op.inputs().size() - 2;
  NND_ASSIGN(const size_t rank, op.Rank());
  NND_ASSIGN(const size_t axis, op.Axis(axis_index, rank));
  NND_ASSIGN(const float epsilon, op.Float(axis_index + 1));
  Longs block(op.input(0).shape.begin() + axis, op.input(0).shape.end());
  if (block == Longs{kUnknownDim} && op.has_input(1) && op.input(1).shape.known()) {
    block = {op.input(1).elements()};
  }
  if (!Shape(block).known()) return op.RequireSized();
  const Value x = op.type() == kLayerNorm ? op.Real(0) : op.Wide(0);
  const auto per_element = [&](size_t index) {
    if (index >= axis_index || !op.has_input(index)) return Value();
    const Value values = draft.Cast(op.Real(index), x.type);
    return op.input(index).shape == Shape(block) ? values : draft.Reshape(values, block);
  };
  const Value scale = per_element(1);
  if (op.type() == kLayerNorm) {
    return op.Set(draft.Emit("LayerNormalization",
                             {x, scale ? scale : Repeated(draft, x, 1, block), per_element(2)},
                             {{"axis", axis}, {"epsilon", epsilon}}));
  }
  Longs axes(block.size());
  std::iota(axes.begin(), axes.end(), axis);
  const Value mean = draft.Emit("ReduceMean", {draft.Emit("Mul", {x, x}), draft.Vector(axes)});
  const Value y = draft.Emit("Div", {x, draft.Emit("Sqrt", {draft.With("Add", mean, epsilon)})});
  return op.Set(scale ? draft.Emit("Mul", {y, scale}) : y);
}

constexpr Writer kNormalizationWriters[] = {
    {kSoftmax, WriteSoftmax},
    {kLogSoftmax, WriteSoftmax},
    {kL2Normalization, WriteL2Normalization},
    {kLocalResponseNormalization, WriteLocalResponse},
    {kInstanceNormalization, WriteInstanceNormalization},
    {kLayerNorm, WriteLayerNorm},
    {kRmsNorm, WriteLayerNorm},
};

}  // namespace

std::span<const Writer> NormalizationWriters() { return kNormalizationWriters; }

}  // namespace nnd::onnx_writer
