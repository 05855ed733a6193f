#include "nnd/shape.h"

#include <algorithm>
#include <cstdlib>

#include "core/base/errors.h"

namespace nnd {

Shape::Shape(std::span<const int64_t> dims) {
  for (const int64_t dim : dims) Append(dim);
}

Shape Shape::UnknownRank() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

Shape Shape::UnknownDims(size_t rank) {
  Shape shape;
  for (size_t axis = 0; axis < rank; ++axis) shape.Append(kUnknownDim);
  return shape;
}

Result<Shape> Shape::Checked(std::span<const int64_t> dims) {
  if (dims.size() > kMaxRank) {
    return BadData("rank {} is above the limit of {}", dims.size(), kMaxRank);
  }
  int64_t product = 1;
  for (const int64_t dim : dims) {
    if (dim < kUnknownDim || dim > kMaxDim) {
      return BadData("dimension {} is outside 0 to {}", dim, kMaxDim);
    }
    if (__builtin_mul_overflow(product, std::max<int64_t>(dim, 1), &product) ||
        product > kMaxElements) {
      return BadData("shape {} is above the limit of {} elements", ToString(Shape(dims)),
                     kMaxElements);
    }
  }
  return Shape(dims);
}

void Shape::Append(int64_t dim) {
  if (rank_ == kMaxRank) std::abort();
  dims_[rank_++] = dim;
}

bool Shape::known() const {
  return has_rank_ && std::all_of(begin(), end(), [](int64_t dim) { return dim >= 0; });
}

int64_t Shape::elements(size_t first, size_t last) const {
  int64_t product = 1;
  for (size_t axis = first; axis < last; ++axis) product *= dims_[axis];
  return product;
}

bool Shape::CompatibleWith(const Shape& other) const {
  return !has_rank_ || !other.has_rank_ ||
         std::equal(begin(), end(), other.begin(), other.end(), [](int64_t a, int64_t b) {
           return a == b || a == kUnknownDim || b == kUnknownDim;
         });
}

Shape Shape::FilledFrom(const Shape& other) const {
  if (!has_rank_) return other;
  Shape filled = *this;
  for (size_t axis = 0; axis < other.rank_; ++axis) {
    if (filled[axis] == kUnknownDim) filled[axis] = other[axis];
  }
  return filled;
}

bool Shape::operator==(const Shape& other) const {
  return has_rank_ == other.has_rank_ && std::equal(begin(), end(), other.begin(), other.end());
}

std::string ToString(const Shape& shape) {
  if (!shape.has_rank()) return "[...]";
  std::string text = "[";
  for (const int64_t dim : shape) {
    if (text.size() > 1) text += ", ";
    text += dim == kUnknownDim ? "?" : std::to_string(dim);
  }
  return text + "]";
}

}  // namespace nnd
