// RANDOM_MULTINOMIAL.
#include "core/ops/op_table.h"

namespace nnd {
namespace {

using enum OperandType;

Result<FeatureLevel> ValidateMultinomial(const OpContext& op) {
  NND_TRY(op.ExpectCounts({3}, 1));
  NND_TRY(op.ExpectInputs({kFloatTensors, kInt32, kTensorInt32}));
  NND_TRY(op.ExpectOutput(0, kTensorInt32));
  NND_TRY(op.ExpectRank(0, 2));
  return FeatureLevel::k3;
}

Status InferMultinomial(const OpContext& op) {
  NND_TRY(op.ExpectRank(0, 2));
  NND_TRY(op.ExpectShape(2, {2}));
  NND_ASSIGN(const int64_t samples, op.IntInRange(1, 0, kMaxDim));
  return op.SetOutputShape(0, Shape{op.input(0).shape[0], samples});
}

constexpr OpSpec kMultinomialOps[] = {{.type = OpType::kRandomMultinomial,
                                       .name = "RANDOM_MULTINOMIAL",
                                       .level = FeatureLevel::k3,
                                       .types = kFloatTensors,
                                       .validate = ValidateMultinomial,
                                       .infer_shapes = InferMultinomial,
                                       .random = true}};

}  // namespace

std::span<const OpSpec> MultinomialOps() { return kMultinomialOps; }

}  // namespace nnd
