#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/ops/op_context.h"

namespace nnd {

/// How "abc" goes on past its end. The values are PAD_MODE's.
enum class PadMode : int32_t {
  kConstant = 0,
  kReflect = 1,    ///< abc|bab
  kSymmetric = 2,  ///< abc|cba
  kEdge = 3,       ///< abc|ccc
  kWrap = 4,       ///< abc|abc
};

/// Margins around input 0, for each of its axes. Negative ones crop it, before any is added.
struct Margins {
  std::array<int64_t, kMaxRank> before{};
  std::array<int64_t, kMaxRank> after{};
  PadMode mode = PadMode::kConstant;
  Shape padded;

  /// How much of the input is left along `axis`.
  int64_t kept(size_t axis) const {
    return padded[axis] - std::max<int64_t>(before[axis], 0) - std::max<int64_t>(after[axis], 0);
  }
};

/// Reads input `index`, of shape [`count`, 2], as the margins of that many axes from `first_axis`.
Result<Margins> ReadMargins(const OpContext& op, size_t index, size_t first_axis, size_t count);

/// Of PAD, PAD_V2, MIRROR_PAD or PAD_MODE.
Result<Margins> ParsePad(const OpContext& op);

/// Of SPACE_TO_BATCH_ND.
Result<Margins> ParseBlockMargins(const OpContext& op);

}  // namespace nnd
