// EMBEDDING_LOOKUP, HASHTABLE_LOOKUP and LSH_PROJECTION.
//
// Beyond NNAPI, the lookups take values of any type and rank, and empty inputs.
#pragma once

#include <cstdint>

#include "core/ops/op_context.h"

namespace nnd {

enum class ProjectionType : int32_t {
  kSignatures = 1,          ///< The bits of each hash function, as one integer.
  kBits = 2,                ///< Each bit as an integer.
  kDistinctSignatures = 3,  ///< Signatures, with the function's number above their bits.
};

struct ProjectionParams {
  ProjectionType type = ProjectionType::kBits;
  int64_t functions = 0;
  int64_t bits = 0;
};

/// Requires: the operation is valid and its inputs' shapes are known.
Result<ProjectionParams> ParseProjection(const OpContext& op);

}  // namespace nnd
