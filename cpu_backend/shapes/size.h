// Integers that may follow from the open dimensions of a graph's inputs.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "nnd/shape.h"

namespace nnd {

class Formulas;

/// Names one of the numbers that `owner` can work out for any shapes.
struct Symbol {
  Formulas* owner = nullptr;
  uint32_t index = 0;
};

/// A constant, or an open size: a formula, with the value that it has in the sample that is being
/// compiled. Arithmetic on open sizes adds formulas. A comparison answers for the sample, and adds
/// the assumption that the answer stays. So whatever is computed from sizes holds for all shapes
/// that meet the assumptions.
class Size {
 public:
  constexpr Size() = default;
  template <std::integral T>
  constexpr Size(T value) : sample_(static_cast<int64_t>(value)) {}
  constexpr Size(int64_t sample, const Symbol* symbol) : sample_(sample), symbol_(symbol) {}

  bool open() const { return symbol_ != nullptr; }
  const Symbol* symbol() const { return symbol_; }
  /// Assumes nothing, so it may guide only choices that are right either way.
  int64_t sample() const { return sample_; }
  /// The value, which is assumed never to change.
  int64_t Fix() const {
    if (open()) Record(Arithmetic::kEqual, *this, sample_, 1);
    return sample_;
  }

  enum class Arithmetic : uint8_t {
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kRemainder,
    kEqual,
    kLess
  };

  friend Size operator+(Size a, Size b) {
    return Of(Arithmetic::kAdd, a, b, a.sample_ + b.sample_);
  }
  friend Size operator-(Size a, Size b) {
    return Of(Arithmetic::kSubtract, a, b, a.sample_ - b.sample_);
  }
  friend Size operator*(Size a, Size b) {
    return Of(Arithmetic::kMultiply, a, b, a.sample_ * b.sample_);
  }
  friend Size operator/(Size a, Size b) {
    return Of(Arithmetic::kDivide, a, b, a.sample_ / b.sample_);
  }
  friend Size operator%(Size a, Size b) {
    return Of(Arithmetic::kRemainder, a, b, a.sample_ % b.sample_);
  }
  Size& operator+=(Size other) { return *this = *this + other; }
  Size& operator*=(Size other) { return *this = *this * other; }

  friend bool operator==(Size a, Size b) {
    return Of(Arithmetic::kEqual, a, b, a.sample_ == b.sample_ ? 1 : 0).sample_ != 0;
  }
  friend bool operator<(Size a, Size b) {
    return Of(Arithmetic::kLess, a, b, a.sample_ < b.sample_ ? 1 : 0).sample_ != 0;
  }
  friend bool operator>(Size a, Size b) { return b < a; }
  friend bool operator<=(Size a, Size b) { return !(b < a); }
  friend bool operator>=(Size a, Size b) { return !(a < b); }

 private:
  static Size Of(Arithmetic arithmetic, Size a, Size b, int64_t result) {
    return a.open() || b.open() ? Record(arithmetic, a, b, result) : Size(result);
  }
  static Size Record(Arithmetic arithmetic, Size a, Size b, int64_t result);

  int64_t sample_ = 0;
  const Symbol* symbol_ = nullptr;
#if UINTPTR_MAX == UINT32_MAX
  uint32_t padding_ = 0;  // Equal sizes have equal bytes.
#endif
};

/// These assume nothing when they answer no. They suit a test whose failure only forgoes something:
/// a shape that would pass it by chance then needs no compilation of its own.
inline bool AlwaysEqual(Size a, Size b) { return a.sample() == b.sample() && a == b; }
inline bool AlwaysDivides(Size divisor, Size size) {
  return size.sample() % divisor.sample() == 0 && size % divisor == 0;
}

/// A known Shape, in sizes.
class Dims {
 public:
  Dims() = default;
  /// Require: at most kMaxRank.
  Dims(std::initializer_list<Size> sizes) : Dims(std::span(sizes.begin(), sizes.size())) {}
  explicit Dims(std::span<const Size> sizes) {
    for (const Size size : sizes) Append(size);
  }
  /// Of a shape that never changes.
  static Dims Fixed(const Shape& shape);

  size_t rank() const { return rank_; }
  Size operator[](size_t axis) const { return sizes_[axis]; }
  Size& operator[](size_t axis) { return sizes_[axis]; }
  const Size* begin() const { return sizes_.data(); }
  const Size* end() const { return sizes_.data() + rank_; }
  Size back() const { return sizes_[rank_ - 1]; }
  void Append(Size size) { sizes_[rank_++] = size; }

  bool open() const;
  Shape sample() const;
  Size elements(size_t first, size_t last) const;
  Size elements() const { return elements(0, rank_); }

 private:
  std::array<Size, kMaxRank> sizes_{};
  size_t rank_ = 0;
};

bool AlwaysEqual(const Dims& a, const Dims& b);

}  // namespace nnd
