#include "core/ops/matrix_product.h"

#include "core/ops/levels.h"
#include "core/ops/op_table.h"
#include "core/ops/weights.h"

namespace nnd {
namespace {

using enum OperandType;

constexpr TypeSet kMatMulTypes = kAnyFloatTensors | kIndexTensors | kQuantizedActivations;
constexpr TypeSet kByteTensors = kQuant8Tensors | kTensorQuant8Symm;

Result<FeatureLevel> ValidateFullyConnected(const OpContext& op) {
  NND_TRY(op.ExpectCounts({4}, 1));
  NND_ASSIGN(const FeatureLevel for_types, ValidateWeightedTypes(op, 0));
  NND_TRY(op.ExpectRank(1, 2));
  NND_TRY(op.ExpectInput(3, kInt32));
  const Shape& shape = op.input(0).shape;
  LevelNeeded needed(for_types);
  needed.ExtendIf(op.input(1).type() == kTensorQuant8SymmPerChannel ||
                  (shape.has_rank() && (shape.rank() < 2 || shape.rank() > 4)));
  return needed.level();
}

Result<FeatureLevel> ValidateHybrid(const OpContext& op) {
  NND_TRY(op.ExpectCounts({5}, 1));
  NND_TRY(op.ExpectInputs(
      {kFloatTensors, {kTensorQuant8Symm, kTensorQuant8AsymmSigned, kTensorQuant8SymmPerChannel}}));
  if (op.has_input(2)) NND_TRY(op.ExpectInput(2, op.input(0).type()));
  NND_TRY(op.ExpectInputs({kInt32, kBool}, 3));
  NND_TRY(op.ExpectRank(1, 2));
  NND_TRY(op.ExpectOutput(0, op.input(0).type()));
  if (const uint32_t axis = op.input(1).quantization().channel_dim; axis != 0) {
    return BadData("input 1 has scales along axis {}, expected axis 0", axis);
  }
  return FeatureLevel::kExtended;
}

Status InferFullyConnected(const OpContext& op) {
  NND_ASSIGN(const FullyConnectedParams params, ParseFullyConnected(op));
  return op.SetOutputShape(0, {params.rows, params.units});
}

double FullyConnectedCost(const OpContext& op) {
  if (op.input(1).rank() != 2) return 1;
  return static_cast<double>(op.input(0).elements()) * static_cast<double>(op.input(1).shape[0]);
}

/// Two matrices of one type, or of any two quantized types, and a result of the first one's.
Status ExpectMatMulTypes(const OpContext& op) {
  NND_TRY(op.ExpectInput(0, kMatMulTypes));
  const OperandType type = op.input(0).type();
  NND_TRY(op.ExpectInput(1, kQuantizedActivations.contains(type) ? kQuantizedActivations : type));
  return op.ExpectOutput(0, type);
}

Shape Batches(const Shape& shape) {
  return Shape(shape.dims().first(std::max<size_t>(shape.rank(), 2) - 2));
}

Result<FeatureLevel> ValidateBatchMatMul(const OpContext& op) {
  NND_TRY(op.ExpectCounts({4}, 1));
  NND_TRY(ExpectMatMulTypes(op));
  NND_TRY(op.ExpectInputs({kBool, kBool}, 2));
  NND_TRY(op.ExpectRank(0, 2, kMaxRank));
  NND_TRY(op.ExpectRank(1, 2, kMaxRank));
  const Tensor& a = op.input(0);
  const Tensor& b = op.input(1);
  LevelNeeded needed;
  needed.ExtendIf(!(kFloatTensors | kTensorInt32 | kTensorQuant8AsymmSigned).contains(a.type()) ||
                  a.type() != b.type() || a.rank() > 4 || b.rank() > 4);
  needed.ExtendIf(a.shape.has_rank() && b.shape.has_rank() &&
                  !Batches(a.shape).CompatibleWith(Batches(b.shape)));
  return needed.level();
}

Result<FeatureLevel> ValidateMatMul(const OpContext& op) {
  NND_TRY(op.ExpectCounts({2}, 1));
  NND_TRY(ExpectMatMulTypes(op));
  return FeatureLevel::kExtended;
}

Result<FeatureLevel> ValidateMatMulInteger(const OpContext& op) {
  NND_TRY(op.ExpectCounts({2, 3, 4}, 1));
  NND_TRY(op.ExpectInputs({kByteTensors, kByteTensors}));
  for (const size_t index : {2U, 3U}) {
    if (op.has_input(index)) NND_TRY(op.ExpectInput(index, op.input(index - 2).type()));
  }
  NND_TRY(op.ExpectOutput(0, kTensorInt32));
  return FeatureLevel::kExtended;
}

Status CheckZeroPoints(const OpContext& op, size_t index, int64_t per_matrix,
                       const Shape& batches) {
  if (op.type() != OpType::kMatMulInteger || !op.has_input(index)) return {};
  const int64_t count = op.input(index).elements();
  if (count == 1 || count == per_matrix || count == per_matrix * batches.elements()) return {};
  return BadData("input {} has {} zero points, expected 1 or {}", index, count, per_matrix);
}

Status InferMatMul(const OpContext& op) {
  NND_ASSIGN(const MatMulParams params, ParseMatMul(op));
  Shape shape = params.batches;
  if (op.input(0).rank() > 1) shape.Append(params.rows);
  if (op.input(1).rank() > 1) shape.Append(params.columns);
  return op.SetOutputShape(0, shape);
}

double MatMulCost(const OpContext& op) {
  const Result<MatMulParams> params = ParseMatMul(op);
  if (!params.ok() || !op.output(0).shape.known()) {
    return static_cast<double>(op.input(0).elements());
  }
  return static_cast<double>(op.output(0).elements()) * static_cast<double>(params->depth);
}

using Validator = Result<FeatureLevel> (*)(const OpContext&);

constexpr OpSpec Layer(OpType type, std::string_view name, FeatureLevel level, TypeSet types,
                       Validator validate) {
  return {.type = type,
          .name = name,
          .level = level,
          .types = types,
          .validate = validate,
          .infer_shapes = InferFullyConnected,
          .cost = FullyConnectedCost,
          .accepts_omitted = true,
          .accepts_zero_sized = true};
}

constexpr OpSpec MatMul(OpType type, std::string_view name, FeatureLevel level, TypeSet types,
                        Validator validate) {
  OpSpec spec = Layer(type, name, level, types, validate);
  spec.infer_shapes = InferMatMul;
  spec.cost = MatMulCost;
  return spec;
}

constexpr OpSpec kMatrixProductOps[] = {
    Layer(OpType::kFullyConnected, "FULLY_CONNECTED", FeatureLevel::k1,
          kFloatTensors | kQuantizedActivations, ValidateFullyConnected),
    Layer(OpType::kHybridFullyConnected, "HYBRID_FULLY_CONNECTED", FeatureLevel::kExtended,
          kFloatTensors, ValidateHybrid),
    MatMul(OpType::kBatchMatmul, "BATCH_MATMUL", FeatureLevel::k6, kMatMulTypes,
           ValidateBatchMatMul),
    MatMul(OpType::kMatMul, "MAT_MUL", FeatureLevel::kExtended, kMatMulTypes, ValidateMatMul),
    MatMul(OpType::kMatMulInteger, "MAT_MUL_INTEGER", FeatureLevel::kExtended, kByteTensors,
           ValidateMatMulInteger),
};

}  // namespace

Result<FullyConnectedParams> ParseFullyConnected(const OpContext& op) {
  NND_TRY(RequireInputs(op, {0, 1}));
  NND_TRY(op.ExpectRank(1, 2));
  const Shape& weights = op.input(1).shape;
  const int64_t elements = op.input(0).elements();
  if (weights[1] == 0 || elements % weights[1] != 0) {
    return BadData("input 0 has {} elements, which are not rows of input 1's depth of {}", elements,
                   weights[1]);
  }
  FullyConnectedParams params{elements / weights[1], weights[1], weights[0]};
  NND_TRY(CheckBias(op, params.units));
  NND_ASSIGN(params.activation, ParseActivation(op, 3));
  return params;
}

int64_t MatMulParams::SourceBatch(const Shape& operand_batches, int64_t batch) const {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= operand_batches.rank(); ++back) {
    const int64_t size = operand_batches[operand_batches.rank() - back];
    const int64_t result_size = batches[batches.rank() - back];
    if (size != 1) source += batch % result_size * stride;
    batch /= result_size;
    stride *= size;
  }
  return source;
}

