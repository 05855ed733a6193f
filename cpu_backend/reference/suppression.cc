#include <algorithm>
#include <cmath>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

struct Criteria {
  int64_t max_per_class = 0;
  float iou_threshold = 0;
  float score_threshold = -INFINITY;
  bool centered = false;
};

Result<Criteria> ReadCriteria(const KernelContext& op) {
  Criteria criteria;
  if (op.has_input(2)) {
    NND_ASSIGN(criteria.max_per_class, op.Int(2));
  }
  if (op.has_input(3)) {
    NND_ASSIGN(criteria.iou_threshold, op.Float(3));
  }
  if (op.has_input(4)) {
    NND_ASSIGN(criteria.score_threshold, op.Float(4));
  }
  NND_ASSIGN(criteria.centered, op.Bool(5));
  return criteria;
}

float IntersectionOverUnion(const float* a, const float* b, bool centered) {
  float shared = 1;
  float area_a = 1;
  float area_b = 1;
  for (const int axis : {0, 1}) {
    const auto range = [&](const float* box) -> std::pair<float, float> {
      if (!centered) return std::minmax(box[axis], box[axis + 2]);
      return {box[axis] - box[axis + 2] / 2, box[axis] + box[axis + 2] / 2};
    };
    const auto [low_a, high_a] = range(a);
    const auto [low_b, high_b] = range(b);
    shared *= std::max(std::min(high_a, high_b) - std::max(low_a, low_b), 0.F);
    area_a *= high_a - low_a;
    area_b *= high_b - low_b;
  }
  return shared > 0 ? shared / (area_a + area_b - shared) : 0;
}

/// Leaves the selected boxes at the start of `order`, and returns how many they are.
int64_t SelectBoxes(const Criteria& criteria, const float* boxes, const float* scores,
                    std::span<int32_t> order) {
  auto end = order.begin();
  for (int32_t box = 0; box < std::ssize(order); ++box) {
    Pace(1);
    if (scores[box] > criteria.score_threshold) *end++ = box;
  }
  std::sort(order.begin(), end, [&](int64_t a, int64_t b) {
    Pace(1);
    return scores[a] != scores[b] ? scores[a] > scores[b] : a < b;
  });
  int64_t kept = 0;
  for (auto next = order.begin(); next != end && kept < criteria.max_per_class; ++next) {
    Pace(1);
    const float* candidate = boxes + int64_t{4} * *next;
    const bool overlaps = std::any_of(order.begin(), order.begin() + kept, [&](int64_t box) {
      Pace(1);
      return IntersectionOverUnion(boxes + 4 * box, candidate, criteria.centered) >
             criteria.iou_threshold;
    });
    if (!overlaps) order[kept++] = *next;
  }
  return kept;
}

Status NonMaxSuppression(const KernelContext& op) {
  NND_ASSIGN(const Criteria criteria, ReadCriteria(op));
  const Shape& shape = op.input(1).shape;
  const int64_t count = shape[2];
  const int64_t lists = count == 0 ? 0 : shape[0] * shape[1];
  NND_ASSIGN(const auto orders, op.Scratch<int32_t>(lists * count));
  NND_ASSIGN(const auto kept, op.Scratch<int64_t>(lists));
  int64_t total = 0;
  for (int64_t list = 0; list < lists; ++list) {
    const float* boxes = op.input(0).as<float>() + list / shape[1] * count * 4;
    kept[list] = SelectBoxes(criteria, boxes, op.input(1).as<float>() + list * count,
                             orders.subspan(list * count, count));
    total += kept[list];
  }
  NND_TRY(op.AllocateOutput(0, {total, 3}));
  auto* row = op.output(0).as<int64_t>();
  for (int64_t list = 0; list < lists; ++list) {
    EachPaced(orders.subspan(list * count, kept[list]), [&](const int32_t box) {
      *row++ = list / shape[1];
      *row++ = list % shape[1];
      *row++ = box;
    });
  }
  return {};
}

constexpr Kernel kSuppressionKernels[] = {{OpType::kNonMaxSuppression, NonMaxSuppression, true}};

}  // namespace

std::span<const Kernel> SuppressionKernels() { return kSuppressionKernels; }

}  // namespace nnd
