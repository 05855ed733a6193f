// Operations that quantize activations on their own range, and multiply them with 8-bit weights.
#include <algorithm>
#include <cmath>

#include "core/ops/matrix_product.h"
#include "core/ops/weights.h"
#include "cpu_backend/tuned/kernels/byte_matrix.h"

namespace nnd::tuned {
namespace {

/// The range of some numbers and 0.
struct Extent {
  float min = 0;
  float max = 0;
  bool has_nan = false;  ///< Which does not count towards it.
};

Extent FindExtent(const VectorKernels& kernels, const float* values, int64_t count) {
  Range<float> range{};
  kernels.span(Function::kRowMin)(values, nullptr, nullptr, &range.min, 1, {.columns = count});
  kernels.span(Function::kRowMax)(values, nullptr, nullptr, &range.max, 1, {.columns = count});
  if (!std::isnan(range.min)) return {std::min(0.0F, range.min), std::max(0.0F, range.max)};
  range = {};
  for (const float value : std::span(values, count)) {
    range = {std::min(range.min, value), std::max(range.max, value)};
  }
  return {range.min, range.max, true};
}

/// Clamps to [0, 255]. NaN gives 0.
int32_t ToByte(double value) {
  return value > 0 ? static_cast<int32_t>(std::min(value, 255.0)) : 0;
}

/// The scratch holds the terms of the rows, one row of floats for each thread, the bytes, then what
/// the matrix needs.
class HybridProductKernel final : public PreparedKernel {
 public:
  HybridProductKernel(const KernelRequest& request, const FullyConnectedParams& params,
                      bool asymmetric, ByteMatrix matrix, Buffer factors)
      : params_(params),
        asymmetric_(asymmetric),
        floats_offset_(RoundUp(params.rows * sizeof(ByteRow), kTensorAlignment)),
        row_bytes_(RoundUp(params.depth * sizeof(float), kTensorAlignment)),
        bytes_offset_(floats_offset_ + request.target.threads * row_bytes_),
        matrix_offset_(bytes_offset_ + RoundUp(params.rows * params.depth, kTensorAlignment)),
        kernels_(request.kernels()),
        matrix_(std::move(matrix)),
        factors_(std::move(factors)) {}

  std::string_view name() const override { return "hybrid product"; }
  uint64_t scratch_bytes() const override {
    return matrix_offset_ + matrix_.ScratchBytes(params_.rows);
  }

  Status Run(const Frame& frame) const override {
    auto* const terms = frame.scratch<ByteRow>();
    uint8_t* const bytes = frame.scratch<uint8_t>() + bytes_offset_;
    const int64_t depth = params_.depth;
    frame.team().For(params_.rows, 40 + 0.3 * depth, [&](int64_t begin, int64_t end, int thread) {
      std::byte* const floats = frame.scratch() + floats_offset_ + thread * row_bytes_;
      for (int64_t row = begin; row < end; ++row) {
        terms[row] = QuantizeRow(frame.input<float>(0) + row * depth, floats, bytes + row * depth);
      }
    });
    matrix_.Multiply({.rows = params_.rows,
                      .input = bytes,
                      .row_terms = terms,
                      .scratch = frame.scratch() + matrix_offset_,
                      .output = frame.output(0),
                      .scales = factors_.as<float>(),
                      .biases = factors_.as<float>() + matrix_.padded_columns(),
                      .clamp = FloatRange(params_.activation)},
                     frame.team());
    return {};
  }

 private:
  ByteRow QuantizeRow(const float* row, void* floats, uint8_t* bytes) const {
    const auto [min, max, has_nan] = FindExtent(kernels_, row, params_.depth);
    const float magnitude = std::max(-min, max);
    const double exact_scale = asymmetric_ ? (double{max} - min) / 255 : magnitude / 127;
    const float scale = magnitude == 0 ? 1 : static_cast<float>(exact_scale);
    const float inverse = asymmetric_ || magnitude == 0 ? 1 / scale : 127 / magnitude;
    const int32_t zero_point =
        asymmetric_ && magnitude > 0 ? ToByte(std::round(-128 - min / exact_scale) + 128) : 128;
    // Halves round away from the middle of the signed range.
    kernels_.span(Function::kAffine)(
        row, nullptr, nullptr, floats, params_.depth,
        {.scale = inverse, .offset = static_cast<float>(zero_point - 128)});
    kernels_.span(Function::kQuantize)(
        floats, nullptr, nullptr, bytes, params_.depth,
        {.min = asymmetric_ ? 0.0F : 1.0F, .max = 255, .offset = 128});
    // Bytes cannot carry a NaN, so the scale does.
    return {zero_point, (has_nan && magnitude > 0) || std::isinf(magnitude) ? NAN : scale};
  }

  const FullyConnectedParams params_;
  const bool asymmetric_;
  const uint64_t floats_offset_;
  const uint64_t row_bytes_;
  const uint64_t bytes_offset_;
  const uint64_t matrix_offset_;
  const VectorKernels& kernels_;
  const ByteMatrix matrix_;
  const Buffer factors_;  // The scales of the columns, then their biases.
};

class IntegerProductKernel final : public PreparedKernel {
 public:
  IntegerProductKernel(const KernelRequest& request, int64_t zero_points, ByteMatrix matrix)
      : rows_(request.input(0).shape.elements() / matrix.depth()),
        zero_points_(zero_points),
        flip_(SignFlip(request.input(0))),
        matrix_(std::move(matrix)) {}

