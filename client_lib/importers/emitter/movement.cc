// The shapes and data movement of algebra.h.
#include <algorithm>

#include "client_lib/importers/emitter/algebra.h"
#include "core/base/errors.h"

namespace nnd::emit {
namespace {

using enum OperandType;
using enum OpType;

/// `axes` as ascending indices from 0, if the rank is known and they are distinct and within it.
std::optional<std::vector<int64_t>> SortedAxes(List<int64_t> axes, int64_t rank) {
  if (rank > static_cast<int64_t>(kMaxRank)) return {};
  std::vector<int64_t> sorted;
  for (const int64_t axis : axes) {
    if (axis < -rank || axis >= rank) return {};
    sorted.push_back(axis < 0 ? axis + rank : axis);
  }
  std::sort(sorted.begin(), sorted.end());
  if (std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end()) return {};
  return sorted;
}

/// Like `x`, but with `axis` of unknown size.
Declaration Resized(Value x, int64_t axis) {
  const auto axes = SortedAxes({axis}, x.rank());
  if (!axes) return x.Like(x.rank());
  Shape shape = x.shape();
  shape[axes->front()] = kUnknownDim;
  return x.Like(shape);
}

std::optional<std::vector<int64_t>> IntsOr(Value list, size_t count, int64_t first, int64_t step) {
  if (!list.omitted()) return list.ints();
  std::vector<int64_t> values(count);
  for (int64_t& value : values) value = std::exchange(first, first + step);
  return values;
}

/// STRIDED_SLICE, if the bounds are constant and run forwards; it clamps as ONNX does only then.
std::optional<Value> StridedSlice(Value x, Value starts, Value ends, Value axes, Value steps) {
  const auto first = starts.ints();
  const auto last = ends.ints();
  if (!first || !last || x.rank() < 1) return {};
  const size_t count = first->size();
  const auto named = IntsOr(axes, count, 0, 1);
  const auto strides = IntsOr(steps, count, 1, 0);
  if (!named || !strides || last->size() != count || named->size() != count ||
      strides->size() != count || !SortedAxes(*named, x.rank())) {
    return {};
  }
  std::vector<int64_t> begin(x.rank(), 0);
  std::vector<int64_t> end(x.rank(), INT32_MAX);
  std::vector<int64_t> stride(x.rank(), 1);
  Shape shape = x.shape();
  for (size_t i = 0; i < count; ++i) {
    if ((*strides)[i] < 1) return {};
    const int64_t axis = ((*named)[i] + x.rank()) % x.rank();
    begin[axis] = (*first)[i];
    end[axis] = (*last)[i];
    stride[axis] = (*strides)[i];
    shape[axis] = kUnknownDim;
  }
  Emitter& g = x.emitter();
  const Value no_mask = IntParameter(g, 0);
  return Emit(kStridedSlice,
              {x, Int32s(g, begin), Int32s(g, end), Int32s(g, stride), no_mask, no_mask, no_mask},
              x.Like(shape));
}

bool AllAtLeast(const std::vector<int64_t>& values, int64_t min) {
  return std::all_of(values.begin(), values.end(),
                     [&](int64_t value) { return value >= min && value <= kMaxDim; });
}

/// The entries of a constant that could be a shape. Working these out at once lets the shapes that
/// a model computes be known before it runs.
std::optional<std::vector<int64_t>> ShortList(Value x) {
  const bool fits = x.type() == kTensorInt64 && x.rank() == 1 && x.dim(0) <= int64_t{kMaxRank};
  return fits ? x.ints() : std::nullopt;
}

/// Entry `index` of such a constant, or of a shape that is partly known.
std::optional<int64_t> KnownEntry(Value x, int64_t index) {
  if (const auto list = ShortList(x); list && index < std::ssize(*list)) return (*list)[index];
  const auto measured = x.emitter().WrittenBy(x, kShape);
  if (!measured || x.type() != kTensorInt64 || measured->front().dim(index) < 0) return {};
  return measured->front().dim(index);
}

std::optional<Value> JoinShortLists(List<Value> parts) {
  std::vector<int64_t> joined;
  for (const Value part : parts) {
    const auto list = ShortList(part);
    if (!list) return {};
    joined.insert(joined.end(), list->begin(), list->end());
  }
  return Int64s(parts[0].emitter(), joined);
}

}  // namespace

Value ShapeOf(Value x) {
  if (x.shape().known()) return Int64s(x.emitter(), x.shape().dims());
  return Emit(kShape, {x}, {kTensorInt64, Shape{std::max(x.rank(), kUnknownDim)}});
}

Value Dim(Value x, int64_t axis) {
  Emitter& g = x.emitter();
  if (x.dim(axis) != kUnknownDim) return Int64s(g, {x.dim(axis)});
  return Take(ShapeOf(x), 0, Int64s(g, {axis}));
}

Value Dims(Value x, int64_t first, int64_t last) {
  if (x.rank() < 0) return Slice(ShapeOf(x), 0, first, last);
  const auto place = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? std::max(axis, -x.rank()) + x.rank() : axis, 0, x.rank());
  };
  first = place(first);
  last = std::max(place(last), first);
  const Shape part(x.shape().dims().subspan(first, last - first));
  if (part.known()) return Int64s(x.emitter(), part.dims());
  return last - first == x.rank() ? ShapeOf(x) : Slice(ShapeOf(x), 0, first, last);
}

