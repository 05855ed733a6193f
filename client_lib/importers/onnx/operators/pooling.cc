// Pools. One and two spatial axes become NNAPI's, in the NCHW layout, where those can say the same.
#include "client_lib/importers/onnx/operators/window.h"

namespace nnd::onnx {
namespace {

struct PoolWindow {
  std::vector<int64_t> kernel;
  WindowAttributes window;
  bool ceil_mode = false;

  static Result<PoolWindow> Read(const Node& n) {
    std::vector<int64_t> kernel = n.Ints("kernel_shape");
    NND_ASSIGN(auto window, WindowAttributes::Read(n, std::ssize(kernel) + 2));
    return PoolWindow{std::move(kernel), std::move(window), n.Flag("ceil_mode")};
  }
};

std::optional<Value> Planar(OpType type, Value x, PoolWindow pool) {
  WindowAttributes& window = pool.window;
  if (!window.planar() || window.dilated() || x.type() == kTensorFloat64) return {};
  if (window.axes() == 1) {
    window.AddUnitHeight();
    pool.kernel.insert(pool.kernel.begin(), 1);
    const auto lifted = Planar(type, Unsqueeze(x, {2}), pool);
    return lifted ? Squeeze(*lifted, {2}) : lifted;
  }
  for (size_t axis = 0; axis < 2; ++axis) {
    // Padding counts for nothing, so more of it rounds the number of windows up.
    if (pool.ceil_mode) window.ends[axis] += window.strides[axis] - 1;
    if (std::max(window.begins[axis], window.ends[axis]) >= pool.kernel[axis]) return {};
  }
  Emitter& g = x.emitter();
  std::vector<Value> inputs{x};
  window.AppendPlanar(inputs);
  inputs.insert(inputs.end(), {IntParameter(g, pool.kernel[1]), IntParameter(g, pool.kernel[0]),
                               IntParameter(g, 0), BoolParameter(g, true)});
  return Emit(type, inputs, ImageLike(x, 4, x.dim(1)));
}

std::vector<Value> General(PoolKind kind, Value x, const PoolWindow& pool,
                           bool with_indices = false) {
  Emitter& g = x.emitter();
  const int64_t rank = std::ssize(pool.kernel) + 2;
  std::vector<Value> inputs{x, Int32s(g, pool.kernel), BoolParameter(g, pool.ceil_mode)};
  pool.window.AppendGeneral(inputs);
  inputs.push_back(IntParameter(g, static_cast<int64_t>(kind)));
  std::vector<Declaration> outputs{ImageLike(x, rank, x.dim(1))};
  if (with_indices) outputs.emplace_back(kTensorInt64, rank);
  return g.Emit(kPoolNd, inputs, outputs);
}

Status LowerMaxPool(Node& n) {
  NND_ASSIGN(const PoolWindow pool, PoolWindow::Read(n));
  const Value x = n.Stored(0);
  const bool with_indices = n.output_count() > 1;
  if (const auto y = with_indices ? std::nullopt : Planar(kMaxPool2d, x, pool)) return n.Return(*y);
  const PoolKind kind = n.Flag("storage_order") ? PoolKind::kMaxColumnMajor : PoolKind::kMax;
  std::vector<Value> outputs = General(kind, AsFloat(x), pool, with_indices);
  outputs[0] = Cast(outputs[0], x.type());
  return n.ReturnAll(outputs);
}

Status LowerAveragePool(Node& n) {
  NND_ASSIGN(PoolWindow pool, PoolWindow::Read(n));
  WindowAttributes& window = pool.window;
  Value x = n.In(0);
  // ONNX's tests count what hangs over the end in this one case, and ONNX Runtime does not.
  if (n.Flag("count_include_pad") && pool.ceil_mode && window.dilated() && !window.padded()) {
    return Unsupported("dilated and unpadded with both ceil_mode and count_include_pad");
  }
  if (n.Flag("count_include_pad") && window.padded()) {
    if (pool.ceil_mode || window.padding != WindowPadding::kExplicit) {
      return n.ReturnAll(General(PoolKind::kAverageWithPadding, x, pool));
    }
    std::vector<int64_t> pads;
    for (std::vector<int64_t>* side : {&window.begins, &window.ends}) {
      pads.insert(pads.end(), 2, 0);
      for (int64_t& pad : *side) pads.push_back(std::exchange(pad, 0));
    }
    x = Pad(x, Int64s(n.g(), pads), Omitted(n.g(), x.type()));
  }
  if (const auto y = Planar(kAveragePool2d, x, pool)) return n.Return(*y);
  return n.ReturnAll(General(PoolKind::kAverage, x, pool));
}

Value SpatialAxes(Value x) {
  return x.rank() < 0 ? Slice(AllAxes(x), 0, 2, kMaxDim)
                      : Int64s(x.emitter(), AxisRange(2, x.rank()));
}

Status LowerGlobalPool(Node& n) {
  return n.Return(Reduce(n.type(), n.In(0), SpatialAxes(n.In(0)), true));
}

/// LpPool and GlobalLpPool.
Status LowerLpPool(Node& n) {
  const double p = n.Float("p", 2);
  const Value powers = Binary(kPow, Unary(kAbs, n.In(0)), p);
  if (n.type() == kReduceSum) {
    return n.Return(Binary(kPow, Reduce(kReduceSum, powers, SpatialAxes(powers), true), 1 / p));
  }
  NND_ASSIGN(const PoolWindow pool, PoolWindow::Read(n));
  return n.Return(Binary(kPow, General(PoolKind::kSum, powers, pool)[0], 1 / p));
}

Status LowerMaxUnpool(Node& n) {
  Emitter& g = n.g();
  NND_ASSIGN(const PoolWindow pool, PoolWindow::Read(n));
  const Value x = n.In(0);
  const Value padding = Int64s(g, pool.window.begins) + Int64s(g, pool.window.ends);
  const Value sizes = (Dims(x, 2) + -1) * Int64s(g, pool.window.strides) + Int64s(g, pool.kernel);
  // The indices count within the tensor that was pooled, which input 2 describes if it is given.
  const Value shape = n.Has(2) ? n.In(2) : Concat({Dims(x, 0, 2), sizes - padding});
  const Value zeros = Reshape(BroadcastTo(NumberLike(x, 0), shape), {-1});
  const Value first = IntParameter(g, 0);
  return n.Return(
      Reshape(Emit(kScatterElements,
                   {zeros, Reshape(n.In(1), {-1}), Reshape(x, {-1}), first, first}, zeros.Like()),
              shape));
}

/// Adds each column's elements where the taps of its window lie.
Status LowerCol2Im(Node& n) {
  Emitter& g = n.g();
  const Value x = n.In(0);
  const Value image = n.In(1);
  const Value kernel = n.In(2);
  const int64_t axes = std::max(image.elements(), kernel.elements());
  NND_ASSIGN(const auto window, WindowAttributes::Read(n, axes < 0 ? kNoRank : axes + 2));
  const Value begins = Int64s(g, window.begins);
  const Value padded = image + begins + Int64s(g, window.ends);
  Value places = Reshape(Int64s(g, {0}), {1, 1});  // [taps, windows]
  for (int64_t axis = 0; axis < axes; ++axis) {
    const Value size = Slice(padded, 0, axis, axis + 1);
    const Value taps = Slice(kernel, 0, axis, axis + 1);
    const Value dilation = Int64s(g, {window.dilations[axis]});
    const Value stride = Int64s(g, {window.strides[axis]});
    const Value windows = (size + -1 - (taps + -1) * dilation) / stride + 1;
    const Value along = Unsqueeze(Iota(taps) * dilation, {1, 2}) + Iota(windows) * stride;
    places = Reshape(Unsqueeze(places * size, {1, 3}) + along,
                     Concat({Dim(places, 0) * taps, Dim(places, 1) * windows}));
  }
  const Value planes = Concat({Dim(x, 0), Dim(x, 1) / Dim(places, 0)});
  const Value columns = Reshape(x, Concat({planes, DimProduct(places, 0)}));
  const Value zeros =
      BroadcastTo(NumberLike(x, 0), Concat({planes, Reduce(kReduceProd, padded, {0}, true)}));
  const Value sums = Emit(kScatterElements,
                          {zeros, BroadcastTo(Reshape(places, {-1}), ShapeOf(columns)), columns,
                           IntParameter(g, 2), IntParameter(g, 1)},
                          zeros.Like());
  return n.Return(Slice(Reshape(sums, Concat({planes, padded})), begins, begins + image,
                        Int64s(g, AxisRange(2, axes + 2)), Omitted(g, kTensorInt64)));
}

constexpr Operator kPoolingOperators[] = {
    {"AveragePool", LowerAveragePool,
     "auto_pad ceil_mode dilations kernel_shape pads strides count_include_pad"},
    {"Col2Im", LowerCol2Im, "dilations pads strides"},
    {"GlobalAveragePool", LowerGlobalPool, "", kMean},
    {"GlobalLpPool", LowerLpPool, "p", kReduceSum},
    {"GlobalMaxPool", LowerGlobalPool, "", kReduceMax},
    {"LpPool", LowerLpPool, "auto_pad ceil_mode dilations kernel_shape pads strides p"},
    {"MaxPool", LowerMaxPool,
     "auto_pad ceil_mode dilations kernel_shape pads strides storage_order"},
    {"MaxUnpool", LowerMaxUnpool, "kernel_shape pads strides"},
};

}  // namespace

std::span<const Operator> PoolingOperators() { return kPoolingOperators; }

}  // namespace nnd::onnx
