#include "cpu_backend/tuned/gemm/winograd.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "cpu_backend/tuned/gemm/outliers.h"

namespace nnd::tuned::gemm {
namespace {

constexpr int64_t kTaps = 9;
constexpr int64_t kMaxPlanes = 36;
constexpr int64_t kMaxSquarePixels = 16;

int64_t PlaneCount(int side) { return (side + 2) * (side + 2); }

int64_t SquareCount(const ImageDims& output, int side) {
  return output.batches * DivideUp(output.height, side) * DivideUp(output.width, side);
}

/// Squares are transformed a block at a time. Then for each panel, each plane of the block is
/// multiplied by that plane of the weights, and the products are transformed back. A square that
/// holds an outlier is computed directly instead, from a second copy of the weights.
class WinogradKernel final : public PreparedKernel {
 public:
  WinogradKernel(const LayerSpec& spec, int side, const Target& target)
      : kernels_(*KernelsFor(target.isa)),
        transforms_(side == 2 ? kernels_.winograd2 : kernels_.winograd4),
        input_(spec.convolution.input),
        output_(spec.convolution.output),
        window_(spec.convolution.window),
        side_(side),
        planes_(PlaneCount(side)),
        squares_(SquareCount(output_, side)),
        residual_channels_(spec.convolution.residual ? spec.convolution.residual->channels : 0),
        finish_(FinishOf(spec, {})),
        panels_(kernels_, 1, output_.channels, planes_ * plane_rows(), input_.channels),
        direct_panels_(kernels_, 1, output_.channels, kPanelHeaderRows + kTaps * input_.channels,
                       input_.channels),
        threads_(target.threads) {
    if (const auto& activation = spec.convolution.activation)
      activator_.emplace(*activation, 0, target.isa);
    const int64_t square_floats = RoundUp(input_.channels, kernels_.lanes);
    const int64_t square_bytes = planes_ * (square_floats + panels_.widest_row_words) * kWordBytes;
    // Each block reads all the weights, and needs this many squares to hide the wait for them.
    constexpr int64_t kMinSquares = 56;
    blocks_ = DivideUp(squares_, std::max(kMinSquares, CoreCacheBytes() / 4 / square_bytes));
    if (blocks_ > 1 || std::ssize(panels_.panels) < threads_) {
      blocks_ = std::min(DivideUp(blocks_, threads_) * threads_, squares_);
    }
    const int64_t block_squares = DivideUp(squares_, blocks_);
    for (int64_t i = 0; i < block_squares; ++i) {
      points_.push_back(
          {static_cast<uint32_t>(i * square_floats * kWordBytes), static_cast<uint32_t>(i)});
    }
    // An odd number of cache lines, so that the planes of a square do not compete for one set.
    const auto spread = [](int64_t floats) { return RoundUp(floats, 32) + 16; };
    input_plane_floats_ = spread(block_squares * square_floats);
    product_plane_floats_ = spread(block_squares * panels_.widest_row_words);
  }

  Status Prepare(const Convolution& c, const Target& target) {
    Recipe recipe = c.filter.weights.recipe().Then("winograd", side_, input_.channels,
                                                   c.bias.view(), target.isa, panels_.panels);
    NND_ASSIGN(packed_,
               std::move(recipe).FindOrMake<Packed>(target, [&] { return Pack(c, target); }));
    NND_ASSIGN(zeros_,
               Buffer::Allocate(input_.channels * kWordBytes, target.account, "a convolution"));
    return {};
  }

  std::string_view name() const override { return "winograd convolution"; }
  uint64_t thread_scratch_bytes() const override {
    return scratch_floats() * kWordBytes + points_.size();
  }