Value DimProduct(Value x, int64_t first, int64_t last) {
  Emitter& g = x.emitter();
  const Value dims = Dims(x, first, last);
  if (const auto known = dims.ints()) return Int64s(g, {Shape(*known).elements()});
  return Reduce(kReduceProd, Concat({Int64s(g, {1}), dims}), {0}, true);
}

Value Iota(Value count) {
  return Emit(kRange, {NumberLike(count, 0), Reshape(count, {}), NumberLike(count, 1)},
              count.Like(1));
}

Value Reshape(Value x, Value shape) {
  if (const auto known = shape.ints()) return Reshape(x, *known);
  // Once it is folded, the shape then has NNAPI's type.
  return Emit(kReshape, {x, Cast(shape, kTensorInt32)}, x.Like(shape.elements()));
}

Value Reshape(Value x, List<int64_t> shape) {
  Emitter& g = x.emitter();
  const Result<Shape> target = Shape::Checked(shape);
  if (!target.ok()) return g.Fail(target.status());
  if (target->known() && *target == x.shape()) return x;
  const Value result = Emit(kReshape, {x, Int32s(g, shape)}, x.Like(*target));
  const bool fits = x.constant() && result.elements() == x.elements();
  return fits ? g.Constant(result.Like(), x.operand().value) : result;
}

Value Unsqueeze(Value x, List<int64_t> axes) {
  Emitter& g = x.emitter();
  const int64_t rank = x.rank() + std::ssize(axes);
  const auto sorted = SortedAxes(axes, rank);
  if (!sorted) return Emit(kUnsqueeze, {x, Int64s(g, axes)}, x.Like(rank));
  std::vector<int64_t> dims(x.shape().begin(), x.shape().end());
  const bool known = x.shape().known();
  for (const int64_t axis : *sorted) {
    dims.insert(dims.begin() + axis, 1);
    if (!known) x = Emit(kExpandDims, {x, IntParameter(g, axis)}, x.Like(Shape(dims)));
  }
  return known ? Reshape(x, dims) : x;
}

Value Squeeze(Value x, List<int64_t> axes) {
  Emitter& g = x.emitter();
  if (axes.empty()) return x;
  const auto sorted = SortedAxes(axes, x.rank());
  if (!sorted || std::ssize(axes) == x.rank()) {
    return Emit(kSqueezeAxes, {x, Int64s(g, axes)}, x.Like(x.rank() - std::ssize(axes)));
  }
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!std::binary_search(sorted->begin(), sorted->end(), axis)) shape.Append(x.dim(axis));
  }
  return Emit(kSqueeze, {x, Int32s(g, *sorted)}, x.Like(shape));
}

Value Transpose(Value x, List<int64_t> order) {
  if (!SortedAxes(order, std::ssize(order)) || (x.rank() >= 0 && x.rank() != std::ssize(order))) {
    return x.emitter().Fail(
        BadData("its order of {} axes does not fit shape {}", order.size(), ToString(x.shape())));
  }
  std::vector<int64_t> axes;
  Shape shape;
  for (const int64_t axis : order) {
    axes.push_back(axis < 0 ? axis + std::ssize(order) : axis);
    shape.Append(x.dim(axis));
  }
  if (std::is_sorted(axes.begin(), axes.end())) return x;
  return Emit(kTranspose, {x, Int32s(x.emitter(), axes)}, x.Like(shape));
}

Value WithRank(Value x, int64_t rank) {
  if (x.rank() >= 0) return x;
  return Emit(kTranspose, {x, Int32s(x.emitter(), AxisRange(0, rank))}, x.Like(rank));
}

Value BroadcastTo(Value x, Value shape) {
  const bool ranked = x.rank() >= 0 && shape.elements() >= 0;
  return Emit(kBroadcastTo, {x, shape},
              x.Like(ranked ? std::max(x.rank(), shape.elements()) : kNoRank));
}

