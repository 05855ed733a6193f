// Convolutions that feed each other, run together over bands of rows that fit the cache.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cpu_backend/tuned/gemm/layer.h"
#include "cpu_backend/tuned/runtime/prepared_kernel.h"

namespace nnd::tuned::gemm {

/// A layer whose source is not the input tensor has a few rows of it in each thread's scratch. They
/// are padded, and in the form that its Arithmetic reads. The layer before writes them there, or
/// for the first layer they are copied. Rows that two bands both read are kept. Immutable.
class Pipeline {
 public:
  /// Whether there are kernels for one layer.
  static bool Takes(const Convolution& convolution, Isa isa);
  /// Whether `layers` are faster together than the last one and the rest apart.
  static bool GainsFromJoining(std::vector<LayerSpec> layers, const Target& target);

  /// Requires: Takes each layer, and only the last has a residual. If there are several, they gain
  /// from joining.
  static Result<Pipeline> Prepare(std::vector<LayerSpec> layers, const Target& target);

  uint64_t thread_scratch_bytes() const { return thread_bytes_; }
  const LayerPlan& first_plan() const { return layers_.front().layer.plan(); }

  struct Tensors {
    const std::byte* input = nullptr;
    const std::byte* residual = nullptr;
    std::byte* output = nullptr;
  };
  /// Uses the team and the thread scratch of `frame`.
  void Run(const Tensors& tensors, const Frame& frame) const;

 private:
  class Worker;
  struct BufferedLayer {
    Layer layer;
    int64_t capacity_rows = 0;
    int64_t offset_bytes = 0;  // Of its first row in a thread's scratch.
    /// Whether its source is copied from dense rows: the input tensor, or those that the layer
    /// before leaves in the scratch, since a table needs bytes.
    bool copies = false;
    Staging staging;  // For that, but for the sizes.
  };

  Pipeline() = default;

  const Kernels* kernels_ = nullptr;
  std::vector<BufferedLayer> layers_;
  int64_t input_pixel_bytes_ = 0;
  int64_t bands_ = 0;  // In each image.
  int64_t parts_ = 0;  // Of a band, that threads can take: the panels of a lone layer.
  double part_ns_ = 0;
  int64_t dense_offset_ = 0;
  int64_t layer_scratch_offset_ = 0;
  int64_t thread_bytes_ = 0;
  int threads_ = 0;
};

}  // namespace nnd::tuned::gemm
