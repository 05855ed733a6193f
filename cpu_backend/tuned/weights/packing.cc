// Lays out the weights of a Layer.
#include <algorithm>
#include <bit>

#include "cpu_backend/tuned/gemm/layer.h"
#include "cpu_backend/tuned/ir/network.h"

namespace nnd::tuned::gemm {
namespace {

/// All the numbers that a Packer reads, so that a recipe cannot lack one.
struct Packing {
  Packing(const Convolution& c, const LayerPlan& plan)
      : channels(c.output.channels),
        run_size(plan.taps_per_run * c.group_inputs()),
        run_count(plan.run_count),
        run_words(plan.run_words),
        fold(plan.fold),
        fold_bytes(plan.arithmetic == Arithmetic::kLanes
                       ? 0
                       : (plan.column ? plan.window.y : plan.window.x).stride *
                             plan.source.pixel_bytes),
        filter_type(c.filter.type),
        filter_zero(c.filter.quantization.zero_point + SignFlip(c.filter)),
        input_zero(plan.source.zero),
        arithmetic(plan.arithmetic),
        element(plan.source.element),
        flip(SignFlip(c.filter)) {}

  Recipe After(const Recipe& filter) const {
    const auto& [a, b, c, d, e, f, g, h, i, j, k, l] = *this;
    return filter.Then("pack", a, b, c, d, e, f, g, h, i, j, k, l);
  }

  int64_t channels;
  int64_t run_size;  // The elements of the filter in one run.
  int64_t run_count;
  int64_t run_words;
  int64_t fold;
  int64_t fold_bytes;  // How far each folded pixel's window lies beyond the one before.
  OperandType filter_type;
  int32_t filter_zero;  // After `flip`.
  int32_t input_zero;
  Arithmetic arithmetic;
  Element element;
  uint8_t flip;
};

class Packer {
 public:
  /// Borrows its arguments. There are no `scales` for floats.
  Packer(const Packing& packing, const Bytes& filter, const Bytes& bias,
         std::span<const float> scales, Isa isa)
      : p_(packing), filter_(filter), bias_(bias), scales_(scales), isa_(isa) {}

  Result<Weights> Pack(const PanelSet& panels, const Target& target) const {
    NND_ASSIGN(Weights packed, Weights::Allocate(panels.size_bytes, target));
    const int64_t room = reads_filter() ? 0 : panels.widest_row_words * words();
    NND_ASSIGN(const Buffer columns,
               Buffer::Allocate(room * kWordBytes, target.account, "packing weights"));
    for (const Panel& panel : panels.panels) {
      NND_TRY(target.Checkpoint());
      PackPanel(panel, columns.data(), packed.data() + panel.offset_bytes);
    }
    return packed;
  }

 private:
  bool floats() const { return p_.filter_type == OperandType::kTensorFloat32; }
  /// Whether the columns are the filter's own rows.
  bool reads_filter() const { return floats() && p_.fold == 1; }
  int64_t words() const { return p_.run_count * p_.run_words; }
  int64_t filter_size() const { return p_.run_count * p_.run_size; }

  /// `columns` is room for the panel's columns, each in one piece.
  void PackPanel(const Panel& panel, std::byte* columns, std::byte* to) const {
    auto* const header = reinterpret_cast<uint32_t*>(to);
    if (!reads_filter()) std::fill_n(columns, panel.columns * words() * kWordBytes, std::byte{0});
    for (int64_t i = 0; i < panel.columns; ++i) {
      const int64_t column = panel.first_column + i;
      const int64_t channel = column % p_.channels;
      if (!reads_filter()) FillColumn(column, columns + i * words() * kWordBytes);
      header[i] = InitialSum(channel);
      if (!scales_.empty()) header[panel.row_words + i] = std::bit_cast<uint32_t>(scales_[channel]);
    }
    CopyWords(isa_, reads_filter() ? FilterOf(panel.first_column) : columns, words(), panel.columns,
              1, words(), header + kPanelHeaderRows * panel.row_words, panel.row_words);
    const auto arrange = KernelsFor(isa_)->integers.arrange;
    if (arrange != nullptr && p_.arithmetic >= Arithmetic::kPairs) {
      arrange(to + kPanelHeaderRows * panel.row_words * kWordBytes, words(), panel.row_words);
    }
  }

