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
Status Untranspose(const Site& site, Convolution& c) {
  Window window = c.window;
  for (WindowAxis* axis : {&window.y, &window.x}) {
    axis->pad_before = axis->extent() - 1 - axis->pad_before;
    axis->pad_after = axis->extent() - 1 - axis->pad_after;
    if (axis->stride != 1 || axis->pad_before < 0 || axis->pad_after < 0) return {};
  }
  c.window = window;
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

/// `c` lacks only its bias and the shape of its filter.
Result<bool> EmitConvolution(const Site& site, Convolution c, bool has_bias) {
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
  if (c.transposed) NND_TRY(Untranspose(site, c));
  if (!IsFloat32(c.filter) && c.group_inputs() == 1 && c.taps() > kMaxUncheckedTaps) {
    NND_ASSIGN(Bytes weights, c.filter.weights.Compute(target));
    c.filter.weights = DerivedConstant(std::move(weights));
  }
  if (!HasConvolutionKernel(c, site.input(0), site.output(), target.isa)) return false;
  EmitOnImages(site, {.detail = c}, c.input, c.output, nchw);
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
  return EmitConvolution(site, std::move(c), site.op.has_input(2));
}

/// CONV_ND and TRANSPOSE_CONV_ND over one or two axes.
Result<bool> LowerConvolutionNd(const Site& site) {
  const Result<WindowNdParams> params = ParseWindowNd(site.op);
  if (!params.ok() || params->axes.size() > 2 || !IsFloat32(site.input(0)) ||
      !HasFixedWeights(site, site.op.has_input(2))) {
    return false;
  }
  const auto image = [](const Shape& shape) {
    return ImageDims{shape[0], shape.rank() == 4 ? shape[2] : 1, shape.back(), shape[1], true};
  };
  const bool transposed = site.node.type == OpType::kTransposeConvNd;
  const auto window = [&](const SpatialAxis& axis) {
    const int64_t after =
        (axis.windows - 1) * axis.stride + axis.span() - axis.pad_begin - axis.extent;
    return WindowAxis{axis.kernel, axis.stride, axis.dilation, axis.pad_begin,
                      transposed ? after : std::max<int64_t>(after, 0)};
  };
  Convolution c{.input = image(site.input(0).shape),
                .output = image(site.output().shape),
                .window = {params->axes.size() == 2 ? window(params->axes[0]) : WindowAxis(),
                           window(params->axes.back())},
                .transposed = transposed,
                .groups = params->groups,
                .filter = Filter(site.input(1))};
  if (c.window.y.pad_before < 0 || c.window.x.pad_before < 0) return false;
  // Both filters are [group, channel, channel, tap]; a transposed one has its inputs first.
  const Shape box{c.groups, c.group_outputs(), c.taps(), c.group_inputs()};
  const AxisStrides from{box.elements(1, 4), transposed ? box[2] : box[2] * box[3], 1,
                         transposed ? box[2] * box[1] : box[2]};
  NND_TRY(ReorderFilter(site, c, BoxRegion(box, from, DenseStrides(box))));
  return EmitConvolution(site, std::move(c), site.op.has_input(2));
}

Convolution Product(const Site& site, int64_t depth, int64_t units) {
  const int64_t rows = site.input(0).shape.elements() / depth;
  return {
      .input = {1, 1, rows, depth}, .output = {1, 1, rows, units}, .filter = Filter(site.input(1))};
}

Result<bool> LowerFullyConnected(const Site& site) {
  const Result<FullyConnectedParams> params = ParseFullyConnected(site.op);
  if (!params.ok() || !HasFixedWeights(site, site.op.has_input(2)) || params->rows > kMaxDim) {
    return false;
  }
  Convolution c = Product(site, params->depth, params->units);
  c.clamp = FloatRange(params->activation);
  return EmitConvolution(site, std::move(c), site.op.has_input(2));
}

Result<bool> LowerMatMul(const Site& site) {
  const Result<MatMulParams> params = ParseMatMul(site.op);
  if (!params.ok() || !HasFixedWeights(site, false) || params->transpose_a ||
      params->b_batches.elements() != 1 || params->rows * params->batches.elements() > kMaxDim ||
      !site.input(1).quantization.channel_scales.empty()) {
    return false;
  }
  Convolution c = Product(site, params->depth, params->columns);
  if (!params->transpose_b) NND_TRY(TransposeFilter(site, c));
  return EmitConvolution(site, std::move(c), false);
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
