#include "core/ops/resize.h"

#include <cmath>

#include "core/ops/levels.h"
#include "core/ops/op_table.h"

namespace nnd {
namespace {

using enum OperandType;

constexpr TypeSet kResizeTypes = kFloatTensors | kQuantizedActivations;
enum Input : size_t { kImage, kWidth, kHeight, kLayout, kAlignCorners, kHalfPixelCenters };

Result<FeatureLevel> ValidateResize(const OpContext& op) {
  NND_TRY(op.type() == OpType::kResizeBilinear ? op.ExpectCounts({3, 4, 5, 6}, 1)
                                               : op.ExpectCounts({4, 5, 6}, 1));
  const Tensor& input = op.input(kImage);
  const OperandType size = op.input(kWidth).type();
  const TypeSet sizes = kIndexTensors | kInt32 | RealScalarFor(input.type());
  NND_TRY(op.ExpectInputs({kResizeTypes, sizes, size, kBool, kBool, kBool}));
  NND_TRY(op.ExpectRank(kImage, 4));
  NND_TRY(op.ExpectOutput(0, input.type()));
  LevelNeeded needed;
  needed.RaiseIf(input.type() != kTensorFloat32 || size != kInt32, FeatureLevel::k3);
  needed.RaiseUnlessDefault(op, kLayout, 0, FeatureLevel::k3);
  needed.RaiseUnlessDefault(op, kAlignCorners, 0, FeatureLevel::k4);
  needed.RaiseUnlessDefault(op, kHalfPixelCenters, 0, FeatureLevel::k4);
  needed.ExtendIf(!(kFloatTensors | kQuant8Tensors).contains(input.type()) || !IsScalar(size) ||
                  input.quantization() != op.output(0).quantization());
  return needed.level();
}

Result<int64_t> ParseSize(const OpContext& op, size_t index, int64_t input_size) {
  if (!TypeSet{kFloat32, kFloat16}.contains(op.input(index).type())) {
    return op.IntInRange(index, 1, kMaxDim);
  }
  NND_ASSIGN(const float factor, op.Float(index));
  const double size = std::floor(static_cast<float>(input_size) * factor);
  if (!(size >= 1 && size <= kMaxDim)) {
    return BadData("input {} scales {} pixels to {}, expected 1 to {}", index, input_size, size,
                   kMaxDim);
  }
  return static_cast<int64_t>(size);
}

Result<bool> ParseFlag(const OpContext& op, size_t index) {
  if (index >= op.inputs().size()) return false;
  return op.Bool(index);
}

/// Computed in float, because which pixel is nearest depends on that rounding.
float Step(const ResizeParams& params, int64_t input_size, int64_t output_size) {
  const int64_t ends = params.align_corners && output_size > 1 ? 1 : 0;
  return static_cast<float>(input_size - ends) / static_cast<float>(output_size - ends);
}

int64_t Within(float position, int64_t size) {
  return std::clamp<int64_t>(static_cast<int64_t>(position), 0, size - 1);
}

Status InferResize(const OpContext& op) {
  NND_ASSIGN(const ResizeParams params, ParseResize(op));
  return op.SetOutputShape(0, params.output.shape());
}

double BilinearCost(const OpContext& op) {
  const Tensor& sized = op.output(0).shape.known() ? op.output(0) : op.input(0);
  return 4 * static_cast<double>(sized.elements());
}

constexpr OpSpec kResizeOps[] = {
    {.type = OpType::kResizeBilinear,
     .name = "RESIZE_BILINEAR",
     .types = kResizeTypes,
     .validate = ValidateResize,
     .infer_shapes = InferResize,
     .cost = BilinearCost,
     .accepts_zero_sized = true},
    {.type = OpType::kResizeNearestNeighbor,
     .name = "RESIZE_NEAREST_NEIGHBOR",
     .level = FeatureLevel::k3,
     .types = kResizeTypes,
     .validate = ValidateResize,
     .infer_shapes = InferResize,
     .accepts_zero_sized = true},
};

}  // namespace

Result<ResizeParams> ParseResize(const OpContext& op) {
  ResizeParams params;
  NND_ASSIGN(params.input, ParseImage(op, kImage, kLayout));
  params.output = params.input;
  NND_ASSIGN(params.output.width, ParseSize(op, kWidth, params.input.width));
  NND_ASSIGN(params.output.height, ParseSize(op, kHeight, params.input.height));
  NND_ASSIGN(params.align_corners, ParseFlag(op, kAlignCorners));
  NND_ASSIGN(params.half_pixel_centers, ParseFlag(op, kHalfPixelCenters));
  if (params.align_corners && params.half_pixel_centers) {
    return BadData("inputs 4 and 5 ask for both aligned corners and half-pixel centers");
  }
  return params;
}

ResizeSample BilinearSample(const ResizeParams& params, int64_t input_size, int64_t output_size,
                            int64_t at) {
  const float shift = params.half_pixel_centers ? 0.5F : 0.0F;
  const float position =
      (static_cast<float>(at) + shift) * Step(params, input_size, output_size) - shift;
  const int64_t low = Within(std::floor(position), input_size);
  const int64_t high = Within(std::ceil(position), input_size);
  return {low, high, low == high ? 0 : position - std::floor(position)};
}

int64_t NearestSample(const ResizeParams& params, int64_t input_size, int64_t output_size,
                      int64_t at) {
  const float shift = params.half_pixel_centers ? 0.5F : 0.0F;
  const float position = (static_cast<float>(at) + shift) * Step(params, input_size, output_size);
  return Within(params.align_corners ? std::round(position) : std::floor(position), input_size);
}

std::span<const OpSpec> ResizeOps() { return kResizeOps; }

}  // namespace nnd
