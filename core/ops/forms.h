// Checks that the rules of many tensor operations share, and the line between the forms of an
// operation that NNAPI has and those beyond it.
#pragma once

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <string_view>

#include "core/ops/levels.h"
#include "core/ops/op_table.h"

namespace nnd {

inline constexpr TypeSet kFloatOrQuant8Tensors = kFloatTensors | kQuant8Tensors;
inline constexpr TypeSet kNnapiNumberTensors = kFloatOrQuant8Tensors | OperandType::kTensorInt32;
/// The 8- and 16-bit types that have one scale.
inline constexpr TypeSet kScaledTensors =
    kQuant8Tensors | TypeSet{OperandType::kTensorQuant8Symm, OperandType::kTensorQuant16Symm,
                             OperandType::kTensorQuant16Asymm};
/// The types whose real values float32 holds.
inline constexpr TypeSet kRealTensors = kFloatTensors | kScaledTensors;
inline constexpr TypeSet kAnyRealTensors = kRealTensors | OperandType::kTensorFloat64;
inline constexpr TypeSet kNumberTensors = kAnyRealTensors | kIndexTensors;
/// For one integer, where either a scalar or a tensor may hold it.
inline constexpr TypeSet kOneInteger = kIndexTensors | OperandType::kInt32;

/// An operation that takes empty tensors, and no omitted inputs.
constexpr OpSpec TensorOp(OpType type, std::string_view name, FeatureLevel level, TypeSet types,
                          Result<FeatureLevel> (*validate)(const OpContext&),
                          Status (*infer_shapes)(const OpContext&)) {
  return {.type = type,
          .name = name,
          .level = level,
          .types = types,
          .validate = validate,
          .infer_shapes = infer_shapes,
          .accepts_zero_sized = true};
}

/// `spec`, taking omitted inputs too. Its `infer_shapes` calls RequireInputs.
constexpr OpSpec WithOptionalInputs(OpSpec spec) {
  spec.accepts_omitted = true;
  return spec;
}

/// `spec`, for an operation that reads no more of its input than it writes.
constexpr OpSpec WithCostOfOutput(OpSpec spec) {
  spec.cost = [](const OpContext& op) {
    const Shape& shape = op.output(0).shape;
    return shape.known() ? static_cast<double>(std::max<int64_t>(shape.elements(), 1)) : 1;
  };
  return spec;
}

/// What NNAPI allows of an operation.
struct NnapiForm {
  TypeSet types;               ///< Of the main input.
  size_t max_rank = kMaxRank;  ///< Of every input.
  bool accepts_empty = false;
};

/// kExtended if what the graph declares is outside `form`, and otherwise the lowest level.
FeatureLevel LevelOfForm(const OpContext& op, const NnapiForm& form, size_t main_input = 0);

constexpr FeatureLevel ExtendedIf(bool condition) {
  return condition ? FeatureLevel::kExtended : FeatureLevel::k1;
}

/// Whether input `index` is a constant of one integer, which is below zero.
bool IsNegativeConstant(const OpContext& op, size_t index);

/// The input has one of the operation's OpSpec::types.
Status ExpectMainInput(const OpContext& op, size_t index = 0);

/// For an operation with one output, which is like input 0: checks both, and that the other inputs
/// are `parameters`.
Status ExpectMovement(const OpContext& op, std::initializer_list<TypeSet> parameters);

/// No operand has a scale or zero point that would make its values differ from those stored.
Status ExpectPlainIntegers(const OpContext& op);

/// Input `index` has the type and quantization of input `model`.
Status ExpectInputLike(const OpContext& op, size_t index, size_t model);

/// Input `index` gives one element of output 0: as a scalar, where INT32 is a stored value, or
/// beyond NNAPI as a tensor like the output.
Status ExpectElement(const OpContext& op, size_t index);

/// The elements of input `index`, which must have rank 1 and `count` of them.
Result<std::vector<int64_t>> ReadIntVector(const OpContext& op, size_t index, size_t count);

/// The axes that input `index` names, in its order and from 0. None may be named twice.
Result<std::vector<size_t>> ReadDistinctAxes(const OpContext& op, size_t index, size_t rank);

using AxisSet = std::bitset<kMaxRank>;
/// The axes that input `index` names, any number of times each.
Result<AxisSet> ReadAxisSet(const OpContext& op, size_t index, size_t rank);

/// The dimensions that input `index` lists. None may be negative.
Result<Shape> ReadShape(const OpContext& op, size_t index);

/// Sets the shape of output 0 after axes of input 0 were dropped. NNAPI has no tensors of rank 0,
/// so if none is left it is [1], unless the output is declared with rank 0.
Status SetShrunkOutputShape(const OpContext& op, const Shape& shape);

/// Two common values of OpSpec::infer_shapes. The second is of inputs 0 and 1.
Status InferShapeOfInput(const OpContext& op);
Status InferBroadcastShape(const OpContext& op);

}  // namespace nnd
