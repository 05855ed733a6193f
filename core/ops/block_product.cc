#include "core/ops/block_product.h"

#include "core/ops/forms.h"

namespace nnd {
namespace {

using enum OperandType;

Result<FeatureLevel> ValidateBlockProduct(const OpContext& op) {
  NND_TRY(op.ExpectCounts({8}, 1));
  NND_TRY(op.ExpectInputs({kTensorFloat32,
                           kTensorQuant8Asymm,
                           kTensorFloat32,
                           {kTensorFloat32, kTensorQuant8Asymm},
                           kTensorFloat32,
                           kInt32,
                           kInt32,
                           kBool}));
  NND_TRY(op.ExpectOutput(0, kTensorFloat32));
  return FeatureLevel::k10;
}

Status InferBlockProduct(const OpContext& op) {
  NND_ASSIGN(const BlockProductParams params, ParseBlockProduct(op));
  Shape shape = op.input(0).shape;
  shape[shape.rank() - 1] = params.units;
  return op.SetOutputShape(0, shape);
}

double BlockProductCost(const OpContext& op) {
  if (op.input(1).rank() != 2) return 1;
  return static_cast<double>(op.input(0).elements()) * static_cast<double>(op.input(1).shape[0]);
}

constexpr OpSpec kBlockProductOps[] = {{.type = OpType::kBlockFullyConnected,
                                        .name = "BLOCK_FULLY_CONNECTED",
                                        .level = FeatureLevel::k10,
                                        .types = kTensorFloat32,
                                        .validate = ValidateBlockProduct,
                                        .infer_shapes = InferBlockProduct,
                                        .cost = BlockProductCost,
                                        .accepts_omitted = true,
                                        .accepts_zero_sized = true}};

}  // namespace

Result<BlockProductParams> ParseBlockProduct(const OpContext& op) {
  NND_TRY(RequireInputs(op, {0, 1, 2}));
  NND_TRY(op.ExpectRank(0, 1, kMaxRank));
  NND_TRY(op.ExpectRank(1, 2));
  const Shape& shape = op.input(0).shape;
  BlockProductParams params{shape.elements(0, shape.rank() - 1), shape.back(),
                            op.input(1).shape[0]};
  NND_ASSIGN(params.bits, op.Int(5));
  NND_ASSIGN(params.block_size, op.Int(6));
  NND_ASSIGN(params.rounds_input, op.Bool(7));
  if (params.bits != 4 && params.bits != 8)
    return BadData("input 5 is {} bits, expected 4 or 8", params.bits);
  if (!BlockProductParams::IsBlockSize(params.block_size)) {
    return BadData("input 6 is a block size of {}, expected a power of two from 16 to 65536",
                   params.block_size);
  }
  if (params.depth == 0) return BadData("input 0 has a depth of 0");
  NND_TRY(op.ExpectShape(1, {params.units, params.row_bytes()}));
  NND_TRY(op.ExpectShape(2, {params.units, params.blocks()}));
  if (op.has_input(3)) NND_TRY(op.ExpectShape(3, {params.units, params.blocks()}));
  if (op.has_input(4)) NND_TRY(op.ExpectShape(4, {params.units}));
  return params;
}

std::span<const OpSpec> BlockProductOps() { return kBlockProductOps; }

}  // namespace nnd
