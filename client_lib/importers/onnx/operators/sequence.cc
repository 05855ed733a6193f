// Sequences, which nnd's graph lacks. One is the output of a stand-in operation, whose inputs its
// readers look at instead. So nothing needs that operation, and the emitter drops it.
#include "client_lib/importers/onnx/node.h"

namespace nnd::onnx {
namespace {

/// Its inputs are the elements.
const auto kListed = static_cast<OpType>(ExtensionType(1, 0));
/// Its inputs are a tensor, the axis to cut, the sizes of the parts, and whether they keep the
/// axis.
const auto kCut = static_cast<OpType>(ExtensionType(1, 1));

Status ReturnSequence(Node& n, OpType form, List<Value> inputs) {
  return n.ReturnAll(n.g().Emit(form, inputs, {Declaration(kTensorOemByte, kNoRank)}));
}

/// Of input 0.
Result<std::vector<Value>> Elements(const Node& n) {
  // Each change copies the list.
  constexpr size_t kMaxLength = 1024;
  auto elements = n.g().WrittenBy(n.Stored(0), kListed);
  if (!elements) return Unsupported("on a sequence that is not listed in the same graph");
  if (elements->size() > kMaxLength) return Unsupported("of over {} elements", kMaxLength);
  return *std::move(elements);
}

/// Input `index`, as a position from 0 to `last` in a sequence of `size`.
Result<int64_t> Position(const Node& n, size_t index, int64_t size, int64_t last) {
  if (!n.Has(index) && last >= 0) return last;
  const auto given = n.In(index).ints();
  if (!given || given->size() != 1) return Unsupported("at a position that is not constant");
  const int64_t at = given->front();
  if (at < -size || at > last) return BadData("it names position {} of {}", at, size);
  return at < 0 ? at + size : at;
}

Status LowerConstruct(Node& n) {
  std::vector<Value> elements;
  for (size_t index = 0; index < n.input_count(); ++index) elements.push_back(n.Stored(index));
  return ReturnSequence(n, kListed, elements);
}

Status LowerInsert(Node& n) {
  NND_ASSIGN(auto elements, Elements(n));
  NND_ASSIGN(const int64_t at, Position(n, 2, std::ssize(elements), std::ssize(elements)));
  elements.insert(elements.begin() + at, n.Stored(1));
  return ReturnSequence(n, kListed, elements);
}

Status LowerErase(Node& n) {
  NND_ASSIGN(auto elements, Elements(n));
  NND_ASSIGN(const int64_t at, Position(n, 1, std::ssize(elements), std::ssize(elements) - 1));
  elements.erase(elements.begin() + at);
  return ReturnSequence(n, kListed, elements);
}

Status LowerConcat(Node& n) {
  NND_ASSIGN(auto elements, Elements(n));
  if (elements.empty()) return BadData("the sequence is empty");
  const int64_t axis = n.RequiredInt("axis");
  if (n.Flag("new_axis")) {
    for (Value& element : elements) element = Unsqueeze(element, {axis});
  }
  return n.Return(Concat(elements, axis));
}

Status LowerSplit(Node& n) {
  Emitter& g = n.g();
  const int64_t axis = n.Int("axis", 0);
  Value sizes = n.Has(1) ? Cast(n.In(1), kTensorInt64) : Number(g, kTensorInt64, 1);
  NND_ASSIGN(const int64_t rank, KnownRank(sizes));
  if (rank == 0) {
    const Value whole = Dim(n.Stored(0), axis);
    sizes = Binary(kMinimum, whole - Iota((whole + sizes + -1) / sizes) * sizes, sizes);
  }
  const Value keeps = BoolParameter(g, n.Has(1) || n.Flag("keepdims", true));
  return ReturnSequence(n, kCut, {n.Stored(0), Int64s(g, {axis}), sizes, keeps});
}

Status LowerAt(Node& n) {
  Emitter& g = n.g();
  if (const auto cut = g.WrittenBy(n.Stored(0), kCut)) {
    const Value axis = (*cut)[1];
    const Value sizes = (*cut)[2];
    const Value no = BoolParameter(g, false);
    const Value ends = Emit(kCumulativeSum, {sizes, IntParameter(g, 0), no, no}, sizes.Like());
    const Value at = Reshape(n.In(1), {1});
    const Value end = Take(ends, 0, at);
    const Value part =
        Slice((*cut)[0], end - Take(sizes, 0, at), end, axis, Omitted(g, end.type()));
    return n.Return((*cut)[3].number() == 0 ? Squeeze(part, *axis.ints()) : part);
  }
  NND_ASSIGN(const auto elements, Elements(n));
  NND_ASSIGN(const int64_t at, Position(n, 1, std::ssize(elements), std::ssize(elements) - 1));
  return n.Return(elements[at]);
}

Status LowerLength(Node& n) {
  if (const auto cut = n.g().WrittenBy(n.Stored(0), kCut)) {
    return n.Return(Reshape(Dim((*cut)[2], 0), {}));
  }
  NND_ASSIGN(const auto elements, Elements(n));
  return n.Return(Number(n.g(), kTensorInt64, static_cast<double>(elements.size())));
}

constexpr Operator kOperators[] = {
    {"ConcatFromSequence", LowerConcat, "axis new_axis"},
    {"SequenceAt", LowerAt},
    {"SequenceConstruct", LowerConstruct},
    {"SequenceEmpty", LowerConstruct, "dtype"},
    {"SequenceErase", LowerErase},
    {"SequenceInsert", LowerInsert},
    {"SequenceLength", LowerLength},
    {"SplitToSequence", LowerSplit, "axis keepdims"},
};

}  // namespace

std::span<const Operator> SequenceOperators() { return kOperators; }

}  // namespace nnd::onnx
