// Reads and writes evenly spaced elements of a tensor of any type but float16 as doubles, so
// that one kernel serves every type. Doubles hold all those values exactly, int64 aside.
#pragma once

#include <cstdint>
#include <span>

#include "core/ops/activation.h"

namespace nnd {

/// Where the elements lie.
struct Run {
  int64_t offset = 0;
  int64_t stride = 1;
};

/// The values as they are stored.
void LoadStored(const Tensor& tensor, Run run, std::span<double> values);
/// The same less the zero point.
void LoadCentered(const Tensor& tensor, Run run, std::span<double> values);
/// The real numbers that they stand for. Requires: the scale is not per channel.
void LoadReal(const Tensor& tensor, Run run, std::span<double> values);

/// Writes values as they are to be stored. For an integer type they are rounded, halves away from
/// zero, and saturated; NaN becomes 0.
void StoreStored(std::span<const double> values, const Tensor& tensor, Run run);
/// Writes real numbers, quantizing them if the tensor has a scale. Overwrites `values`.
void StoreReal(std::span<double> values, const Tensor& tensor, Run run);

/// Writes values that are on the stored scale of `like`, after `activation`. Overwrites `values`.
void StoreRescaled(std::span<double> values, const Tensor& like, Activation activation,
                   const Tensor& tensor, Run run);

}  // namespace nnd