Result<MatMulParams> ParseMatMul(const OpContext& op) {
  const bool batch_matmul = op.type() == OpType::kBatchMatmul;
  NND_TRY(RequireInputs(op, {0, 1}));
  NND_TRY(op.ExpectRank(0, batch_matmul ? 2 : 1, kMaxRank));
  NND_TRY(op.ExpectRank(1, batch_matmul ? 2 : 1, kMaxRank));
  const Shape& a = op.input(0).shape;
  const Shape& b = op.input(1).shape;
  MatMulParams params{.rows = a.rank() > 1 ? a[a.rank() - 2] : 1,
                      .depth = a.back(),
                      .columns = b.rank() > 1 ? b.back() : 1,
                      .a_batches = Batches(a),
                      .b_batches = Batches(b)};
  int64_t b_depth = b.rank() > 1 ? b[b.rank() - 2] : b.back();
  if (batch_matmul) {
    NND_ASSIGN(params.transpose_a, op.Bool(2));
    NND_ASSIGN(params.transpose_b, op.Bool(3));
    if (params.transpose_a) std::swap(params.rows, params.depth);
    if (params.transpose_b) std::swap(params.columns, b_depth);
  }
  if (b_depth != params.depth) {
    return BadData("input 1 has a depth of {}, expected {} as in input 0", b_depth, params.depth);
  }
  NND_ASSIGN(params.batches, BroadcastShapes(params.a_batches, params.b_batches));
  NND_TRY(CheckZeroPoints(op, 2, params.rows, params.a_batches));
  NND_TRY(CheckZeroPoints(op, 3, params.columns, params.b_batches));
  return params;
}

std::span<const OpSpec> MatrixProductOps() { return kMatrixProductOps; }

}  // namespace nnd
