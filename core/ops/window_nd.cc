#include "core/ops/window_nd.h"

#include <algorithm>

#include "core/ops/op_table.h"

namespace nnd {
namespace {

using enum OperandType;

enum WindowNdInput : size_t {
  kStrides = 3,
  kDilations,
  kPads,
  kPadding,
  kGroups,
  kExtra,
  kOutputShape
};

Result<std::vector<int64_t>> ReadSizes(const OpContext& op, size_t index, size_t count,
                                       int64_t min) {
  NND_ASSIGN(std::vector<int64_t> values, op.Ints(index));
  if (values.size() != count) {
    return BadData("input {} has {} entries, expected {}", index, values.size(), count);
  }
  for (const int64_t value : values) {
    if (value < min || value > kMaxDim) {
      return BadData("input {} holds {}, expected {} to {}", index, value, min, kMaxDim);
    }
  }
  return values;
}

Result<std::vector<SpatialAxis>> ReadAxes(const OpContext& op, std::span<const int64_t> kernel) {
  const size_t count = kernel.size();
  NND_ASSIGN(const auto strides, ReadSizes(op, kStrides, count, 1));
  NND_ASSIGN(const auto dilations, ReadSizes(op, kDilations, count, 1));
  NND_ASSIGN(const auto pads, ReadSizes(op, kPads, 2 * count, 0));
  std::vector<SpatialAxis> axes;
  for (size_t i = 0; i < count; ++i) {
    const int64_t size = op.input(0).shape[i + 2];
    axes.push_back({size, size, kernel[i], strides[i], dilations[i], pads[i], pads[count + i]});
    if (size == 0 || kernel[i] == 0 || axes.back().span() > kMaxDim) {
      return BadData("input 0 has size {} and a window of {} on axis {}, expected 1 to {}", size,
                     axes.back().span(), i + 2, kMaxDim);
    }
  }
  return axes;
}

void SplitPadding(int64_t total, WindowPadding padding, SpatialAxis& axis) {
  axis.pad_begin = padding == WindowPadding::kSameUpper ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.pad_begin;
}

Status CountWindows(WindowPadding padding, bool ceil_mode, SpatialAxis& axis) {
  if (padding != WindowPadding::kExplicit) {
    axis.windows = (axis.extent + axis.stride - 1) / axis.stride;
    const int64_t covered = (axis.windows - 1) * axis.stride + axis.span();
    SplitPadding(std::max<int64_t>(covered - axis.extent, 0), padding, axis);
    return {};
  }
  const int64_t padded = axis.extent + axis.pad_begin + axis.pad_end;
  const int64_t slack = padded - axis.span() + (ceil_mode ? axis.stride - 1 : 0);
  if (slack < 0)
    return BadData("input 0 has a padded size of {}, expected at least the window's {}", padded,
                   axis.span());
  axis.windows = slack / axis.stride + 1;
  if (ceil_mode && (axis.windows - 1) * axis.stride >= axis.extent + axis.pad_begin) --axis.windows;
  return {};
}

Status SizeTransposedAxes(const OpContext& op, WindowPadding padding,
                          std::vector<SpatialAxis>& axes) {
  NND_ASSIGN(const auto extra, ReadSizes(op, kExtra, axes.size(), 0));
  std::vector<int64_t> wanted;
  if (op.has_input(kOutputShape)) {
    NND_ASSIGN(wanted, ReadSizes(op, kOutputShape, axes.size(), 1));
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    SpatialAxis& axis = axes[i];
    const int64_t full = (axis.windows - 1) * axis.stride + axis.span() + extra[i];
    if (wanted.empty() && padding == WindowPadding::kExplicit) {
      axis.extent = full - axis.pad_begin - axis.pad_end;
    } else {
      axis.extent = wanted.empty() ? axis.windows * axis.stride : wanted[i];
      SplitPadding(std::max<int64_t>(full - axis.extent, 0), padding, axis);
    }
    if (axis.extent < 1) return BadData("the padding in input 5 leaves nothing of axis {}", i + 2);
  }
  return {};
}

/// Returns the number of output channels.
Result<int64_t> CheckChannels(const OpContext& op, int64_t groups) {
  const Shape& weights = op.input(1).shape;
  const bool transposed = op.type() == OpType::kTransposeConvNd;
  const int64_t expected = transposed ? weights[0] : weights[1] * groups;
  if (op.input(0).shape[1] != expected || weights[0] % groups != 0 || weights.elements() == 0) {
    return BadData("input 1 of shape {} in {} groups does not fit input 0 of shape {}",
                   ToString(weights), groups, ToString(op.input(0).shape));
  }
  const int64_t channels = transposed ? weights[1] * groups : weights[0];
  NND_TRY(op.ExpectShape(2, {channels}));
  return channels;
}

Result<FeatureLevel> ValidateWindowNd(const OpContext& op) {
  if (op.type() == OpType::kPoolNd) {
    NND_TRY(op.ExpectCounts({8}, op.outputs().size() == 2 ? 2 : 1));
    NND_TRY(op.ExpectInputs({kAnyFloatTensors, kIndexTensors, kBool}));
    if (op.outputs().size() == 2) NND_TRY(op.ExpectOutput(1, kTensorInt64));
  } else {
    const bool plain = op.type() == OpType::kConvNd;
    NND_TRY(op.ExpectCounts({plain ? 8U : 10U}, 1));
    const OperandType type = op.input(0).type();
    NND_TRY(
        op.ExpectInputs({plain ? kAnyFloatTensors | kTensorInt32 : kAnyFloatTensors, type, type}));
  }
  NND_TRY(op.ExpectInputs(
      {kIndexTensors, kIndexTensors, kIndexTensors, kInt32, kInt32, kIndexTensors, kIndexTensors},
      kStrides));
  NND_TRY(op.ExpectRank(0, 3, kMaxRank));
  NND_TRY(op.ExpectOutputLikeInput());
  return FeatureLevel::kExtended;
}

Status InferWindowNd(const OpContext& op) {
  NND_ASSIGN(const WindowNdParams params, ParseWindowNd(op));
  for (size_t index = 0; index < op.outputs().size(); ++index) {
    NND_TRY(op.SetOutputShape(index, params.output_dims));
  }
  return {};
}

double ConvolutionCost(const OpContext& op) {
  const Tensor& windows = op.type() == OpType::kConvNd ? op.output(0) : op.input(0);
  const Shape& weights = op.input(1).shape;
  return static_cast<double>(windows.elements()) *
         static_cast<double>(weights.elements(1, weights.rank()));
}

constexpr OpSpec WindowNd(OpType type, std::string_view name, double (*cost)(const OpContext&)) {
  return {.type = type,
          .name = name,
          .level = FeatureLevel::kExtended,
          .types = type == OpType::kConvNd ? kAnyFloatTensors | kTensorInt32 : kAnyFloatTensors,
          .validate = ValidateWindowNd,
          .infer_shapes = InferWindowNd,
          .cost = cost,
          .accepts_omitted = true,
          .accepts_zero_sized = true};
}

constexpr OpSpec kWindowNdOps[] = {
    WindowNd(OpType::kConvNd, "CONV_ND", ConvolutionCost),
    WindowNd(OpType::kTransposeConvNd, "TRANSPOSE_CONV_ND", ConvolutionCost),
    WindowNd(OpType::kPoolNd, "POOL_ND", nullptr),
};

}  // namespace

Result<WindowNdParams> ParseWindowNd(const OpContext& op) {
  if (!op.has_input(0) || !op.has_input(1)) return BadData("inputs 0 and 1 may not be omitted");
  NND_TRY(op.ExpectRank(0, 3, kMaxRank));
  const Shape& x = op.input(0).shape;
  NND_ASSIGN(const int64_t code, op.IntInRange(kPadding, 0, 2));
  const auto padding = static_cast<WindowPadding>(code);
  WindowNdParams params{.output_dims = {x[0], x[1]}};
  bool ceil_mode = false;
  if (op.type() == OpType::kPoolNd) {
    NND_ASSIGN(const auto kernel, ReadSizes(op, 1, x.rank() - 2, 1));
    NND_ASSIGN(ceil_mode, op.Bool(2));
    NND_ASSIGN(const int64_t kind, op.IntInRange(kGroups, 0, op.outputs().size() == 2 ? 1 : 4));
    params.kind = static_cast<PoolKind>(kind);
    NND_ASSIGN(params.axes, ReadAxes(op, kernel));
  } else {
    NND_TRY(op.ExpectRank(1, x.rank()));
    NND_ASSIGN(params.groups, op.IntInRange(kGroups, 1, kMaxDim));
    NND_ASSIGN(params.output_dims[1], CheckChannels(op, params.groups));
    NND_ASSIGN(params.axes, ReadAxes(op, op.input(1).shape.dims().subspan(2)));
  }
  const bool transposed = op.type() == OpType::kTransposeConvNd;
  if (transposed) NND_TRY(SizeTransposedAxes(op, padding, params.axes));
  for (SpatialAxis& axis : params.axes) {
    if (!transposed) NND_TRY(CountWindows(padding, ceil_mode, axis));
    params.output_dims.push_back(transposed ? axis.extent : axis.windows);
  }
  return params;
}

std::span<const OpSpec> WindowNdOps() { return kWindowNdOps; }

}  // namespace nnd
