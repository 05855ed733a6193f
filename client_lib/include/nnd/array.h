// Tensors as host programs hold them: an element type, a shape and bytes in C order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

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

template <typename T>
  requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
inline constexpr ElementType kElementTypeOf = [] {
  using enum ElementType;
  if (std::is_same_v<T, bool>) return kBool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? kFloat32 : kFloat64;
  const int doublings = sizeof(T) == 8 ? 3 : static_cast<int>(sizeof(T) / 2);
  return static_cast<ElementType>(static_cast<int>(std::is_signed_v<T> ? kInt8 : kUint8) +
                                  doublings);
}();

/// Borrows its bytes.
struct ArrayView {
  ElementType type = ElementType::kFloat32;
  Shape shape;
  std::span<const std::byte> bytes;

  /// Views a vector, array or span of numbers.
  template <typename Values>
  static ArrayView Of(const Values& values, const Shape& shape = Shape::UnknownRank()) {
    return {kElementTypeOf<std::remove_cvref_t<decltype(*std::data(values))>>, shape,
            std::as_bytes(std::span(std::data(values), std::size(values)))};
  }

  /// Empty unless the elements are of type T. Requires: the bytes are aligned, as outputs are.
  template <typename T>
  std::span<const T> as() const {
    if (type != kElementTypeOf<T>) return {};
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  /// The stored value of an element, not dequantized.
  double operator[](size_t index) const;
  size_t size() const { return bytes.size() / ElementBytes(type); }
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

}  // namespace nnd