  Status Run(const Frame& frame) const override {
    std::array<int64_t, kMaxThreads> held_blocks;
    std::fill_n(held_blocks.begin(), threads_, -1);
    const int64_t panels = std::ssize(panels_.panels);
    const double item_ns = kVectorNs *
                           static_cast<double>(std::ssize(points_) * panels_.size_bytes) /
                           static_cast<double>(panels * kernels_.lanes * kWordBytes);
    frame.team().For(blocks_ * panels, item_ns, [&](int64_t begin, int64_t end, int thread) {
      const Scratch scratch = ScratchAt(frame.thread_scratch().of(thread));
      for (int64_t item = begin; item < end; ++item) {
        const int64_t block = item / panels;
        const int64_t first = squares_ * block / blocks_;
        const int64_t count = squares_ * (block + 1) / blocks_ - first;
        if (std::exchange(held_blocks[thread], block) != block) {
          TransformInputs(frame.input<float>(0), first, count, scratch);
        }
        if (std::find(scratch.direct, scratch.direct + count, false) != scratch.direct + count) {
          Multiply(panels_.panels[item % panels], count, scratch.inputs, scratch.products);
        }
        WriteSquares(frame, direct_panels_.panels[item % panels], first, count, scratch);
      }
    });
    return {};
  }

 private:
  struct Packed {
    std::shared_ptr<const Weights> planes;
    std::shared_ptr<const Weights> direct;
    OutlierTest outliers;
  };

  struct Corner {
    int64_t batch;
    int64_t y;
    int64_t x;
  };

  /// Of one thread.
  struct Scratch {
    float* inputs;
    float* products;
    float* patch;  // The pixels under one square's windows, side by side.
    bool* direct;  // For each square of the block.
  };

  Result<std::shared_ptr<const Packed>> Pack(const Convolution& c, const Target& target) const {
    NND_ASSIGN(const Bytes filter, c.filter.weights.Compute(target));
    NND_ASSIGN(Weights packed, Weights::Allocate(panels_.size_bytes, target));
    NND_ASSIGN(Weights direct, Weights::Allocate(direct_panels_.size_bytes, target));
    const int64_t depth = kTaps * input_.channels;
    for (size_t index = 0; index < panels_.panels.size(); ++index) {
      const Panel& panel = panels_.panels[index];
      auto* const biases =
          reinterpret_cast<float*>(direct.data() + direct_panels_.panels[index].offset_bytes);
      auto* const planes = reinterpret_cast<float*>(packed.data() + panel.offset_bytes);
      const int64_t header = kPanelHeaderRows * panel.row_words;
      std::copy_n(&c.bias.as<float>()[panel.first_column], panel.columns, biases);
      CopyWords(target.isa, &filter.as<float>()[panel.first_column * depth], depth, panel.columns,
                1, depth, biases + header, panel.row_words);
      transforms_.transform_filter(biases + header, input_.channels * panel.row_words,
                                   planes + header, plane_rows() * panel.row_words);
    }
    NND_ASSIGN(OutlierTest outliers, OutlierTest::For(c, filter.as<float>(), side_, target));
    return std::make_shared<const Packed>(Packed{
        std::move(packed).Share(target), std::move(direct).Share(target), std::move(outliers)});
  }

  using Patch = std::array<const float*, kMaxPlanes>;

  int64_t scratch_floats() const {
    return planes_ * (input_plane_floats_ + product_plane_floats_ + input_.channels);
  }
  Scratch ScratchAt(std::byte* memory) const {
    auto* const inputs = reinterpret_cast<float*>(memory);
    float* const products = inputs + planes_ * input_plane_floats_;
    return {inputs, products, products + planes_ * product_plane_floats_,
            reinterpret_cast<bool*>(inputs + scratch_floats())};
  }

  /// A panel is a Product::panel for each plane.
  int64_t plane_rows() const { return kPanelHeaderRows + input_.channels; }

  Corner CornerOf(int64_t square) const {
    const int64_t across = DivideUp(output_.width, side_);
    const int64_t down = DivideUp(output_.height, side_);
    return {square / across / down, square / across % down * side_, square % across * side_};
  }

  Patch PatchAt(const float* image, const Corner& corner) const {
    const int64_t top = corner.y - window_.y.pad_before;
    const int64_t left = corner.x - window_.x.pad_before;
    Patch pixels;
    const float** pixel = pixels.data();
    for (int64_t y = top; y < top + side_ + 2; ++y) {
      const bool inside = y >= 0 && y < input_.height;
      const float* row = inside ? image + input_.offset(corner.batch, y, 0) : nullptr;
      for (int64_t x = left; x < left + side_ + 2; ++x) {
        *pixel++ =
            inside && x >= 0 && x < input_.width ? row + x * input_.channels : zeros_.as<float>();
      }
    }
    return pixels;
  }

