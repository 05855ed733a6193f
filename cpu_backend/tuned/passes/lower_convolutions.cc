// Convolutions and products with constant weights, to Convolution.
#include <algorithm>
#include <utility>

#include "core/ops/convolution.h"
#include "core/ops/matrix_product.h"
#include "core/ops/window_nd.h"
#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/passes/lowering.h"

namespace nnd::tuned {
namespace {

Shape FilterShape(const Convolution& c) {
  return {c.output.channels, c.window.y.size, c.window.x.size, c.group_inputs()};
}

/// Lays out the filter as Convolution wants it, given where its elements are now.
Status ReorderFilter(const Site& site, Convolution& c, const Region& region) {
  if (region.contiguous()) return {};
  const size_t element_bytes = ElementBytes(c.filter.type);
  return c.filter.weights.Add(
      [=](const Bytes& weights, const Target& target) {
        return Rearranged({{region}}, {&weights, 1}, element_bytes, target);
      },
      site.rewriter.target(), "reorder", element_bytes, region.from, region.to, region.loops);
}

/// The filter is stored with its output channels last.
Status TransposeFilter(const Site& site, Convolution& c) {
  const int64_t depth = c.taps() * c.group_inputs();
  const int64_t units = c.output.channels;
  return ReorderFilter(site, c, {.loops = {{units, 1, depth}, {depth, units, 1}}});
}

/// With strides of 1, a transposed convolution is a plain one with the taps reversed.
Status Untranspose(const Site& site, Convolution& c, Geometry& geometry) {
  Geometry plain = geometry;
  for (const size_t i : {0, 1}) {
    const WindowAxis& axis = i == 0 ? c.window.y : c.window.x;
    if (axis.stride != 1) return {};
    plain.pad_before[i] = axis.extent() - 1 - plain.pad_before[i];
    plain.pad_after[i] = axis.extent() - 1 - plain.pad_after[i];
    if (plain.pad_before[i] < 0 || plain.pad_after[i] < 0) return {};
  }
  geometry = plain;
  c.transposed = false;
  const int64_t depth = c.group_inputs();
  const int64_t size = c.taps() * depth;
  return ReorderFilter(
      site, c,
      {.from = size - depth,
       .loops = {{c.output.channels, size, size}, {c.taps(), -depth, depth}, {depth, 1, 1}}});
}

/// Whether the weights in input 1, and any bias in input 2, are constants of a type that has
/// kernels.
bool HasFixedWeights(const Site& site, bool has_bias) {
  return IsFloat32OrQuant8(site.input(0)) && site.output().type == site.input(0).type &&
         site.constant(1) && (!has_bias || site.constant(2));
}

/// `c` lacks only its bias and the shape of its filter, and has the samples of `geometry`.
Result<bool> EmitConvolution(const Site& site, Convolution c, Geometry geometry, bool has_bias) {
  const Target& target = site.rewriter.target();
  const bool nchw = std::exchange(c.input.nchw, false);
  c.output.nchw = false;
  c.filter.shape = FilterShape(c);
  c.filter.quantization.channel_dim = 0;
  if (has_bias) {
    c.bias = site.input(2).value;
  } else {
    NND_ASSIGN(const NewConstant zeros,
               NewConstant::Allocate(c.output.channels * sizeof(float), target.account));
    c.bias = zeros.bytes;
  }
  if (c.transposed) NND_TRY(Untranspose(site, c, geometry));
  geometry.input[3] = geometry.input[3].Fix();
  geometry.output[3] = geometry.output[3].Fix();
  // Groups of one input and a few outputs would fill little of a vector.
  constexpr int64_t kMaxRepeats = 4;
  const bool repeats_input = !c.transposed && c.groups > 1 && c.group_inputs() == 1 &&
                             c.group_outputs() <= kMaxRepeats &&
                             geometry.input.elements() * c.group_outputs() <= kMaxDim;
  const int64_t repeats = repeats_input ? c.group_outputs() : 1;
  c.groups *= repeats;
  geometry.input[3] *= repeats;
  SetGeometry(c, geometry);
  if (!IsFloat32(c.filter) && c.group_inputs() == 1 && c.taps() > kMaxUncheckedTaps) {
    NND_ASSIGN(const Bytes weights, c.filter.weights.Compute(target));
    c.filter.weights = DerivedConstant(weights);
  }
  if (!HasConvolutionKernel(c, site.input(0), site.output(), target.isa)) return false;
  EmitOnImages(site, {.detail = std::move(c)}, geometry, nchw, repeats);
  return true;
}

Result<bool> LowerConvolution(const Site& site) {
  const Result<ConvolutionParams> params = ParseConvolution(site.op);
  if (!params.ok() || !HasFixedWeights(site, site.op.has_input(2))) return false;
  Convolution c{.input = params->input,
                .output = params->output,
                .window = params->window,
                .transposed = site.node.type == OpType::kTransposeConv2d,
                .groups = params->groups,
                .filter = Filter(site.input(1)),
                .clamp = FloatRange(params->activation)};
  if (site.node.type == OpType::kDepthwiseConv2d) NND_TRY(TransposeFilter(site, c));
  NND_ASSIGN(const Geometry geometry, FindGeometry(site, GeometryRule<ParseConvolution>));
  return EmitConvolution(site, std::move(c), geometry, site.op.has_input(2));
}

/// CONV_ND and TRANSPOSE_CONV_ND over one or two axes.
Result<ConvolutionParams> ParsePlanarConvolution(const OpContext& op) {
  NND_ASSIGN(const WindowNdParams params, ParseWindowNd(op));
  const auto crops = [](const SpatialAxis& axis) { return axis.pad_begin < 0; };
  if (params.axes.size() > 2 || std::ranges::any_of(params.axes, crops)) {
    return Unsupported("it is not a plain convolution of images");
  }
  const auto image = [](const Shape& shape) {
    return ImageDims{shape[0], shape.rank() == 4 ? shape[2] : 1, shape.back(), shape[1], true};
  };
  const auto window = [&](const SpatialAxis& axis) {
    const int64_t after =
        (axis.windows - 1) * axis.stride + axis.span() - axis.pad_begin - axis.extent;
    return WindowAxis{axis.kernel, axis.stride, axis.dilation, axis.pad_begin,
                      op.type() == OpType::kTransposeConvNd ? after : std::max<int64_t>(after, 0)};
  };
  return ConvolutionParams{
      .input = image(op.input(0).shape),
      .output = image(op.output(0).shape),
      .window = {params.axes.size() == 2 ? window(params.axes[0]) : WindowAxis(),
                 window(params.axes.back())},
      .groups = params.groups};
}

Result<bool> LowerConvolutionNd(const Site& site) {
  const Result<ConvolutionParams> params = ParsePlanarConvolution(site.op);
  if (!params.ok() || !IsFloat32(site.input(0)) || !HasFixedWeights(site, site.op.has_input(2))) {
    return false;
  }
  const bool transposed = site.node.type == OpType::kTransposeConvNd;
  Convolution c{.input = params->input,
                .output = params->output,
                .window = params->window,
                .transposed = transposed,
                .groups = params->groups,
                .filter = Filter(site.input(1))};
  // Both filters are [group, channel, channel, tap]; a transposed one has its inputs first.
  const Dims box{c.groups, c.group_outputs(), c.taps(), c.group_inputs()};
  const AxisSizes from{box.elements(1, 4), transposed ? box[2] : box[2] * box[3], 1,
                       transposed ? box[2] * box[1] : box[2]};
  NND_TRY(ReorderFilter(site, c, BoxRegion(box, from, DenseStrides(box))));
  NND_ASSIGN(const Geometry geometry, FindGeometry(site, GeometryRule<ParsePlanarConvolution>));
  return EmitConvolution(site, std::move(c), geometry, site.op.has_input(2));
}

/// The filter is [`units`, `depth`] or, if `units_last`, the reverse.
Result<bool> EmitProduct(const Site& site, int64_t depth, int64_t units, bool units_last,
                         bool has_bias, Range<float> clamp = kUnbounded) {
  const Size rows = site.input(0).dims().elements() / depth;
  if (!HasFixedWeights(site, has_bias) || rows > kMaxDim) return false;
  const Geometry geometry{{1, 1, rows, depth}, {1, 1, rows, units}};
  Convolution c{.filter = Filter(site.input(1)), .clamp = clamp};
  SetGeometry(c, geometry);
  if (units_last) NND_TRY(TransposeFilter(site, c));
  return EmitConvolution(site, std::move(c), geometry, has_bias);
}

Result<bool> LowerFullyConnected(const Site& site) {
  const Result<FullyConnectedParams> params = ParseFullyConnected(site.op);
  if (!params.ok()) return false;
  return EmitProduct(site, params->depth, params->units, false, site.op.has_input(2),
                     FloatRange(params->activation));
}

Result<bool> LowerMatMul(const Site& site) {
  const Result<MatMulParams> params = ParseMatMul(site.op);
  if (!params.ok() || !site.constant(1) || params->transpose_a ||
      params->b_batches.elements() != 1 || !site.input(1).quantization.channel_scales.empty()) {
    return false;
  }
  return EmitProduct(site, params->depth, params->columns, !params->transpose_b, false);
}

constexpr Lowering kConvolutionLowerings[] = {
    {OpType::kConv2d, LowerConvolution},
    {OpType::kDepthwiseConv2d, LowerConvolution},
    {OpType::kGroupedConv2d, LowerConvolution},
    {OpType::kTransposeConv2d, LowerConvolution},
    {OpType::kConvNd, LowerConvolutionNd},
    {OpType::kTransposeConvNd, LowerConvolutionNd},
    {OpType::kFullyConnected, LowerFullyConnected},
    {OpType::kBatchMatmul, LowerMatMul},
    {OpType::kMatMul, LowerMatMul},
};

}  // namespace

std::span<const Lowering> ConvolutionLowerings() { return kConvolutionLowerings; }

}  // namespace nnd::tuned
