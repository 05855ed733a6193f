// The last steps of object detectors.
#include <flatbuffers/flexbuffers.h>

#include <algorithm>

#include "client_lib/importers/tflite/node.h"
#include "core/errors.h"

namespace nnd::tflite {
namespace {

using enum OperandType;
using enum OpType;

constexpr size_t kMaxOptionsBytes = 4096;
constexpr int32_t kDefaultDetectionsPerClass = 100;

/// (box encodings, class scores, anchors) to (boxes, classes, scores, count), all float.
Results PostProcess(const Node& n) {
  // The copy is aligned.
  const Bytes copy = Bytes::Copy(n.def().custom_options.view());
  const std::span<const uint8_t> bytes = copy.as<uint8_t>();
  std::vector<uint8_t> verified;
  if (bytes.size() > kMaxOptionsBytes ||
      !flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &verified)) {
    return n.g().Fail(BadData("its options are damaged"));
  }
  const flexbuffers::Map options = flexbuffers::GetRoot(bytes.data(), bytes.size()).AsMap();
  const auto integer = [&](const char* key, int32_t absent) {
    return options[key].IsIntOrUint() ? options[key].AsInt32() : absent;
  };
  const auto real = [&](const char* key) {
    return n.Float(options[key].IsNumeric() ? options[key].AsFloat() : 0);
  };

  Value scores = n.real(1);
  if (n.fixed_dim(1, 2) == integer("num_classes", 0)) {
    // NNAPI always has a background class, whose scores it ignores.
    scores = Pad(scores, Int32s(n.g(), {0, 0, 1, 0, 0, 0}), Omitted(n.g(), kTensorFloat32));
  }
  const flexbuffers::Reference method = options["use_regular_nms"];
  const bool regular = (method.IsBool() || method.IsNumeric()) && method.AsBool();
  const int32_t classes_per_box = integer("max_classes_per_detection", 0);
  const Values found = n.g().Emit(
      kDetectionPostprocessing,
      {scores, n.real(0), n.real(2), real("y_scale"), real("x_scale"), real("h_scale"),
       real("w_scale"), n.Bool(regular), n.Int(integer("max_detections", 0)),
       n.Int(classes_per_box), n.Int(integer("detections_per_class", kDefaultDetectionsPerClass)),
       real("nms_score_threshold"), real("nms_iou_threshold"), n.Bool(false)},
      {{kTensorFloat32, 2}, {kTensorFloat32, 3}, {kTensorInt32, 2}, {kTensorInt32, 1}});
  Value count = Cast(found[3], kTensorFloat32);
  // NNAPI counts each class of a box, and TFLite only the box.
  const int32_t rows = std::min(classes_per_box, integer("num_classes", 0));
  if (!regular && rows > 1) count = Binary(kDiv, count, rows);
  return Values{found[1], Cast(found[2], kTensorFloat32), found[0], count};
}

/// `x`, followed by zeros up to `size` elements.
Value PaddedTo(Value x, Value size) {
  const Value longer = Concat({x, BroadcastTo(NumberLike(x, 0), size)});
  const auto known = size.ints();
  return Emit(kSlice, {longer, Int32s(x.emitter(), {0}), size},
              x.Like(Shape{known && known->front() >= 0 ? known->front() : kUnknownDim}));
}

/// (boxes, scores, maximum, IoU threshold, score threshold) to (indices, count). V5 has a further
/// input, the sigma of soft suppression, and returns the scores too.
Results Suppress(const Node& n) {
  const bool with_scores = n.has(5);
  if (with_scores && n.in(5).number() != 0) return n.Refuse("soft suppression");
  const Value scores = n.in(1);
  const Value size = Reshape(n.indices(2), {1});
  const Value table = Emit(
      kNonMaxSuppression,
      {Unsqueeze(n.in(0), {0}), Reshape(scores, {1, 1, -1}), size, n.in(3), n.in(4), n.Bool(false)},
      {kTensorInt64, Shape{kUnknownDim, 3}});
  const Value chosen = Cast(Reshape(Slice(table, 1, 2, 3), {-1}), kTensorInt32);
  Values results{PaddedTo(chosen, size)};
  if (with_scores) results.push_back(PaddedTo(Take(scores, 0, chosen), size));
  results.push_back(Cast(Reshape(ShapeOf(chosen), {}), kTensorInt32));
  return results;
}

constexpr Operator kOperators[] = {
    {kDetectionPostProcess, PostProcess},
    {"NON_MAX_SUPPRESSION_V4", Suppress},
    {"NON_MAX_SUPPRESSION_V5", Suppress},
};

}  // namespace

std::span<const Operator> DetectionOperators() { return kOperators; }

}  // namespace nnd::tflite
