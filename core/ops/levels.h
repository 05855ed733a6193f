// Works out the lowest feature level of a form of an operation.
#pragma once

#include <algorithm>

#include "core/ops/op_context.h"

namespace nnd {

/// The 8-bit types, and the symmetric 16-bit type that TFLite uses for activations.
inline constexpr TypeSet kQuantizedActivations =
    kQuant8Tensors | TypeSet{OperandType::kTensorQuant8Symm, OperandType::kTensorQuant16Symm};

/// Starts at level 1, and only rises.
class LevelNeeded {
 public:
  explicit LevelNeeded(FeatureLevel level = FeatureLevel::k1) : level_(level) {}

  void RaiseIf(bool condition, FeatureLevel level) {
    if (condition) level_ = std::max(level_, level);
  }
  void ExtendIf(bool condition) { RaiseIf(condition, FeatureLevel::kExtended); }
  /// For an optional trailing input, which older levels lack: it needs `level` unless it is absent
  /// or the constant `default_value`.
  void RaiseUnlessDefault(const OpContext& op, size_t index, int64_t default_value,
                          FeatureLevel level) {
    if (index >= op.inputs().size()) return;
    const Result<int64_t> value = op.Int(index);
    RaiseIf(!value.ok() || *value != default_value, level);
  }

  FeatureLevel level() const { return level_; }

 private:
  FeatureLevel level_;
};

/// The type of a real scalar that goes with a tensor of `type`.
inline OperandType RealScalarFor(OperandType type) {
  return type == OperandType::kTensorFloat16 ? OperandType::kFloat16 : OperandType::kFloat32;
}

/// Checks inputs `first` to `last`, or as many of them as the operation has.
inline Status ExpectInputRange(const OpContext& op, size_t first, size_t last, TypeSet types) {
  for (size_t index = first; index <= last && index < op.inputs().size(); ++index) {
    NND_TRY(op.ExpectInput(index, types));
  }
  return {};
}

/// For operations that accept some omitted inputs: fails if one of `indices` is.
inline Status RequireInputs(const OpContext& op, std::initializer_list<size_t> indices) {
  for (const size_t index : indices) {
    if (!op.has_input(index)) return BadData("input {} is omitted, but is required", index);
  }
  return {};
}

}  // namespace nnd
