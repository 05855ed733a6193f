#include "cpu_backend/tuned/gemm/pipeline.h"

#include <algorithm>
#include <cstring>

#include "cpu_backend/tuned/ir/network.h"

namespace nnd::tuned::gemm {
namespace {

constexpr size_t kMaxLayers = 8;
/// More than this would leave the bands of a large image too few rows.
constexpr size_t kMaxBandedLayers = 3;

bool IsPoint(const WindowAxis& axis, int64_t input_size, int64_t output_size) {
  return axis.size == 1 && axis.pad_before == 0 && input_size == output_size &&
         (axis.stride == 1 || input_size == 1);
}

/// Bands are rows, so where the geometry allows it, makes each pixel a row.
void StandOnEnd(std::span<LayerSpec> layers) {
  const auto all = [&](auto holds) {
    return std::ranges::all_of(layers,
                               [&](const LayerSpec& layer) { return holds(layer.convolution); });
  };
  const bool flat = all([](const Convolution& c) {
    return c.input.height == 1 && IsPoint(c.window.y, 1, c.output.height);
  });
  const bool pointwise = all([](const Convolution& c) {
    return IsPoint(c.window.y, c.input.height, c.output.height) &&
           IsPoint(c.window.x, c.input.width, c.output.width);
  });
  if (!flat && !pointwise) return;
  for (LayerSpec& layer : layers) {
    Convolution& c = layer.convolution;
    c.window = {pointwise ? WindowAxis() : c.window.x, WindowAxis()};
    for (ImageDims* dims : {&c.input, &c.output}) {
      *dims = pointwise
                  ? ImageDims{1, dims->batches * dims->height * dims->width, 1, dims->channels}
                  : ImageDims{dims->batches, dims->width, 1, dims->channels};
    }
  }
}

/// The plans of a pipeline's layers, and what follows from them.
class Layout {
 public:
  Layout(std::span<LayerSpec> layers, const Kernels& kernels) {
    StandOnEnd(layers);
    plans.reserve(layers.size());
    for (size_t i = layers.size(); i-- > 0;) {
      const Surface dense = Surface::OfTensor(*layers[i].output, layers[i].convolution.output);
      const Surface* target = plans.empty() ? nullptr : &plans.back().source;
      if (target != nullptr && layers[i].convolution.activation && target->element != dense.element)
        target = &dense;
      plans.emplace_back(layers[i], kernels, LayerPlan::Position{i == 0, target});
      weight_bytes += plans.back().weights.size_bytes;
      image_ns += plans.back().row_ns * static_cast<double>(plans.back().output.height);
    }
    output = plans.front().output;
    std::ranges::reverse(plans);
  }

  /// Of all sources, for a band of `rows`, and of results that are read again.
  double BandBytes(int64_t rows) const {
    double bytes =
        plans.back().activates ? static_cast<double>(rows * plans.back().target.row_bytes()) : 0;
    for (auto plan = plans.rbegin(); plan != plans.rend(); ++plan) {
      rows = plan->RowsRead(std::min(rows, plan->output.height));
      bytes += static_cast<double>(rows) * static_cast<double>(plan->source.row_bytes());
    }
    return bytes;
  }

  /// The work that is done twice where the bands of two threads meet.
  double SeamNs() const {
    double ns = 0;
    int64_t rows = 0;
    for (auto plan = plans.rbegin(); plan != plans.rend(); ++plan) {
      ns += static_cast<double>(rows) * plan->row_ns;
      rows = std::clamp<int64_t>(plan->RowsRead(rows), 0, plan->input.height);
    }
    return ns;
  }

  /// A band of fewer rows would spend its time on reading the weights, or on moving the rows that
  /// it has in common with the next.
  int64_t MinBandRows() const {
    constexpr int64_t kMinPixels = 32;
    const Zones& zones = plans.front().zones;
    int64_t rows =
        DivideUp(kMinPixels * (zones.empty() ? 1 : 2 * std::ssize(zones.columns)), output.width);
    for (const LayerPlan& plan : plans) {
      if (plan.staged) rows = std::max(rows, plan.RowsRead(0) * output.height / plan.input.height);
    }
    return rows;
  }

