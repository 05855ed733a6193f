// The inner loops of everything but convolutions, as one table per instruction set. They may read
// up to a vector past their inputs, and write nothing past their outputs.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu_backend/tuned/kernels/isa.h"

namespace nnd::tuned {

/// What a span kernel computes from `a`, `b` and `c`, which hold floats unless said otherwise.
/// Booleans are bytes.
enum class Function : uint8_t {
  // Of a and b, then clamped.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMaximum,
  kMinimum,
  kPrelu,
  kMultiplyAdd,  ///< a * b + c, then clamped.
  // Of a.
  kAffine,  ///< a * scale + offset, then clamped.
  kAbs,
  kSqrt,
  kRsqrt,
  kReciprocal,
  kFloor,
  kCeil,
  kRound,
  kExp,
  kLog,
  kTanh,
  kLogistic,
  kErf,
  kGelu,
  kSoftplus,
  kPower,  ///< With `scale` as the exponent, between -1 and 1 but not 0.
  kSin,
  kCos,
  kAtan,
  kSwish,    ///< a * logistic(a * scale).
  kErfGelu,  ///< By its formula, which loses the negative tail that kGelu keeps.
  kTanhGelu,
  kHardSwish,
  kLeakyRelu,  ///< With `scale` as the slope.
  kElu,        ///< With `scale` as alpha.
  // To booleans.
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kEqualInt32,
  kAnd,  ///< Of booleans, as is kOr.
  kOr,
  kSelect,  ///< a ? b : c.
  // Conversions.
  kFromBool,
  kFromInt32,
  kDequantize,     ///< (a + offset) * scale, of bytes.
  kQuantize,       ///< To bytes: a / scale, rounded with ties away from zero, + offset, clamped.
  kQuantizeEven,   ///< The same with ties to even. NaN gives `min` instead of `offset`.
  kAddBytes,       ///< Of bytes, to bytes: a * scale + b * b_scale + offset, rounded and clamped.
  kMultiplyBytes,  ///< Likewise, (a - a_zero) * (b - b_zero) * scale + offset.
  kLookUp,         ///< table[a], of bytes.
  // From `count` rows of `columns` to one value each.
  kRowSum,  ///< Times `scale`.
  kRowMax,
  kRowMin,
  kRepeat,   ///< From one value each to `count` rows of `columns`.
  kSoftmax,  ///< Of `count` rows of `columns`, with `scale` as beta.
  /// Of such rows: less their mean unless `scale` is 0, over the root of `offset` plus the mean
  /// square.
  kStandardize,
};

/// Kernels see every byte as unsigned: a signed one has its top bit flipped on the way in and out,
/// which adds 128. Offsets and clamps are in those terms.
struct SpanParams {
  float min = -__builtin_inff();
  float max = __builtin_inff();
  float scale = 1;
  float b_scale = 1;
  float offset = 0;
  uint8_t a_flip = 0;
  uint8_t b_flip = 0;
  uint8_t out_flip = 0;
  uint8_t a_zero = 0;
  uint8_t b_zero = 0;
  int64_t columns = 0;
  const uint8_t* table = nullptr;
};

/// A function of `a` alone, whose results are as large, may write over it.
using SpanKernel = void (*)(const void* a, const void* b, const void* c, void* out, int64_t count,
                            const SpanParams& params);

/// NaN wins, except that kMaxNumber gives it only where there is nothing else.
enum class Combiner : uint8_t { kSum, kMax, kMin, kMaxNumber };

/// Combines a window of pixels channel by channel, for each of several positions. Strides count
/// elements. The result is `combined * scale + offset`, clamped, and rounded for bytes.
struct WindowReduction {
  Combiner combiner = Combiner::kSum;
  bool bytes = false;
  int64_t rows = 1;
  int64_t row_stride = 0;
  int64_t columns = 1;
  int64_t column_stride = 0;
  int64_t channels = 0;
  int64_t positions = 1;
  int64_t input_step = 0;
  int64_t output_step = 0;
  int32_t initial_sum = 0;  ///< Of bytes.
  SpanParams params;
};

/// A matrix of elements to copy. Strides count elements.
struct Plane {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t from_row_stride = 0;
  int64_t from_column_stride = 0;
  int64_t to_row_stride = 0;
  int64_t to_column_stride = 0;
};
using PlaneKernel = void (*)(const Plane& plane, const std::byte* from, std::byte* to);

/// One pixel of a resized row: `low` and `high` are offsets into the source row.
struct Blend {
  int64_t low = 0;
  int64_t high = 0;
  float weight = 0;
};

/// One step of an LSTM or a GRU, for `rows` sequences. Units come in blocks of
/// VectorKernels::lanes. The gates are an LSTM's input, output, forget and cell, or a GRU's update,
/// reset and candidate.
struct CellUpdate {
  int64_t gates = 0;  ///< 4 or 3.
  int64_t units = 0;
  const float* weights = nullptr;  ///< [block][unit of the previous state][gate][lane]
  /// Of a GRU: [units], the part of the candidate's bias that the reset gate scales.
  const float* bias = nullptr;
  float cell_clip = 0;
  int64_t rows = 0;
  const float* sums = nullptr;  ///< What the input adds to each gate. A row is [gate][unit].
  int64_t sum_stride = 0;
  const float* previous = nullptr;
  int64_t previous_stride = 0;
  float* hidden = nullptr;
  int64_t hidden_stride = 0;
  float* cell = nullptr;  ///< Of an LSTM: [rows][units], updated in place.
};

inline constexpr int64_t kMaxFourierRadix = 31;

/// A pass of Stockham's transform, which merges transforms of length `done` into ones `radix` times
/// as long. The whole has `done * radix * stride` samples. A sample is an aligned vector of real
/// parts and one of imaginary parts, with a signal in each lane.
struct FourierPass {
  int64_t radix = 0;
  int64_t done = 0;
  int64_t stride = 0;
  const float* roots = nullptr;  ///< Of unity, one for each sample: the real part, then the other.
  const float* from = nullptr;
  float* to = nullptr;
};

struct VectorKernels {
  int64_t lanes;
  SpanKernel (*span)(Function function);
  /// Between float16 and float32.
  SpanKernel from_halves;
  SpanKernel to_halves;
  void (*reduce_window)(const WindowReduction& window, const std::byte* input, std::byte* output);
  /// The best kernel for such a plane of elements of 1, 2, 4 or 8 bytes.
  PlaneKernel (*copy_plane)(const Plane& plane, size_t element_bytes);

  /// Interpolates `pixels` of `channels` from a row. May write a vector past `out`'s end.
  void (*blend_pixels)(const float* row, const Blend* blends, int64_t pixels, int64_t channels,
                       float* out);
  /// `a + (b - a) * scale`, to floats or, rounded, to bytes.
  SpanKernel blend_rows;
  SpanKernel blend_rows_to_bytes;

  /// The index of the first largest byte of each row, after flipping the bits in `flip`.
  /// Requires: `columns < 2^23`.
  void (*find_largest_bytes)(const uint8_t* input, int64_t rows, int64_t columns, uint8_t flip,
                             int32_t* indices);
  /// The same of floats, or with a `sign` of -1 of the smallest. NaN wins.
  void (*find_largest_floats)(const float* input, int64_t rows, int64_t columns, float sign,
                              int32_t* indices);

  void (*update_cells)(const CellUpdate& update, int64_t first_block, int64_t end_block);
  void (*fourier_pass)(const FourierPass& pass);
};

const VectorKernels& VectorKernelsFor(Isa isa);

}  // namespace nnd::tuned
