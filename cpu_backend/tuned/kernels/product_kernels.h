// The arithmetic of convolutions and matrix products, compiled once for each instruction set.
//
// All of them come down to one kernel. It keeps the sums of a few pixels by a few vectors of output
// channels in registers, and walks the pixels' windows word by word against a panel of weights.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu_backend/tuned/kernels/isa.h"

namespace nnd::tuned::gemm {

inline constexpr int64_t kWordBytes = 4;

/// How a word of input meets a vector of weights. No integer product or sum saturates.
enum class Arithmetic : uint8_t {
  kFloats,  ///< A float, times a float for each column.
  kGapped,  ///< The same, but skipping the weights that are gaps. See Product::has_gaps.
  kLanes,   ///< Depthwise: each column has its own float of input. Exact for 8-bit values.
  kPairs,   ///< Two int16, times two for each column, into int32.
  kQuads,   ///< Four bytes, times four int8 for each column, into int32.
  /// The same without VNNI, for weights from -64 to 64. The sum of two products then fits an int16.
  kNarrowQuads,
};

/// How the values of an image are stored.
enum class Element : uint8_t {
  kWord,   ///< Real float32, or the int32 sums of integers.
  kByte,   ///< Quantized, as int8 or uint8.
  kShort,  ///< Quantized, as int16.
  kLevel,  ///< Quantized, as float32.
};

/// A pixel to compute.
struct OutputPoint {
  uint32_t window_bytes;  ///< From Product::input.
  uint32_t pixel;         ///< Its number in the output and the residual.
};

struct Bounds {
  float min;
  float max;
};

/// What becomes of the sums. Floats are clamped, and int32 ones kept. Quantized ones are first
/// multiplied by their column's scale, given `zero` and rounded; their bounds are stored values.
struct Finish {
  Element element = Element::kWord;
  float zero = 0;
  Bounds bounds{};
  /// With a residual, the result is `own * own_scale + residual * residual_scale + offset`, within
  /// `sum_bounds`. Floats are only added. A quantized residual is bytes, unsigned after `flip`.
  Bounds sum_bounds{};
  float own_scale = 1;
  float residual_scale = 1;
  float offset = 0;
  int32_t residual_flip = 0;
  int32_t residual_zero = 0;  ///< After the flip. It stands in for missing columns.
};

/// Some pixels times one panel.
struct Product {
  const std::byte* input = nullptr;
  const OutputPoint* points = nullptr;
  int64_t point_count = 0;
  /// A window is runs of `run_bytes`, a multiple of kWordBytes, at these offsets. With kLanes, a
  /// run is one word for the first column, and those of the other columns follow it.
  const uint32_t* runs = nullptr;
  int64_t run_count = 0;
  int64_t run_bytes = 0;
  /// Or null: the word of the panel's window at which each run begins, if runs leave some out.
  const uint32_t* run_rows = nullptr;
  /// Integers only, or null: added to each sum of the point with the same index.
  const int32_t* point_terms = nullptr;

  /// Rows of whole vectors: the initial sums, the scales, then one for each word of the window.
  const std::byte* panel = nullptr;
  int64_t columns = 0;
  /// To be fetched into the cache meanwhile.
  const std::byte* next_panel = nullptr;
  /// Floats only: whether a weight of +0 is a gap, where a column's own window lacks that word. An
  /// infinity or a NaN there does not reach the sum. The filter's own zeros are then -0.
  bool has_gaps = false;

  const Finish* finish = nullptr;
  std::byte* output = nullptr;
  int64_t output_pixel_bytes = 0;
  const std::byte* residual = nullptr;  ///< May be null.
  int64_t residual_pixel_bytes = 0;
  int64_t residual_columns = 0;  ///< Any number. The other columns have nothing added.
};
inline constexpr int64_t kPanelHeaderRows = 2;

/// Pixels whose windows are `stride` taps apart, in both directions.
struct Grid {
  static constexpr int kMinColumns = 2;

