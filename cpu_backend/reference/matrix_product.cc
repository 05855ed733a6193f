#include "core/ops/matrix_product.h"

#include <algorithm>
#include <cmath>

#include "core/ops/weights.h"
#include "cpu_backend/reference/matrix.h"
#include "cpu_backend/reference/output_stage.h"
#include "cpu_backend/reference/pacer.h"

namespace nnd {
namespace {

MatrixMultiplier::Source RowsOf(const Tensor& tensor) {
  return [&tensor](int64_t row, std::span<double> values) {
    LoadCentered(tensor, {row * std::ssize(values)}, values);
  };
}

Status FullyConnected(const KernelContext& op) {
  NND_ASSIGN(const FullyConnectedParams params, ParseFullyConnected(op));
  NND_ASSIGN(const OutputStage stage,
             OutputStage::Create(op, &op.input(2), params.units, params.activation));
  NND_ASSIGN(const MatrixMultiplier multiplier,
             MatrixMultiplier::Create(op, params.rows, params.units, params.depth));
  return multiplier.Multiply(RowsOf(op.input(0)), RowsOf(op.input(1)),
                             [&](int64_t row, int64_t unit, std::span<double> sums) {
                               stage.Store(sums, unit, {row * params.units + unit});
                             });
}

/// Quantizes `row` to int8 on its own range, into `centered`, and returns the scale.
float QuantizeRow(std::span<const float> row, bool asymmetric, std::span<double> centered) {
  float min = 0;
  float max = 0;
  EachPaced(row, [&](const float value) {
    min = std::min(min, value);
    max = std::max(max, value);
  });
  const float magnitude = std::max(-min, max);
  if (magnitude == 0) {
    FillPaced(centered.data(), centered.size(), 0);
    return 1;
  }
  const double exact_scale = asymmetric ? (double{max} - min) / 255 : magnitude / 127;
  const auto scale = static_cast<float>(exact_scale);
  const float inverse = asymmetric ? 1 / scale : 127 / magnitude;
  const float zero = asymmetric ? Saturate<int8_t>(std::round(-128 - min / exact_scale)) : 0;
  const Range<float> range{asymmetric ? -128.0F : -127.0F, 127};
  ForPaced(row.size(), [&](int64_t i) {
    centered[i] = range.Clamp(std::round(zero + row[i] * inverse)) - zero;
  });
  return scale;
}

Status HybridFullyConnected(const KernelContext& op) {
  NND_ASSIGN(const FullyConnectedParams params, ParseFullyConnected(op));
  NND_ASSIGN(const bool asymmetric, op.Bool(4));
  NND_ASSIGN(const OutputStage stage,
             OutputStage::Create(op, &op.input(2), params.units, params.activation));
  NND_ASSIGN(const MatrixMultiplier multiplier,
             MatrixMultiplier::Create(op, params.rows, params.units, params.depth));
  NND_ASSIGN(const std::span<float> scales, op.Scratch<float>(params.rows));
  const auto quantized = [&](int64_t row, std::span<double> values) {
    scales[row] = QuantizeRow(op.input(0).view<float>().subspan(row * params.depth, params.depth),
                              asymmetric, values);
  };
  return multiplier.Multiply(quantized, RowsOf(op.input(1)),
                             [&](int64_t row, int64_t unit, std::span<double> sums) {
                               for (int64_t i = 0; i < std::ssize(sums); ++i) {
                                 sums[i] *= scales[row] * WeightScale(op.input(1), unit + i);
                               }
                               stage.Store(sums, unit, {row * params.units + unit});
                             });
}

/// One side of a product, as `lines` runs of `depth` values: a's rows, or b's columns.
struct Side {
  int64_t batch = 0;
  int64_t lines = 0;
  int64_t depth = 0;
  bool contiguous = true;

