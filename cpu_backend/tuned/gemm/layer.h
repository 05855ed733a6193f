// One convolution as products: how its input is laid out, its weights, and the calls of the kernel.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cpu_backend/tuned/gemm/activator.h"
#include "cpu_backend/tuned/gemm/zones.h"
#include "cpu_backend/tuned/ir/convolution.h"
#include "cpu_backend/tuned/weights/panels.h"
#include "cpu_backend/tuned/weights/weights.h"

namespace nnd::tuned::gemm {

/// A convolution that is not transposed, and the encodings of its tensors. Borrows the operands.
struct LayerSpec {
  Convolution convolution;
  const Operand* input = nullptr;
  const Operand* output = nullptr;
  const Operand* residual = nullptr;
  bool has_gaps = false;  ///< Whether the filter is as Product::has_gaps says.

  /// Of the results, before any activation function.
  const Quantization& unactivated() const {
    return convolution.activation ? convolution.activation->quantization : output->quantization;
  }
};

/// Turns the zeros of a float filter into -0, so that they are not taken for gaps.
Status MarkOwnZeros(DerivedConstant& filter, const Target& target);

/// Rows of an image in memory.
struct Surface {
  static Surface OfTensor(const Operand& tensor, const ImageDims& dims);

  int64_t row_bytes() const { return row_pixels * pixel_bytes; }

  Element element = Element::kWord;
  int32_t zero = 0;  ///< What a real zero is stored as.
  int64_t pixel_bytes = 0;
  /// Pixels beyond the image's width are padding, both after a row and before the next.
  int64_t row_pixels = 0;
};

int64_t SizeBytes(Element element);

/// How rows of `input` become the `element`s that a kernel reads. It lacks the sizes.
Staging InputStaging(const Operand& input, Element element, const Kernels& kernels);

/// What becomes of the sums of `spec` on their way to `target`.
Finish FinishOf(const LayerSpec& spec, const Surface& target);

/// How a convolution maps to the kernel. Cheap to make.
///
/// If there are too few output channels to fill a vector, `fold` adjacent pixels count as one with
/// more channels and a longer window.
struct LayerPlan {
  /// Where the layer stands in a Pipeline.
  struct Position {
    bool first = true;  ///< It may then read a tensor as it is.
    /// What it writes, if not a tensor.
    const Surface* target = nullptr;
  };
  LayerPlan(const LayerSpec& spec, const Kernels& kernels, Position position);

  /// Whether all offsets within the rows that one output row needs fit the kernel's types.
  static bool Fits(const Convolution& convolution);

  int64_t words() const { return run_count * run_words; }
  /// The rows of the padded input that `rows` of the output read.
  int64_t RowsRead(int64_t rows) const { return (rows - 1) * window.y.stride + window.y.extent(); }
  /// The padding before the first row of `source`.
  int64_t lead_bytes() const { return window.x.pad_before * source.pixel_bytes; }

  ImageDims input;
  ImageDims output;
  Window window;
  Arithmetic arithmetic{};
  Surface source;
  Surface target;
  bool staged = true;  ///< Whether `source` differs from the input tensor.
  /// The images are one pixel wide, so it is rows that are adjacent in memory.
  bool column = false;
  int64_t fold = 1;
  Zones zones;  ///< With any, no padding is read.
  bool activates = false;
  bool has_gaps = false;     ///< See Product. Folding floats makes some.
  bool grid = false;         ///< Whether it runs on Kernels::multiply_grid.
  int64_t taps_per_run = 1;  ///< Before folding.
  int64_t run_count = 0;
  int64_t run_words = 0;
  /// With kQuads, what is added to each stored weight. The kernel cannot, so windows are summed.
  int32_t weight_offset = 0;
  PanelSet weights;
  double row_ns = 0;  ///< Roughly, for one row of the output.
};

/// Immutable once prepared.
class Layer {
 public:
  /// Rows of the output, and panels, to compute.
  struct Band {
    const std::byte* input = nullptr;  ///< The first row of `source` that it reads.
    std::byte* output = nullptr;
    const std::byte* residual = nullptr;
    int64_t first_row = 0;  ///< Of the image.
    int64_t rows = 0;       ///< Of a column, at least `fold`.
    int64_t first_panel = 0;
    int64_t end_panel = 0;
    std::byte* scratch = nullptr;
  };

  /// For bands of up to `max_rows`.
  static Result<Layer> Prepare(const LayerSpec& spec, LayerPlan plan, int64_t max_rows,
                               const Target& target);

  const LayerPlan& plan() const { return plan_; }
  int64_t scratch_bytes() const;
  int64_t residual_pixel_bytes() const { return residual_pixel_bytes_; }
  void Compute(const Band& band) const;

 private:
  Layer(const LayerSpec& spec, LayerPlan plan, const Kernels& kernels);
  Status ListPoints(int64_t max_rows, const Target& target);
  void ListRuns();
  void MultiplyBand(const Band& band) const;
  void Multiply(const Band& band, const OutputPoint* points, int64_t count) const;
  void MultiplyZones(Product product, const Band& band) const;
  void Activate(const Band& band) const;
  void MultiplyGrids(const Product& product, int64_t rows) const;

  LayerPlan plan_;
  const Kernels* kernels_;
  MultiplyKernel multiply_;
  Finish finish_;
  std::optional<Activator> activator_;
  int64_t max_rows_ = 0;
  int64_t group_inputs_;
  int64_t group_columns_;
  int64_t residual_columns_ = 0;
  int64_t residual_pixel_bytes_ = 0;
  std::vector<uint32_t> runs_;
  Buffer points_;
  std::shared_ptr<const Weights> weights_;
};

/// The weights of `spec`, as `plan.weights` lays them out.
Result<std::shared_ptr<const Weights>> PackWeights(const LayerSpec& spec, const LayerPlan& plan,
                                                   const Target& target);

}  // namespace nnd::tuned::gemm