  /// Into how many bands to cut an image.
  int64_t Bands(int threads) const {
    constexpr int64_t kMaxBandPixels = 2048;
    constexpr double kMaxBandBytes = 1 << 26;
    // Small bands stay in a nearer cache, but each reads all the weights.
    const auto cache = static_cast<double>(CoreCacheBytes());
    const double budget =
        plans.size() > 1 ? cache / 2
                         : std::clamp(4 * static_cast<double>(weight_bytes), cache / 16, cache / 2);
    const int64_t least = plans.back().column ? plans.back().fold : 1;
    int64_t rows = least;
    int64_t limit = std::min(output.height, std::max(least, kMaxBandPixels * least / output.width));
    while (rows < limit) {
      const int64_t middle = (rows + limit + 1) / 2;
      if (BandBytes(middle) <= (middle <= MinBandRows() ? kMaxBandBytes : budget)) {
        rows = middle;
      } else {
        limit = middle - 1;
      }
    }
    int64_t bands = DivideUp(output.height, rows);
    // Threads divide a lone layer's weights, if they outweigh its input.
    const bool divides_weights = plans.size() == 1 &&
                                 std::ssize(plans[0].weights.panels) >= threads &&
                                 static_cast<double>(weight_bytes) > BandBytes(output.height);
    if (!divides_weights && output.batches < threads && Team::Shares(image_ns)) {
      bands = DivideUp(bands, threads) * threads;
    }
    return std::min(bands, output.height / least);
  }

  std::vector<LayerPlan> plans;
  ImageDims output;
  int64_t weight_bytes = 0;
  double image_ns = 0;
};

/// The rows of a layer's padded source that a thread has.
struct HeldRows {
  int64_t batch = -1;
  int64_t begin = 0;
  int64_t end = 0;
};

}  // namespace

/// One thread's part in a run. Its scratch begins with the HeldRows of each layer.
class Pipeline::Worker {
 public:
  Worker(const Pipeline& pipeline, const Tensors& tensors, std::byte* scratch)
      : pipeline_(pipeline), tensors_(tensors), scratch_(scratch) {}

  void Compute(int64_t band, int64_t first_part, int64_t end_part) {
    const size_t last = pipeline_.layers_.size() - 1;
    const Layer& layer = pipeline_.layers_[last].layer;
    const LayerPlan& plan = layer.plan();
    batch_ = band / pipeline_.bands_;
    band %= pipeline_.bands_;
    const int64_t begin = plan.output.height * band / pipeline_.bands_;
    const int64_t end = plan.output.height * (band + 1) / pipeline_.bands_;
    const int64_t pixel = (batch_ * plan.output.height + begin) * plan.output.width;
    layer.Compute({.input = Source(last, begin, end - begin),
                   .output = tensors_.output + pixel * plan.target.pixel_bytes,
                   .residual = tensors_.residual + pixel * layer.residual_pixel_bytes(),
                   .first_row = begin,
                   .rows = end - begin,
                   .first_panel = first_part,
                   .end_panel = pipeline_.parts_ > 1 ? end_part : std::ssize(plan.weights.panels),
                   .scratch = scratch_ + pipeline_.layer_scratch_offset_});
  }

 private:
  const std::byte* InputRow(int64_t y) const {
    const ImageDims& dims = pipeline_.first_plan().input;
    return tensors_.input + (batch_ * dims.height + y) * dims.width * pipeline_.input_pixel_bytes_;
  }

  /// Returns the rows that layer `index` reads for `count` rows of its output from `first` on.
  const std::byte* Source(size_t index, int64_t first, int64_t count) {
    const BufferedLayer& buffered = pipeline_.layers_[index];
    const LayerPlan& plan = buffered.layer.plan();
    const int64_t begin = first * plan.window.y.stride;
    if (!plan.staged) return InputRow(begin - plan.window.y.pad_before);
    const int64_t end = begin + plan.RowsRead(count);
    const int64_t row_bytes = plan.source.row_bytes();
    std::byte* const rows = scratch_ + buffered.offset_bytes;
    HeldRows& held = reinterpret_cast<HeldRows*>(scratch_)[index];
    if (held.batch != batch_ || begin < held.begin || begin >= held.end) {
      if (held.batch < 0) Pad(plan, rows - plan.lead_bytes(), plan.lead_bytes());
      held = {batch_, begin, begin};
    } else if (end - held.begin > buffered.capacity_rows) {
      std::memmove(rows, rows + (begin - held.begin) * row_bytes, (held.end - begin) * row_bytes);
      held.begin = begin;
    }
    if (end > held.end) {
      Fill(index, held.end, end, rows + (held.end - held.begin) * row_bytes);
      held.end = end;
    }
    return rows + (begin - held.begin) * row_bytes;
  }

