#include "core/ops/indexing.h"

#include <algorithm>

#include "cpu_backend/reference/loop_nest.h"
#include "cpu_backend/reference/pacer.h"
#include "cpu_backend/reference/visit.h"
#include "cpu_backend/reference/wide.h"

namespace nnd {
namespace {

using enum OpType;

/// The runs of input 0 that a gather or scatter selects, in order, in elements.
struct Selection {
  std::span<int64_t> offsets;
  int64_t run = 1;
};

/// Walks (input 0 but for the indexed axes, indices), with one step for each selected run.
LoopNest WalkIndices(const KernelContext& op, const Indexing& indexing, bool by_element) {
  const Shape& shape = op.input(0).shape;
  const Shape& indices = op.input(indexing.indices_input).shape;
  const AxisStrides strides = DenseStrides(shape);
  const AxisStrides index_strides = DenseStrides(indices);
  LoopNest nest;
  for (size_t axis = 0; axis < (by_element ? 0 : indexing.axis); ++axis) {
    nest.AddLoop(shape[axis],
                 {strides[axis], axis < indexing.batch_dims ? index_strides[axis] : 0});
  }
  const bool by_tuple = op.type() == kGatherNd || op.type() == kScatterNd;
  for (size_t axis = indexing.batch_dims; axis < indices.rank() - (by_tuple ? 1 : 0); ++axis) {
    nest.AddLoop(indices[axis],
                 {by_element && axis != indexing.axis ? strides[axis] : 0, index_strides[axis]});
  }
  return nest;
}

/// `selected` is the tensor that holds what is selected. Requires: it is not empty.
Result<Selection> Select(const KernelContext& op, const Tensor& selected) {
  NND_ASSIGN(const Indexing indexing, ParseIndexing(op));
  NND_ASSIGN(const int64_t* const indices, WideInput<int64_t>(op, indexing.indices_input));
  const Shape& shape = op.input(0).shape;
  const AxisStrides strides = DenseStrides(shape);
  const bool by_element = op.type() == kGatherElements || op.type() == kScatterElements;
  const size_t end_axis = indexing.axis + indexing.depth;
  Selection selection{.run = by_element ? 1 : shape.elements(end_axis, shape.rank())};
  NND_ASSIGN(selection.offsets, op.Scratch<int64_t>(selected.elements() / selection.run));
  int64_t* offset = selection.offsets.data();
  for (LoopNest nest = WalkIndices(op, indexing, by_element); !nest.done(); nest.Next()) {
    for (int64_t i = 0; i < nest.length(); ++i, ++offset) {
      Pace(1);
      *offset = nest.offset(0) + i * nest.step(0);
      const int64_t* index = indices + nest.offset(1) + i * nest.step(1);
      for (size_t axis = indexing.axis; axis < end_axis; ++axis, ++index) {
        const int64_t at = *index < 0 && op.type() != kGather ? *index + shape[axis] : *index;
        if (at < 0 || at >= shape[axis]) {
          return BadData("input {} holds index {}, but axis {} has size {}", indexing.indices_input,
                         *index, axis, shape[axis]);
        }
        *offset += at * strides[axis];
      }
    }
  }
  return selection;
}

Status Gather(const KernelContext& op) {
  const Tensor& output = op.output(0);
  NND_ASSIGN(const Selection selection, Select(op, output));
  VisitElementSize(ElementBytes(output.type()), [&]<typename T>() {
    T* out = output.as<T>();
    for (const int64_t offset : selection.offsets) {
      out = CopyPaced(op.input(0).as<T>() + offset, selection.run, out);
    }
  });
  return {};
}

template <typename T>
T Combine(ScatterReduction reduction, T present, T update) {
  switch (reduction) {
    case ScatterReduction::kAdd: return WideAdd(present, update);
    case ScatterReduction::kMul: return WideMul(present, update);
    case ScatterReduction::kMax: return WideMax(present, update);
    case ScatterReduction::kMin: return WideMin(present, update);
    default: return update;
  }
}

Status Scatter(const KernelContext& op) {
  const Tensor& output = op.output(0);
  NND_ASSIGN(const int64_t reduction, op.IntInRange(op.inputs().size() - 1, 0,
                                                    static_cast<int64_t>(ScatterReduction::kMin)));
  Selection selection;
  if (op.input(2).elements() > 0) {
    NND_ASSIGN(selection, Select(op, op.input(2)));
  }
  return VisitWide(output.type(), [&]<typename T>() -> Status {
    NND_ASSIGN(const T* update, WideInput<T>(op, 2));
    NND_ASSIGN(T* const values, WideStorage<T>(op, output));
    LoadWide(op.input(0), values);
    for (const int64_t offset : selection.offsets) {
      EachPaced(std::span(values + offset, selection.run), [&](T& value) {
        value = Combine(static_cast<ScatterReduction>(reduction), value, *update++);
      });
    }
    StoreWide(values, output);
    return {};
  });
}

Status NonZero(const KernelContext& op) {
  const Tensor& input = op.input(0);
  return VisitWide(input.type(), [&]<typename T>() -> Status {
    NND_ASSIGN(const T* const values, WideInput<T>(op, 0));
    const int64_t elements = input.elements();
    int64_t count = 0;
    ForPaced(elements, [&](int64_t at) { count += values[at] != 0 ? 1 : 0; });
    NND_TRY(op.AllocateOutput(0, {static_cast<int64_t>(input.rank()), count}));
    NND_ASSIGN(int64_t* const positions, WideStorage<int64_t>(op, op.output(0)));
    const AxisStrides strides = DenseStrides(input.shape);
    for (int64_t at = 0, found = 0; at < elements; ++at) {
      Pace(input.rank());
      if (values[at] == 0) continue;
      for (size_t axis = 0; axis < input.rank(); ++axis) {
        positions[axis * count + found] = at / strides[axis] % input.shape[axis];
      }
      ++found;
    }
    StoreWide(positions, op.output(0));
    return {};
  });
}

Status ReverseSequence(const KernelContext& op) {
  const Tensor& input = op.input(0);
  NND_ASSIGN(const int64_t* const lengths, WideInput<int64_t>(op, 1));
  NND_ASSIGN(const size_t batch_axis, op.Axis(2, input.rank()));
  NND_ASSIGN(const size_t time_axis, op.Axis(3, input.rank()));
  const AxisStrides strides = DenseStrides(input.shape);
  CopyPaced(input.data, input.size_bytes(), op.output(0).data);
  for (int64_t batch = 0; batch < input.shape[batch_axis]; ++batch) {
    Pace(4);
    const int64_t length = lengths[batch];
    if (length < 0 || length > input.shape[time_axis]) {
      return BadData("input 1 holds {}, expected 0 to {}", length, input.shape[time_axis]);
    }
    const int64_t first = batch * strides[batch_axis];
    LoopNest nest({first, first + (length - 1) * strides[time_axis]});
    for (size_t axis = 0; axis < input.rank(); ++axis) {
      if (axis == time_axis) {
        nest.AddLoop(length, {strides[axis], -strides[axis]});
      } else if (axis != batch_axis) {
        nest.AddLoop(input.shape[axis], {strides[axis], strides[axis]});
      }
    }
    CopyAlong(nest, ElementBytes(input.type()), op.output(0).data, input.data);
  }
  return {};
}

constexpr Kernel kIndexingKernels[] = {
    {kGather, Gather},           {kTake, Gather},
    {kGatherElements, Gather},   {kGatherNd, Gather},
    {kScatterElements, Scatter}, {kScatterNd, Scatter},
    {kNonZero, NonZero},         {kReverseSequence, ReverseSequence},
};

}  // namespace

std::span<const Kernel> IndexingKernels() { return kIndexingKernels; }

}  // namespace nnd