  OutputPoint first{};
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = 1;    ///< 1, or for windows up to 5x5, 2.
  int64_t row_step = 0;  ///< Of OutputPoint::pixel.
  int64_t column_step = 0;
};

/// Copies rows of floats or bytes into the form that an Arithmetic reads.
struct Staging {
  Element element = Element::kWord;  ///< Of the target. The source is floats for kWord, else bytes.
  uint8_t flip = 0;                  ///< Makes the bytes unsigned, or as kQuads reads them.
  int32_t zero = 0;                  ///< Then subtracted, for shorts and levels.
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t to_row_bytes = 0;  ///< The source is dense.
};

/// Turns one row of int32 sums, where they lie, into those of values less their zero points.
struct SumCorrection {
  int64_t columns = 0;
  /// Each sum loses `zero_point * column_sums + sum * column_zero_points`, unless those are null.
  int32_t zero_point = 0;
  int32_t sum = 0;
  const int32_t* column_sums = nullptr;
  const int32_t* column_zero_points = nullptr;
  /// Unless these are null, it then becomes a float: times both scales, plus the bias, clamped.
  float scale = 1;
  const float* scales = nullptr;
  const float* biases = nullptr;
  Bounds bounds{};
};

/// Products of a few rows of floats with a matrix, which is read where it lies.
struct ThinProduct {
  static constexpr int64_t kMaxRows = 4;

  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  const float* left = nullptr;  ///< [rows][depth]
  /// [depth][columns] or, if `transposed`, [columns][depth], with rows `right_stride` apart.
  const float* right = nullptr;
  int64_t right_stride = 0;
  bool transposed = false;
  float* output = nullptr;
  int64_t output_stride = 0;
};

/// Of the pixels under a square's windows. A pixel's energy is the sum over its channels of the
/// value squared times the channel's gain. Gains come in whole vectors.
struct PatchEnergy {
  float total;
  float least_window;  ///< No window has less.
};

/// Winograd's minimal filtering, of a 3x3 window for a square of outputs. Each of the
/// `(side + 2)^2` transformed values has a plane of its own, `plane_floats` from the last.
struct WinogradKernels {
  /// `count` floats, a multiple of the lanes, for each of 9 taps that follow each other.
  void (*transform_filter)(const float* taps, int64_t count, float* planes, int64_t plane_floats);
  /// One pointer for each pixel under the square's windows. Writes whole vectors.
  PatchEnergy (*transform_input)(const float* const* pixels, int64_t channels, const float* gains,
                                 float* planes, int64_t plane_floats);
  /// Writes the energy of each of those pixels, then zeros up to a whole vector.
  void (*measure_pixels)(const float* const* pixels, int64_t channels, const float* gains,
                         float* energies);
  /// Writes the first `height` by `width` pixels of a square, as `product` says. Its panel is the
  /// bias, and its one point the first pixel.
  void (*transform_output)(const float* planes, int64_t plane_floats, const Product& product,
                           int64_t height, int64_t width, int64_t row_pixels);
};

using MultiplyKernel = void (*)(const Product& product);

/// How an instruction set multiplies 8-bit values.
struct IntegerKernels {
  Arithmetic arithmetic;  ///< kPairs or kQuads.
  MultiplyKernel multiply;
  MultiplyKernel multiply_narrow_quads = nullptr;  ///< Null if it would be no faster.
  /// For kQuads: what is flipped in unsigned input. With 0x80, the kernel reads it as int8.
  uint8_t input_flip = 0;
  int64_t word_multiple = 1;  ///< Of each run.
  /// Or null: puts `count` rows of a panel's weights in the order that `multiply` reads.
  void (*arrange)(std::byte* rows, int64_t count, int64_t row_words) = nullptr;
};

struct Kernels {
  int64_t lanes;
  int64_t max_panel_vectors;
  IntegerKernels integers;

  MultiplyKernel multiply_floats;
  MultiplyKernel multiply_lanes;
  /// kLanes for 3x3, 5x5 or 7x7 windows and a panel of one vector. The grid replaces the points.
  void (*multiply_grid)(const Product& product, const Grid& grid);

  void (*stage)(const Staging& staging, const std::byte* from, std::byte* to);
  /// For kQuads: `factor` times the sum of the first `size` bytes of each run, for each point.
  void (*sum_windows)(const Product& product, int64_t size, int32_t factor, int32_t* terms);
  /// Of the bytes that `flip` makes unsigned, modulo 2^32.
  uint32_t (*sum_bytes)(const std::byte* bytes, int64_t count, uint8_t flip);
  void (*correct_sums)(const SumCorrection& correction, void* sums);
  void (*multiply_thin)(const ThinProduct& product);

  WinogradKernels winograd2;
  WinogradKernels winograd4;
};

/// Null if there are none for `isa`.
const Kernels* KernelsFor(Isa isa);

/// For any `isa`, but only with what ByteMatrix uses.
const Kernels& IntegerKernelsFor(Isa isa);

}  // namespace nnd::tuned::gemm
