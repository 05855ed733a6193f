#include "core/ops/view.h"

#include <algorithm>

namespace nnd {

AxisStrides DenseStrides(const Shape& shape) {
  AxisStrides strides{};
  int64_t stride = shape.elements() > 0 ? 1 : 0;
  for (size_t axis = shape.rank(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}

AxisStrides BroadcastStrides(const Shape& shape, size_t rank) {
  const AxisStrides dense = DenseStrides(shape);
  AxisStrides strides{};
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    strides[rank - shape.rank() + axis] = shape[axis] == 1 ? 0 : dense[axis];
  }
  return strides;
}

Result<Shape> View::shape() const {
  std::vector<int64_t> dims;
  for (const Axis& axis : axes) {
    int64_t& dim = dims.emplace_back(1);
    for (const Loop& loop : axis) {
      if (__builtin_mul_overflow(dim, loop.count, &dim)) dim = INT64_MAX;
    }
  }
  Result<Shape> checked = Shape::Checked(dims);
  if (!checked.ok()) return checked.status().Within("output 0");
  return checked;
}

}  // namespace nnd
