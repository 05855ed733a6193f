#include "core/ops/detection.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "cpu_backend/reference/boxes.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/runs.h"

namespace nnd {
namespace {

/// A list of boxes in working memory that is known to be large enough.
class BoxList {
 public:
  static Result<BoxList> Create(const KernelContext& op, int64_t capacity) {
    BoxList list;
    NND_ASSIGN(list.storage_, op.Scratch<ScoredBox>(capacity));
    return list;
  }

  size_t size() const { return size_; }
  void Add(const ScoredBox& box) { storage_[size_++] = box; }
  std::span<ScoredBox> From(size_t first) const { return storage_.subspan(first, size_ - first); }
  /// Ends the list where `part` of it ends.
  void EndWith(std::span<const ScoredBox> part) {
    size_ = part.data() - storage_.data() + part.size();
  }
  void Clear() { size_ = 0; }

  /// Suppresses overlaps among the boxes from `first` on.
  void Suppress(size_t first, const NmsParams& params) {
    EndWith(SuppressOverlaps(From(first), params));
  }

 private:
  std::span<ScoredBox> storage_;
  size_t size_ = 0;
};

float LoadScore(const Tensor& tensor, int64_t at) {
  double score = 0;
  LoadReal(tensor, {at}, {&score, 1});
  return static_cast<float>(score);
}

/// Writes a score to output 0, and a box to output 1.
void StoreScoredBox(const OpContext& op, const ScoredBox& box, int64_t at) {
  double score = box.score;
  StoreReal({&score, 1}, op.output(0), {at});
  StoreBox(box.box, op.output(1), at);
}

/// Sizes and writes the outputs: scores, boxes, labels if there are four, and batch indices.
Status StoreChosenBoxes(const KernelContext& op, std::span<const ScoredBox> boxes) {
  const int64_t count = std::ssize(boxes);
  for (size_t index = 0; index < op.outputs().size(); ++index) {
    NND_TRY(op.AllocateOutput(index, index == 1 ? Shape{count, 4} : Shape{count}));
  }
  for (int64_t at = 0; at < count; ++at) {
    StoreScoredBox(op, boxes[at], at);
    if (op.outputs().size() == 4) op.output(2).as<int32_t>()[at] = boxes[at].label;
    op.outputs().back().as<int32_t>()[at] = boxes[at].batch;
  }
  return {};
}

/// `sizes` holds each image's height and width.
Box ClipToImage(Box box, const Tensor& sizes, int64_t batch) {
  std::array<double, 2> size{};
  LoadReal(sizes, {2 * batch}, size);
  for (size_t at = 0; at < box.size(); ++at) {
    box[at] = std::min(std::max(box[at], 0.0), size[1 - at % 2]);
  }
  return box;
}

Status TransformBoxes(const KernelContext& op) {
  const int64_t classes = op.input(1).shape[1] / 4;
  for (int64_t region = 0; region < op.input(0).shape[0]; ++region) {
    NND_ASSIGN(const Box box, LoadOrderedBox(op, 0, region));
    NND_ASSIGN(const int64_t batch, LoadBatchIndex(op, 2, region, op.input(3).shape[0]));
    for (int64_t at = region * classes; at < (region + 1) * classes; ++at) {
      const Box moved = ApplyDeltas(box, LoadBox(op.input(1), at));
      StoreBox(ClipToImage(moved, op.input(3), batch), op.output(0), at);
    }
  }
  return {};
}

/// Adds the boxes that are chosen among regions `first` up to `last`, ordered by class.
Status LimitBoxesOfImage(const KernelContext& op, const BoxLimitParams& params, int64_t first,
                         int64_t last, BoxList& list) {
  const int64_t classes = op.input(0).shape[1];
  NND_ASSIGN(const int64_t batch, LoadBatchIndex(op, 2, first, kMaxDim));
  const size_t image_start = list.size();
  // Class 0 is the background.
  for (int32_t label = 1; label < classes; ++label) {
    Pace(1);
    const size_t class_start = list.size();
    for (int64_t at = first * classes + label; at < last * classes; at += classes) {
      const float score = LoadScore(op.input(0), at);
      if (!(score >= params.score_threshold)) continue;
      NND_ASSIGN(const Box box, LoadOrderedBox(op, 1, at));
      list.Add({box, score, label, static_cast<int32_t>(batch), at});
    }
    list.Suppress(class_start, params.nms);
  }
  list.EndWith(Best(list.From(image_start), params.nms.limit));
  std::ranges::sort(list.From(image_start), [](const ScoredBox& a, const ScoredBox& b) {
    Pace(1);
    return a.label != b.label ? a.label < b.label : IsBetter(a, b);
  });
  return {};
}

Status LimitBoxes(const KernelContext& op) {
  NND_ASSIGN(const BoxLimitParams params, ParseBoxLimit(op));
  NND_ASSIGN(BoxList list, BoxList::Create(op, op.input(0).elements()));
  const std::span<const int32_t> batches = op.input(2).view<int32_t>();
  for (int64_t first = 0, last = 0; first < std::ssize(batches); first = last) {
    Pace(1);
    while (last < std::ssize(batches) && batches[last] == batches[first]) ++last;
    NND_TRY(LimitBoxesOfImage(op, params, first, last, list));
  }
  return StoreChosenBoxes(op, list.From(0));
}

/// Adds a box for each anchor at each place of an image.
Status AddProposals(const OpContext& op, const ProposalParams& params, int32_t batch,
                    BoxList& list) {
  const ImageDims& dims = params.scores;
  for (int64_t at = 0; at < dims.height * dims.width * dims.channels; ++at) {
    const int64_t anchor = at % dims.channels;
    const int64_t x = at / dims.channels % dims.width;
    const int64_t y = at / dims.channels / dims.width;
    const float score = LoadScore(op.input(0), dims.offset(batch, y, x, anchor));
    if (std::isnan(score)) continue;
    NND_ASSIGN(Box box, LoadOrderedBox(op, 2, anchor));
    for (const size_t corner : {0U, 2U}) {
      box[corner] += static_cast<double>(x) * params.x_stride;
      box[corner + 1] += static_cast<double>(y) * params.y_stride;
    }
    std::array<double, 4> deltas{};
    LoadReal(op.input(1), {params.deltas.offset(batch, y, x, 4 * anchor), dims.channel_stride()},
             deltas);
    list.Add({ClipToImage(ApplyDeltas(box, deltas), op.input(3), batch), score, 0, batch, at});
  }
  return {};
}

Status GenerateProposals(const KernelContext& op) {
  NND_ASSIGN(const ProposalParams params, ParseProposals(op));
  NND_ASSIGN(BoxList list, BoxList::Create(op, op.input(0).elements()));
  const auto too_small = [&](const ScoredBox& proposal) {
    const Box& box = proposal.box;
    const double side = std::min(box[2] - box[0], box[3] - box[1]);
    return side < params.min_size || side == 0;
  };
  for (int32_t batch = 0; batch < params.scores.batches; ++batch) {
    const size_t start = list.size();
    NND_TRY(AddProposals(op, params, batch, list));
    const std::span<ScoredBox> best = Best(list.From(start), params.candidate_limit);
    list.EndWith(best.first(best.size() - std::ranges::remove_if(best, Paced(too_small)).size()));
    list.Suppress(start, params.nms);
  }
  return StoreChosenBoxes(op, list.From(0));
}

/// DETECTION_POSTPROCESSING of one image.
class Postprocessor {
 public:
  Postprocessor(const OpContext& op, const PostprocessingParams& params, int64_t batch)
      : op_(op), params_(params), batch_(batch), anchors_(op.input(0).shape[1]) {}

