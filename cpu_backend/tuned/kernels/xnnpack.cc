// Convolutions on XNNPACK's prepared operators: those of 2022, which Debian 12 has, or with
// NND_XNNPACK_RESHAPES those of 2024, which Debian 13 has.
#include <xnnpack.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "cpu_backend/tuned/kernels/kernels.h"
#include "cpu_backend/tuned/kernels/nan_repair.h"
#include "cpu_backend/tuned/kernels/xnnpack_threads.h"

namespace nnd::tuned {
namespace {

/// XNNPACK's names: float32; uint8 with uint8 weights; int8 with symmetric weights, which only a
/// transposed convolution cannot have per channel.
enum class Flavour { kF32, kQu8, kQs8 };

bool PerChannel(const Convolution& c) { return !c.filter.quantization.channel_scales.empty(); }

Flavour FlavourOf(const Convolution& c) {
  if (IsFloat32(c.filter)) return Flavour::kF32;
  const bool symmetric = SignFlip(c.filter) != 0 && c.filter.quantization.zero_point == 0;
  return symmetric ? Flavour::kQs8 : Flavour::kQu8;
}

void FlipSigns(const uint8_t* from, uint8_t* to, size_t count) {
  size_t i = 0;
  for (uint64_t word = 0; i + sizeof word <= count; i += sizeof word) {
    std::copy_n(from + i, sizeof word, reinterpret_cast<uint8_t*>(&word));
    word ^= 0x8080808080808080;
    std::copy_n(reinterpret_cast<uint8_t*>(&word), sizeof word, to + i);
  }
  for (; i < count; ++i) to[i] = from[i] ^ 0x80;
}

Status Check(xnn_status status) {
  if (status == xnn_status_success) return {};
  return Fail(status == xnn_status_out_of_memory ? Code::kOutOfMemory : Code::kOpFailed,
              "XNNPACK failed with status {}", static_cast<int>(status));
}

class XnnpackKernel final : public PreparedKernel {
 public:
  XnnpackKernel(const Convolution& c, const Operand& input)
      : input_(c.input),
        output_bytes_(c.output.shape().elements()),
        flavour_(FlavourOf(c)),
        transposed_(c.transposed),
        extra_height_(std::max<int64_t>(-c.window.y.pad_after, 0)),
        extra_width_(std::max<int64_t>(-c.window.x.pad_after, 0)),
        flips_(flavour_ != Flavour::kF32 && (SignFlip(input) == 0) != (flavour_ == Flavour::kQu8)),
        total_ns_(c.multiply_adds() / 30) {}
  ~XnnpackKernel() override {
    if (operator_ != nullptr) xnn_delete_operator(operator_);
  }

  Status Create(const Convolution& c, const Bytes& weights, const Operand& input,
                const Operand& output, const std::shared_ptr<MemoryAccount>& account);

  std::string_view name() const override { return "xnnpack convolution"; }
  uint64_t scratch_bytes() const override { return flips_ ? input_.shape().elements() : 0; }

  Status Run(const Frame& frame) const override {
    const std::byte* input = frame.input(0);
    if (flips_) {
      FlipSigns(frame.input<uint8_t>(0), frame.scratch<uint8_t>(), scratch_bytes());
      input = frame.scratch();
    }
    // An operator holds its arguments, so executions take turns. That shares the packed weights.
    const std::lock_guard lock(mutex_);
    XnnpackThreads threads{frame.team(), total_ns_};
    NND_TRY(Bind(input, frame.output(0), threads.handle()));
    NND_TRY(Check(xnn_run_operator(operator_, threads.handle())));
    if (flips_) FlipSigns(frame.output<uint8_t>(0), frame.output<uint8_t>(0), output_bytes_);
    return {};
  }

