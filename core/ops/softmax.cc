#include "core/ops/softmax.h"

#include "core/ops/levels.h"
#include "core/ops/op_table.h"
#include "core/ops/real_parameters.h"

namespace nnd {
namespace {

using enum OperandType;

constexpr TypeSet kSoftmaxTypes = kAnyFloatTensors | kQuantizedActivations;
constexpr double kSoftmaxStepsPerElement = 8;

bool HasStandardOutput(const OpContext& op) {
  const Tensor& output = op.output(0);
  if (kAnyFloatTensors.contains(output.type())) return true;
  return op.type() == OpType::kSoftmax && output.type() == op.input(0).type() &&
         kQuant8Tensors.contains(output.type()) && output.scale() == 1.0F / 256 &&
         output.zero_point() == (output.type() == kTensorQuant8Asymm ? 0 : -128);
}

Result<FeatureLevel> ValidateSoftmax(const OpContext& op) {
  NND_TRY(op.ExpectCounts({2, 3}, 1));
  const Tensor& input = op.input(0);
  const OperandType beta = RealScalarFor(input.type());
  NND_TRY(op.ExpectInputs({kSoftmaxTypes, {beta, kFloat32}, kInt32}));
  NND_TRY(op.ExpectRank(0, 1, kMaxRank));
  NND_TRY(op.ExpectOutput(
      0, kAnyFloatTensors.contains(input.type()) ? input.type() : kQuantizedActivations));
  LevelNeeded needed;
  needed.RaiseIf(input.rank() % 2 != 0, FeatureLevel::k3);
  needed.RaiseUnlessDefault(op, 2, -1, FeatureLevel::k3);
  needed.ExtendIf(!HasStandardOutput(op) || op.input(1).type() != beta);
  needed.ExtendIf(op.type() == OpType::kSoftmax ? input.rank() > 4 : op.inputs().size() < 3);
  return needed.level();
}

Status InferSoftmax(const OpContext& op) {
  NND_TRY(ParseSoftmax(op).status());
  return op.SetOutputShape(0, op.input(0).shape);
}

double CostSoftmax(const OpContext& op) {
  return kSoftmaxStepsPerElement * static_cast<double>(op.input(0).elements());
}

constexpr OpSpec Softmax(OpType type, std::string_view name, FeatureLevel level) {
  return {.type = type,
          .name = name,
          .level = level,
          .types = kSoftmaxTypes,
          .validate = ValidateSoftmax,
          .infer_shapes = InferSoftmax,
          .cost = CostSoftmax,
          .accepts_zero_sized = true};
}

constexpr OpSpec kSoftmaxOps[] = {
    Softmax(OpType::kSoftmax, "SOFTMAX", FeatureLevel::k1),
    Softmax(OpType::kLogSoftmax, "LOG_SOFTMAX", FeatureLevel::k3),
};

}  // namespace

Result<SoftmaxParams> ParseSoftmax(const OpContext& op) {
  SoftmaxParams params;
  NND_ASSIGN(params.lanes, ParseLanes(op, 2));
  NND_ASSIGN(params.beta, PositiveFloat(op, 1));
  return params;
}

std::span<const OpSpec> SoftmaxOps() { return kSoftmaxOps; }

}  // namespace nnd
