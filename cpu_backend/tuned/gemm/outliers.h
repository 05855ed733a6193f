// Finds the squares of outputs that Winograd's method would get wrong.
#pragma once

#include "cpu_backend/tuned/gemm/layer.h"

namespace nnd::tuned::gemm {

/// The transforms mix all the pixels under a square's windows, so each output has a rounding error
/// in proportion to the largest of them, even if its own window lacks that pixel.
///
/// Pixels are compared by energy (see PatchEnergy). A channel's gain is the mean square of its
/// weights, so the energy of a window is about the square of its outputs, whatever the units.
class OutlierTest {
 public:
  /// For squares of `side`. `filter` has the weights of `convolution`.
  static Result<OutlierTest> For(const Convolution& convolution, std::span<const float> filter,
                                 int side, const Target& target);

  const float* gains() const { return gains_.as<float>(); }

  /// Whether `pixels` hold an infinity, a NaN, or values that dwarf a window among the first `rows`
  /// by `columns`.
  bool Finds(PatchEnergy energy, const float* const* pixels, int64_t rows, int64_t columns) const {
    return !Tolerates(energy) && !Tolerates({energy.total, LeastWindow(pixels, rows, columns)});
  }

 private:
  bool Tolerates(PatchEnergy energy) const {
    // The error grows with the root of the total. This keeps it below 1e-4 of a usual output.
    constexpr float kMaxRatio = 256;
    return energy.total < kMaxRatio * (energy.least_window + bias_energy_);
  }
  float LeastWindow(const float* const* pixels, int64_t rows, int64_t columns) const;

  const WinogradKernels* kernels_ = nullptr;
  int side_ = 0;
  int64_t channels_ = 0;
  Buffer gains_;
  float bias_energy_ = 0;  // That of a window of zeros. Positive.
};

}  // namespace nnd::tuned::gemm
