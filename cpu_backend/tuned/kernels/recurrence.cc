// Float LSTMs and GRUs, whose inputs have already been multiplied with their weights.
#include <algorithm>

#include "cpu_backend/tuned/kernels/kernels.h"

namespace nnd::tuned {
namespace {

class RecurrenceKernel final : public PreparedKernel {
 public:
  RecurrenceKernel(Recurrence params, std::shared_ptr<const Buffer> weights,
                   const VectorKernels& kernels)
      : params_(std::move(params)),
        steps_(params_.steps.Fix()),
        batches_(params_.batches.Fix()),
        weights_(std::move(weights)),
        kernels_(kernels) {
    params_.weights = {};
  }

  std::string_view name() const override { return is_lstm() ? "lstm" : "gru"; }

  Status Run(const Frame& frame) const override {
    const int64_t units = params_.units;
    const int64_t step_rows = params_.time_major ? batches_ : 1;
    const int64_t batch_rows = params_.time_major ? 1 : steps_;
    CellUpdate update{.gates = params_.gates,
                      .units = units,
                      .weights = weights_->as<float>(),
                      .bias = params_.bias.as<float>().data(),
                      .cell_clip = params_.cell_clip,
                      .rows = batches_,
                      .sum_stride = batch_rows * params_.gates * units,
                      .previous = frame.input<float>(1),
                      .previous_stride = units,
                      .hidden_stride = batch_rows * units};
    if (is_lstm()) {
      update.cell = frame.output<float>(2);
      std::copy_n(frame.input<float>(2), batches_ * units, update.cell);
    }
    const int64_t blocks = (units + kernels_.lanes - 1) / kernels_.lanes;
    const double block_ns = 0.25 * (1 + batches_) * params_.gates * (units + 16);
    constexpr int64_t kStepsPerCheckpoint = 64;
    for (int64_t step = 0; step < steps_; ++step) {
      if ((step + 1) % kStepsPerCheckpoint == 0) NND_TRY(frame.team().Checkpoint());
      const int64_t row = (params_.reversed ? steps_ - 1 - step : step) * step_rows;
      update.sums = frame.input<float>(0) + row * params_.gates * units;
      update.hidden = frame.output<float>(0) + row * units;
      frame.team().For(blocks, block_ns, [&](int64_t begin, int64_t end, int) {
        kernels_.update_cells(update, begin, end);
      });
      update.previous = update.hidden;
      update.previous_stride = update.hidden_stride;
    }
    for (int64_t batch = 0; batch < batches_; ++batch) {
      std::copy_n(update.previous + batch * update.previous_stride, units,
                  frame.output<float>(1) + batch * units);
    }
    return {};
  }

 private:
  bool is_lstm() const { return params_.gates == 4; }

  Recurrence params_;
  const int64_t steps_;
  const int64_t batches_;
  const std::shared_ptr<const Buffer> weights_;
  const VectorKernels& kernels_;
};

Result<std::shared_ptr<const Buffer>> PackRecurrentWeights(const Recurrence& params, int64_t lanes,
                                                           const Target& target) {
  const int64_t units = params.units;
  const int64_t width = params.gates * lanes;
  NND_ASSIGN(Buffer packed,
             Buffer::Allocate(params.gates * RoundUp(units, lanes) * units * sizeof(float),
                              target.account, "weights"));
  const float* from = params.weights.as<float>().data();
  for (int64_t gate = 0; gate < params.gates; ++gate) {
    for (int64_t unit = 0; unit < units; ++unit) {
      float* const to =
          packed.as<float>() + unit / lanes * units * width + gate * lanes + unit % lanes;
      for (int64_t k = 0; k < units; ++k) to[k * width] = *from++;
    }
  }
  return std::make_shared<const Buffer>(std::move(packed));
}

}  // namespace

MadeKernel MakeRecurrenceKernel(const KernelRequest& request) {
  const auto* params = request.node.as<Recurrence>();
  if (params == nullptr) return nullptr;
  const int64_t lanes = request.kernels().lanes;
  NND_ASSIGN(std::shared_ptr<const Buffer> packed,
             Recipe({&params->weights, 1})
                 .Then("recurrence", params->gates, params->units, lanes)
                 .FindOrMake<Buffer>(request.target, [&] {
                   return PackRecurrentWeights(*params, lanes, request.target);
                 }));
  return std::make_unique<RecurrenceKernel>(*params, std::move(packed), request.kernels());
}

}  // namespace nnd::tuned