  static void Pad(const LayerPlan& plan, std::byte* to, int64_t size_bytes) {
    if (size_bytes > 0) std::memset(to, plan.source.zero, size_bytes);
  }

  /// Writes rows of the padded source of layer `index`.
  void Fill(size_t index, int64_t begin, int64_t end, std::byte* to) {
    const BufferedLayer& buffered = pipeline_.layers_[index];
    const LayerPlan& plan = buffered.layer.plan();
    const int64_t row_bytes = plan.source.row_bytes();
    const int64_t top = plan.window.y.pad_before;
    const int64_t first = std::clamp(top, begin, end);
    const int64_t count = std::clamp(top + plan.input.height, begin, end) - first;
    Pad(plan, to, (first - begin) * row_bytes);
    to += (first - begin) * row_bytes;
    if (count > 0 && index == 0) {
      CopyRows(buffered, InputRow(first - top), count, to);
    } else if (count > 0) {
      const Layer& feeder = pipeline_.layers_[index - 1].layer;
      std::byte* const dense = scratch_ + pipeline_.dense_offset_;
      feeder.Compute({.input = Source(index - 1, first - top, count),
                      .output = buffered.copies ? dense : to,
                      .first_row = first - top,
                      .rows = count,
                      .end_panel = std::ssize(feeder.plan().weights.panels),
                      .scratch = scratch_ + pipeline_.layer_scratch_offset_});
      if (buffered.copies) CopyRows(buffered, dense, count, to);
    }
    if (const int64_t used = plan.input.width * plan.source.pixel_bytes; used < row_bytes) {
      for (int64_t y = 0; y < count; ++y) Pad(plan, to + y * row_bytes + used, row_bytes - used);
    }
    Pad(plan, to + count * row_bytes, (end - first - count) * row_bytes);
  }

  void CopyRows(const BufferedLayer& buffered, const std::byte* from, int64_t count,
                std::byte* to) const {
    const LayerPlan& plan = buffered.layer.plan();
    const int64_t from_row_bytes = plan.input.width * plan.input.channels *
                                   (plan.source.element == Element::kWord ? kWordBytes : 1);
    const auto copy = [&](int64_t y, int64_t rows, int64_t pixels, int64_t to_row_bytes) {
      Staging staging = buffered.staging;
      staging.rows = rows;
      staging.columns = pixels * plan.input.channels;
      staging.to_row_bytes = to_row_bytes;
      pipeline_.kernels_->stage(staging, from + y * from_row_bytes,
                                to + y * plan.source.row_bytes());
    };
    const int64_t width = plan.input.width;
    if (plan.source.pixel_bytes != plan.input.channels * SizeBytes(plan.source.element)) {
      for (int64_t y = 0; y < count; ++y) copy(y, width, 1, plan.source.pixel_bytes);
    } else if (plan.source.row_pixels != width) {
      copy(0, count, width, plan.source.row_bytes());
    } else {
      copy(0, 1, count * width, 0);
    }
  }

