// Lays out the weights of a Layer.
#include <algorithm>
#include <bit>

#include "cpu_backend/tuned/gemm/layer.h"
#include "cpu_backend/tuned/ir/network.h"

namespace nnd::tuned::gemm {
namespace {

/// Writes `(byte ^ flip) - zero` for each byte, and returns the sum of that.
template <typename T>
uint32_t Center(const uint8_t* __restrict from, int64_t count, uint8_t flip, int32_t zero,
                T* __restrict to) {
  uint32_t sum = 0;
  const auto center = [&](int64_t i) {
    const auto value = static_cast<int16_t>((from[i] ^ flip) - zero);
    to[i] = static_cast<T>(value);
    sum += value;
  };
  // Compilers turn a loop of fixed length into vector code.
  constexpr int64_t kBlock = 16;
  int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    for (int64_t lane = 0; lane < kBlock; ++lane) center(i + lane);
  }
  for (; i < count; ++i) center(i);
  return sum;
}

class Packer {
 public:
  Packer(const LayerSpec& spec, const LayerPlan& plan)
      : spec_(spec),
        c_(spec.convolution),
        plan_(plan),
        run_size_(plan.taps_per_run * c_.group_inputs()) {}

  /// Whether the columns are the filter's own rows.
  bool reads_filter() const { return IsFloat32(c_.filter) && plan_.fold == 1; }

  /// `columns` is room for the panel's columns, each in one piece.
  void Pack(const Panel& panel, Isa isa, std::byte* columns, std::byte* to) const {
    const int64_t words = plan_.words();
    auto* const header = reinterpret_cast<uint32_t*>(to);
    if (!reads_filter()) std::fill_n(columns, panel.columns * words * kWordBytes, std::byte{0});
    for (int64_t i = 0; i < panel.columns; ++i) {
      const int64_t column = panel.first_column + i;
      const int64_t channel = column % c_.output.channels;
      const uint32_t sum =
          reads_filter() ? 0 : FillColumn(column, columns + i * words * kWordBytes);
      header[i] = InitialSum(channel, sum);
      header[panel.row_words + i] = std::bit_cast<uint32_t>(Scale(channel));
    }
    CopyWords(
        isa,
        reads_filter() ? c_.filter.value.data() + panel.first_column * words * kWordBytes : columns,
        words, panel.columns, 1, words, header + kPanelHeaderRows * panel.row_words,
        panel.row_words);
  }

 private:
  /// Returns the sum of its integer weights.
  uint32_t FillColumn(int64_t column, std::byte* to) const {
    const WindowAxis& along = plan_.column ? plan_.window.y : plan_.window.x;
    if (plan_.arithmetic != Arithmetic::kLanes) {
      to += column / c_.output.channels * along.stride * plan_.source.pixel_bytes;
    }
    const int64_t first = column % c_.output.channels * plan_.run_count * run_size_;
    uint32_t sum = 0;
    for (int64_t run = 0; run < plan_.run_count; ++run) {
      sum += FillRun(first + run * run_size_, to + run * plan_.run_words * kWordBytes);
    }
    return sum;
  }

  uint32_t FillRun(int64_t first, std::byte* to) const {
    if (IsFloat32(c_.filter)) {
      std::copy_n(c_.filter.value.data() + first * kWordBytes, run_size_ * kWordBytes, to);
      return 0;
    }
    const uint8_t* const from = c_.filter.value.as<uint8_t>().data() + first;
    const uint8_t flip = SignFlip(c_.filter);
    const int32_t zero = c_.filter.quantization.zero_point + flip + plan_.weight_offset;
    switch (plan_.arithmetic) {
      case Arithmetic::kQuads:
        return Center(from, run_size_, flip, zero, reinterpret_cast<int8_t*>(to));
      case Arithmetic::kPairs:
        return Center(from, run_size_, flip, zero, reinterpret_cast<int16_t*>(to));
      default: return Center(from, run_size_, flip, zero, reinterpret_cast<float*>(to));
    }
  }

  /// The bias, less what the input's zero point adds to the products.
  uint32_t InitialSum(int64_t channel, uint32_t weight_sum) const {
    if (IsFloat32(c_.filter)) return std::bit_cast<uint32_t>(c_.bias.as<float>()[channel]);
    const int32_t bias = c_.bias.as<int32_t>()[channel];
    if (plan_.arithmetic == Arithmetic::kLanes)
      return std::bit_cast<uint32_t>(static_cast<float>(bias));
    weight_sum += static_cast<uint32_t>(plan_.weight_offset * plan_.run_count * run_size_);
    return static_cast<uint32_t>(bias) - static_cast<uint32_t>(plan_.source.zero) * weight_sum;
  }

  float Scale(int64_t channel) const {
    if (!IsQuant8(*spec_.output)) return 0;
    const Quantization& own = c_.residual ? c_.residual->quantization : spec_.output->quantization;
    const double scale =
        double{spec_.input->quantization.scale} * c_.filter_scale(channel) / own.scale;
    // Any sum but 0 saturates long before this, and 0 times it is 0.
    return static_cast<float>(std::min(scale, 0x1p20));
  }

  const LayerSpec& spec_;
  const Convolution& c_;
  const LayerPlan& plan_;
  const int64_t run_size_;  // The elements of the filter in one run.
};

}  // namespace

Result<Buffer> PackWeights(const LayerSpec& spec, const LayerPlan& plan, const Target& target) {
  const Packer packer(spec, plan);
  NND_ASSIGN(Buffer packed,
             Buffer::Allocate(plan.weights.size_bytes, target.account, "packed weights"));
  const int64_t words = packer.reads_filter() ? 0 : plan.weights.widest_row_words * plan.words();
  NND_ASSIGN(const Buffer columns,
             Buffer::Allocate(words * kWordBytes, target.account, "packing weights"));
  for (const Panel& panel : plan.weights.panels) {
    packer.Pack(panel, target.isa, columns.data(), packed.data() + panel.offset_bytes);
  }
  return packed;
}

}  // namespace nnd::tuned::gemm
