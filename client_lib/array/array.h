// What the library and the tools need of arrays beyond nnd/array.h.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "nnd/array.h"  // IWYU pragma: export

namespace nnd {

/// NumPy's kind: 'b', 'i', 'u' or 'f'.
char Kind(ElementType type);
std::optional<ElementType> FindElementType(char kind, size_t bytes);
/// None for subgraphs, and for OEM and extension types.
std::optional<ElementType> ElementTypeOf(OperandType type);

/// Shares ownership of its bytes.
struct Array {
  ElementType type = ElementType::kFloat32;
  Shape shape;
  Bytes bytes;

  ArrayView view() const { return {type, shape, bytes.view()}; }
};

/// Stores `values` as `type`. Integers are rounded and saturated, and NaN becomes 0.
Array MakeArray(ElementType type, const Shape& shape, std::span<const double> values);

/// "float32 [1, ?, 3]".
std::string Describe(ElementType type, const Shape& shape);

}  // namespace nnd