  std::string_view name() const override { return "integer product"; }
  uint64_t scratch_bytes() const override {
    return matrix_.ScratchBytes(rows_) + rows_ * sizeof(ByteRow);
  }

  Status Run(const Frame& frame) const override {
    auto* const terms = reinterpret_cast<ByteRow*>(frame.scratch() + matrix_.ScratchBytes(rows_));
    for (int64_t row = 0; row < rows_; ++row) {
      const uint8_t zero_point = zero_points_ > 0 ? frame.input<uint8_t>(2)[row % zero_points_] : 0;
      terms[row] = {zero_point ^ flip_};
    }
    matrix_.Multiply({.rows = rows_,
                      .input = frame.input<uint8_t>(0),
                      .flip = flip_,
                      .row_terms = terms,
                      .scratch = frame.scratch(),
                      .output = frame.output(0)},
                     frame.team());
    return {};
  }

 private:
  const int64_t rows_;
  const int64_t zero_points_;  // How many input 2 has.
  const uint8_t flip_;
  const ByteMatrix matrix_;
};

class DynamicQuantizeKernel final : public PreparedKernel {
 public:
  explicit DynamicQuantizeKernel(const KernelRequest& request)
      : count_(request.input(0).shape.elements()), kernels_(request.kernels()) {}

  std::string_view name() const override { return "dynamic quantize"; }

  Status Run(const Frame& frame) const override {
    const auto* const input = frame.input<float>(0);
    constexpr int64_t kSearchedAtOnce = 1 << 19;
    float min = 0;
    float max = 0;
    for (int64_t at = 0; at < count_; at += kSearchedAtOnce) {
      if (at > 0) NND_TRY(frame.team().Checkpoint());
      const Extent part = FindExtent(kernels_, input + at, std::min(kSearchedAtOnce, count_ - at));
      min = std::min(min, part.min);
      max = std::max(max, part.max);
    }
    const float scale = max > min ? (max - min) / 255 : 1;
    const int32_t zero_point = ToByte(std::nearbyint(-min / scale));
    *frame.output<float>(1) = scale;
    *frame.output<uint8_t>(2) = static_cast<uint8_t>(zero_point);
    const SpanParams params{
        .min = 0, .max = 255, .scale = scale, .offset = static_cast<float>(zero_point)};
    frame.team().For(count_, 0.15, [&](int64_t begin, int64_t end, int) {
      kernels_.span(Function::kQuantizeEven)(input + begin, nullptr, nullptr,
                                             frame.output(0) + begin, end - begin, params);
    });
    return {};
  }

 private:
  const int64_t count_;
  const VectorKernels& kernels_;
};

}  // namespace

MadeKernel MakeHybridProductKernel(const KernelRequest& request) {
  const NodeOperation op(request.network, request.node);
  const Result<FullyConnectedParams> params = ParseFullyConnected(*op);
  const Result<bool> asymmetric = op->Bool(4);
  if (!params.ok() || !asymmetric.ok() || !IsFloat32(request.input(0)) || !request.constant(1) ||
      (op->has_input(2) && !request.constant(2)) || params->depth > ByteMatrix::kMaxDepth) {
    return nullptr;
  }
  const Operand* const weights = &request.input(1);
  NND_ASSIGN(ByteMatrix matrix, ByteMatrix::Pack({&weights, 1}, request.target));
  const int64_t padded = matrix.padded_columns();
  NND_ASSIGN(Buffer factors,
             Buffer::Allocate(2 * padded * sizeof(float), request.target.account, "weights"));
  for (int64_t unit = 0; unit < params->units; ++unit) {
    factors.as<float>()[unit] = WeightScale(op->input(1), unit);
    if (op->has_input(2)) factors.as<float>()[padded + unit] = op->input(2).as<float>()[unit];
  }
  return std::make_unique<HybridProductKernel>(request, *params, *asymmetric, std::move(matrix),
                                               std::move(factors));
}

MadeKernel MakeIntegerProductKernel(const KernelRequest& request) {
  const NodeOperation op(request.network, request.node);
  const Result<MatMulParams> params = ParseMatMul(*op);
  if (!params.ok() || !request.constant(1) || (op->has_input(3) && !request.constant(3)) ||
      params->b_batches.elements() != 1 || params->depth > ByteMatrix::kMaxDepth) {
    return nullptr;
  }
  const uint8_t flip = SignFlip(request.input(1));
  ByteMatrix::Source source{.parts = {request.input(1).value},
                            .part_columns = params->columns,
                            .depth = params->depth,
                            .column_stride = 1,
                            .depth_stride = params->columns,
                            .flip = flip};
  if (op->has_input(3)) {
    std::span<const uint8_t> all = op->input(3).view<uint8_t>();
    // Most files repeat one value, and each new shape looks the weights up by these.
    if (all.size() > 1 && std::equal(all.begin() + 1, all.end(), all.begin())) all = all.first(1);
    for (const uint8_t stored : all) {
      source.zero_points.push_back((stored ^ flip) - flip);
    }
  } else {
    source.zero_points = {0};
  }
  NND_ASSIGN(ByteMatrix matrix, ByteMatrix::Pack(source, request.target));
  return std::make_unique<IntegerProductKernel>(
      request, op->has_input(2) ? op->input(2).elements() : 0, std::move(matrix));
}

MadeKernel MakeDynamicQuantizeKernel(const KernelRequest& request) {
  return std::make_unique<DynamicQuantizeKernel>(request);
}

}  // namespace nnd::tuned