Value Concat(List<Value> parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  if (const auto joined = axis == 0 ? JoinShortLists(parts) : std::nullopt) return *joined;
  Value model = parts[0];
  const auto differs = [&](Value part) {
    return part.operand().quantization != parts[0].operand().quantization;
  };
  const bool mixed = std::any_of(parts.begin(), parts.end(), differs);
  std::vector<Value> inputs;
  for (const Value part : parts) {
    // CONCATENATION would convert between quantizations, where ONNX copies the integers.
    inputs.push_back(mixed ? Plain(part) : part);
    if (inputs.size() == 1 || model.rank() < 0) model = inputs.back();
  }
  if (axis < 0 && axis >= -model.rank()) axis += model.rank();
  inputs.push_back(IntParameter(model.emitter(), axis));
  return Emit(kConcatenation, inputs, Resized(model, axis));
}

std::vector<Value> Split(Value x, int64_t axis, int64_t count, Value sizes) {
  Emitter& g = x.emitter();
  const std::vector<Declaration> outputs(count, Resized(x, axis));
  const int64_t size = x.dim(axis);
  const bool equal = size > 0 && size % count == 0 &&
                     (sizes.omitted() || sizes.ints() == std::vector<int64_t>(count, size / count));
  if (equal) return g.Emit(kSplit, {x, IntParameter(g, axis), IntParameter(g, count)}, outputs);
  if (sizes.omitted()) {
    const Value chunk = (Dim(x, axis) + static_cast<double>(count - 1)) / Int64s(g, {count});
    sizes = Concat({BroadcastTo(chunk, Int64s(g, {count - 1})), Int64s(g, {-1})});
  }
  return g.Emit(kSplitSizes, {x, IntParameter(g, axis), sizes}, outputs);
}

Value Slice(Value x, Value starts, Value ends, Value axes, Value steps) {
  if (const auto strided = StridedSlice(x, starts, ends, axes, steps)) return *strided;
  return Emit(kSliceAxes, {x, starts, ends, axes, steps}, x.Like(x.rank()));
}

Value Slice(Value x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  Emitter& g = x.emitter();
  return Slice(x, Int64s(g, {start}), Int64s(g, {end}), Int64s(g, {axis}), Int64s(g, {step}));
}

Value Take(Value x, int64_t axis, Value indices) {
  Emitter& g = x.emitter();
  Declaration output = x.Like(x.rank() + indices.rank() - 1);
  // The width of an embedding, from which a model's other sizes follow.
  if (axis == 0 && x.rank() == 2 && output.shape.rank() > 0)
    output.shape[output.shape.rank() - 1] = x.dim(1);
  std::vector<int64_t> known = indices.ints().value_or(std::vector<int64_t>());
  for (int64_t& index : known) {
    if (index < 0 && x.dim(axis) != kUnknownDim) index += x.dim(axis);
  }
  if (known.empty() || !AllAtLeast(known, 0) || x.rank() < 1) {
    return Emit(kTake, {x, indices, IntParameter(g, axis), IntParameter(g, 0)}, output);
  }
  if (const auto entry = known.size() == 1 ? KnownEntry(x, known[0]) : std::nullopt) {
    return Reshape(Int64s(g, {*entry}), indices.shape().dims());
  }
  // NNAPI has no tensors of rank 0.
  if (indices.rank() == 0) return Squeeze(Take(x, axis, Int32s(g, known)), {axis});
  const Value narrow = Reshape(Int32s(g, known), indices.shape().dims());
  return Emit(kGather, {x, IntParameter(g, axis), narrow}, output);
}

Value Pad(Value x, Value pads, Value value, PadFill fill) {
  Emitter& g = x.emitter();
  const auto known = pads.ints();
  const auto number = value.omitted() ? 0.0 : value.number();
  if (!known || known->empty() || std::ssize(*known) != 2 * x.rank() || !AllAtLeast(*known, 0) ||
      fill > PadFill::kReflect || !number || !IsFloat(x.type()) || x.type() == kTensorFloat64) {
    const Value table = Transpose(Reshape(pads, {2, -1}), {1, 0});
    return Emit(kPadMode, {x, table, value, IntParameter(g, static_cast<int64_t>(fill))},
                x.Like(x.rank()));
  }
  std::vector<int64_t> pairs;
  Shape shape = x.shape();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t before = (*known)[axis];
    const int64_t after = (*known)[x.rank() + axis];
    pairs.insert(pairs.end(), {before, after});
    if (before + after > 0) shape[axis] = kUnknownDim;
  }
  const Value table = Reshape(Int32s(g, pairs), {x.rank(), 2});
  if (fill == PadFill::kReflect) {
    return Emit(kMirrorPad, {x, table, IntParameter(g, 0)}, x.Like(shape));
  }
  if (*number == 0) return Emit(kPad, {x, table}, x.Like(shape));
  return Emit(kPadV2, {x, table, FloatParameter(g, *number, x.type())}, x.Like(shape));
}

}  // namespace nnd::emit
