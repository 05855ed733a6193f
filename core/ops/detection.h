// AXIS_ALIGNED_BBOX_TRANSFORM, BOX_WITH_NMS_LIMIT, GENERATE_PROPOSALS and DETECTION_POSTPROCESSING:
// operations that decode boxes and choose among them. Each Parse function requires that the
// operation is valid and its inputs' shapes are known.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "core/ops/window.h"

namespace nnd {

/// What becomes of a box's score when a better one that overlaps it is chosen.
enum class ScoreDecay : int32_t {
  kZero = 0,      ///< Times 0, from `iou_threshold` on.
  kLinear = 1,    ///< Times 1 - IoU, from `iou_threshold` on.
  kGaussian = 2,  ///< Times exp(-IoU^2 / sigma).
  kDrop,          ///< The box is dropped, from `iou_threshold` on.
};

/// Non-maximum suppression.
struct NmsParams {
  static constexpr int64_t kUnlimited = INT64_MAX;

  ScoreDecay decay = ScoreDecay::kDrop;
  float iou_threshold = 0;
  float sigma = 1;
  /// A box is dropped once its score has decayed below this.
  float decayed_threshold = -std::numeric_limits<float>::infinity();
  int64_t limit = kUnlimited;  ///< On the boxes chosen.
};

struct BoxLimitParams {
  float score_threshold = 0;
  NmsParams nms;  ///< Its limit holds for each class, and again for each image.
};
Result<BoxLimitParams> ParseBoxLimit(const OpContext& op);

struct ProposalParams {
  ImageDims scores;  ///< Each channel is an anchor.
  ImageDims deltas;
  float y_stride = 1;
  float x_stride = 1;
  float min_size = 0;
  int64_t candidate_limit = NmsParams::kUnlimited;
  NmsParams nms;
};
Result<ProposalParams> ParseProposals(const OpContext& op);

struct PostprocessingParams {
  std::array<float, 4> delta_scales{};  ///< Of y, x, height and width.
  float score_threshold = 0;
  bool per_class = false;  ///< Otherwise boxes compete on their best class's score.
  NmsParams nms;
  int64_t max_boxes = 0;
  /// Each chosen box is reported with this many classes, so the outputs have room for `max_boxes`
  /// times as many detections.
  int64_t classes_per_box = 1;
  int32_t first_label = 0;  ///< Of the class after the background.
  /// Input 14, a BOOL of level 10. Of equal scores, the lower anchor and then the lower class come
  /// first. With this, the class decides first, and a box's classes come as from a heap.
  bool ties_as_litert = false;
};
Result<PostprocessingParams> ParsePostprocessing(const OpContext& op);

}  // namespace nnd
