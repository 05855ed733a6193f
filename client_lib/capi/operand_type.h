// Converts NNAPI's description of an operand.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "android/NeuralNetworksTypes.h"
#include "nnd/graph.h"

namespace nnd::capi {

/// No dimensions mean an unknown rank, and a dimension of 0 is unknown.
Result<Shape> ToShape(std::span<const uint32_t> dimensions);

/// Fails unless NNAPI allows such an operand. An extension type keeps the process's prefix.
Result<Operand> ToOperand(const ANeuralNetworksOperandType& type);

/// The bytes of a value of a type of `graph`, OEM and extension types included; none for
/// OEM_SCALAR, which takes any length. Fails if the shape is not known.
Result<std::optional<uint64_t>> ValueBytes(const Graph& graph, OperandType type,
                                           const Shape& shape);

}  // namespace nnd::capi
