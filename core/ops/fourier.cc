#include "core/ops/fourier.h"

#include "core/ops/op_table.h"

namespace nnd {
namespace {

Result<FeatureLevel> ValidateDft(const OpContext& op) {
  NND_TRY(op.ExpectCounts({5}, 1));
  NND_TRY(op.ExpectInputs(
      {kAnyFloatTensors, kIndexTensors, kIndexTensors, OperandType::kBool, OperandType::kBool}));
  NND_TRY(op.ExpectOutputLikeInput());
  return FeatureLevel::kExtended;
}

Status InferDft(const OpContext& op) {
  NND_ASSIGN(const DftParams params, ParseDft(op));
  Shape shape = op.input(0).shape;
  shape[params.axis] = params.one_sided && !params.inverse ? params.length / 2 + 1 : params.length;
  shape[shape.rank() - 1] = params.one_sided && params.inverse ? 1 : 2;
  return op.SetOutputShape(0, shape);
}

constexpr OpSpec kFourierOps[] = {
    {.type = OpType::kDft,
     .name = "DFT",
     .level = FeatureLevel::kExtended,
     .types = kAnyFloatTensors,
     .validate = ValidateDft,
     .infer_shapes = InferDft,
     .accepts_omitted = true,
     .accepts_zero_sized = true},
};

}  // namespace

Result<DftParams> ParseDft(const OpContext& op) {
  const Shape& shape = op.input(0).shape;
  if (!op.has_input(0) || shape.rank() < 2 || (shape.back() != 1 && shape.back() != 2)) {
    return BadData("input 0 has shape {}, expected [..., 1] or [..., 2]", ToString(shape));
  }
  DftParams params;
  NND_ASSIGN(params.axis, op.Axis(2, shape.rank()));
  if (params.axis == shape.rank() - 1)
    return BadData("input 2 names the last axis, which cannot be transformed");
  NND_ASSIGN(params.inverse, op.Bool(3));
  NND_ASSIGN(params.one_sided, op.Bool(4));
  const int64_t size = shape[params.axis];
  params.length = params.inverse && params.one_sided ? 2 * (size - 1) : size;
  if (op.has_input(1)) {
    NND_ASSIGN(params.length, op.Int(1));
  }
  if (params.length < 1 || params.length > kMaxDim) {
    return BadData("input {} gives a length of {}, expected 1 to {}", op.has_input(1) ? 1 : 0,
                   params.length, kMaxDim);
  }
  return params;
}

std::span<const OpSpec> FourierOps() { return kFourierOps; }

}  // namespace nnd
