#include "cpu_backend/shapes/size.h"

#include <algorithm>

#include "cpu_backend/shapes/formulas.h"

namespace nnd {

Size Size::Record(Arithmetic arithmetic, Size a, Size b, int64_t result) {
  using enum Arithmetic;
  const auto is = [](Size size, int64_t value) { return !size.open() && size.sample() == value; };
  if (arithmetic == kAdd || arithmetic == kMultiply || arithmetic == kEqual) {
    if (!a.open() || (b.open() && a.symbol()->index > b.symbol()->index)) std::swap(a, b);
  }
  if (a.symbol() == b.symbol() && arithmetic != kAdd && arithmetic != kMultiply &&
      arithmetic != kDivide && arithmetic != kRemainder) {
    return result;
  }
  if ((arithmetic == kAdd || arithmetic == kSubtract) && is(b, 0)) return a;
  if ((arithmetic == kMultiply || arithmetic == kDivide) && is(b, 1)) return a;
  if ((arithmetic == kMultiply && is(b, 0)) || (arithmetic == kRemainder && is(b, 1))) return 0;
  return (a.open() ? a : b).symbol()->owner->Add(arithmetic, a, b, result);
}

Dims Dims::Fixed(const Shape& shape) {
  Dims dims;
  for (const int64_t dim : shape) dims.Append(dim);
  return dims;
}

bool Dims::open() const { return std::any_of(begin(), end(), std::mem_fn(&Size::open)); }

Shape Dims::sample() const {
  Shape shape;
  for (const Size size : *this) shape.Append(size.sample());
  return shape;
}

Size Dims::elements(size_t first, size_t last) const {
  // With the constants apart, equal products are more often one formula.
  Size open = 1;
  Size fixed = 1;
  for (size_t axis = first; axis < last; ++axis)
    (sizes_[axis].open() ? open : fixed) *= sizes_[axis];
  return open * fixed;
}

bool AlwaysEqual(const Dims& a, const Dims& b) {
  return a.sample() == b.sample() && std::equal(a.begin(), a.end(), b.begin());
}

}  // namespace nnd
