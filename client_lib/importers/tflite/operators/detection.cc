// The last steps of object detectors.
#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "client_lib/importers/tflite/node.h"
#include "core/base/errors.h"

namespace nnd::tflite {
namespace {

using enum OperandType;
using enum OpType;

constexpr size_t kMaxOptionsBytes = 4096;
constexpr int32_t kDefaultDetectionsPerClass = 100;

/// `x`, [1, rows, ...], with `extra` rows of zeros after each `group` of its own.
Value Spaced(Value x, int64_t group, int64_t extra) {
  if (extra == 0) return x;
  const int64_t width = x.rank() == 3 ? 4 : 1;
  const Value padded =
      Pad(Reshape(x, {-1, group, width}), Int32s(x.emitter(), {0, 0, 0, 0, extra, 0}),
          Omitted(x.emitter(), x.type()));
  return x.rank() == 3 ? Reshape(padded, {1, -1, width}) : Reshape(padded, {1, -1});
}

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
  const auto number = [&](const char* key) {
    return options[key].IsNumeric() ? options[key].AsFloat() : 0;
  };
  const auto real = [&](const char* key) { return n.Float(number(key)); };

  Value scores = n.real(1);
  const int64_t classes = integer("num_classes", 0);
  const int64_t columns = n.fixed_dim(1, 2);
  if (classes < 1 || (columns != kUnknownDim && columns != classes && columns != classes + 1)) {
    return n.g().Fail(BadData("num_classes is {}, but each box has {} scores", classes, columns));
  }
  if (columns == classes) {
    // NNAPI always has a background class, whose scores it ignores.
    scores = Pad(scores, Int32s(n.g(), {0, 0, 1, 0, 0, 0}), Omitted(n.g(), kTensorFloat32));
  }
  const flexbuffers::Reference method = options["use_regular_nms"];
  const bool regular = (method.IsBool() || method.IsNumeric()) && method.AsBool();
  const int64_t boxes = integer("max_detections", 0);
  // The outputs have `room` rows for each box, of which it fills `rows`.
  const int64_t room = std::max(integer("max_classes_per_detection", 0), regular ? 1 : 0);
  const int64_t rows = regular ? 1 : std::min(room, classes);
  // NNAPI drops a box whose overlap equals the threshold, and this operator keeps it.
  const float overlap = std::nextafter(number("nms_iou_threshold"), INFINITY);
  Values inputs{scores, n.real(0), n.real(2)};
  inputs.insert(inputs.end(), {real("y_scale"), real("x_scale"), real("h_scale"), real("w_scale"),
                               n.Bool(regular), n.Int(boxes), n.Int(rows),
                               n.Int(integer("detections_per_class", kDefaultDetectionsPerClass)),
                               real("nms_score_threshold"), n.Float(overlap), n.Bool(false)});
  // Only in these forms does NNAPI order equal scores otherwise.
  if (classes > 1 && (regular || rows > 1)) inputs.push_back(n.Bool(true));
  const Values found =
      n.g().Emit(kDetectionPostprocessing, inputs,
                 {{kTensorFloat32, 2}, {kTensorFloat32, 3}, {kTensorInt32, 2}, {kTensorInt32, 1}});

  Values results{found[1], Cast(found[2], kTensorFloat32), found[0]};
  for (Value& result : results) {
    result =
        regular ? Spaced(result, boxes, boxes * (room - 1)) : Spaced(result, rows, room - rows);
  }
  // NNAPI counts each class of a box, and TFLite only the box.
  const Value count = Cast(found[3], kTensorFloat32);
  results.push_back(rows > 1 ? Binary(kDiv, count, static_cast<double>(rows)) : count);
  return results;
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
  // This operator drops a box whose overlap equals the threshold, and NON_MAX_SUPPRESSION keeps it.
  // The product is the next float down, and the sum takes 0 below itself too.
  const Value overlap = n.in(3) * (1 - 0x1p-24) + -FLT_MIN;
  const Value table = Emit(
      kNonMaxSuppression,
      {Unsqueeze(n.in(0), {0}), Reshape(scores, {1, 1, -1}), size, overlap, n.in(4), n.Bool(false)},
      {kTensorInt64, Shape{kUnknownDim, 3}});
  const Value chosen = Cast(Reshape(Slice(table, 1, 2, 3), {-1}), kTensorInt32);
  Values results{PaddedTo(chosen, size)};
  if (with_scores) results.push_back(PaddedTo(Take(scores, 0, chosen), size));
  results.push_back(Cast(Reshape(ShapeOf(chosen), {}), kTensorInt32));
  return results;
}

constexpr Operator kDetectionOperators[] = {
    {kDetectionPostProcess, PostProcess},
    {"NON_MAX_SUPPRESSION_V4", Suppress},
    {"NON_MAX_SUPPRESSION_V5", Suppress},
};

}  // namespace

std::span<const Operator> DetectionOperators() { return kDetectionOperators; }

}  // namespace nnd::tflite
