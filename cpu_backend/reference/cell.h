// What the kernels of recurrent operations share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "core/ops/recurrent.h"
#include "cpu_backend/reference/kernel.h"

namespace nnd {

/// Advances one batch's states, in place, by the step at `row` of the inputs. They have the types
/// of the layer's state inputs; the `cell` of an RNN is empty.
using CellStep = std::function<void(int64_t row, const Tensor& hidden, const Tensor& cell)>;

/// Runs `step` along each sequence, and writes the layer's outputs.
Status Unroll(const KernelContext& op, const RecurrentParams& params, const RecurrentLayer& layer,
              const CellStep& step);

/// Row `row` of a tensor, seen as a matrix.
template <typename T>
std::span<const T> RowOf(const Tensor& tensor, int64_t row) {
  return tensor.view<const T>().subspan(row * tensor.shape.back(), tensor.shape.back());
}

float Activate(RecurrentActivation activation, float value);

}  // namespace nnd
