#include "client_lib/importers/onnx/operators/window.h"

#include <algorithm>

namespace nnd::onnx {
namespace {

bool AllEqual(const std::vector<int64_t>& values, int64_t expected) {
  return std::all_of(values.begin(), values.end(), [&](int64_t v) { return v == expected; });
}

}  // namespace

Result<WindowAttributes> WindowAttributes::Read(const Node& n, int64_t rank) {
  if (rank < 0) return Unsupported("on a tensor whose rank is not known until run time");
  if (rank < 3 || rank > int64_t{kMaxRank}) {
    return BadData("its rank is {}, expected 3 to {}", rank, kMaxRank);
  }
  const auto axes = static_cast<size_t>(rank - 2);
  const std::vector<int64_t> ones(axes, 1);
  const std::vector<int64_t> no_pads(2 * axes, 0);
  const int64_t mode = n.Choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
  const std::vector<int64_t> pads = mode == 0 ? n.Ints("pads", no_pads) : no_pads;
  WindowAttributes window{.strides = n.Ints("strides", ones),
                          .dilations = n.Ints("dilations", ones),
                          .padding = static_cast<WindowPadding>(mode % 3)};
  if (window.strides.size() != axes || window.dilations.size() != axes || pads.size() != 2 * axes) {
    return BadData("its strides, dilations or pads do not fit {} spatial axes", axes);
  }
  window.begins.assign(pads.begin(), pads.begin() + rank - 2);
  window.ends.assign(pads.begin() + rank - 2, pads.end());
  return window;
}

bool WindowAttributes::dilated() const { return !AllEqual(dilations, 1); }

bool WindowAttributes::padded() const {
  return padding != WindowPadding::kExplicit || !AllEqual(begins, 0) || !AllEqual(ends, 0);
}

void WindowAttributes::AddUnitHeight() {
  strides.insert(strides.begin(), 1);
  dilations.insert(dilations.begin(), 1);
  begins.insert(begins.begin(), 0);
  ends.insert(ends.begin(), 0);
}

void WindowAttributes::AppendPlanar(std::vector<Value>& inputs) const {
  constexpr int64_t kSame = 1;
  const std::vector<int64_t> numbers =
      padding == WindowPadding::kExplicit
          ? std::vector{begins[1], ends[1], begins[0], ends[0], strides[1], strides[0]}
          : std::vector{kSame, strides[1], strides[0]};
  for (const int64_t number : numbers) inputs.push_back(IntParameter(inputs[0].emitter(), number));
}

void WindowAttributes::AppendGeneral(std::vector<Value>& inputs) const {
  Emitter& g = inputs[0].emitter();
  std::vector<int64_t> pads = begins;
  pads.insert(pads.end(), ends.begin(), ends.end());
  inputs.insert(inputs.end(), {Int32s(g, strides), Int32s(g, dilations), Int32s(g, pads),
                               IntParameter(g, static_cast<int64_t>(padding))});
}

int64_t ConvolutionRank(const Node& n) {
  const int64_t rank = std::max(n.In(0).rank(), n.In(1).rank());
  const int64_t axes = std::ssize(n.Ints("kernel_shape"));
  return rank < 0 && axes > 0 ? axes + 2 : rank;
}

Value GridCoordinates(Value pixels, Value size) {
  return (pixels * 2 + 1) / Cast(size, kTensorFloat64) + -1;
}

Declaration ImageLike(Value x, int64_t rank, int64_t channels) {
  Shape shape = Shape::UnknownDims(rank);
  shape[0] = x.dim(0);
  shape[1] = channels;
  return Shape::Checked(shape.dims()).ok() ? x.Like(shape) : x.Like(rank);
}

}  // namespace nnd::onnx