  void FillColumn(int64_t column, std::byte* to) const {
    // Runs with nothing between them are copied as one.
    const bool dense = p_.run_size * SizeBytes(p_.element) == p_.run_words * kWordBytes;
    const Staging staging{.element = p_.element,
                          .flip = static_cast<uint8_t>(
                              p_.arithmetic == Arithmetic::kQuads ? p_.flip ^ 0x80 : p_.flip),
                          .zero = p_.filter_zero,
                          .rows = dense ? 1 : p_.run_count,
                          .columns = dense ? filter_size() : p_.run_size,
                          .to_row_bytes = p_.run_words * kWordBytes};
    KernelsFor(isa_)->stage(staging, FilterOf(column % p_.channels),
                            to + column / p_.channels * p_.fold_bytes);
  }

  const std::byte* FilterOf(int64_t channel) const {
    return filter_.data() + channel * filter_size() * (floats() ? kWordBytes : 1);
  }

  /// The bias, less what the input's zero point adds to the products.
  uint32_t InitialSum(int64_t channel) const {
    if (floats()) return std::bit_cast<uint32_t>(bias_.as<float>()[channel]);
    const int32_t bias = bias_.as<int32_t>()[channel];
    if (p_.arithmetic == Arithmetic::kLanes) {
      return std::bit_cast<uint32_t>(static_cast<float>(bias));
    }
    if (p_.input_zero == 0) return bias;
    const int64_t sum = KernelsFor(isa_)->sum_bytes(FilterOf(channel), filter_size(), p_.flip) -
                        filter_size() * p_.filter_zero;
    return static_cast<uint32_t>(bias - p_.input_zero * sum);
  }

  const Packing& p_;
  const Bytes& filter_;
  const Bytes& bias_;
  const std::span<const float> scales_;
  const Isa isa_;
};

/// What each channel's sum is multiplied by, if the output is quantized.
std::vector<float> SumScales(const LayerSpec& spec) {
  if (!IsQuant8(*spec.output)) return {};
  const Convolution& c = spec.convolution;
  const Quantization& own = c.residual ? c.residual->quantization : spec.unactivated();
  std::vector<float> scales(c.output.channels);
  for (int64_t channel = 0; channel < c.output.channels; ++channel) {
    const double scale =
        double{spec.input->quantization.scale} * c.filter_scale(channel) / own.scale;
    // Any sum but 0 saturates long before this, and 0 times it is 0.
    scales[channel] = static_cast<float>(std::min(scale, 0x1p20));
  }
  return scales;
}

Result<Bytes> NegateZeros(const Bytes& weights, const Target& target) {
  NND_ASSIGN(const NewConstant marked, NewConstant::Allocate(weights.size(), target.account));
  std::ranges::transform(weights.as<float>(), marked.as<float>(),
                         [](float weight) { return weight == 0 ? -0.0F : weight; });
  return marked.bytes;
}

}  // namespace

Status MarkOwnZeros(DerivedConstant& filter, const Target& target) {
  return filter.Add(NegateZeros, target, "negate zeros");
}

Result<std::shared_ptr<const Weights>> PackWeights(const LayerSpec& spec, const LayerPlan& plan,
                                                   const Target& target) {
  const Convolution& c = spec.convolution;
  DerivedConstant filter = c.filter.weights;
  if (plan.has_gaps && !spec.has_gaps) NND_TRY(MarkOwnZeros(filter, target));
  const Packing packing(c, plan);
  const std::vector<float> scales = SumScales(spec);
  return packing.After(filter.recipe())
      .Then("into panels", c.bias.view(), scales, target.isa, plan.weights.panels)
      .FindOrMake<Weights>(target, [&]() -> Result<std::shared_ptr<const Weights>> {
        NND_ASSIGN(const Bytes values, filter.Compute(target));
        NND_ASSIGN(Weights packed,
                   Packer(packing, values, c.bias, scales, target.isa).Pack(plan.weights, target));
        return std::move(packed).Share(target);
      });
}

}  // namespace nnd::tuned::gemm
