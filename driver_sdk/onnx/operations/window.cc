// Convolutions and pools.
#include <algorithm>

#include "core/ops/convolution.h"
#include "core/ops/pooling.h"
#include "core/ops/window_nd.h"
#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

/// Stands for a spatial size that is not known.
constexpr int64_t kSampleSize = 4096;

/// Parses an operation as it would be if input 0 took its unknown dimensions from `sample`.
template <typename Params>
Result<Params> ParseSample(const OpWriter& op, Result<Params> (*parse)(const OpContext&),
                           const Shape& sample) {
  std::vector<Tensor> inputs(op.inputs().begin(), op.inputs().end());
  Longs dims(sample.begin(), sample.end());
  for (size_t axis = 0; axis < inputs[0].rank(); ++axis) {
    if (inputs[0].shape[axis] != kUnknownDim) dims[axis] = inputs[0].shape[axis];
  }
  NND_ASSIGN(inputs[0].shape, Shape::Checked(dims));
  for (const Tensor& input : inputs) {
    if (!input.omitted && !input.shape.known()) return op.RequireSized();
  }
  return parse({op.type(), inputs, op.outputs()});
}

/// The attributes that say where windows lie, as lists with an entry for each spatial axis.
struct WindowLists {
  Longs kernel;
  Longs strides;
  Longs dilations;
  Longs begins;
  Longs ends;
  /// Replaces the pads, if they depend on sizes that are not known.
  std::string_view auto_pad;

  void Add(int64_t size, int64_t stride, int64_t dilation, int64_t begin, int64_t end) {
    kernel.push_back(size);
    strides.push_back(stride);
    dilations.push_back(dilation);
    begins.push_back(begin);
    ends.push_back(end);
  }

  static WindowLists Of(const Window& window) {
    WindowLists lists;
    for (const WindowAxis& axis : {window.y, window.x}) {
      lists.Add(axis.size, axis.stride, axis.dilation, axis.pad_before, axis.pad_after);
    }
    return lists;
  }

  /// Says that the padding is "same" for any size.
  Status PadAutomatically(const OpWriter& op, std::string_view mode) {
    // With strides of 1, the pads are equal for all sizes.
    if (std::ranges::max(strides) == 1) return {};
    if (std::ranges::max(dilations) > 1) return op.RequireSized();
    auto_pad = mode;
    return {};
  }

  /// A transposed convolution cannot cut off less than nothing, but it can add to its output.
  Result<Attributes> ForTransposed() {
    Longs extra;
    for (size_t axis = 0; axis < ends.size(); ++axis) {
      extra.push_back(std::max<int64_t>(-ends[axis], 0));
      ends[axis] += extra.back();
      if (extra.back() >= strides[axis]) {
        return Unsupported("ONNX adds less than a stride to a transposed convolution's output");
      }
    }
    Attributes all = attributes();
    all.emplace_back("output_padding", extra);
    return all;
  }

  Attributes attributes() const {
    Attributes all{{"kernel_shape", kernel}, {"strides", strides}};
    if (std::ranges::max(dilations) > 1) all.emplace_back("dilations", dilations);
    Longs pads = begins;
    pads.insert(pads.end(), ends.begin(), ends.end());
    all.push_back(auto_pad.empty() ? NodeAttribute("pads", pads)
                                   : NodeAttribute("auto_pad", auto_pad));
    return all;
  }
};

/// What to put for the unknown dimensions of an image whose layout is input `layout_index`.
Result<Shape> SampleImage(const OpWriter& op, size_t layout_index, int64_t channels) {
  NND_ASSIGN(const bool nchw, op.has_input(layout_index) ? op.Bool(layout_index) : false);
  NND_TRY(op.ExpectRank(0, 4));
  return ImageDims{1, kSampleSize, kSampleSize, channels, nchw}.shape();
}

bool HasKnownPixels(const OpWriter& op, bool nchw) {
  const Shape& shape = op.input(0).shape;
  return shape.has_rank() && shape[2] != kUnknownDim && shape[nchw ? 3 : 1] != kUnknownDim;
}

/// Where a convolution's activation is: the last INT32 before the BOOL of its layout, if any.
size_t FindActivation(const OpWriter& op) {
  size_t index = 3;
  while (index + 1 < op.inputs().size() && op.input(index + 1).type() != OperandType::kBool)
    ++index;
  return index;
}

