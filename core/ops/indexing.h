#pragma once

#include <cstddef>
#include <cstdint>

#include "core/ops/op_context.h"

namespace nnd {

/// How a gather or a scatter applies its indices to input 0.
struct Indexing {
  size_t indices_input = 1;
  size_t batch_dims = 0;  ///< The leading axes that input 0 and the indices share.
  size_t axis = 0;        ///< The first axis that is indexed.
  size_t depth = 1;       ///< How many are.
};

/// Of GATHER, TAKE, GATHER_ELEMENTS, GATHER_ND, SCATTER_ELEMENTS or SCATTER_ND.
Result<Indexing> ParseIndexing(const OpContext& op);

/// How a scatter combines an update with what is already there.
enum class ScatterReduction : int32_t { kNone = 0, kAdd = 1, kMul = 2, kMax = 3, kMin = 4 };

}  // namespace nnd
