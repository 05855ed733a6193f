// Pools and resizing, to Pooling and Resizing.
#include <algorithm>

#include "cpu_backend/tuned/passes/lowering.h"

namespace nnd::tuned {
namespace {

template <typename Form>
bool EmitInNhwc(const Site& site, Form form) {
  const bool nchw = form.input.nchw;
  form.input.nchw = form.output.nchw = false;
  EmitOnImages(site, {.detail = form}, form.input, form.output, nchw);
  return true;
}

Result<bool> LowerPooling(const Site& site) {
  const Result<PoolingParams> params = ParsePooling(site.op);
  if (!params.ok()) return false;
  const Combiner combiner = site.node.type == OpType::kMaxPool2d ? Combiner::kMax : Combiner::kSum;
  const int64_t taps = params->window.y.size * params->window.x.size;
  return CanCombine(site.input(0), site.output(), combiner, taps) &&
         EmitInNhwc(site, Pooling{*params, combiner});
}

Result<bool> LowerResize(const Site& site) {
  // Longer sides are left to the reference kernels, which keep no tables.
  constexpr int64_t kMaxSide = 1 << 16;
  const Result<ResizeParams> params = ParseResize(site.op);
  return params.ok() && std::max(params->output.height, params->output.width) <= kMaxSide &&
         IsFloat32OrQuant8(site.input(0)) &&
         site.network.SameEncoding(site.node.inputs[0], site.node.outputs[0]) &&
         EmitInNhwc(site, Resizing{*params, site.node.type == OpType::kResizeNearestNeighbor});
}

constexpr Lowering kLowerings[] = {
    {OpType::kAveragePool2d, LowerPooling},
    {OpType::kMaxPool2d, LowerPooling},
    {OpType::kResizeBilinear, LowerResize},
    {OpType::kResizeNearestNeighbor, LowerResize},
};

}  // namespace

std::span<const Lowering> ImageLowerings() { return kLowerings; }

}  // namespace nnd::tuned