  int64_t RowsAt(const Corner& corner) const {
    return std::min<int64_t>(side_, output_.height - corner.y);
  }
  int64_t ColumnsAt(const Corner& corner) const {
    return std::min<int64_t>(side_, output_.width - corner.x);
  }

  void TransformInputs(const float* image, int64_t first, int64_t count,
                       const Scratch& scratch) const {
    for (int64_t i = 0; i < count; ++i) {
      const Corner corner = CornerOf(first + i);
      const Patch pixels = PatchAt(image, corner);
      const PatchEnergy energy = transforms_.transform_input(
          pixels.data(), input_.channels, packed_->outliers.gains(),
          scratch.inputs + points_[i].window_bytes / kWordBytes, input_plane_floats_);
      scratch.direct[i] =
          packed_->outliers.Finds(energy, pixels.data(), RowsAt(corner), ColumnsAt(corner));
    }
  }

  void Multiply(const Panel& panel, int64_t count, const float* inputs, float* products) const {
    static constexpr uint32_t kRun = 0;
    static constexpr Finish kAsTheyAre{.bounds = {kUnbounded.min, kUnbounded.max}};
    const int64_t row_bytes = panel.row_words * kWordBytes;
    Product product{.points = points_.data(),
                    .point_count = count,
                    .runs = &kRun,
                    .run_count = 1,
                    .run_bytes = input_.channels * kWordBytes,
                    .columns = panel.row_words,
                    .next_panel = packed_->planes->data() + panel.offset_bytes,
                    .finish = &kAsTheyAre,
                    .output_pixel_bytes = row_bytes};
    for (int64_t plane = 0; plane < planes_; ++plane) {
      product.input = reinterpret_cast<const std::byte*>(inputs + plane * input_plane_floats_);
      product.panel = product.next_panel;
      product.next_panel += plane_rows() * row_bytes;
      product.output = reinterpret_cast<std::byte*>(products + plane * product_plane_floats_);
      kernels_.multiply_floats(product);
    }
  }

  /// `panel` is a direct one.
  void WriteSquares(const Frame& frame, const Panel& panel, int64_t first, int64_t count,
                    const Scratch& scratch) const {
    const OutputPoint point{};
    Product product{
        .points = &point,
        .panel = packed_->direct->data() + panel.offset_bytes,
        .columns = panel.columns,
        .finish = &finish_,
        .output_pixel_bytes = output_.channels * kWordBytes,
        .residual_pixel_bytes = residual_channels_ * kWordBytes,
        .residual_columns = std::max<int64_t>(residual_channels_ - panel.first_column, 0)};
    for (int64_t i = 0; i < count; ++i) {
      const Corner corner = CornerOf(first + i);
      const int64_t pixel = (corner.batch * output_.height + corner.y) * output_.width + corner.x;
      product.output =
          frame.output(0) + (pixel * output_.channels + panel.first_column) * kWordBytes;
      if (product.residual_columns > 0) {
        product.residual =
            frame.input(1) + (pixel * residual_channels_ + panel.first_column) * kWordBytes;
      }
      if (scratch.direct[i]) {
        ConvolveDirectly(frame.input<float>(0), corner, product, scratch.patch);
      } else {
        transforms_.transform_output(scratch.products + i * panel.row_words, product_plane_floats_,
                                     product, RowsAt(corner), ColumnsAt(corner), output_.width);
      }
      if (activator_) ActivateSquare(product, corner);
    }
  }

  void ActivateSquare(const Product& product, const Corner& corner) const {
    const int64_t row_bytes = output_.width * product.output_pixel_bytes;
    const int64_t together = product.columns == output_.channels ? ColumnsAt(corner) : 1;
    for (int64_t x = 0; x < ColumnsAt(corner); x += together) {
      activator_->Apply(product.output + x * product.output_pixel_bytes, together * product.columns,
                        RowsAt(corner), row_bytes);
    }
  }