Result<int64_t> InputChannels(const OpWriter& op, size_t activation) {
  if (!op.has_input(1) || !op.input(1).shape.known()) return op.RequireSized();
  NND_TRY(op.ExpectRank(1, 4));
  const int64_t depth = op.input(1).shape[3];
  if (op.type() == kConv2d || op.type() == kTransposeConv2d) return depth;
  NND_ASSIGN(const int64_t count, op.IntInRange(activation - 1, 1, kMaxDim));
  return op.type() == kDepthwiseConv2d ? depth / count : std::min(depth * count, kMaxDim);
}

Status WriteConvolution(const OpWriter& op, Draft& draft) {
  const size_t activation = FindActivation(op);
  NND_ASSIGN(const int64_t channels, InputChannels(op, activation));
  NND_ASSIGN(const Shape sample, SampleImage(op, activation + 1, channels));
  NND_ASSIGN(const ConvolutionParams params, ParseSample(op, ParseConvolution, sample));
  WindowLists lists = WindowLists::Of(params.window);
  const bool implicit = activation < 9;
  if (implicit && !HasKnownPixels(op, params.input.nchw)) {
    if (op.type() == kTransposeConv2d) return op.RequireSized();
    NND_ASSIGN(const int64_t scheme, op.Int(3));
    if (static_cast<PaddingScheme>(scheme) == PaddingScheme::kSame) {
      NND_TRY(lists.PadAutomatically(op, "SAME_UPPER"));
    }
  }
  const Layout layout = ImageLayout(params.input.nchw);
  const bool depth_first = op.type() == kDepthwiseConv2d || op.type() == kTransposeConv2d;
  const std::vector<Value> inputs{op.Real(0, layout),
                                  op.Factor(1, depth_first ? Longs{3, 0, 1, 2} : kToChannelsFirst),
                                  op.Bias()};
  NND_ASSIGN(Attributes attributes,
             op.type() == kTransposeConv2d ? lists.ForTransposed() : lists.attributes());
  attributes.emplace_back("group", params.groups);
  op.scope().Refine(op.operation().outputs[0], ImageDims{kUnknownDim, kUnknownDim, kUnknownDim,
                                                         params.output.channels, params.input.nchw}
                                                   .shape());
  return op.Set(
      draft.Emit(op.type() == kTransposeConv2d ? "ConvTranspose" : "Conv", inputs, attributes),
      layout, params.activation);
}

Status WritePool(const OpWriter& op, Draft& draft) {
  const bool implicit = op.inputs().size() < 10;
  NND_ASSIGN(const Shape sample, SampleImage(op, implicit ? 7 : 10, 1));
  NND_ASSIGN(const PoolingParams params, ParseSample(op, ParsePooling, sample));
  WindowLists lists = WindowLists::Of(params.window);
  const bool known = HasKnownPixels(op, params.input.nchw);
  if (implicit && !known) {
    NND_ASSIGN(const int64_t scheme, op.Int(1));
    if (static_cast<PaddingScheme>(scheme) == PaddingScheme::kSame) {
      // Runtimes shift a window that is narrower than its stride, as if padding could be negative.
      if (lists.kernel[0] < lists.strides[0] || lists.kernel[1] < lists.strides[1])
        return op.RequireSized();
      NND_TRY(lists.PadAutomatically(op, "SAME_UPPER"));
    }
  }
  const bool global = known && lists.kernel == Longs{params.input.height, params.input.width} &&
                      lists.begins == Longs(2) && lists.ends == Longs(2);
  const auto average = [&](Value x) {
    return global ? draft.Emit("GlobalAveragePool", {x})
                  : draft.Emit("AveragePool", {x}, lists.attributes());
  };
  const Layout layout = ImageLayout(params.input.nchw);
  Value y;
  if (op.type() == kMaxPool2d) {
    y = draft.Emit("MaxPool", {op.Real(0, layout)}, lists.attributes());
  } else if (op.type() == kAveragePool2d) {
    y = average(op.Real(0, layout));
  } else {
    const Value x = op.Wide(0, layout);
    y = draft.Emit("Sqrt", {average(draft.Emit("Mul", {x, x}))});
  }
  op.scope().Refine(op.operation().outputs[0], Shape::UnknownDims(4));
  return op.Set(y, layout, params.activation);
}

