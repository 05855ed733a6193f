// Operators that read or replace a block of a tensor.
#include <algorithm>

#include "client_lib/importers/tflite/node.h"
#include "core/base/errors.h"

namespace nnd::tflite {
namespace {

using enum OperandType;
using enum OpType;

constexpr int64_t kWholeAxis = -1;

bool HasBit(int32_t mask, int64_t bit) { return bit >= 0 && ((mask >> bit) & 1) != 0; }

/// STRIDED_SLICE's entries, spread over the axes of its input.
struct SliceSpec {
  /// For each axis, the entry of the begin, end and stride lists that slices it, or kWholeAxis.
  std::vector<int64_t> entries;
  /// In the result.
  std::vector<int64_t> new_axes;
  int64_t sliced_rank = 0;  ///< Before the new axes are added.
};

SliceSpec Spread(const Options& options, int64_t count, int64_t rank) {
  const auto is_new = [&](int64_t entry) {
    return HasBit(options.new_axis_mask & ~options.ellipsis_mask, entry);
  };
  SliceSpec spec;
  const auto add = [&](int64_t entry) {
    spec.entries.push_back(entry);
    if (!HasBit(options.shrink_mask, entry)) ++spec.sliced_rank;
  };
  for (int64_t entry = 0; entry < count; ++entry) {
    if (is_new(entry)) {
      spec.new_axes.push_back(spec.sliced_rank + std::ssize(spec.new_axes));
    } else if (HasBit(options.ellipsis_mask, entry)) {
      int64_t later = 0;
      for (int64_t next = entry + 1; next < count; ++next) later += is_new(next) ? 0 : 1;
      while (std::ssize(spec.entries) + later < rank) add(kWholeAxis);
    } else {
      add(entry);
    }
  }
  while (std::ssize(spec.entries) < rank) add(kWholeAxis);
  return spec;
}

/// One element of `list` for each axis, and `whole` for those that it does not slice.
Value ByAxis(Value list, const SliceSpec& spec, int64_t whole) {
  Emitter& g = list.emitter();
  if (spec.entries == AxisRange(0, list.elements())) return list;
  const auto known = list.ints();
  if (!known) {
    return Take(Concat({list, Reshape(NumberLike(list, whole), {1})}), 0, Int32s(g, spec.entries));
  }
  std::vector<int64_t> values;
  for (const int64_t entry : spec.entries) values.push_back(entry < 0 ? whole : (*known)[entry]);
  return Int32s(g, values);
}

Results StridedSlice(const Node& n) {
  const Options& options = n.options();
  const Value x = n.in(0);
  const Value begin = n.indices(1);
  const Value end = options.end_is_offset ? begin + n.indices(2) : n.indices(2);
  const Value strides = n.indices(3);
  const int64_t count = std::max({begin.elements(), end.elements(), strides.elements()});
  const int64_t rank = x.rank() >= 0 ? x.rank() : std::ssize(n.tensor(0).shape.dims());
  if (count < 0 || count >= 32 || (x.rank() < 0 && rank == 0)) return n.Refuse("an unknown rank");
  const SliceSpec spec = Spread(options, count, rank);
  const auto fits = [&](Value list) { return list.shape().CompatibleWith({count}); };
  if (std::ssize(spec.entries) != rank || !fits(begin) || !fits(end) || !fits(strides)) {
    return n.g().Fail(BadData("its {} ranges do not fit each other or rank {}", count, rank));
  }

  int32_t open_begin = 0;
  int32_t open_end = 0;
  int32_t shrink = 0;
  const Value first = ByAxis(begin, spec, 0);
  Value last = ByAxis(end, spec, 0);
  const auto starts = first.ints();
  auto ends = last.ints();
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t entry = spec.entries[axis];
    if (entry == kWholeAxis || HasBit(options.begin_mask, entry)) open_begin |= 1 << axis;
    if (HasBit(options.shrink_mask, entry)) {
      shrink |= 1 << axis;
      // NNAPI wants a dropped axis to have a range of exactly one.
      if (!starts || !ends) continue;
      const int64_t start = HasBit(open_begin, axis) ? 0 : (*starts)[axis];
      (*ends)[axis] = start == -1 ? kMaxDim : start + 1;
    } else if (entry == kWholeAxis || HasBit(options.end_mask, entry)) {
      open_end |= 1 << axis;
    }
  }
  if (ends) last = Int32s(n.g(), *ends);
  if (rank == 0) return Unsqueeze(x, spec.new_axes);
  const Value sliced = Emit(
      kStridedSlice,
      {x, first, last, ByAxis(strides, spec, 1), n.Int(open_begin), n.Int(open_end), n.Int(shrink)},
      x.Like(spec.sliced_rank));
  return spec.new_axes.empty() ? sliced : Unsqueeze(sliced, spec.new_axes);
}

Results SliceBySizes(const Node& n) {
  const Value x = n.in(0);
  return Emit(kSlice, {x, n.indices(1), n.indices(2)}, x.Like(x.rank()));
}

/// Every shape here is fixed, wherever the block lies, so the daemon can plan them.
Results UpdateSlice(const Node& n) {
  const Value x = n.in(0);
  Value update = n.in(1);
  if (x.rank() < 0) return n.Refuse("an unknown rank");
  const Value starts = Cast(n.in(2), kTensorInt64);
  Value inside = Number(n.g(), kTensorBool8, 1);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) != kUnknownDim && x.dim(axis) == update.dim(axis)) continue;
    const Value size = Dim(update, axis);
    const Value wanted = Binary(kMaximum, Slice(starts, 0, axis, axis + 1), 0);
    const Value offset = Iota(Dim(x, axis)) - Binary(kMinimum, wanted, Dim(x, axis) - size);
    const Value source = Binary(kMinimum, Binary(kMaximum, offset, 0), size + -1);
    update = Take(update, axis, source);
    const Value covered = Unsqueeze(Binary(kEqual, source, offset), AxisRange(1, x.rank() - axis));
    inside = Binary(kLogicalAnd, inside, covered);
  }
  return Select(inside, update, x);
}

constexpr Operator kSlicingOperators[] = {
    {"SLICE", SliceBySizes},
    {"STRIDED_SLICE", StridedSlice},
    {"DYNAMIC_UPDATE_SLICE", UpdateSlice},
};

}  // namespace

std::span<const Operator> SlicingOperators() { return kSlicingOperators; }

}  // namespace nnd::tflite
