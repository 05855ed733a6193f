// The rules that operations on boxes share. Coordinates are floats, or, beside quantized values,
// 16-bit eighths of a pixel. Beyond NNAPI, those may have any scale and zero point.
#pragma once

#include "core/ops/levels.h"

namespace nnd {

/// The type of the coordinates that go with values of `type`.
inline OperandType CoordinateTypeFor(OperandType type) {
  return kFloatTensors.contains(type) ? type : OperandType::kTensorQuant16Asymm;
}

/// The level of an operation of level 3, going by the quantization of its coordinates.
inline FeatureLevel LevelOfCoordinates(const OpContext& op) {
  constexpr TypeSet kQuantized{OperandType::kTensorQuant16Asymm, OperandType::kTensorQuant16Symm};
  LevelNeeded needed(FeatureLevel::k3);
  for (const std::span<const Tensor> side : {op.inputs(), std::span<const Tensor>(op.outputs())}) {
    for (const Tensor& tensor : side) {
      needed.ExtendIf(kQuantized.contains(tensor.type()) &&
                      (tensor.scale() != 0.125F || tensor.zero_point() != 0));
    }
  }
  return needed.level();
}

/// Checks the ranks of the first inputs.
inline Status ExpectRanks(const OpContext& op, std::initializer_list<size_t> ranks) {
  size_t index = 0;
  for (const size_t rank : ranks) NND_TRY(op.ExpectRank(index++, rank));
  return {};
}

}  // namespace nnd