/// Of CONV_ND, TRANSPOSE_CONV_ND or POOL_ND.
Result<WindowLists> ParseListsNd(const OpWriter& op, WindowNdParams& params) {
  NND_ASSIGN(const size_t rank, op.Rank());
  NND_TRY(op.ExpectRank(0, 3, kMaxRank));
  const Shape& shape = op.input(0).shape;
  Longs sample(rank, kSampleSize);
  sample[0] = sample[1] = 1;
  if (op.type() != kPoolNd) {
    if (!op.has_input(1) || !op.input(1).shape.known()) return op.RequireSized();
    NND_TRY(op.ExpectRank(1, rank));
    NND_ASSIGN(const int64_t groups, op.IntInRange(7, 1, kMaxDim));
    const Shape& weights = op.input(1).shape;
    sample[1] = op.type() == kConvNd ? std::min(weights[1] * groups, kMaxDim) : weights[0];
  }
  NND_ASSIGN(params, ParseSample(op, ParseWindowNd, Shape(sample)));
  const bool known = Shape(shape.dims().subspan(2)).known();
  WindowLists lists;
  for (SpatialAxis& axis : params.axes) {
    if (op.type() == kTransposeConvNd) {
      axis.pad_end = (axis.windows - 1) * axis.stride + axis.span() - axis.pad_begin - axis.extent;
    }
    lists.Add(axis.kernel, axis.stride, axis.dilation, axis.pad_begin, axis.pad_end);
  }
  NND_ASSIGN(const int64_t padding, op.Int(6));
  if (op.type() == kTransposeConvNd) {
    if (!known && op.has_input(9)) return op.RequireSized();
  } else if (!known && static_cast<WindowPadding>(padding) != WindowPadding::kExplicit) {
    if (op.type() == kPoolNd) return op.RequireSized();
    const bool upper = static_cast<WindowPadding>(padding) == WindowPadding::kSameUpper;
    NND_TRY(lists.PadAutomatically(op, upper ? "SAME_UPPER" : "SAME_LOWER"));
  }
  op.scope().Refine(op.operation().outputs[0], Shape::UnknownDims(rank));
  return lists;
}

Status WriteConvolutionNd(const OpWriter& op, Draft& draft) {
  if (op.input(0).type() == OperandType::kTensorInt32)
    return Unsupported("ONNX has no convolution of int32");
  WindowNdParams params;
  NND_ASSIGN(WindowLists lists, ParseListsNd(op, params));
  const bool plain = op.type() == kConvNd;
  NND_ASSIGN(Attributes attributes, plain ? lists.attributes() : lists.ForTransposed());
  attributes.emplace_back("group", params.groups);
  return op.Set(draft.Emit(plain ? "Conv" : "ConvTranspose", {op.Real(0), op.Real(1), op.Real(2)},
                           attributes));
}

Status WritePoolNd(const OpWriter& op, Draft& draft) {
  WindowNdParams params;
  NND_ASSIGN(const WindowLists lists, ParseListsNd(op, params));
  NND_ASSIGN(const int64_t padding, op.Int(6));
  NND_ASSIGN(bool ceil_mode, op.Bool(2));
  ceil_mode &= static_cast<WindowPadding>(padding) == WindowPadding::kExplicit;
  Attributes attributes = lists.attributes();
  if (ceil_mode) attributes.emplace_back("ceil_mode", 1);
  const Value x = op.Real(0);
  if (params.kind == PoolKind::kMax || params.kind == PoolKind::kMaxColumnMajor) {
    if (op.outputs().size() == 1) return op.Set(draft.Emit("MaxPool", {x}, attributes));
    attributes.emplace_back("storage_order", params.kind == PoolKind::kMaxColumnMajor);
    const std::vector<Value> best =
        draft.EmitAll({x.type, Element::kInt64}, "MaxPool", {x}, attributes);
    NND_TRY(op.Set(best[0]));
    return op.Set(best[1], 1);
  }
  if (params.kind != PoolKind::kAverage && ceil_mode) {
    return Unsupported("runtimes disagree on the size of a window that overhangs the padding");
  }
  attributes.emplace_back("count_include_pad", params.kind != PoolKind::kAverage);
  const Value y = draft.Emit("AveragePool", {x}, attributes);
  if (params.kind != PoolKind::kSum) return op.Set(y);
  double taps = 1;
  for (const int64_t size : lists.kernel) taps *= static_cast<double>(size);
  return op.Set(draft.With("Mul", y, taps));
}

constexpr Writer kWindowWriters[] = {
    {kConv2d, WriteConvolution},
    {kDepthwiseConv2d, WriteConvolution},
    {kGroupedConv2d, WriteConvolution},
    {kTransposeConv2d, WriteConvolution},
    {kAveragePool2d, WritePool},
    {kL2Pool2d, WritePool},
    {kMaxPool2d, WritePool},
    {kConvNd, WriteConvolutionNd},
    {kTransposeConvNd, WriteConvolutionNd},
    {kPoolNd, WritePoolNd},
};

}  // namespace

std::span<const Writer> WindowWriters() { return kWindowWriters; }

}  // namespace nnd::onnx_writer
