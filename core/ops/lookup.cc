#include "core/ops/lookup.h"

#include <bit>

#include "core/ops/levels.h"
#include "core/ops/op_table.h"

namespace nnd {
namespace {

using enum OperandType;

constexpr TypeSet kFirstTypes{kTensorFloat32, kTensorInt32, kTensorQuant8Asymm};

/// Checks what both lookups have: indices first, and values last.
Result<LevelNeeded> ValidateLookup(const OpContext& op, TypeSet standard_types) {
  const size_t values = op.inputs().size() - 1;
  for (size_t index = 0; index < values; ++index) {
    NND_TRY(op.ExpectInput(index, kTensorInt32));
    NND_TRY(op.ExpectRank(index, 1));
  }
  NND_TRY(op.ExpectInput(values, kUniformTensors));
  NND_TRY(op.ExpectRank(values, 1, kMaxRank));
  NND_TRY(op.ExpectOutputLikeInput(0, values));
  LevelNeeded needed;
  needed.ExtendIf(!standard_types.contains(op.input(values).type()) ||
                  op.input(values).rank() == 1);
  return needed;
}

Result<FeatureLevel> ValidateEmbedding(const OpContext& op) {
  NND_TRY(op.ExpectCounts({2}, 1));
  NND_ASSIGN(LevelNeeded needed, ValidateLookup(op, kFirstTypes | kFloatTensors | kQuant8Tensors));
  needed.RaiseIf(op.input(1).type() != kTensorFloat32, FeatureLevel::k3);
  needed.RaiseIf(op.input(1).type() == kTensorFloat16, FeatureLevel::k4);
  return needed.level();
}

Result<FeatureLevel> ValidateHashtable(const OpContext& op) {
  NND_TRY(op.ExpectCounts({3}, 2));
  NND_ASSIGN(const LevelNeeded needed, ValidateLookup(op, kFirstTypes));
  NND_TRY(op.ExpectOutput(1, kTensorQuant8Asymm));
  if (const Tensor& hits = op.output(1); hits.scale() != 1 || hits.zero_point() != 0) {
    return BadData("output 1 has scale {} and zero point {}, expected 1 and 0", hits.scale(),
                   hits.zero_point());
  }
  return needed.level();
}

Status InferLookup(const OpContext& op) {
  const size_t values = op.inputs().size() - 1;
  NND_TRY(op.ExpectRank(0, 1));
  NND_TRY(op.ExpectRank(values, 1, kMaxRank));
  Shape shape = op.input(values).shape;
  if (op.type() == OpType::kHashtableLookup) {
    NND_TRY(op.ExpectShape(1, {shape[0]}));
    NND_TRY(op.SetOutputShape(1, op.input(0).shape));
  }
  shape[0] = op.input(0).shape[0];
  return op.SetOutputShape(0, shape);
}

/// The rows that are copied, however large the table.
double LookupCost(const OpContext& op) {
  const Shape& values = op.inputs().back().shape;
  return static_cast<double>(op.input(0).elements()) *
         static_cast<double>(values.elements(1, values.rank()));
}

Result<FeatureLevel> ValidateProjection(const OpContext& op) {
  NND_TRY(op.ExpectCounts({4}, 1));
  NND_TRY(
      op.ExpectInputs({kFloatTensors, kFirstTypes | kTensorFloat16, op.input(0).type(), kInt32}));
  NND_TRY(op.ExpectOutput(0, kTensorInt32));
  NND_TRY(op.ExpectRank(0, 2));
  const Result<int64_t> type = op.Int(3);
  return type.ok() && *type == static_cast<int64_t>(ProjectionType::kDistinctSignatures)
             ? FeatureLevel::k3
             : FeatureLevel::k1;
}

Status InferProjection(const OpContext& op) {
  NND_ASSIGN(const ProjectionParams params, ParseProjection(op));
  return op.SetOutputShape(
      0, Shape{params.functions * (params.type == ProjectionType::kBits ? params.bits : 1)});
}

double ProjectionCost(const OpContext& op) {
  return static_cast<double>(op.input(0).elements()) *
         static_cast<double>(op.input(1).size_bytes());
}

constexpr OpSpec Lookup(OpType type, std::string_view name, decltype(OpSpec::validate) validate) {
  return {.type = type,
          .name = name,
          .types = kUniformTensors,
          .validate = validate,
          .infer_shapes = InferLookup,
          .cost = LookupCost,
          .accepts_zero_sized = true};
}

constexpr OpSpec kLookupOps[] = {
    Lookup(OpType::kEmbeddingLookup, "EMBEDDING_LOOKUP", ValidateEmbedding),
    Lookup(OpType::kHashtableLookup, "HASHTABLE_LOOKUP", ValidateHashtable),
    {.type = OpType::kLshProjection,
     .name = "LSH_PROJECTION",
     .types = kFirstTypes | kTensorFloat16,
     .validate = ValidateProjection,
     .infer_shapes = InferProjection,
     .cost = ProjectionCost,
     .accepts_omitted = true},
};

}  // namespace

Result<ProjectionParams> ParseProjection(const OpContext& op) {
  NND_TRY(RequireInputs(op, {0, 1}));
  NND_TRY(op.ExpectRank(0, 2));
  NND_TRY(op.ExpectRank(1, 1, kMaxRank));
  NND_TRY(op.ExpectShape(2, {op.input(1).shape[0]}));
  NND_ASSIGN(const int64_t type, op.IntInRange(3, 1, 3));
  const ProjectionParams params{static_cast<ProjectionType>(type), op.input(0).shape[0],
                                op.input(0).shape[1]};
  int64_t width = params.bits;
  if (params.type == ProjectionType::kDistinctSignatures) {
    width += static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(params.functions - 1)));
  }
  if (params.type != ProjectionType::kBits && width > 32) {
    return BadData("input 0 makes signatures of {} bits, expected at most 32", width);
  }
  return params;
}

std::span<const OpSpec> LookupOps() { return kLookupOps; }

}  // namespace nnd
