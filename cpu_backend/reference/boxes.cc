#include "cpu_backend/reference/boxes.h"

#include <algorithm>
#include <cmath>

#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/runs.h"

namespace nnd {
namespace {

double Area(const Box& box) {
  return std::max(box[2] - box[0], 0.0) * std::max(box[3] - box[1], 0.0);
}

float IntersectionOverUnion(const Box& a, const Box& b) {
  const double shared = Area(
      {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return shared > 0 ? static_cast<float>(shared / (Area(a) + Area(b) - shared)) : 0;
}

/// Lowers the score of `other`, and returns whether it stays.
bool Decay(const NmsParams& params, const Box& chosen, ScoredBox& other) {
  const float iou = IntersectionOverUnion(chosen, other.box);
  if (params.decay == ScoreDecay::kGaussian) {
    other.score *= std::exp(-iou * iou / params.sigma);
  } else if (iou >= params.iou_threshold) {
    if (params.decay == ScoreDecay::kDrop) return false;
    other.score *= params.decay == ScoreDecay::kLinear ? 1 - iou : 0;
  }
  return other.score >= params.decayed_threshold;
}

}  // namespace

Box LoadBox(const Tensor& tensor, int64_t at) {
  Box box{};
  LoadReal(tensor, {4 * at}, box);
  return box;
}

Result<Box> LoadOrderedBox(const OpContext& op, size_t index, int64_t at) {
  const Box box = LoadBox(op.input(index), at);
  if (box[0] <= box[2] && box[1] <= box[3]) return box;
  return BadData("input {} has box {} from ({}, {}) to ({}, {}), expected the low corner first",
                 index, at, box[0], box[1], box[2], box[3]);
}

void StoreBox(Box box, const Tensor& tensor, int64_t at) { StoreReal(box, tensor, {4 * at}); }

Result<int64_t> LoadBatchIndex(const OpContext& op, size_t index, int64_t at, int64_t batches) {
  const int64_t batch = op.input(index).as<int32_t>()[at];
  if (batch >= 0 && batch < batches) return batch;
  return BadData("input {} names batch {}, expected 0 to {}", index, batch, batches - 1);
}

Box ApplyDeltas(const Box& box, const std::array<double, 4>& deltas) {
  Box result{};
  for (const size_t axis : {0U, 1U}) {
    const double size = box[axis + 2] - box[axis];
    const double centre = box[axis] + size * (0.5 + deltas[axis]);
    const double half = size * std::exp(deltas[axis + 2]) / 2;
    result[axis] = centre - half;
    result[axis + 2] = centre + half;
  }
  return result;
}

bool IsBetter(const ScoredBox& a, const ScoredBox& b) {
  return a.score != b.score ? a.score > b.score : a.source < b.source;
}

std::span<ScoredBox> Best(std::span<ScoredBox> boxes, int64_t limit) {
  const int64_t count = std::min<int64_t>(std::ssize(boxes), limit);
  std::partial_sort(boxes.begin(), boxes.begin() + count, boxes.end(), Paced(IsBetter));
  return boxes.first(count);
}

std::span<ScoredBox> SuppressOverlaps(std::span<ScoredBox> boxes, const NmsParams& params) {
  int64_t chosen = 0;
  for (; chosen < std::min<int64_t>(std::ssize(boxes), params.limit); ++chosen) {
    std::swap(boxes[chosen], *std::ranges::min_element(boxes.subspan(chosen), Paced(IsBetter)));

    size_t kept = chosen + 1;
    EachPaced(boxes.subspan(kept), [&](ScoredBox& other) {
      if (Decay(params, boxes[chosen].box, other)) boxes[kept++] = other;
    });
    boxes = boxes.first(kept);
  }
  return boxes.first(chosen);
}

}  // namespace nnd
