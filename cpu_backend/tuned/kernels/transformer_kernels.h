// The arithmetic of language models, compiled once for each instruction set. Weights, keys and
// values are read where they lie, so that no second copy of them is kept.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu_backend/tuned/kernels/isa.h"

namespace nnd::tuned::gemm {

/// Some rows of a BLOCK_FULLY_CONNECTED, with its operands.
struct BlockProduct {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t units = 0;
  int64_t bits = 0;
  int64_t block_size = 0;
  int64_t blocks = 0;
  bool rounds_input = false;
  /// Whether weights are unpacked a panel at a time, which pays for all but a few rows.
  bool in_panels = false;
  const uint8_t* weights = nullptr;
  const float* scales = nullptr;
  /// At most one of these two is set.
  const uint8_t* byte_zero_points = nullptr;
  const float* float_zero_points = nullptr;
  const float* bias = nullptr;  ///< May be null.
  std::byte* staged = nullptr;  ///< The rows of the input, in the form that the kernels read.
  int64_t staged_row_bytes = 0;
  float* output = nullptr;
};

/// Of the keys that a query has met: the largest score, and the sum of the weights relative to
/// that.
struct Tally {
  float largest;
  float total;
};

/// One head of one token.
struct Query {
  const float* values = nullptr;
  const float* bias = nullptr;  ///< For key 0. Null for all queries, or for none.
  float* output = nullptr;
  Tally* tally = nullptr;  ///< Read, and written back.
  /// The keys that it sees.
  int32_t first = 0;
  int32_t end = 0;
};

/// Queries that share their keys and values.
struct QueryGroup {
  static constexpr int64_t kMaxQueries = 32;

  const Query* queries = nullptr;
  int64_t count = 0;  ///< At most twice the lanes.
  const float* keys = nullptr;
  const float* values = nullptr;
  int64_t key_size = 0;
  int64_t value_size = 0;
  float scale = 1;
  float soft_cap = 0;
  /// Whether the outputs hold the result for earlier keys.
  bool resumes = false;
};

/// How many keys are scored at once.
inline constexpr int64_t kKeysPerTile = 96;

struct TransformerKernels {
  /// Panels and groups of queries are two vectors wide.
  int64_t lanes;

  int64_t (*staged_row_bytes)(const BlockProduct& product);
  void (*stage_row)(const BlockProduct& product, const float* from, std::byte* to);
  /// Computes units [first, end) of all rows. `panel` has room for the rows' weights as floats, for
  /// two vectors of units.
  void (*multiply_blocks)(const BlockProduct& product, int64_t first, int64_t end,
                          std::byte* panel);

  /// `scratch` has two vectors for each of kKeysPerTile, the key size and twice the value size.
  void (*attend)(const QueryGroup& group, float* scratch);
  void (*turn_halves)(const float* from, const float* cosines, const float* sines, int64_t pairs,
                      float* to);
};

const TransformerKernels& TransformerKernelsFor(Isa isa);

}  // namespace nnd::tuned::gemm
