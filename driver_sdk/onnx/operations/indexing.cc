// Operations that read or write at positions which a tensor holds.
#include <algorithm>

#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

/// ONNX takes both widths, and accelerators prefer the narrow one.
Value GatherAlong(const OpWriter& op, Draft& draft, size_t data, size_t indices, int64_t axis) {
  return draft.Emit("Gather", {op.Real(data), op.Stored(indices)}, {{"axis", axis}});
}

Status WriteGather(const OpWriter& op, Draft& draft) {
  if (op.type() == kEmbeddingLookup) return op.Set(GatherAlong(op, draft, 1, 0, 0));
  NND_ASSIGN(const int64_t axis, op.SignedAxis(op.type() == kGather ? 1 : 2));
  if (op.type() == kGather) return op.Set(GatherAlong(op, draft, 0, 2, axis));
  NND_ASSIGN(const int64_t batch_dims, op.Int(3));
  if (batch_dims == 0) return op.Set(GatherAlong(op, draft, 0, 1, axis));
  if (batch_dims != axis) return Unsupported("ONNX gathers in batches only along the next axis");
  const Value tuples = draft.Emit("Unsqueeze", {op.Indices(1), draft.Vector(Longs{-1})});
  return op.Set(draft.Emit("GatherND", {op.Real(0), tuples}, {{"batch_dims", batch_dims}}));
}

Status WriteGatherElements(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const int64_t axis, op.SignedAxis(2));
  return op.Set(draft.Emit("GatherElements", {op.Real(0), op.Stored(1)}, {{"axis", axis}}));
}

Status WriteGatherNd(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const int64_t batch_dims, op.IntInRange(2, 0, kMaxRank));
  return op.Set(draft.Emit("GatherND", {op.Real(0), op.Indices(1)}, {{"batch_dims", batch_dims}}));
}

Status WriteScatter(const OpWriter& op, Draft& draft) {
  constexpr std::string_view kReductions[] = {"none", "add", "mul", "max", "min"};
  NND_ASSIGN(const int64_t reduction, op.IntInRange(op.inputs().size() - 1, 0, 4));
  if (reduction != 0 && !(kAnyFloatTensors | kIndexTensors).contains(op.input(0).type())) {
    return Unsupported("ONNX combines updates of this type in another way");
  }
  Attributes attributes{{"reduction", kReductions[reduction]}};
  if (op.type() == kScatterElements) {
    NND_ASSIGN(const int64_t axis, op.SignedAxis(3));
    attributes.emplace_back("axis", axis);
  }
  const auto real = [&](size_t index) { return reduction != 0 ? op.Wide(index) : op.Real(index); };
  return op.Set(draft.Emit(op.type() == kScatterNd ? "ScatterND" : "ScatterElements",
                           {real(0), op.Indices(1), real(2)}, attributes));
}

Status WriteNonZero(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const size_t rank, op.Rank());
  if (rank == 0) return Unsupported("runtimes disagree on the positions in a scalar");
  op.scope().Refine(op.operation().outputs[0], {static_cast<int64_t>(rank), kUnknownDim});
  return op.Set(draft.EmitAs(Element::kInt64, "NonZero", {op.Real(0)}));
}

Status WriteReverseSequence(const OpWriter& op, Draft& draft) {
  NND_ASSIGN(const int64_t batch, op.SignedAxis(2));
  NND_ASSIGN(const int64_t time, op.SignedAxis(3));
  if (std::min(batch, time) != 0 || std::max(batch, time) != 1) {
    return Unsupported("ONNX reverses sequences only in the first two axes");
  }
  return op.Set(draft.Emit("ReverseSequence", {op.Real(0), op.Indices(1)},
                           {{"batch_axis", batch}, {"time_axis", time}}));
}

constexpr Writer kIndexingWriters[] = {
    {kGather, WriteGather},
    {kTake, WriteGather},
    {kEmbeddingLookup, WriteGather},
    {kGatherElements, WriteGatherElements},
    {kGatherNd, WriteGatherNd},
    {kScatterElements, WriteScatter},
    {kScatterNd, WriteScatter},
    {kNonZero, WriteNonZero},
    {kReverseSequence, WriteReverseSequence},
};

}  // namespace

std::span<const Writer> IndexingWriters() { return kIndexingWriters; }

}  // namespace nnd::onnx_writer
