// DeformConv: samples each window's taps where their offsets say, and multiplies by the weights.
#include "client_lib/importers/onnx/operators/window.h"
#include "core/ops/resample.h"

namespace nnd::onnx {
namespace {

/// GRID_SAMPLE's coordinates along spatial axis `axis`, as [batch * offset groups, taps, windows].
Value Coordinates(const Node& n, const WindowAttributes& window, Value offsets, int64_t axis) {
  Emitter& g = n.g();
  const auto axes = static_cast<int64_t>(window.axes());
  // The position along `axis` of each element of the spatial axes of `x`.
  const auto positions = [&](Value x) {
    const Value along = Unsqueeze(Iota(Dim(x, 2 + axis)), AxisRange(1, axes - axis));
    return Cast(Reshape(BroadcastTo(along, Dims(x, 2, 2 + axes)), {-1}), kTensorFloat64);
  };
  const Value taps = positions(n.In(1)) * static_cast<double>(window.dilations[axis]);
  const Value starts = positions(n.In(2)) * static_cast<double>(window.strides[axis]) +
                       static_cast<double>(-window.begins[axis]);
  const Value at = Take(offsets, 2, Number(g, kTensorInt64, static_cast<double>(axis))) +
                   (Unsqueeze(taps, {1}) + starts);
  return GridCoordinates(at, Dim(n.In(0), 2 + axis));
}

Status LowerDeformConv(Node& n) {
  Emitter& g = n.g();
  const Value x = n.In(0);
  const Value weights = n.In(1);
  NND_ASSIGN(const auto window,
             WindowAttributes::Read(n, std::max(ConvolutionRank(n), n.In(2).rank())));
  if (n.Int("group", 1) < 1 || n.Int("offset_group", 1) < 1) return BadData("it has no groups");
  const auto axes = static_cast<int64_t>(window.axes());
  const Value groups = Int64s(g, {n.Int("group", 1)});
  const Value offset_groups = Int64s(g, {n.Int("offset_group", 1)});
  const Value images = Dim(x, 0) * offset_groups;
  const Value taps = DimProduct(weights, 2);
  const Value reach = (Dims(weights, 2, 2 + axes) + -1) * Int64s(g, window.dilations) + 1;
  const Value padded = Dims(x, 2, 2 + axes) + Int64s(g, window.begins) + Int64s(g, window.ends);
  const Value sizes = (padded - reach) / Int64s(g, window.strides) + 1;
  const Value windows = Reduce(kReduceProd, sizes, {0}, true);

  const Value offsets =
      Reshape(Cast(n.In(2), kTensorFloat64), Concat({images, taps, Int64s(g, {axes}), windows}));
  const Value point_shape =
      Concat({images, taps * windows, Int64s(g, std::vector<int64_t>(axes, 1))});
  std::vector<Value> grid;
  for (int64_t axis = axes; axis-- > 0;) {
    grid.push_back(Reshape(Coordinates(n, window, offsets, axis), point_shape));
  }
  const Value channels = Dim(x, 1) / offset_groups;
  Value samples =
      Emit(kGridSample,
           {Reshape(x, Concat({images, channels, Dims(x, 2, 2 + axes)})), Concat(grid, -1),
            IntParameter(g, static_cast<int64_t>(Interpolation::kLinear)),
            IntParameter(g, static_cast<int64_t>(GridPadding::kZeros)), BoolParameter(g, false)},
           x.Like(axes + 2));
  if (n.Has(4)) samples = samples * Unsqueeze(Reshape(n.In(4), Dims(grid[0], 0, -1)), {1});

  const Value depth = DimProduct(weights, 1);
  const Value product = MatMul(Reshape(weights, Concat({groups, Dim(weights, 0) / groups, depth})),
                               Reshape(samples, Concat({Dim(x, 0), groups, depth, windows})));
  const Value y = Reshape(product, Concat({Dim(x, 0), Dim(weights, 0), sizes}));
  return n.Return(n.Has(3) ? y + AlongChannels(n.In(3), y) : y);
}

constexpr Operator kDeformationOperators[] = {
    {"DeformConv", LowerDeformConv, "dilations group kernel_shape offset_group pads strides"},
};

}  // namespace

std::span<const Operator> DeformationOperators() { return kDeformationOperators; }

}  // namespace nnd::onnx
