#include "core/ops/svdf.h"

#include "core/ops/levels.h"
#include "core/ops/op_table.h"

namespace nnd {
namespace {

Result<FeatureLevel> ValidateSvdf(const OpContext& op) {
  NND_TRY(op.ExpectCounts({7}, 2));
  NND_TRY(op.ExpectInput(0, kFloatTensors));
  NND_TRY(ExpectInputRange(op, 1, 4, op.input(0).type()));
  NND_TRY(ExpectInputRange(op, 5, 6, OperandType::kInt32));
  NND_TRY(op.ExpectOutputLikeInput(0));
  NND_TRY(op.ExpectOutputLikeInput(1));
  return FeatureLevel::k1;
}

Status InferSvdf(const OpContext& op) {
  NND_ASSIGN(const SvdfParams params, ParseSvdf(op));
  NND_TRY(op.SetOutputShape(0, op.input(4).shape));
  return op.SetOutputShape(1, Shape{params.batches, params.units});
}

double CostSvdf(const OpContext& op) {
  return static_cast<double>(op.input(0).shape[0]) *
         static_cast<double>(op.input(1).elements() + op.input(2).elements());
}

constexpr OpSpec kSvdfOps[] = {{.type = OpType::kSvdf,
                                .name = "SVDF",
                                .types = kFloatTensors,
                                .validate = ValidateSvdf,
                                .infer_shapes = InferSvdf,
                                .cost = CostSvdf,
                                .accepts_omitted = true}};

}  // namespace

Result<SvdfParams> ParseSvdf(const OpContext& op) {
  NND_TRY(RequireInputs(op, {0, 1, 2, 4}));
  for (const size_t index : {0U, 1U, 2U, 4U}) NND_TRY(op.ExpectRank(index, 2));
  const int64_t filters = op.input(1).shape[0];
  SvdfParams params{.batches = op.input(0).shape[0], .memory = op.input(2).shape[1]};
  NND_ASSIGN(params.rank, op.IntInRange(5, 1, filters));
  if (filters % params.rank != 0) {
    return BadData("input 5 is {}, expected a divisor of the {} filters", params.rank, filters);
  }
  params.units = filters / params.rank;
  NND_ASSIGN(params.activation, ParseRecurrentActivation(op, 6));
  const bool compact = op.input(4).shape[1] == filters * (params.memory - 1);
  params.state_stride = params.memory - (compact ? 1 : 0);
  NND_TRY(op.ExpectShape(1, {filters, op.input(0).shape[1]}));
  NND_TRY(op.ExpectShape(2, {filters, params.memory}));
  NND_TRY(op.ExpectShape(3, {params.units}));
  NND_TRY(op.ExpectShape(4, {params.batches, filters * params.state_stride}));
  return params;
}

std::span<const OpSpec> SvdfOps() { return kSvdfOps; }

}  // namespace nnd
