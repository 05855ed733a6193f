#include "core/ops/convolution.h"

#include "core/ops/levels.h"
#include "core/ops/op_table.h"
#include "core/ops/weights.h"

namespace nnd {
namespace {

using enum OperandType;

/// Where the parameters are. After the bias come the padding, two strides, a depth multiplier or a
/// number of groups in some operations, the activation, the layout and two dilations.
struct Positions {
  bool implicit = false;
  size_t padding = 3;
  size_t activation = 0;

  size_t multiplier_or_groups() const { return activation - 1; }
  size_t layout() const { return activation + 1; }
  size_t dilation() const { return activation + 2; }
};

Positions Locate(const OpContext& op) {
  const size_t count = op.inputs().size();
  if (op.type() == OpType::kTransposeConv2d) {
    return count == 9 ? Positions{true, 4, 7} : Positions{false, 3, 9};
  }
  const size_t activation = op.type() == OpType::kConv2d ? 6 : 7;
  // The two forms can have as many inputs; then only the implicit one has its layout here.
  const bool implicit = count < activation + 4 || op.input(activation + 1).type() == kBool;
  return {implicit, 3, implicit ? activation : activation + 3};
}

Status ExpectCounts(const OpContext& op, const Positions& at) {
  const size_t least = at.activation + 1;
  switch (op.type()) {
    case OpType::kTransposeConv2d: return op.ExpectCounts({9, 11}, 1);
    case OpType::kGroupedConv2d: return op.ExpectCounts({least + 1, least + 3}, 1);
    default: return op.ExpectCounts({least, least + 1, least + 3}, 1);
  }
}

Result<FeatureLevel> ValidateConvolution(const OpContext& op) {
  const Positions at = Locate(op);
  NND_TRY(ExpectCounts(op, at));
  NND_ASSIGN(const FeatureLevel for_types,
             ValidateWeightedTypes(op, op.type() == OpType::kDepthwiseConv2d ? 3 : 0));
  NND_TRY(op.ExpectRank(0, 4));
  NND_TRY(op.ExpectRank(1, 4));
  if (at.padding == 4) NND_TRY(op.ExpectInput(3, kIndexTensors));
  NND_TRY(ExpectInputRange(op, at.padding, at.activation, kInt32));
  NND_TRY(op.ExpectInputs({kBool, kInt32, kInt32}, at.layout()));
  LevelNeeded needed(for_types);
  needed.RaiseUnlessDefault(op, at.layout(), 0, FeatureLevel::k3);
  needed.RaiseUnlessDefault(op, at.dilation(), 1, FeatureLevel::k3);
  needed.RaiseUnlessDefault(op, at.dilation() + 1, 1, FeatureLevel::k3);
  needed.ExtendIf(op.type() == OpType::kGroupedConv2d && op.inputs().size() > at.dilation());
  return needed.level();
}

/// Sets the groups and returns the number of output channels.
Result<int64_t> ParseChannels(const OpContext& op, const Positions& at, ConvolutionParams& params) {
  const Shape& filter = op.input(1).shape;
  const int64_t channels = params.input.channels;
  if (op.type() == OpType::kDepthwiseConv2d) {
    NND_ASSIGN(const int64_t multiplier, op.IntInRange(at.multiplier_or_groups(), 1, kMaxDim));
    NND_TRY(op.ExpectShape(1, {1, filter[1], filter[2], channels * multiplier}));
    params.groups = channels;
    return filter[3];
  }
  if (op.type() == OpType::kGroupedConv2d) {
    NND_ASSIGN(params.groups, op.IntInRange(at.multiplier_or_groups(), 1, kMaxDim));
    if (channels % params.groups != 0 || filter[0] % params.groups != 0) {
      return BadData("input {} is {} groups, which does not divide {} and {} channels",
                     at.multiplier_or_groups(), params.groups, channels, filter[0]);
    }
  }
  NND_TRY(op.ExpectShape(1, {filter[0], filter[1], filter[2], channels / params.groups}));
  return filter[0];
}

/// The size along one axis before the padding is cut off.
int64_t FullTransposedSize(int64_t input_size, const WindowAxis& axis) {
  return (input_size - 1) * axis.stride + axis.size;
}

Result<ImageDims> ParseTransposedOutput(const OpContext& op, const Positions& at,
                                        const ImageDims& input, Window& window) {
  ImageDims output = input;
  if (at.implicit) {
    NND_TRY(op.ExpectShape(3, {4}));
    NND_ASSIGN(const std::vector<int64_t> dims, op.Ints(3));
    output.height = dims[input.nchw ? 2 : 1];
    output.width = dims[input.nchw ? 3 : 2];
    if (std::min(output.height, output.width) < 1 ||
        std::max(output.height, output.width) > kMaxDim) {
      return BadData("input 3 asks for {} by {} pixels, expected 1 to {}", output.height,
                     output.width, kMaxDim);
    }
  }
  NND_TRY(ParsePaddingAndStrides(op, at.padding, at.implicit, output, window));
  const int64_t height = FullTransposedSize(input.height, window.y) - window.y.pad_before;
  const int64_t width = FullTransposedSize(input.width, window.x) - window.x.pad_before;
  if (at.implicit) {
    window.y.pad_after = height - output.height;
    window.x.pad_after = width - output.width;
  }
  output.height = height - window.y.pad_after;
  output.width = width - window.x.pad_after;
  if (output.height < 1 || output.width < 1) {
    return BadData("the padding in inputs 3 to 6 leaves {} by {} pixels, expected at least 1",
                   output.height, output.width);
  }
  return output;
}

Status InferConvolution(const OpContext& op) {
  NND_ASSIGN(const ConvolutionParams params, ParseConvolution(op));
  return op.SetOutputShape(0, params.output.shape());
}

double CostConvolution(const OpContext& op) {
  const Shape& filter = op.input(1).shape;
  const Tensor& walked = op.type() == OpType::kTransposeConv2d ? op.input(0) : op.output(0);
  if (!walked.shape.known() || filter.rank() != 4) return 1;
  const bool channels_last =
      op.type() == OpType::kDepthwiseConv2d || op.type() == OpType::kTransposeConv2d;
  const int64_t per_element = channels_last ? filter.elements(0, 3) : filter.elements(1, 4);
  return static_cast<double>(walked.elements()) * static_cast<double>(per_element);
}

constexpr OpSpec Convolution(OpType type, std::string_view name, FeatureLevel level) {
  return {.type = type,
          .name = name,
          .level = level,
          .types = kFloatTensors | kQuantizedActivations,
          .validate = ValidateConvolution,
          .infer_shapes = InferConvolution,
          .cost = CostConvolution,
          .accepts_omitted = true,
          .accepts_zero_sized = true};
}

constexpr OpSpec kConvolutionOps[] = {
    Convolution(OpType::kConv2d, "CONV_2D", FeatureLevel::k1),
    Convolution(OpType::kDepthwiseConv2d, "DEPTHWISE_CONV_2D", FeatureLevel::k1),
    Convolution(OpType::kGroupedConv2d, "GROUPED_CONV_2D", FeatureLevel::k3),
    Convolution(OpType::kTransposeConv2d, "TRANSPOSE_CONV_2D", FeatureLevel::k3),
};

}  // namespace

Result<ConvolutionParams> ParseConvolution(const OpContext& op) {
  const Positions at = Locate(op);
  NND_TRY(RequireInputs(op, {0, 1}));
  NND_TRY(op.ExpectRank(1, 4));
  const Shape& filter = op.input(1).shape;
  if (filter.elements() == 0) {
    return BadData("input 1 has shape {}, but may not be empty", ToString(filter));
  }
  ConvolutionParams params{.window = {.y = {.size = filter[1]}, .x = {.size = filter[2]}}};
  NND_ASSIGN(params.input, ParseImage(op, 0, at.layout()));
  NND_ASSIGN(params.activation, ParseActivation(op, at.activation));
  if (at.dilation() < op.inputs().size()) {
    NND_ASSIGN(params.window.x.dilation, op.IntInRange(at.dilation(), 1, kMaxDim));
    NND_ASSIGN(params.window.y.dilation, op.IntInRange(at.dilation() + 1, 1, kMaxDim));
  }
  if (op.type() == OpType::kTransposeConv2d) {
    NND_ASSIGN(params.output, ParseTransposedOutput(op, at, params.input, params.window));
  } else {
    NND_TRY(ParsePaddingAndStrides(op, at.padding, at.implicit, params.input, params.window));
    NND_ASSIGN(params.output, SlideWindow(params.input, params.window));
  }
  NND_ASSIGN(params.output.channels, ParseChannels(op, at, params));
  NND_TRY(CheckBias(op, params.output.channels));
  return params;
}

std::span<const OpSpec> ConvolutionOps() { return kConvolutionOps; }

}  // namespace nnd
