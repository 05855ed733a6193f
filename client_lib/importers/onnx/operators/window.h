// The attributes that convolutions and pools share.
#pragma once

#include "client_lib/importers/onnx/node.h"
#include "core/ops/window_nd.h"

namespace nnd::onnx {

/// One entry for each spatial axis.
struct WindowAttributes {
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  std::vector<int64_t> begins;
  std::vector<int64_t> ends;
  WindowPadding padding = WindowPadding::kExplicit;

  /// For a tensor of `rank`, batch and channels included.
  static Result<WindowAttributes> Read(const Node& n, int64_t rank);

  size_t axes() const { return strides.size(); }
  bool dilated() const;
  bool padded() const;
  /// Whether NNAPI's operations have such a window, once AddUnitHeight has been applied.
  bool planar() const { return axes() <= 2 && padding != WindowPadding::kSameLower; }
  /// Makes one axis two.
  void AddUnitHeight();

  /// The padding and strides, as NNAPI lists them.
  void AppendPlanar(std::vector<Value>& inputs) const;
  /// The strides, dilations, pads and WindowPadding of core/ops/window_nd.h.
  void AppendGeneral(std::vector<Value>& inputs) const;
};

/// That of input 0 or 1, or what the attributes say of it. kNoRank if nothing does.
int64_t ConvolutionRank(const Node& n);

/// What GRID_SAMPLE takes for the float64 positions `pixels`, along an axis of `size`. In float64,
/// one that falls on a pixel takes nothing of its neighbours.
Value GridCoordinates(Value pixels, Value size);

/// Like `x`, with `rank` axes of which only the batch and `channels` are known.
Declaration ImageLike(Value x, int64_t rank, int64_t channels);

}  // namespace nnd::onnx
