// The one table of operations: what each accepts, and what it produces.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/ops/op_context.h"
#include "nnd/op_type.h"

namespace nnd {

struct OpSpec {
  OpType type{};
  std::string_view name;
  /// The level that introduced the operation.
  FeatureLevel level = FeatureLevel::k1;
  /// The types of its main tensor, at any level, for the documentation.
  TypeSet types;

  /// Checks counts, types, quantization and the ranks that are known, and returns the lowest level
  /// that has this form of the operation: kExtended for one that NNAPI forbids. The levels of the
  /// operation and of its operand types are applied by the caller. Shapes and values may be
  /// unknown.
  Result<FeatureLevel> (*validate)(const OpContext&) = nullptr;

  /// Checks shapes and parameters, and sets every output's shape. Fails with kIncomplete if that
  /// needs a value that is not known. Requires: `validate` passed, and input shapes are known;
  /// ranks that were unknown then are checked here. A kernel is safe once this has passed with all
  /// values.
  Status (*infer_shapes)(const OpContext&) = nullptr;

  /// Multiply-adds, or steps of about that weight, given known shapes. If null, the number of
  /// elements in the largest operand.
  double (*cost)(const OpContext&) = nullptr;

  /// Whether any input may be omitted. If so, `infer_shapes` checks which.
  bool accepts_omitted = false;
  /// Whether any input may have no elements.
  bool accepts_zero_sized = false;
  /// Whether the kernel decides the output shapes, from the data. `infer_shapes` then only checks.
  bool shapes_depend_on_data = false;
  /// Whether equal inputs may give different outputs, so that it cannot be folded.
  bool random = false;
};

/// Every standard operation, ordered by type.
std::span<const OpSpec> AllOps();

/// Null for extension, OEM and unknown operations.
const OpSpec* FindOp(OpType type);

/// Applies the rules on omitted and zero-sized inputs, then `spec.infer_shapes`. Fails with
/// kIncomplete if an input's shape, or a value that decides an output's shape, is not known.
Status InferShapes(const OpSpec& spec, const OpContext& op);

/// See OpSpec::cost. Requires: `InferShapes` passed, or would.
double OperationCost(const OpContext& op);

inline bool IsControlFlow(OpType type) { return type == OpType::kIf || type == OpType::kWhile; }

}  // namespace nnd