  Run Line(int64_t line) const {
    const int64_t matrix = batch * lines * depth;
    return contiguous ? Run{matrix + line * depth, 1} : Run{matrix + line, lines};
  }
};

std::pair<Side, Side> SidesOf(const MatMulParams& params, int64_t batch) {
  return {
      {params.SourceBatch(params.a_batches, batch), params.rows, params.depth, !params.transpose_a},
      {params.SourceBatch(params.b_batches, batch), params.columns, params.depth,
       params.transpose_b}};
}

/// T is unsigned, so that sums wrap.
template <typename T>
Status MultiplyIntegers(const KernelContext& op, const MatMulParams& params) {
  T* output = op.output(0).as<T>();
  for (int64_t batch = 0; batch < params.batches.elements(); ++batch) {
    const auto [a, b] = SidesOf(params, batch);
    for (int64_t at = 0; at < params.rows * params.columns; ++at) {
      Pace(1);
      const Run row = a.Line(at / params.columns);
      const Run column = b.Line(at % params.columns);
      T sum = 0;
      ForPaced(params.depth, [&](int64_t k) {
        sum += op.input(0).as<T>()[row.offset + k * row.stride] *
               op.input(1).as<T>()[column.offset + k * column.stride];
      });
      *output++ = sum;
    }
  }
  return {};
}

MatrixMultiplier::Source LinesOf(const KernelContext& op, size_t index, Side side) {
  return [&op, index, side](int64_t line, std::span<double> values) {
    if (op.type() != OpType::kMatMulInteger) {
      return LoadCentered(op.input(index), side.Line(line), values);
    }
    LoadStored(op.input(index), side.Line(line), values);
    if (!op.has_input(index + 2)) return;
    const Tensor& zero_points = op.input(index + 2);
    double zero = 0;
    LoadStored(zero_points, {(side.batch * side.lines + line) % zero_points.elements()},
               {&zero, 1});
    EachPaced(values, [&](double& value) { value -= zero; });
  };
}

/// Calls `store(sums, first column, offset in the output)` for all the results.
template <typename Store>
Status MultiplyBatches(const KernelContext& op, const MatMulParams& params, Store store) {
  NND_ASSIGN(const MatrixMultiplier multiplier,
             MatrixMultiplier::Create(op, params.rows, params.columns, params.depth));
  for (int64_t batch = 0; batch < params.batches.elements(); ++batch) {
    const auto [a, b] = SidesOf(params, batch);
    NND_TRY(multiplier.Multiply(
        LinesOf(op, 0, a), LinesOf(op, 1, b), [&](int64_t row, int64_t column, auto sums) {
          store(sums, column, (batch * params.rows + row) * params.columns + column);
        }));
  }
  return {};
}

Status MatMul(const KernelContext& op) {
  NND_ASSIGN(const MatMulParams params, ParseMatMul(op));
  const OperandType type = op.input(0).type();
  if (type == OperandType::kTensorInt32) return MultiplyIntegers<uint32_t>(op, params);
  if (type == OperandType::kTensorInt64) return MultiplyIntegers<uint64_t>(op, params);
  NND_ASSIGN(const OutputStage stage,
             OutputStage::Create(op, nullptr, params.columns, Activation::kNone));
  return MultiplyBatches(op, params, [&](std::span<double> sums, int64_t column, int64_t offset) {
    stage.Store(sums, column, {offset});
  });
}

Status MatMulInteger(const KernelContext& op) {
  NND_ASSIGN(const MatMulParams params, ParseMatMul(op));
  return MultiplyBatches(op, params, [&](std::span<double> sums, int64_t, int64_t offset) {
    for (const double sum : sums) {
      op.output(0).as<int32_t>()[offset++] = static_cast<int32_t>(static_cast<int64_t>(sum));
    }
  });
}

constexpr Kernel kMatrixProductKernels[] = {
    {OpType::kFullyConnected, FullyConnected, true},
    {OpType::kHybridFullyConnected, HybridFullyConnected, true},
    {OpType::kBatchMatmul, MatMul, true},
    {OpType::kMatMul, MatMul, true},
    {OpType::kMatMulInteger, MatMulInteger},
};

}  // namespace

std::span<const Kernel> MatrixProductKernels() { return kMatrixProductKernels; }

}  // namespace nnd
