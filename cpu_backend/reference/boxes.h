// Axis-aligned boxes, and non-maximum suppression.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/ops/detection.h"
#include "cpu_backend/reference/kernel.h"

namespace nnd {

/// The two coordinates of the low corner, then those of the high one.
using Box = std::array<double, 4>;

/// Box number `at` of a tensor that holds nothing else.
Box LoadBox(const Tensor& tensor, int64_t at);
/// The same for input `index`. Fails if the corners are not in order.
Result<Box> LoadOrderedBox(const OpContext& op, size_t index, int64_t at);
void StoreBox(Box box, const Tensor& tensor, int64_t at);

/// Element `at` of input `index`. Fails unless it is below `batches`.
Result<int64_t> LoadBatchIndex(const OpContext& op, size_t index, int64_t at, int64_t batches);

/// Moves the centre by `deltas` 0 and 1 of the size, and multiplies the size by the exponentials of
/// `deltas` 2 and 3.
Box ApplyDeltas(const Box& box, const std::array<double, 4>& deltas);

struct ScoredBox {
  Box box{};
  float score = 0;  ///< Never NaN.
  int32_t label = 0;
  int32_t batch = 0;
  int64_t source = 0;  ///< Of equal scores, the lower source is better.
};

bool IsBetter(const ScoredBox& a, const ScoredBox& b);

/// Moves the best `limit` to the front, best first, and returns them.
std::span<ScoredBox> Best(std::span<ScoredBox> boxes, int64_t limit);

/// Moves the chosen boxes to the front, in the order of choice, and returns them.
std::span<ScoredBox> SuppressOverlaps(std::span<ScoredBox> boxes, const NmsParams& params);

}  // namespace nnd
