// The output of a transposed convolution is cells of one stride by one stride. A plain convolution
// computes each cell as a pixel with that many times the channels, and a copy spreads them out.
#include "cpu_backend/tuned/gemm/transposed.h"

#include <algorithm>

#include "cpu_backend/tuned/gemm/pipeline.h"

namespace nnd::tuned::gemm {
namespace {

/// One axis, in cells. Tap t of input i adds to place `i * stride + t * dilation` of the cells.
struct CellAxis {
  CellAxis(const WindowAxis& axis, int64_t output_size)
      : stride(axis.stride), taps(DivideUp(axis.extent(), stride)) {
    const int64_t unused = std::min(axis.pad_before / stride, taps - 1);
    window = {.size = taps, .pad_before = taps - 1 - unused};
    skipped = axis.pad_before - unused * stride;
    cells = DivideUp(skipped + output_size, stride);
    window.pad_after = cells;  // No less than the windows reach.
  }

  int64_t stride;
  int64_t taps;
  WindowAxis window;
  int64_t skipped;  ///< Places before the first output.
  int64_t cells;
};

/// Lacks the weights. Its channels are [group, y, x, channel].
Convolution CellConvolution(const Convolution& c, const CellAxis& y, const CellAxis& x) {
  return {.input = c.input,
          .output = {c.output.batches, y.cells, x.cells, c.output.channels * y.stride * x.stride},
          .window = {y.window, x.window},
          .groups = c.groups,
          .clamp = c.clamp,
          .activation = c.activation};
}

/// Where the channels and the taps of a transposed convolution go among those of its cells.
struct Spreading {
  int64_t channels;
  int64_t group_outputs;
  int64_t tap_bytes;
  int64_t zero_point;
  struct Axis {
    int64_t size;
    int64_t stride;
    int64_t dilation;
    int64_t cell_taps;
  } y, x;

  int64_t places() const { return y.stride * x.stride; }
  int64_t CellChannel(int64_t channel, int64_t place) const {
    return (channel / group_outputs * places() + place) * group_outputs + channel % group_outputs;
  }

  Result<Bytes> operator()(const Bytes& weights, const Target& target) const {
    const int64_t taps = y.size * x.size;
    const int64_t cell_taps = y.cell_taps * x.cell_taps;
    NND_ASSIGN(const NewConstant spread,
               NewConstant::Allocate(channels * places() * cell_taps * tap_bytes, target.account));
    std::fill_n(spread.as<uint8_t>(), spread.bytes.size(), zero_point);
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t down = tap / x.size * y.dilation;
        const int64_t across = tap % x.size * x.dilation;
        const int64_t place = down % y.stride * x.stride + across % x.stride;
        const int64_t cell_tap =
            cell_taps - 1 - (down / y.stride * x.cell_taps + across / x.stride);
        std::copy_n(weights.data() + (channel * taps + tap) * tap_bytes, tap_bytes,
                    spread.as<std::byte>() +
                        (CellChannel(channel, place) * cell_taps + cell_tap) * tap_bytes);
      }
    }
    return spread.bytes;
  }
};

Status SpreadWeights(const Convolution& c, const CellAxis& y, const CellAxis& x, Convolution& cells,
                     const Target& target) {
  const Spreading spreading{
      .channels = c.output.channels,
      .group_outputs = c.group_outputs(),
      .tap_bytes = c.group_inputs() * static_cast<int64_t>(ElementBytes(c.filter.type)),
      .zero_point = c.filter.quantization.zero_point,
      .y = {c.window.y.size, y.stride, c.window.y.dilation, y.taps},
      .x = {c.window.x.size, x.stride, c.window.x.dilation, x.taps}};
  cells.filter = c.filter;
  NND_TRY(cells.filter.weights.Add(spreading, target, "spread over cells", spreading));
  NND_ASSIGN(const NewConstant bias,
             NewConstant::Allocate(cells.output.channels * kWordBytes, target.account));
  cells.bias = bias.bytes;
  std::vector<float>& scales = cells.filter.quantization.channel_scales;
  if (!scales.empty()) scales.resize(cells.output.channels);
  for (int64_t channel = 0; channel < c.output.channels; ++channel) {
    for (int64_t place = 0; place < spreading.places(); ++place) {
      const int64_t cell_channel = spreading.CellChannel(channel, place);
      std::copy_n(c.bias.data() + channel * kWordBytes, kWordBytes,
                  bias.as<std::byte>() + cell_channel * kWordBytes);
      if (!scales.empty()) scales[cell_channel] = c.filter_scale(channel);
    }
  }
  return {};
}

