// ROI_ALIGN, ROI_POOLING and HEATMAP_MAX_KEYPOINT: operations on regions of feature maps.
#pragma once

#include "core/ops/window.h"

namespace nnd {

inline constexpr int64_t kMaxSamplesPerBin = 65'536;  ///< Along one axis.

/// How a region is cut into bins along one axis.
struct RegionAxis {
  int64_t size = 0;  ///< Of the feature map.
  int64_t bins = 0;
  float stride = 1;     ///< Of the feature map, in pixels of the original image.
  int64_t samples = 0;  ///< In each bin of ROI_ALIGN; 0 for one per element.
};

struct RegionParams {
  ImageDims input;
  ImageDims output;
  RegionAxis y;
  RegionAxis x;
};

/// For ROI_ALIGN and ROI_POOLING. Requires: the operation is valid and its inputs' shapes are
/// known.
Result<RegionParams> ParseRegions(const OpContext& op);

}  // namespace nnd