  const Pipeline& pipeline_;
  const Tensors& tensors_;
  std::byte* const scratch_;
  int64_t batch_ = 0;
};

bool Pipeline::Takes(const Convolution& convolution, Isa isa) {
  LayerSpec layer{convolution};
  StandOnEnd({&layer, 1});
  return KernelsFor(isa) != nullptr && !convolution.transposed &&
         LayerPlan::Fits(layer.convolution);
}

bool Pipeline::GainsFromJoining(std::vector<LayerSpec> layers, const Target& target) {
  if (layers.size() > kMaxLayers) return false;
  StandOnEnd(layers);
  for (size_t i = 0; i < layers.size(); ++i) {
    const Convolution& c = layers[i].convolution;
    if (!LayerPlan::Fits(c) ||
        (i > 0 && (layers[i - 1].convolution.residual ||
                   layers[i - 1].convolution.output.shape() != c.input.shape()))) {
      return false;
    }
  }
  const Kernels& kernels = *KernelsFor(target.isa);
  const Layout joined(layers, kernels);
  const auto cache = static_cast<double>(CoreCacheBytes());
  if (joined.BandBytes(joined.MinBandRows()) > 0.6 * cache ||
      (layers.size() > kMaxBandedLayers && joined.BandBytes(joined.output.height) > cache / 4)) {
    return false;
  }

  double apart_ns = 0;
  for (LayerSpec layer : layers) apart_ns += Layout({&layer, 1}, kernels).image_ns;
  double joined_ns = joined.image_ns;
  if (target.threads > joined.output.batches && Team::Shares(joined_ns)) {
    // Threads get whole rows, and each reads all the weights.
    const int64_t height = joined.output.height;
    const auto others = static_cast<double>(target.threads - 1);
    joined_ns *= static_cast<double>(DivideUp(height, target.threads) * target.threads) /
                 static_cast<double>(height);
    joined_ns +=
        others * (joined.SeamNs() + static_cast<double>(joined.weight_bytes) * kFarByteNs / 2);
  }
  // Layers apart also copy their inputs, and go through a farther cache.
  constexpr double kApartFactor = 1.2;
  constexpr double kCallNs = 100;
  return joined_ns < apart_ns * kApartFactor + kCallNs;
}

Result<Pipeline> Pipeline::Prepare(std::vector<LayerSpec> layers, const Target& target) {
  Pipeline pipeline;
  pipeline.kernels_ = KernelsFor(target.isa);
  Layout layout(layers, *pipeline.kernels_);
  pipeline.input_pixel_bytes_ =
      Surface::OfTensor(*layers[0].input, layout.plans[0].input).pixel_bytes;
  pipeline.bands_ = layout.Bands(target.threads);
  // Folded pixels overlap, and must be activated once.
  const bool divisible =
      layers.size() == 1 && !(layout.plans[0].activates && layout.plans[0].fold > 1);
  pipeline.parts_ = divisible ? std::ssize(layout.plans[0].weights.panels) : 1;
  pipeline.part_ns_ = layout.image_ns / static_cast<double>(pipeline.bands_ * pipeline.parts_);
  pipeline.threads_ = target.threads;

  uint64_t used = layers.size() * sizeof(HeldRows);
  int64_t layer_scratch = 0;
  int64_t dense_bytes = 0;
  int64_t rows = DivideUp(layout.output.height, pipeline.bands_);
  for (size_t i = layers.size(); i-- > 0;) {
    NND_ASSIGN(Layer layer, Layer::Prepare(layers[i], std::move(layout.plans[i]), rows, target));
    const LayerPlan& plan = layer.plan();
    const int64_t capacity = plan.staged ? plan.RowsRead(rows) : 0;
    const auto offset = static_cast<int64_t>(RoundUp(used + plan.lead_bytes(), kTensorAlignment));
    used = offset + capacity * plan.source.row_bytes() + kTensorTailBytes;
    rows = std::min(capacity, plan.input.height);
    layer_scratch = std::max(layer_scratch, layer.scratch_bytes());
    const bool copies = i == 0 || layout.plans[i - 1].target.element != plan.source.element;
    if (copies && i > 0)
      dense_bytes = std::max(dense_bytes, rows * layout.plans[i - 1].target.row_bytes());
    const Staging staging = InputStaging(*layers[i].input, plan.source.element, *pipeline.kernels_);
    pipeline.layers_.push_back({std::move(layer), capacity, offset, copies, staging});
  }
  std::ranges::reverse(pipeline.layers_);
  pipeline.dense_offset_ = RoundUp(used, kTensorAlignment);
  pipeline.layer_scratch_offset_ = RoundUp(pipeline.dense_offset_ + dense_bytes, kTensorAlignment);
  pipeline.thread_bytes_ =
      RoundUp(pipeline.layer_scratch_offset_ + layer_scratch, kTensorAlignment);
  return pipeline;
}

void Pipeline::Run(const Tensors& tensors, const Frame& frame) const {
  const ThreadScratch scratch = frame.thread_scratch();
  for (int thread = 0; thread < threads_; ++thread) {
    std::fill_n(reinterpret_cast<HeldRows*>(scratch.of(thread)), layers_.size(), HeldRows());
  }
  const int64_t count = first_plan().input.batches * bands_ * parts_;
  frame.team().For(count, part_ns_, [&](int64_t begin, int64_t end, int thread) {
    Worker worker(*this, tensors, scratch.of(thread));
    while (begin < end) {
      const int64_t part = begin % parts_;
      const int64_t parts = std::min(parts_ - part, end - begin);
      worker.Compute(begin / parts_, part, part + parts);
      begin += parts;
    }
  });
}

}  // namespace nnd::tuned::gemm