class TransposedKernel final : public PreparedKernel {
 public:
  TransposedKernel(const LayerSpec& spec, const CellAxis& y, const CellAxis& x, Pipeline pipeline,
                   Isa isa)
      : output_(spec.convolution.output),
        groups_(spec.convolution.groups),
        y_(y),
        x_(x),
        element_bytes_(ElementBytes(spec.output->type)),
        pipeline_(std::move(pipeline)),
        kernels_(VectorKernelsFor(isa)) {}

  std::string_view name() const override { return "transposed convolution"; }
  uint64_t thread_scratch_bytes() const override { return pipeline_.thread_scratch_bytes(); }
  uint64_t scratch_bytes() const override {
    return output_.batches * y_.cells * x_.cells * cell_size() * element_bytes_;
  }

  Status Run(const Frame& frame) const override {
    std::byte* const cells = frame.scratch();
    pipeline_.Run({.input = frame.input(0), .output = cells}, frame);
    const int64_t row_bytes = output_.width * output_.channels * element_bytes_;
    frame.team().For(output_.batches * output_.height, static_cast<double>(row_bytes) * kFarByteNs,
                     [&](int64_t begin, int64_t end, int /*thread*/) {
                       for (int64_t row = begin; row < end; ++row) {
                         SpreadRow(cells, row, frame.output(0) + row * row_bytes);
                       }
                     });
    return {};
  }

 private:
  int64_t cell_size() const { return y_.stride * x_.stride * output_.channels; }

  void SpreadRow(const std::byte* cells, int64_t row, std::byte* to) const {
    const int64_t down = row % output_.height + y_.skipped;
    const int64_t first_cell = (row / output_.height * y_.cells + down / y_.stride) * x_.cells;
    const int64_t size = output_.channels / groups_;
    for (int64_t x = 0; x < std::min(x_.stride, output_.width); ++x) {
      const int64_t across = x + x_.skipped;
      const int64_t from = (first_cell + across / x_.stride) * cell_size() +
                           (down % y_.stride * x_.stride + across % x_.stride) * size;
      const Plane plane{DivideUp(output_.width - x, x_.stride), size, cell_size(), 1,
                        x_.stride * output_.channels,           1};
      const PlaneKernel copy = kernels_.copy_plane(plane, element_bytes_);
      for (int64_t group = 0; group < groups_; ++group) {
        copy(plane, cells + (from + group * cell_size() / groups_) * element_bytes_,
             to + (x * output_.channels + group * size) * element_bytes_);
      }
    }
  }

  const ImageDims output_;
  const int64_t groups_;
  const CellAxis y_;
  const CellAxis x_;
  const int64_t element_bytes_;
  const Pipeline pipeline_;
  const VectorKernels& kernels_;
};

}  // namespace

bool TakesTransposed(const Convolution& c, Isa isa) {
  constexpr int64_t kMaxStride = 1 << 12;
  constexpr int64_t kMaxGrowth = 2;
  // Places of a cell that no tap reaches are wasted work.
  const auto dense = [](const WindowAxis& axis) {
    return axis.pad_before >= 0 && axis.stride <= kMaxStride &&
           axis.extent() <= kMaxGrowth * axis.size && axis.stride <= kMaxGrowth * axis.size;
  };
  return !c.residual && dense(c.window.y) && dense(c.window.x) &&
         Pipeline::Takes(
             CellConvolution(c, {c.window.y, c.output.height}, {c.window.x, c.output.width}), isa);
}

MadeKernel MakeTransposedKernel(const LayerSpec& spec, const Target& target) {
  Convolution c = spec.convolution;
  const CellAxis y(c.window.y, c.output.height);
  const CellAxis x(c.window.x, c.output.width);
  LayerSpec cells{CellConvolution(c, y, x), spec.input, spec.output};
  cells.has_gaps = IsFloat32(c.filter) && cells.convolution.taps() * y.stride * x.stride > c.taps();
  if (cells.has_gaps) NND_TRY(MarkOwnZeros(c.filter.weights, target));
  NND_TRY(SpreadWeights(c, y, x, cells.convolution, target));
  NND_ASSIGN(Pipeline pipeline, Pipeline::Prepare({std::move(cells)}, target));
  return std::make_unique<TransposedKernel>(spec, y, x, std::move(pipeline), target.isa);
}

}  // namespace nnd::tuned::gemm
