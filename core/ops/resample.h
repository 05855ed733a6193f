// Interpolation along any axes, with the meaning of ONNX's Resize and GridSample.
//
// RESIZE_ND takes the inputs of ResizeInput.
// GRID_SAMPLE(x [batch, channels, spatial...], grid [batch, output spatial..., spatial rank],
//             INT32 Interpolation, INT32 GridPadding, BOOL align_corners)
//   The grid holds coordinates from -1 to 1, the last spatial axis first.
#pragma once

#include <cstdint>
#include <vector>

#include "core/ops/op_context.h"

namespace nnd {

struct ResizeInput {
  enum : size_t {
    kX,
    kRegion,          ///< float32 starts, then ends, from 0 to 1. Only for kCropAndResize.
    kScales,          ///< float32. Either this or kSizes is omitted or empty.
    kSizes,           ///< Indices.
    kAxes,            ///< Optional: the axes that the three above speak of. By default, all.
    kInterpolation,   ///< INT32 Interpolation.
    kCoordinates,     ///< INT32 ResizeCoordinates.
    kRounding,        ///< INT32 NearestRounding.
    kAspect,          ///< INT32 AspectPolicy, for kSizes.
    kCubicA,          ///< FLOAT32 coefficient of the cubic kernel.
    kExtrapolation,   ///< FLOAT32 value outside a cropped input.
    kExcludeOutside,  ///< BOOL: taps outside the input are dropped instead of clamped.
    kAntialias,       ///< BOOL: the kernel widens when shrinking.
    kCount,
  };
};

enum class Interpolation : int32_t { kNearest = 0, kLinear, kCubic };
enum class ResizeCoordinates : int32_t {
  kHalfPixel = 0,
  kHalfPixelSymmetric,
  kPytorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kHalfPixelForNearest,
  kCropAndResize,
};
enum class NearestRounding : int32_t { kHalfDown = 0, kHalfUp, kFloor, kCeil };
enum class AspectPolicy : int32_t { kStretch = 0, kNotLarger, kNotSmaller };
enum class GridPadding : int32_t { kZeros = 0, kBorder, kReflection };

struct ResizedAxis {
  size_t axis = 0;
  int64_t input = 0;
  int64_t output = 0;
  double scale = 1;
  bool scale_given = false;  ///< As a float32, rather than following from the sizes.
  double start = 0;
  double end = 1;
};

struct ResizeNdParams {
  std::vector<ResizedAxis> axes;
  Interpolation interpolation{};
  ResizeCoordinates coordinates{};
  NearestRounding rounding{};
  float cubic_a = 0;
  float extrapolation = 0;
  bool exclude_outside = false;
  bool antialias = false;
};

/// Requires: input shapes are known.
Result<ResizeNdParams> ParseResizeNd(const OpContext& op);

}  // namespace nnd
