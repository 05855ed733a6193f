#include "cpu_backend/tuned/gemm/layer.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "cpu_backend/tuned/ir/network.h"

namespace nnd::tuned::gemm {
namespace {

constexpr double kActivationNs = 0.1;  ///< For each value.

/// The padding after the input that some window reaches.
int64_t UsedPadAfter(const WindowAxis& axis, int64_t input_size, int64_t output_size) {
  return std::max<int64_t>(axis.position(output_size - 1, axis.size - 1) + 1 - input_size, 0);
}

/// Whole vectors, which load twice as fast. Many are made an odd number, so that the pixels of one
/// channel use all the sets of the cache.
int64_t SpreadChannels(int64_t channels, const Kernels& kernels) {
  constexpr int64_t kLineWords = 16;
  if (channels < 4 * kLineWords) return DivideUp(channels, kernels.lanes) * kernels.lanes;
  return (DivideUp(channels, kLineWords) | 1) * kLineWords;
}

bool IsGrid(const Window& window, int64_t output_width) {
  const auto suits = [&](const WindowAxis& axis) {
    return (axis.size == 3 || axis.size == 5 || (axis.size == 7 && axis.stride == 1)) &&
           axis.size == window.x.size && axis.stride == window.x.stride &&
           (axis.stride == 1 || (axis.stride == 2 && axis.dilation == 1));
  };
  return suits(window.y) && suits(window.x) &&
         output_width >= Grid::kMinColumns * window.x.dilation;
}

/// Whether each sum of a quantized depthwise convolution stays among the integers that a float
/// holds, with room for a bias. A bias that needs more leaves a step of the output far above 1.
bool SumsFitFloats(const Convolution& c) {
  constexpr int64_t kMaxTotal = (1 << 23) / UINT8_MAX;
  static_assert(kMaxUncheckedTaps * UINT8_MAX <= kMaxTotal);
  if (c.taps() <= kMaxUncheckedTaps) return true;
  if (!c.filter.weights.computed()) return false;
  const uint8_t flip = SignFlip(c.filter);
  const int32_t zero = c.filter.quantization.zero_point + flip;
  for (int64_t channel = 0; channel < c.output.channels; ++channel) {
    int64_t total = 0;
    for (const uint8_t weight :
         c.filter.weights.source().as<uint8_t>().subspan(channel * c.taps(), c.taps())) {
      total += std::abs((weight ^ flip) - zero);
    }
    if (total > kMaxTotal) return false;
  }
  return true;
}

Surface SourceOf(const LayerPlan& plan, const Operand& input, const Kernels& kernels) {
  const int64_t padding = std::max(plan.window.x.pad_before, plan.window.x.pad_after);
  Surface source{.row_pixels = plan.input.width + (plan.zones.empty() ? padding : 0)};
  int64_t channels = plan.input.channels;
  switch (plan.arithmetic) {
    case Arithmetic::kFloats:
    case Arithmetic::kGapped: break;
    case Arithmetic::kLanes:
      if (!IsFloat32(input)) source.element = Element::kLevel;
      if (channels > kernels.lanes / 2) channels = SpreadChannels(channels, kernels);
      break;
    case Arithmetic::kPairs: source.element = Element::kShort; break;
    case Arithmetic::kQuads:
    case Arithmetic::kNarrowQuads:
      source.element = Element::kByte;
      source.zero = input.quantization.zero_point + SignFlip(input) - kernels.integers.input_flip;
      break;
  }
  source.pixel_bytes = channels * SizeBytes(source.element);
  return source;
}

int64_t RunWords(const LayerPlan& plan, const Convolution& c, int64_t fold,
                 const Kernels& kernels) {
  if (plan.arithmetic == Arithmetic::kLanes) return 1;
  const WindowAxis& along = plan.column ? c.window.y : c.window.x;
  const int64_t taps = plan.taps_per_run + (fold - 1) * along.stride;
  const int64_t words =
      DivideUp(taps * c.group_inputs() * SizeBytes(plan.source.element), kWordBytes);
  return plan.arithmetic == Arithmetic::kFloats ? words
                                                : RoundUp(words, kernels.integers.word_multiple);
}

/// Of one point, in multiplications of vectors.
double PointCost(int64_t vectors, int64_t words) {
  constexpr double kFinish = 3;
  constexpr double kAddresses = 2;
  // One vector of weights for each word of input is bound by loads.
  return static_cast<double>(vectors) *
             (static_cast<double>(words) * (vectors == 1 ? 1.2 : 1) + kFinish) +
         kAddresses;
}

int64_t ChooseFold(const LayerPlan& plan, const Convolution& c, const Kernels& kernels) {
  const WindowAxis& along = plan.column ? c.window.y : c.window.x;
  const int64_t size = plan.column ? c.output.height : c.output.width;
  const int64_t channels = c.output.channels;
  if (plan.weight_offset != 0 || (c.residual && c.residual->channels != channels) ||
      plan.target.pixel_bytes != channels * SizeBytes(plan.target.element)) {
    return 1;
  }
  if (plan.arithmetic == Arithmetic::kLanes) {
    const bool dense = plan.source.pixel_bytes == channels * kWordBytes;
    return dense && along.stride == 1 ? std::clamp<int64_t>(kernels.lanes / channels, 1, size) : 1;
  }
  // Folding a row of one tap saves no multiplications.
  if (c.groups != 1 || plan.taps_per_run != along.size ||
      (plan.arithmetic == Arithmetic::kFloats && along.size == 1)) {
    return 1;
  }
  const auto cost = [&](int64_t fold) {
    return static_cast<double>(DivideUp(size, fold)) *
           PointCost(DivideUp(fold * channels, kernels.lanes),
                     plan.run_count * RunWords(plan, c, fold, kernels));
  };
  int64_t best = 1;
  for (int64_t fold = 2; fold <= size && fold * channels <= 3 * kernels.lanes; ++fold) {
    if (cost(fold) < 0.95 * cost(best)) best = fold;
  }
  return best;
}

Bounds StoredBounds(Range<float> clamp, OperandType type, const Quantization& quantization,
                    int32_t zero) {
  const Range<int32_t> stored = StoredClamp(clamp, type, quantization);
  return {static_cast<float>(stored.min - quantization.zero_point + zero),
          static_cast<float>(stored.max - quantization.zero_point + zero)};
}

}  // namespace

int64_t SizeBytes(Element element) {
  return element == Element::kByte ? 1 : element == Element::kShort ? 2 : kWordBytes;
}

Surface Surface::OfTensor(const Operand& tensor, const ImageDims& dims) {
  const Element element = IsQuant8(tensor) ? Element::kByte : Element::kWord;
  return {element, tensor.quantization.zero_point, dims.channels * SizeBytes(element), dims.width};
}

Staging InputStaging(const Operand& input, Element element, const Kernels& kernels) {
  const uint8_t flip = element == Element::kByte ? kernels.integers.input_flip : 0;
  return {.element = element,
          .flip = static_cast<uint8_t>(SignFlip(input) ^ flip),
          .zero = input.quantization.zero_point + SignFlip(input)};
}

Finish FinishOf(const LayerSpec& spec, const Surface& target) {
  const Convolution& c = spec.convolution;
  const Operand& output = *spec.output;
  const Range<float> sum_clamp = c.residual ? c.residual->clamp : kUnbounded;
  if (!IsQuant8(output)) {
    return {.bounds = {c.clamp.min, c.clamp.max}, .sum_bounds = {sum_clamp.min, sum_clamp.max}};
  }
  // A table is indexed by its argument's own encoding.
  const Quantization& stored = spec.unactivated();
  const int32_t stored_zero = c.activation ? stored.zero_point : target.zero;
  if (!c.residual) {
    return {.element = target.element,
            .zero = static_cast<float>(stored_zero),
            .bounds = StoredBounds(c.clamp, output.type, stored, stored_zero)};
  }
  const float scale = spec.residual->quantization.scale / stored.scale;
  const float zero = UnsignedZeroPoint(*spec.residual);
  return {.element = target.element,
          .bounds = StoredBounds(c.clamp, output.type, c.residual->quantization, 0),
          .sum_bounds = StoredBounds(sum_clamp, output.type, stored, stored_zero),
          .own_scale = c.residual->quantization.scale / stored.scale,
          .residual_scale = scale,
          .offset = static_cast<float>(stored_zero) - zero * scale,
          .residual_flip = SignFlip(*spec.residual),
          .residual_zero = static_cast<int32_t>(zero)};
}

bool LayerPlan::Fits(const Convolution& c) {
  // A band has several rows, and a staged pixel may be rounded up to a vector.
  constexpr double kMaxBytes = 1 << 28;
  const WindowAxis& x = c.window.x;
  const WindowAxis& y = c.window.y;
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const double width = real(c.input.width) + real(x.pad_before) + real(x.extent());
  return x.pad_before >= 0 && y.pad_before >= 0 &&
         (real(y.extent()) + real(y.stride)) *
                 (width + real(x.stride) + real(std::max<int64_t>(x.pad_after, 0))) *
                 real(c.input.channels) * kWordBytes <
             kMaxBytes &&
         real(c.output.width) * real(c.output.channels) * kWordBytes < kMaxBytes;
}

LayerPlan::LayerPlan(const LayerSpec& spec, const Kernels& kernels, Position position)
    : input(spec.convolution.input),
      output(spec.convolution.output),
      window(spec.convolution.window) {
  const Convolution& c = spec.convolution;
  window.y.pad_after = UsedPadAfter(window.y, input.height, output.height);
  window.x.pad_after = UsedPadAfter(window.x, input.width, output.width);
  const bool depthwise =
      c.group_inputs() == 1 && c.group_outputs() == 1 &&
      (c.groups > 1 || (window.x.stride == 1 && window.y.stride == 1)) &&
      (IsFloat32(*spec.input) ? !spec.has_gaps : !c.residual && SumsFitFloats(c));
  arithmetic = depthwise                ? Arithmetic::kLanes
               : IsFloat32(*spec.input) ? Arithmetic::kFloats
                                        : kernels.integers.arithmetic;
  if (arithmetic == Arithmetic::kQuads) {
    weight_offset = 0x80 - SignFlip(c.filter) - c.filter.quantization.zero_point;
  }
  // Quads would need a bias for each zone, since theirs makes up for the padding's zero point.
  if (position.first && !spec.has_gaps &&
      (arithmetic == Arithmetic::kFloats || arithmetic == Arithmetic::kPairs)) {
    zones = Zones::For(window, input, output);
  }
  activates = c.activation.has_value();
  source = SourceOf(*this, *spec.input, kernels);
  target = position.target != nullptr ? *position.target : Surface::OfTensor(*spec.output, output);
  const Surface tensor = Surface::OfTensor(*spec.input, input);
  staged =
      !position.first || (zones.empty() && window.y.pad_before + window.y.pad_after > 0) ||
      source.row_pixels != input.width || source.element != tensor.element ||
      (source.element == Element::kByte && SignFlip(*spec.input) != kernels.integers.input_flip);
  if (!staged) source = tensor;

  column =
      source.row_pixels == 1 && window.x.size == 1 && output.width == 1 && target.row_pixels == 1;
  const WindowAxis& along = column ? window.y : window.x;
  if (!depthwise && c.groups == 1 && along.dilation == 1) taps_per_run = along.size;
  run_count = c.taps() / taps_per_run;
  // Other layers of a pipeline ask for any number of rows.
  if (!column || (position.first && position.target == nullptr))
    fold = ChooseFold(*this, c, kernels);
  has_gaps = spec.has_gaps || (arithmetic == Arithmetic::kFloats && fold > 1);
  run_words = RunWords(*this, c, fold, kernels);
  grid = depthwise && fold == 1 && IsGrid(window, output.width);
  const int64_t groups = depthwise ? 1 : c.groups;
  weights = PanelSet(kernels, groups, fold * output.channels / groups, kPanelHeaderRows + words(),
                     words(), grid ? 1 : kernels.max_panel_vectors);
  for (const Panel& panel : weights.panels) {
    row_ns += PointCost(panel.row_words / kernels.lanes, words()) * kVectorNs *
              static_cast<double>(output.width) / static_cast<double>(fold);
  }
  if (arithmetic == Arithmetic::kPairs) row_ns *= 1.5;
  row_ns *= zones.share;
  if (activates) row_ns += kActivationNs * static_cast<double>(output.width * output.channels);
}

Layer::Layer(const LayerSpec& spec, LayerPlan plan, const Kernels& kernels)
    : plan_(std::move(plan)),
      kernels_(&kernels),
      multiply_(plan_.arithmetic == Arithmetic::kFloats  ? kernels.multiply_floats
                : plan_.arithmetic == Arithmetic::kLanes ? kernels.multiply_lanes
                                                         : kernels.integers.multiply),
      finish_(FinishOf(spec, plan_.target)),
      group_inputs_(spec.convolution.group_inputs()),
      group_columns_(spec.convolution.group_outputs() *
                     (plan_.arithmetic == Arithmetic::kLanes ? 1 : plan_.fold)) {
  if (const auto& residual = spec.convolution.residual) {
    residual_columns_ = residual->channels * plan_.fold;
    residual_pixel_bytes_ = residual->channels * SizeBytes(plan_.target.element);
  }
}

Result<Layer> Layer::Prepare(const LayerSpec& spec, LayerPlan plan, int64_t max_rows,
                             const Target& target) {
  Layer layer(spec, std::move(plan), *KernelsFor(target.isa));
  NND_ASSIGN(layer.weights_, PackWeights(spec, layer.plan_, target));
  if (const auto& activation = spec.convolution.activation) {
    layer.activator_.emplace(
        *activation, layer.plan_.target.zero - spec.output->quantization.zero_point, target.isa);
  }
  layer.max_rows_ = max_rows;
  NND_TRY(layer.ListPoints(max_rows, target));
  layer.ListRuns();
  return layer;
}

Status Layer::ListPoints(int64_t max_rows, const Target& target) {
  const LayerPlan& p = plan_;
  const int64_t row_step = p.column ? p.fold : 1;
  const int64_t column_step = p.column ? 1 : p.fold;
  const int64_t count = max_rows / row_step * DivideUp(p.output.width, column_step);
  NND_ASSIGN(points_,
             Buffer::Allocate(count * sizeof(OutputPoint), target.account, "a convolution"));
  OutputPoint* point = points_.as<OutputPoint>();
  const std::vector<Zone> whole{{.end = p.output.width}};
  for (const Zone& zone : p.zones.empty() ? whole : p.zones.columns) {
    for (int64_t y = 0; y + row_step <= max_rows; y += row_step) {
      for (int64_t next = zone.begin; next < zone.end; next += column_step) {
        // The last folded pixel overlaps its neighbour.
        const int64_t x = std::min(next, p.output.width - column_step);
        *point++ = {static_cast<uint32_t>(y * p.window.y.stride * p.source.row_bytes() +
                                          x * p.window.x.stride * p.source.pixel_bytes),
                    static_cast<uint32_t>(y * p.target.row_pixels + x)};
      }
    }
  }
  return {};
}

void Layer::ListRuns() {
  const Window& window = plan_.window;
  for (int64_t run = 0; run < plan_.run_count; ++run) {
    const int64_t tap = run * plan_.taps_per_run;
    runs_.push_back(
        static_cast<uint32_t>(tap / window.x.size * window.y.dilation * plan_.source.row_bytes() +
                              tap % window.x.size * window.x.dilation * plan_.source.pixel_bytes));
  }
}

int64_t Layer::scratch_bytes() const {
  return plan_.weight_offset == 0 ? 0 : points_.size() / sizeof(OutputPoint) * sizeof(int32_t);
}

void Layer::Compute(const Band& band) const {
  MultiplyBand(band);
  if (activator_) Activate(band);
}

void Layer::Activate(const Band& band) const {
  const std::vector<Panel>& panels = plan_.weights.panels;
  const Surface& target = plan_.target;
  const int64_t size = SizeBytes(target.element);
  const int64_t width = plan_.output.width;
  const bool whole = band.first_panel == 0 && band.end_panel == std::ssize(panels);
  if (whole && target.pixel_bytes == plan_.output.channels * size) {
    const int64_t rows = target.row_pixels == width ? 1 : band.rows;
    activator_->Apply(band.output, band.rows / rows * width * plan_.output.channels, rows,
                      target.row_bytes());
    return;
  }
  const Panel& last = panels[band.end_panel - 1];
  const int64_t first = panels[band.first_panel].first_column;
  for (int64_t y = 0; y < band.rows; ++y) {
    activator_->Apply(band.output + y * target.row_bytes() + first * size,
                      last.first_column + last.columns - first, width, target.pixel_bytes);
  }
}

void Layer::MultiplyBand(const Band& band) const {
  const int64_t fold = plan_.fold;
  if (fold == 1) return Multiply(band, points_.as<OutputPoint>(), band.rows * plan_.output.width);
  if (!plan_.column) {
    return Multiply(band, points_.as<OutputPoint>(),
                    band.rows * DivideUp(plan_.output.width, fold));
  }
  Multiply(band, points_.as<OutputPoint>(), band.rows / fold);
  if (band.rows % fold == 0) return;
  const int64_t y = band.rows - fold;
  const OutputPoint last{
      static_cast<uint32_t>(y * plan_.window.y.stride * plan_.source.pixel_bytes),
      static_cast<uint32_t>(y)};
  Multiply(band, &last, 1);
}

void Layer::Multiply(const Band& band, const OutputPoint* points, int64_t count) const {
  const std::vector<Panel>& panels = plan_.weights.panels;
  const int64_t input_size = SizeBytes(plan_.source.element);
  const int64_t output_size = SizeBytes(plan_.target.element);
  const bool grouped = group_inputs_ != plan_.input.channels;
  auto* const terms = reinterpret_cast<int32_t*>(band.scratch);
  Product product{.points = points,
                  .point_count = count,
                  .runs = runs_.data(),
                  .run_count = plan_.run_count,
                  .run_bytes = plan_.run_words * kWordBytes,
                  .point_terms = plan_.weight_offset != 0 ? terms : nullptr,
                  .has_gaps = plan_.has_gaps,
                  .finish = &finish_,
                  .output_pixel_bytes = plan_.target.pixel_bytes,
                  .residual_pixel_bytes = residual_pixel_bytes_};
  for (int64_t index = band.first_panel; index < band.end_panel; ++index) {
    const Panel& panel = panels[index];
    const int64_t channel = grouped ? panel.first_column / group_columns_ * group_inputs_ : 0;
    const std::byte* const input = band.input - plan_.lead_bytes() + channel * input_size;
    if (std::exchange(product.input, input) != input && plan_.weight_offset != 0) {
      kernels_->sum_windows(product, plan_.taps_per_run * group_inputs_, plan_.weight_offset,
                            terms);
    }
    product.panel = weights_->data() + panel.offset_bytes;
    product.next_panel = index + 1 < std::ssize(panels)
                             ? weights_->data() + panels[index + 1].offset_bytes
                             : nullptr;
    product.columns = panel.columns;
    product.output = band.output + panel.first_column * output_size;
    product.residual_columns = residual_columns_ - panel.first_column;
    if (residual_columns_ > 0) {
      product.residual =
          band.residual + (product.residual_columns > 0 ? panel.first_column * output_size : 0);
    }
    if (plan_.grid) {
      MultiplyGrids(product, band.rows);
    } else if (!plan_.zones.empty()) {
      MultiplyZones(product, band);
    } else {
      multiply_(product);
    }
  }
}

void Layer::MultiplyZones(Product product, const Band& band) const {
  std::array<uint32_t, Zones::kMaxSize * Zones::kMaxSize> runs;
  decltype(runs) run_rows;
  product.runs = runs.data();
  product.run_rows = run_rows.data();
  for (const Zone& down : plan_.zones.rows) {
    const int64_t top = std::max<int64_t>(down.begin - band.first_row, 0);
    const int64_t rows = std::min(down.end - band.first_row, band.rows) - top;
    if (rows <= 0) continue;
    for (const Zone& across : plan_.zones.columns) {
      const int64_t width = across.end - across.begin;
      product.points = points_.as<OutputPoint>() + max_rows_ * across.begin + top * width;
      product.point_count = rows * width;
      product.run_count = 0;
      for (int64_t y = down.first_tap; y < down.end_tap; ++y) {
        for (int64_t x = across.first_tap; x < across.end_tap; ++x, ++product.run_count) {
          const int64_t tap = y * plan_.window.x.size + x;
          runs[product.run_count] = runs_[tap];
          run_rows[product.run_count] = static_cast<uint32_t>(tap * plan_.run_words);
        }
      }
      multiply_(product);
    }
  }
}

void Layer::MultiplyGrids(const Product& product, int64_t rows) const {
  // With dilation, pixels share taps only with those a multiple of it away.
  const int64_t down = plan_.window.y.dilation;
  const int64_t across = plan_.window.x.dilation;
  const int64_t width = plan_.output.width;
  for (int64_t y = 0; y < std::min(down, rows); ++y) {
    for (int64_t x = 0; x < across; ++x) {
      kernels_->multiply_grid(product,
                              {.first = product.points[y * width + x],
                               .rows = down == 1 ? rows : DivideUp(rows - y, down),
                               .columns = across == 1 ? width : DivideUp(width - x, across),
                               .stride = plan_.window.x.stride,
                               .row_step = down * plan_.target.row_pixels,
                               .column_step = across});
    }
  }
}

}  // namespace nnd::tuned::gemm
