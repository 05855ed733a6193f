#include "cpu_backend/tuned/ir/geometry.h"

#include <algorithm>

namespace nnd::tuned {

Geometry MakeGeometry(std::span<const Size> sizes) {
  Geometry geometry{Dims(sizes.first(4)), Dims(sizes.subspan(4, 4))};
  if (sizes.size() > 8) {
    geometry.pad_before = {sizes[8], sizes[9]};
    geometry.pad_after = {sizes[10], sizes[11]};
  }
  return geometry;
}

std::vector<Size> ListSizes(const Geometry& geometry) {
  std::vector<Size> sizes(geometry.input.begin(), geometry.input.end());
  sizes.insert(sizes.end(), geometry.output.begin(), geometry.output.end());
  sizes.insert(sizes.end(), geometry.pad_before.begin(), geometry.pad_before.end());
  sizes.insert(sizes.end(), geometry.pad_after.begin(), geometry.pad_after.end());
  return sizes;
}

std::vector<Size> AssignSizes(std::span<int64_t* const> fields, std::vector<Size> sizes) {
  for (size_t i = 0; i < fields.size(); ++i) *fields[i] = sizes[i].sample();
  return std::ranges::any_of(sizes, &Size::open) ? std::move(sizes) : std::vector<Size>();
}

}  // namespace nnd::tuned
