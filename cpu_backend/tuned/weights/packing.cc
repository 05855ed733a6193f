// Lays out the weights of a Layer.
#include <algorithm>
#include <bit>

#include "cpu_backend/tuned/gemm/layer.h"
#include "cpu_backend/tuned/ir/network.h"

namespace nnd::tuned::gemm {
namespace {

class Packer {
 public:
  Packer(const LayerSpec& spec, const LayerPlan& plan, const Kernels& kernels)
      : kernels_(kernels),
        spec_(spec),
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
      if (!reads_filter()) FillColumn(column, columns + i * words * kWordBytes);
      header[i] = InitialSum(channel);
      header[panel.row_words + i] = std::bit_cast<uint32_t>(Scale(channel));
    }
    CopyWords(isa, reads_filter() ? FilterOf(panel.first_column) : columns, words, panel.columns, 1,
              words, header + kPanelHeaderRows * panel.row_words, panel.row_words);
  }

 private:
  void FillColumn(int64_t column, std::byte* to) const {
    const WindowAxis& along = plan_.column ? plan_.window.y : plan_.window.x;
    if (plan_.arithmetic != Arithmetic::kLanes) {
      to += column / c_.output.channels * along.stride * plan_.source.pixel_bytes;
    }
    const uint8_t flip = SignFlip(c_.filter);
    // Runs with nothing between them are copied as one.
    const bool dense = run_size_ * SizeBytes(plan_.source.element) == plan_.run_words * kWordBytes;
    const Staging staging{
        .element = plan_.source.element,
        .flip = static_cast<uint8_t>(plan_.arithmetic == Arithmetic::kQuads ? flip ^ 0x80 : flip),
        .zero = c_.filter.quantization.zero_point + flip,
        .rows = dense ? 1 : plan_.run_count,
        .columns = dense ? filter_size() : run_size_,
        .to_row_bytes = plan_.run_words * kWordBytes};
    kernels_.stage(staging, FilterOf(column % c_.output.channels), to);
  }

  int64_t filter_size() const { return plan_.run_count * run_size_; }
  const std::byte* FilterOf(int64_t channel) const {
    return c_.filter.value.data() +
           channel * filter_size() * (IsFloat32(c_.filter) ? kWordBytes : 1);
  }

  /// The bias, less what the input's zero point adds to the products.
  uint32_t InitialSum(int64_t channel) const {
    if (IsFloat32(c_.filter)) return std::bit_cast<uint32_t>(c_.bias.as<float>()[channel]);
    const int32_t bias = c_.bias.as<int32_t>()[channel];
    if (plan_.arithmetic == Arithmetic::kLanes) {
      return std::bit_cast<uint32_t>(static_cast<float>(bias));
    }
    if (plan_.source.zero == 0) return bias;
    const uint8_t flip = SignFlip(c_.filter);
    const int64_t sum = kernels_.sum_bytes(FilterOf(channel), filter_size(), flip) -
                        filter_size() * (c_.filter.quantization.zero_point + flip);
    return static_cast<uint32_t>(bias - plan_.source.zero * sum);
  }

  float Scale(int64_t channel) const {
    if (!IsQuant8(*spec_.output)) return 0;
    const Quantization& own = c_.residual ? c_.residual->quantization : spec_.output->quantization;
    const double scale =
        double{spec_.input->quantization.scale} * c_.filter_scale(channel) / own.scale;
    // Any sum but 0 saturates long before this, and 0 times it is 0.
    return static_cast<float>(std::min(scale, 0x1p20));
  }

  const Kernels& kernels_;
  const LayerSpec& spec_;
  const Convolution& c_;
  const LayerPlan& plan_;
  const int64_t run_size_;  // The elements of the filter in one run.
};

}  // namespace

Status MarkOwnZeros(Operand& filter, const Target& target) {
  NND_ASSIGN(const NewConstant marked, NewConstant::Allocate(filter.value.size(), target.account));
  std::ranges::transform(filter.value.as<float>(), marked.as<float>(),
                         [](float weight) { return weight == 0 ? -0.0F : weight; });
  filter.value = marked.bytes;
  return {};
}

Result<Weights> PackWeights(LayerSpec spec, const LayerPlan& plan, const Target& target) {
  if (plan.has_gaps && !spec.has_gaps) NND_TRY(MarkOwnZeros(spec.convolution.filter, target));
  const Packer packer(spec, plan, *KernelsFor(target.isa));
  NND_ASSIGN(Weights packed, Weights::Allocate(plan.weights.size_bytes, target));
  const int64_t words = packer.reads_filter() ? 0 : plan.weights.widest_row_words * plan.words();
  NND_ASSIGN(const Buffer columns,
             Buffer::Allocate(words * kWordBytes, target.account, "packing weights"));
  for (const Panel& panel : plan.weights.panels) {
    packer.Pack(panel, target.isa, columns.data(), packed.data() + panel.offset_bytes);
  }
  return packed;
}

}  // namespace nnd::tuned::gemm
