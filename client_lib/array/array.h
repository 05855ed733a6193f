// Tensors as host programs hold them: an element type, a shape and bytes in C order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "nnd/graph.h"

namespace nnd {

/// How an element is stored, whatever its quantization.
enum class ElementType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kFloat32,
  kFloat64,
};

/// NumPy's name, such as "float32".
std::string_view Name(ElementType type);
size_t ElementBytes(ElementType type);
/// NumPy's kind: 'b', 'i', 'u' or 'f'.
char Kind(ElementType type);
std::optional<ElementType> FindElementType(char kind, size_t bytes);
/// None for subgraphs, and for OEM and extension types.
std::optional<ElementType> ElementTypeOf(OperandType type);

/// Borrows its bytes, which need not be aligned.
struct ArrayView {
  ElementType type = ElementType::kFloat32;
  Shape shape;
  std::span<const std::byte> bytes;

  /// The stored value of an element, not dequantized.
  double operator[](size_t index) const;
  size_t size() const { return bytes.size() / ElementBytes(type); }
};

/// Shares ownership of its bytes.
struct Array {
  ElementType type = ElementType::kFloat32;
  Shape shape;
  Bytes bytes;

  ArrayView view() const { return {type, shape, bytes.view()}; }
};

/// An input or output of a model.
struct Port {
  std::string name;
  ElementType type = ElementType::kFloat32;
  Shape shape;  ///< May be partly unknown.
  Quantization quantization;
  std::string alias;  ///< A second name, or empty.

  /// Whether stored values stand for other real ones.
  bool quantized() const;
  double Dequantize(double stored) const;
  double Quantize(double real) const;
};

/// Stores `values` as `type`. Integers are rounded and saturated, and NaN becomes 0.
Array MakeArray(ElementType type, const Shape& shape, std::span<const double> values);

/// "float32 [1, ?, 3]".
std::string Describe(ElementType type, const Shape& shape);

}  // namespace nnd