 private:
#if NND_XNNPACK_RESHAPES
  Status Bind(const void* input, void* output, pthreadpool_t pool) const {
    const auto bind = [&]<typename T>(T, auto reshape, auto setup, auto reshape_transposed,
                                      auto setup_transposed) -> Status {
      const auto* from = static_cast<const T*>(input);
      auto* to = static_cast<T*>(output);
      if (transposed_) {
        NND_TRY(Check(reshape_transposed(operator_, input_.batches, input_.height, input_.width,
                                         extra_height_, extra_width_, nullptr, nullptr, pool)));
        return Check(setup_transposed(operator_, from, to));
      }
      size_t size_bytes = 0;
      size_t alignment = 0;
      NND_TRY(Check(reshape(operator_, input_.batches, input_.height, input_.width, &size_bytes,
                            &alignment, nullptr, nullptr, pool)));
      if (size_bytes > workspace_.size()) {
        NND_ASSIGN(workspace_, Buffer::Allocate(size_bytes, account_, "a convolution"));
      }
      return Check(setup(operator_, workspace_.data(), from, to));
    };
    if (flavour_ == Flavour::kF32) {
      return bind(float{}, xnn_reshape_convolution2d_nhwc_f32, xnn_setup_convolution2d_nhwc_f32,
                  xnn_reshape_deconvolution2d_nhwc_f32, xnn_setup_deconvolution2d_nhwc_f32);
    }
    if (flavour_ == Flavour::kQu8) {
      return bind(uint8_t{}, xnn_reshape_convolution2d_nhwc_qu8, xnn_setup_convolution2d_nhwc_qu8,
                  xnn_reshape_deconvolution2d_nhwc_qu8, xnn_setup_deconvolution2d_nhwc_qu8);
    }
    return bind(int8_t{}, xnn_reshape_convolution2d_nhwc_qs8_qc8w,
                xnn_setup_convolution2d_nhwc_qs8_qc8w, xnn_reshape_deconvolution2d_nhwc_qs8,
                xnn_setup_deconvolution2d_nhwc_qs8);
  }

  static constexpr auto kCreatePerChannel = xnn_create_convolution2d_nhwc_qs8_qc8w;
  xnn_status CallCreate(auto create, auto... arguments) {
    return create(arguments..., 0, nullptr, nullptr, &operator_);
  }
#else
  Status Bind(const void* input, void* output, pthreadpool_t pool) const {
    const auto bind = [&]<typename T>(T, auto forward, auto transposed) {
      const auto* from = static_cast<const T*>(input);
      auto* to = static_cast<T*>(output);
      return Check(transposed_ ? transposed(operator_, input_.batches, input_.height, input_.width,
                                            extra_height_, extra_width_, from, to, pool)
                               : forward(operator_, input_.batches, input_.height, input_.width,
                                         from, to, pool));
    };
    if (flavour_ == Flavour::kF32) {
      return bind(float{}, xnn_setup_convolution2d_nhwc_f32, xnn_setup_deconvolution2d_nhwc_f32);
    }
    if (flavour_ == Flavour::kQu8) {
      return bind(uint8_t{}, xnn_setup_convolution2d_nhwc_qu8, xnn_setup_deconvolution2d_nhwc_qu8);
    }
    return bind(int8_t{}, xnn_setup_convolution2d_nhwc_qc8, xnn_setup_deconvolution2d_nhwc_qs8);
  }

  static constexpr auto kCreatePerChannel = xnn_create_convolution2d_nhwc_qc8;
  xnn_status CallCreate(auto create, auto... arguments) {
    return create(arguments..., 0, &operator_);
  }
#endif

