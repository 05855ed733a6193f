// From an operand type to the C++ type of its elements. Each function calls
// `visitor.template operator()<T>()`, so pass it `[&]<typename T>() { ... }`.
#pragma once

#include <cstddef>
#include <cstdint>

#include "nnd/graph.h"

namespace nnd {

/// Requires: `type` is one of kQuant8Tensors.
template <typename Visitor>
decltype(auto) VisitQuant8(OperandType type, Visitor&& visitor) {
  if (type == OperandType::kTensorQuant8Asymm) return visitor.template operator()<uint8_t>();
  return visitor.template operator()<int8_t>();
}

/// Requires: `type` is TENSOR_FLOAT32 or one of kQuant8Tensors.
template <typename Visitor>
decltype(auto) VisitFloatOrQuant8(OperandType type, Visitor&& visitor) {
  if (type == OperandType::kTensorFloat32) return visitor.template operator()<float>();
  return VisitQuant8(type, visitor);
}

/// T is double for TENSOR_FLOAT64, and float for any other type.
template <typename Visitor>
decltype(auto) VisitFloat(OperandType type, Visitor&& visitor) {
  if (type == OperandType::kTensorFloat64) return visitor.template operator()<double>();
  return visitor.template operator()<float>();
}

/// Requires: `type` is an integer, quantized or boolean tensor. Booleans are uint8_t.
template <typename Visitor>
decltype(auto) VisitInteger(OperandType type, Visitor&& visitor) {
  using enum OperandType;
  switch (type) {
    case kTensorInt64: return visitor.template operator()<int64_t>();
    case kTensorInt32: return visitor.template operator()<int32_t>();
    case kTensorQuant16Symm: return visitor.template operator()<int16_t>();
    case kTensorQuant16Asymm: return visitor.template operator()<uint16_t>();
    case kTensorBool8:
    case kTensorQuant8Asymm: return visitor.template operator()<uint8_t>();
    default: return visitor.template operator()<int8_t>();
  }
}

/// For code that only moves elements: T is the unsigned integer of `element_bytes`.
template <typename Visitor>
decltype(auto) VisitElementSize(size_t element_bytes, Visitor&& visitor) {
  switch (element_bytes) {
    case 1: return visitor.template operator()<uint8_t>();
    case 2: return visitor.template operator()<uint16_t>();
    case 4: return visitor.template operator()<uint32_t>();
    default: return visitor.template operator()<uint64_t>();
  }
}

}  // namespace nnd