  /// `product` lacks its windows. Its output and residual start at `corner`.
  void ConvolveDirectly(const float* image, const Corner& corner, Product product,
                        float* patch) const {
    const Patch pixels = PatchAt(image, corner);
    const auto pixel_bytes = static_cast<uint32_t>(input_.channels * kWordBytes);
    for (int64_t i = 0; i < planes_; ++i) {
      std::memcpy(patch + i * input_.channels, pixels[i], pixel_bytes);
    }
    const uint32_t row_bytes = (side_ + 2) * pixel_bytes;
    const std::array<uint32_t, 3> runs{0, row_bytes, 2 * row_bytes};
    std::array<OutputPoint, kMaxSquarePixels> points;
    for (uint32_t y = 0; y < RowsAt(corner); ++y) {
      for (uint32_t x = 0; x < ColumnsAt(corner); ++x) {
        points[product.point_count++] = {y * row_bytes + x * pixel_bytes,
                                         static_cast<uint32_t>(y * output_.width + x)};
      }
    }
    product.input = reinterpret_cast<const std::byte*>(patch);
    product.points = points.data();
    product.runs = runs.data();
    product.run_count = std::ssize(runs);
    product.run_bytes = int64_t{3} * pixel_bytes;
    kernels_.multiply_floats(product);
  }

  const Kernels& kernels_;
  const WinogradKernels& transforms_;
  const ImageDims input_;
  const ImageDims output_;
  const Window window_;
  const int side_;
  const int64_t planes_;
  const int64_t squares_;
  const int64_t residual_channels_;
  const Finish finish_;
  const PanelSet panels_;
  const PanelSet direct_panels_;  // Of the same columns.
  const int threads_;
  std::optional<Activator> activator_;
  int64_t blocks_ = 0;
  int64_t input_plane_floats_ = 0;
  int64_t product_plane_floats_ = 0;
  std::vector<OutputPoint> points_;
  std::shared_ptr<const Packed> packed_;
  Buffer zeros_;  // A pixel of padding.
};

}  // namespace

int WinogradSide(const Convolution& c, const Kernels& kernels) {
  constexpr int64_t kMinChannels = 16;
  constexpr int64_t kMaxChannels = 1 << 16;
  const auto plain = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!IsFloat32(c.filter) || c.transposed || c.groups != 1 || !plain(c.window.y) ||
      !plain(c.window.x) || std::min(c.input.channels, c.output.channels) < kMinChannels ||
      c.input.channels > kMaxChannels) {
    return 0;
  }
  const auto inputs = static_cast<double>(DivideUp(c.input.channels, kernels.lanes));
  const auto outputs = static_cast<double>(DivideUp(c.output.channels, kernels.lanes));
  const double weights = static_cast<double>(c.input.channels) * outputs;  // Vectors, for each tap.
  const double fetch_ns = static_cast<double>(kernels.lanes * kWordBytes) * kFarByteNs;
  // Fetching the weights overlaps the arithmetic, but not wholly.
  const auto product_ns = [&](int64_t planes, int64_t pixels) {
    const double multiply_ns = static_cast<double>(pixels) * kVectorNs;
    return static_cast<double>(planes) * weights *
           (std::max(multiply_ns, fetch_ns) + std::min(multiply_ns, fetch_ns) / 2);
  };
  int best = 0;
  double best_ns = 0.9 * product_ns(kTaps, c.output.shape().elements(0, 3));
  for (const int side : {2, 4}) {
    constexpr double kTransformNs = 1;  // For each vector of each plane.
    const int64_t squares = SquareCount(c.output, side);
    const double ns =
        product_ns(PlaneCount(side), squares) +
        static_cast<double>(squares * PlaneCount(side)) * (inputs + outputs + 1) * kTransformNs;
    if (ns < best_ns) {
      best = side;
      best_ns = ns;
    }
  }
  return best;
}

MadeKernel MakeWinogradKernel(const LayerSpec& spec, int side, const Target& target) {
  auto kernel = std::make_unique<WinogradKernel>(spec, side, target);
  NND_TRY(kernel->Prepare(spec.convolution, target));
  return kernel;
}

}  // namespace nnd::tuned::gemm