  const ImageDims input_;
  const uint64_t output_bytes_;  // If quantized.
  const Flavour flavour_;
  const bool transposed_;
  const int64_t extra_height_;
  const int64_t extra_width_;
  // Whether the images differ in sign from what the flavour takes.
  const bool flips_;
  const double total_ns_;
  std::shared_ptr<MemoryAccount> account_;
  Reservation reservation_;
  mutable Buffer workspace_;
  mutable std::mutex mutex_;
  xnn_operator_t operator_ = nullptr;
};

/// An upper bound on the packed weights, and the table of pointers to input pixels.
uint64_t EstimateBytes(const Convolution& c) {
  const bool depthwise = c.group_inputs() == 1 && c.group_outputs() == 1 && c.taps() <= 25;
  const double weights =
      depthwise ? 32.0 * RoundUp(c.groups, 32)
                : 1.0 * c.groups * RoundUp(c.group_outputs(), 16) *
                      (c.taps() * RoundUp(c.group_inputs(), IsFloat32(c.filter) ? 1 : 8) + 8);
  const bool pointwise =
      c.taps() == 1 && c.input.shape().elements(0, 3) == c.output.shape().elements(0, 3);
  const double pointers = pointwise ? 0 : 1.0 * c.output.height * (c.output.width + 8) * c.taps();
  return static_cast<uint64_t>(
      std::min(weights * ElementBytes(c.filter.type) + pointers * sizeof(void*), 1e18));
}

Status XnnpackKernel::Create(const Convolution& c, const Bytes& weights, const Operand& input,
                             const Operand& output, const std::shared_ptr<MemoryAccount>& account) {
  account_ = account;
  NND_ASSIGN(reservation_, Reservation::Make(account, EstimateBytes(c), "a convolution"));
  const auto create = [&](auto function, auto... rest) {
    const WindowAxis& y = c.window.y;
    const WindowAxis& x = c.window.x;
    return Check(CallCreate(function, y.pad_before, x.pad_after + extra_width_,
                            y.pad_after + extra_height_, x.pad_before, y.size, x.size, y.stride,
                            x.stride, y.dilation, x.dilation, c.groups, c.group_inputs(),
                            c.group_outputs(), c.input.channels, c.output.channels, rest...));
  };
  if (flavour_ == Flavour::kF32) {
    return create(
        transposed_ ? xnn_create_deconvolution2d_nhwc_f32 : xnn_create_convolution2d_nhwc_f32,
        weights.as<float>().data(), c.bias.as<float>().data(), c.clamp.min, c.clamp.max);
  }
  const int32_t shift = SignFlip(input) - (flavour_ == Flavour::kQs8 ? 128 : 0);
  const Range<int32_t> clamp = StoredClamp(c.clamp, output.type, output.quantization);
  const auto create_quantized = [&](auto function, auto... filter) {
    return create(function, input.quantization.zero_point + shift, input.quantization.scale,
                  filter..., c.bias.as<int32_t>().data(), output.quantization.zero_point + shift,
                  output.quantization.scale, clamp.min + shift, clamp.max + shift);
  };
  if (flavour_ == Flavour::kQu8) {
    std::vector<uint8_t> filter(weights.as<uint8_t>().begin(), weights.as<uint8_t>().end());
    if (SignFlip(c.filter) != 0) FlipSigns(filter.data(), filter.data(), filter.size());
    return create_quantized(
        transposed_ ? xnn_create_deconvolution2d_nhwc_qu8 : xnn_create_convolution2d_nhwc_qu8,
        static_cast<uint8_t>(UnsignedZeroPoint(c.filter)), c.filter_scale(0), filter.data());
  }
  const int8_t* filter = weights.as<int8_t>().data();
  if (transposed_) {
    return create_quantized(xnn_create_deconvolution2d_nhwc_qs8, c.filter_scale(0), filter);
  }
  std::vector<float> scales;
  for (int64_t i = 0; i < c.output.channels; ++i) scales.push_back(c.filter_scale(i));
  return create_quantized(kCreatePerChannel, scales.data(), filter);
}

}  // namespace

bool XnnpackTakes(const Convolution& c, const Operand& input, const Operand& output) {
  static const bool kReady = xnn_initialize(nullptr) == xnn_status_success;
  if (!kReady || c.residual || c.activation) return false;
  for (const WindowAxis& axis : {c.window.y, c.window.x}) {
    // Its geometry is 32-bit, and it adds less than a stride to a transposed output.
    if (std::max({axis.extent(), axis.stride, axis.pad_before, axis.pad_after}) > (1 << 20) ||
        axis.pad_before < 0 || axis.pad_after <= (c.transposed ? -axis.stride : -1)) {
      return false;
    }
  }
  if (IsFloat32(input)) return c.clamp.min < c.clamp.max;
  if (c.transposed && PerChannel(c)) return false;
  const float input_scale = input.quantization.scale;
  const float output_scale = output.quantization.scale;
  if (!std::isnormal(input_scale) || !std::isnormal(output_scale)) return false;
  for (int64_t channel = 0; channel < c.output.channels; ++channel) {
    const float factor = input_scale * c.filter_scale(channel) / output_scale;
    if (!std::isnormal(c.filter_scale(channel)) || factor < 0x1p-32F || factor >= 256) return false;
  }
  const Range<int32_t> clamp = StoredClamp(c.clamp, output.type, output.quantization);
  return clamp.min < clamp.max;
}

MadeKernel MakeXnnpackKernel(const KernelRequest& request) {
  const auto* convolution = request.node.as<Convolution>();
  if (convolution == nullptr || !XnnpackTakes(*convolution, request.input(0), request.output(0))) {
    return nullptr;
  }
  auto kernel = std::make_unique<XnnpackKernel>(*convolution, request.input(0));
  NND_ASSIGN(const Bytes weights, convolution->filter.weights.Compute(request.target));
  NND_TRY(kernel->Create(*convolution, weights, request.input(0), request.output(0),
                         request.target.account));
  if (IsFloat32(request.input(0))) return WithNanRepair(std::move(kernel), request, weights);
  return kernel;
}

}  // namespace nnd::tuned
