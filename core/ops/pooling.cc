#include "core/ops/pooling.h"

#include "core/ops/levels.h"
#include "core/ops/op_table.h"

namespace nnd {
namespace {

constexpr TypeSet kPoolingTypes = kFloatTensors | kQuantizedActivations;

bool IsImplicit(const OpContext& op) { return op.inputs().size() < 10; }

/// The window's width and height come just before it, and the layout after.
size_t ActivationIndex(const OpContext& op) { return IsImplicit(op) ? 6 : 9; }

Result<FeatureLevel> ValidatePooling(const OpContext& op) {
  NND_TRY(op.ExpectCounts({7, 8, 10, 11}, 1));
  const size_t activation = ActivationIndex(op);
  const Tensor& input = op.input(0);
  NND_TRY(op.ExpectInput(0, kPoolingTypes));
  NND_TRY(op.ExpectRank(0, 4));
  NND_TRY(ExpectInputRange(op, 1, activation, OperandType::kInt32));
  NND_TRY(op.ExpectInputs({OperandType::kBool}, activation + 1));
  NND_TRY(op.ExpectOutput(0, input.type()));
  const TypeSet standard =
      op.type() == OpType::kL2Pool2d ? kFloatTensors : kFloatTensors | kQuant8Tensors;
  LevelNeeded needed;
  needed.RaiseUnlessDefault(op, activation + 1, 0, FeatureLevel::k3);
  needed.ExtendIf(!standard.contains(input.type()) ||
                  input.quantization() != op.output(0).quantization());
  return needed.level();
}

Status InferPooling(const OpContext& op) {
  NND_ASSIGN(const PoolingParams params, ParsePooling(op));
  return op.SetOutputShape(0, params.output.shape());
}

double CostPooling(const OpContext& op) {
  const Result<PoolingParams> params = ParsePooling(op);
  if (!params.ok() || !op.output(0).shape.known()) {
    return static_cast<double>(op.input(0).elements());
  }
  const int64_t taps = std::min(params->window.y.size, params->input.height) *
                       std::min(params->window.x.size, params->input.width);
  return static_cast<double>(op.output(0).elements()) * static_cast<double>(taps);
}

constexpr OpSpec Pooling(OpType type, std::string_view name) {
  return {.type = type,
          .name = name,
          .types = kPoolingTypes,
          .validate = ValidatePooling,
          .infer_shapes = InferPooling,
          .cost = CostPooling,
          .accepts_zero_sized = true};
}

constexpr OpSpec kPoolingOps[] = {
    Pooling(OpType::kAveragePool2d, "AVERAGE_POOL_2D"),
    Pooling(OpType::kL2Pool2d, "L2_POOL_2D"),
    Pooling(OpType::kMaxPool2d, "MAX_POOL_2D"),
};

}  // namespace

Result<PoolingParams> ParsePooling(const OpContext& op) {
  const size_t activation = ActivationIndex(op);
  PoolingParams params;
  Window& window = params.window;
  NND_ASSIGN(params.input, ParseImage(op, 0, activation + 1));
  NND_ASSIGN(window.x.size, op.IntInRange(activation - 2, 1, kMaxDim));
  NND_ASSIGN(window.y.size, op.IntInRange(activation - 1, 1, kMaxDim));
  NND_ASSIGN(params.activation, ParseActivation(op, activation));
  NND_TRY(ParsePaddingAndStrides(op, 1, IsImplicit(op), params.input, window));
  for (const WindowAxis& axis : {window.x, window.y}) {
    if (const int64_t pad = std::max(axis.pad_before, axis.pad_after); pad >= axis.size) {
      return BadData("inputs 1 to 4 pad by {}, expected less than the window's {}", pad, axis.size);
    }
  }
  NND_ASSIGN(params.output, SlideWindow(params.input, window));
  return params;
}

std::span<const OpSpec> PoolingOps() { return kPoolingOps; }

}  // namespace nnd