  /// Leaves the detections in `list`.
  void Detect(BoxList& list) const {
    if (!params_.per_class) {
      for (int64_t anchor = 0; anchor < anchors_; ++anchor) {
        Consider(
            anchor,
            std::ranges::max_element(Scores(anchor), Paced(std::less())) - Scores(anchor).begin(),
            list);
      }
      list.Suppress(0, params_.nms);
      return;
    }
    for (int64_t label = 0; label < std::ssize(Scores(0)); ++label) {
      const size_t start = list.size();
      for (int64_t anchor = 0; anchor < anchors_; ++anchor) Consider(anchor, label, list);
      list.Suppress(start, params_.nms);
      list.EndWith(Best(list.From(0), params_.max_boxes));
    }
  }

  /// Writes each detection, with its best classes. `ranking` is working memory for every class.
  void Store(std::span<const ScoredBox> detections, BoxList& ranking) const {
    const int64_t first = batch_ * op_.output(0).shape[1];
    int32_t count = 0;
    for (const ScoredBox& detection : detections) {
      ranking.Clear();
      if (params_.classes_per_box == 1) {
        ranking.Add(detection);
      } else {
        int32_t label = 0;
        EachPaced(Scores(detection.source / std::ssize(Scores(0))), [&](const float score) {
          if (!std::isnan(score)) ranking.Add({detection.box, score, label, 0, label});
          ++label;
        });
      }
      for (const ScoredBox& result : BestClasses(ranking.From(0))) {
        StoreScoredBox(op_, result, first + count);
        op_.output(2).as<int32_t>()[first + count++] = params_.first_label + result.label;
      }
    }
    op_.output(3).as<int32_t>()[batch_] = count;
  }

