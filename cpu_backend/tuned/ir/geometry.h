// The sizes of forms on images. Kernels read them as plain numbers, and passes as a Geometry.
#pragma once

#include <array>
#include <vector>

#include "core/ops/window.h"
#include "cpu_backend/shapes/size.h"

namespace nnd::tuned {

struct Geometry {
  Dims input;  ///< NHWC, as is `output`.
  Dims output;
  /// Along y, then x.
  std::array<Size, 2> pad_before{};
  std::array<Size, 2> pad_after{};
};

/// The numbers of a Geometry in `form`, which has an `input`, an `output` and perhaps a `window`.
template <typename Form>
auto GeometryFields(Form& form) {
  const auto [in, out] = std::array{&form.input, &form.output};
  std::vector fields{&in->batches,  &in->height,  &in->width,  &in->channels,
                     &out->batches, &out->height, &out->width, &out->channels};
  if constexpr (requires { form.window; }) {
    auto& [y, x] = form.window;
    fields.insert(fields.end(), {&y.pad_before, &x.pad_before, &y.pad_after, &x.pad_after});
  }
  return fields;
}

/// From sizes in the order of GeometryFields.
Geometry MakeGeometry(std::span<const Size> sizes);
std::vector<Size> ListSizes(const Geometry& geometry);

/// Gives `fields` the samples of `sizes`. Returns `sizes` if any is open, and otherwise none.
std::vector<Size> AssignSizes(std::span<int64_t* const> fields, std::vector<Size> sizes);

/// Require: `form` also has `open_sizes`, as AssignSizes returns them.
template <typename Form>
Geometry GeometryOf(const Form& form) {
  if (!form.open_sizes.empty()) return MakeGeometry(form.open_sizes);
  std::vector<Size> sizes;
  for (const int64_t* field : GeometryFields(form)) sizes.emplace_back(*field);
  return MakeGeometry(sizes);
}
template <typename Form>
void SetGeometry(Form& form, const Geometry& geometry) {
  form.open_sizes = AssignSizes(GeometryFields(form), ListSizes(geometry));
}

}  // namespace nnd::tuned
