#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "nnd/status.h"

namespace nnd {

/// NNAPI sets no limit for some operations; its conformance tests go up to 10.
inline constexpr size_t kMaxRank = 10;
inline constexpr int64_t kMaxDim = INT32_MAX;
/// Bounds the product of a shape's non-zero dimensions, so sizes and strides cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 46;
inline constexpr int64_t kUnknownDim = -1;

/// The dimensions of a tensor. An unknown rank, an unknown dimension (kUnknownDim) and a dimension
/// of zero are three different things. The default shape has rank 0, and so one element.
class Shape {
 public:
  Shape() = default;
  /// Require: at most kMaxRank dimensions. Use Checked for untrusted ones.
  Shape(std::initializer_list<int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const int64_t> dims);

  static Shape UnknownRank();
  static Shape UnknownDims(size_t rank);
  /// Fails if `dims` are past the limits above. kUnknownDim is accepted.
  static Result<Shape> Checked(std::span<const int64_t> dims);

  bool has_rank() const { return has_rank_; }
  /// 0 when the rank is unknown.
  size_t rank() const { return rank_; }
  std::span<const int64_t> dims() const { return {dims_.data(), rank_}; }
  int64_t operator[](size_t axis) const { return dims_[axis]; }
  int64_t& operator[](size_t axis) { return dims_[axis]; }
  const int64_t* begin() const { return dims_.data(); }
  const int64_t* end() const { return dims_.data() + rank_; }
  int64_t back() const { return dims_[rank_ - 1]; }

  /// Requires: `rank() < kMaxRank`.
  void Append(int64_t dim);

  /// Whether the rank and every dimension are known.
  bool known() const;
  /// The product of the dimensions in [first, last). Require: `known()`.
  int64_t elements(size_t first, size_t last) const;
  int64_t elements() const { return elements(0, rank_); }

  /// Whether some shape fits both this and `other`.
  bool CompatibleWith(const Shape& other) const;
  /// This shape with its unknown parts taken from `other`. Requires: `CompatibleWith(other)`.
  Shape FilledFrom(const Shape& other) const;

  bool operator==(const Shape& other) const;

 private:
  std::array<int64_t, kMaxRank> dims_{};
  uint8_t rank_ = 0;
  bool has_rank_ = true;
};

/// "[1, ?, 3]", or "[...]" for an unknown rank.
std::string ToString(const Shape& shape);

}  // namespace nnd