 private:
  std::span<ScoredBox> BestClasses(std::span<ScoredBox> classes) const {
    if (!params_.ties_as_litert) return Best(classes, params_.classes_per_box);
    const int64_t count = std::min<int64_t>(std::ssize(classes), params_.classes_per_box);
    std::partial_sort(
        classes.begin(), classes.begin() + count, classes.end(),
        Paced([](const ScoredBox& a, const ScoredBox& b) { return a.score > b.score; }));
    return classes.first(count);
  }

  /// Those of the classes after the background.
  std::span<const float> Scores(int64_t anchor) const {
    const int64_t classes = op_.input(0).shape[2];
    return op_.input(0).view<float>().subspan((batch_ * anchors_ + anchor) * classes + 1,
                                              classes - 1);
  }

  void Consider(int64_t anchor, int64_t label, BoxList& list) const {
    Pace(1);
    const std::span<const float> scores = Scores(anchor);
    if (!(scores[label] >= params_.score_threshold)) return;
    std::array<double, 4> deltas{};
    LoadReal(op_.input(1), {(batch_ * anchors_ + anchor) * op_.input(1).shape[2]}, deltas);
    for (size_t at = 0; at < deltas.size(); ++at) deltas[at] /= params_.delta_scales[at];
    const auto [y, x, height, width] = LoadBox(op_.input(2), anchor);
    const Box box{y - height / 2, x - width / 2, y + height / 2, x + width / 2};
    const bool by_class = params_.per_class && params_.ties_as_litert;
    list.Add({ApplyDeltas(box, deltas), scores[label], static_cast<int32_t>(label), 0,
              by_class ? label * anchors_ + anchor : anchor * std::ssize(scores) + label});
  }

  const OpContext& op_;
  const PostprocessingParams& params_;
  int64_t batch_;
  int64_t anchors_;
};

Status Postprocess(const KernelContext& op) {
  NND_ASSIGN(const PostprocessingParams params, ParsePostprocessing(op));
  const Shape& scores = op.input(0).shape;
  const int64_t carried = std::min(params.max_boxes, scores.elements(1, 3));
  NND_ASSIGN(BoxList list, BoxList::Create(op, scores[1] + carried));
  NND_ASSIGN(BoxList ranking, BoxList::Create(op, scores[2]));
  for (const Tensor& output : op.outputs()) {
    FillPaced(output.data, output.size_bytes(), std::byte{});
  }
  for (int64_t batch = 0; batch < scores[0]; ++batch) {
    const Postprocessor image(op, params, batch);
    list.Clear();
    image.Detect(list);
    image.Store(list.From(0), ranking);
  }
  return {};
}

constexpr Kernel kDetectionKernels[] = {
    {OpType::kAxisAlignedBboxTransform, TransformBoxes, true},
    {OpType::kBoxWithNmsLimit, LimitBoxes, true},
    {OpType::kGenerateProposals, GenerateProposals, true},
    {OpType::kDetectionPostprocessing, Postprocess, true},
};

}  // namespace

std::span<const Kernel> DetectionKernels() { return kDetectionKernels; }

}  // namespace nnd
