#include "core/ops/block_product.h"

#include <algorithm>
#include <cmath>

#include "cpu_backend/reference/kernel.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

/// A block that holds an infinity or a NaN becomes all NaN.
void RoundBlock(std::span<double> block) {
  float largest = 0;
  for (const double value : block) {
    largest = std::isfinite(value) ? std::max(largest, static_cast<float>(std::abs(value))) : NAN;
  }
  const float inverse = largest < 1e-30F ? 0 : 127 / largest;
  for (double& value : block) {
    value = std::nearbyint(static_cast<float>(value) * inverse) * double{largest / 127};
  }
}

double ZeroPointAt(const KernelContext& op, const BlockProductParams& params, int64_t index) {
  if (!op.has_input(3)) return 1 << (params.bits - 1);
  const Tensor& points = op.input(3);
  return points.type() == OperandType::kTensorFloat32 ? points.as<float>()[index]
                                                      : points.as<uint8_t>()[index];
}

Status MultiplyBlocks(const KernelContext& op) {
  NND_ASSIGN(const BlockProductParams params, ParseBlockProduct(op));
  NND_ASSIGN(const std::span<double> values, op.Scratch<double>(params.depth));
  const auto block_of = [&](int64_t block) {
    const int64_t first = block * params.block_size;
    Pace(params.block_size);
    return values.subspan(first, std::min(params.block_size, params.depth - first));
  };
  for (int64_t row = 0; row < params.rows; ++row) {
    CopyPaced(op.input(0).as<float>() + row * params.depth, params.depth, values.data());
    for (int64_t block = 0; params.rounds_input && block < params.blocks(); ++block)
      RoundBlock(block_of(block));
    for (int64_t unit = 0; unit < params.units; ++unit) {
      const uint8_t* const weights = op.input(1).as<uint8_t>() + unit * params.row_bytes();
      double total = op.has_input(4) ? op.input(4).as<float>()[unit] : 0;
      for (int64_t block = 0, k = 0; block < params.blocks(); ++block) {
        const int64_t index = unit * params.blocks() + block;
        const double zero = ZeroPointAt(op, params, index);
        double sum = 0;
        for (const double value : block_of(block)) {
          sum += value *
                 ((params.bits == 8 ? weights[k] : (weights[k / 2] >> (k % 2 * 4)) & 15) - zero);
          ++k;
        }
        total += sum * op.input(2).as<float>()[index];
      }
      op.output(0).as<float>()[row * params.units + unit] = static_cast<float>(total);
    }
  }
  return {};
}

constexpr Kernel kBlockProductKernels[] = {{OpType::kBlockFullyConnected, MultiplyBlocks}};

}  // namespace

std::span<const Kernel> BlockProductKernels() { return kBlockProductKernels; }

}  // namespace nnd
