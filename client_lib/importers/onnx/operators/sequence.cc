// Operators on sequences. Elements stay values of the graph for as long as positions are constant.
#include "client_lib/importers/onnx/sequences.h"

namespace nnd::onnx {
namespace {

/// Each change copies a list, so a longer one is packed.
constexpr size_t kMaxListedLength = 1024;

/// Input 0.
Result<Value> SequenceOf(const Node& n) {
  if (!IsSequence(n.Stored(0))) return Unsupported("on a sequence that is an input of the model");
  return n.Stored(0);
}

Result<Value> ElementOf(const Node& n, size_t index) {
  if (IsSequence(n.Stored(index))) return BadData("input {} is a sequence", index);
  return n.Stored(index);
}

/// Input `index`, in the shape [1].
Value PositionOf(const Node& n, size_t index) {
  const Value position = Reshape(n.In(index), {1});
  const auto known = position.ints();
  return known ? Int64s(n.g(), *known) : Cast(position, kTensorInt64);
}

/// A listed sequence's elements, and a constant position among them.
struct ListedPlace {
  std::vector<Value> elements;
  int64_t at = 0;

  /// `spare` is 1 if the position may be one past the end, and otherwise 0.
  static std::optional<ListedPlace> Of(const Node& n, size_t index, int64_t spare) {
    auto elements = ListedElements(n.Stored(0));
    if (!elements || elements->size() > kMaxListedLength) return {};
    const int64_t size = std::ssize(*elements);
    const auto given = n.Has(index) ? PositionOf(n, index).ints() : std::vector{size - 1 + spare};
    if (!given) return {};
    const int64_t at = given->front();
    if (at < -size || at >= size + spare) {
      n.g().Fail(BadData("it names position {} of {}", at, size));
      return {};
    }
    return ListedPlace{*std::move(elements), at < 0 ? at + size : at};
  }
};

Status LowerConstruct(Node& n) {
  std::vector<Value> elements;
  for (size_t index = 0; index < n.input_count(); ++index) {
    NND_ASSIGN(const Value element, ElementOf(n, index));
    elements.push_back(element);
  }
  const OperandType type = elements.empty() ? n.Type("dtype", kTensorFloat32) : elements[0].type();
  return n.Return(ListedSequence(n.g(), type, elements));
}

Status LowerInsert(Node& n) {
  NND_ASSIGN(const Value sequence, SequenceOf(n));
  NND_ASSIGN(const Value element, ElementOf(n, 1));
  if (auto place = ListedPlace::Of(n, 2, 1)) {
    place->elements.insert(place->elements.begin() + place->at, element);
    return n.Return(ListedSequence(n.g(), element.type(), place->elements));
  }
  const Value position = n.Has(2) ? PositionOf(n, 2) : Omitted(n.g(), kTensorInt64);
  return n.Return(PackedSequence::Of(sequence).Insert(position, element).AsSequence());
}

Status LowerErase(Node& n) {
  NND_ASSIGN(const Value sequence, SequenceOf(n));
  if (auto place = ListedPlace::Of(n, 1, 0)) {
    place->elements.erase(place->elements.begin() + place->at);
    return n.Return(ListedSequence(n.g(), ElementTypeOf(sequence), place->elements));
  }
  const Value position = n.Has(1) ? PositionOf(n, 1) : Int64s(n.g(), {-1});
  return n.Return(PackedSequence::Of(sequence).Erase(position).AsSequence());
}

Status LowerConcatFromSequence(Node& n) {
  NND_ASSIGN(const Value sequence, SequenceOf(n));
  const int64_t axis = n.RequiredInt("axis");
  auto elements = ListedElements(sequence);
  if (!elements) return n.Return(PackedSequence::Of(sequence).Join(axis, n.Flag("new_axis")));
  if (elements->empty()) return BadData("the sequence is empty");
  if (n.Flag("new_axis")) {
    for (Value& element : *elements) element = Unsqueeze(element, {axis});
  }
  return n.Return(Concat(*elements, axis));
}

Status LowerSplitToSequence(Node& n) {
  NND_ASSIGN(const Value x, ElementOf(n, 0));
  const int64_t axis = n.Int("axis", 0);
  Value sizes = n.Has(1) ? Cast(n.In(1), kTensorInt64) : Number(n.g(), kTensorInt64, 1);
  NND_ASSIGN(const int64_t rank, KnownRank(sizes));
  // PyTorch writes unbind as parts of size 1 that lose their axis.
  const bool keeps_axis = n.Flag("keepdims", true) || rank != 0 || sizes.number() != 1;
  const Value whole = Dim(x, axis);
  sizes = rank == 0 ? Binary(kMinimum, whole - Iota((whole + sizes + -1) / sizes) * sizes, sizes)
                    : IfEqual(sizes, Reduce(kReduceSum, sizes, {0}, true), whole);
  return n.Return(CutSequence{x, axis, sizes, keeps_axis}.AsSequence());
}

Status LowerAt(Node& n) {
  NND_ASSIGN(const Value sequence, SequenceOf(n));
  const Value position = PositionOf(n, 1);
  if (const auto cut = CutSequence::Of(sequence)) return n.Return(cut->At(position));
  if (const auto place = ListedPlace::Of(n, 1, 0)) return n.Return(place->elements[place->at]);
  return n.Return(PackedSequence::Of(sequence).At(position));
}

Status LowerLength(Node& n) {
  NND_ASSIGN(const Value sequence, SequenceOf(n));
  if (const auto elements = ListedElements(sequence)) {
    return n.Return(Number(n.g(), kTensorInt64, static_cast<double>(elements->size())));
  }
  const auto cut = CutSequence::Of(sequence);
  return n.Return(Reshape(cut ? Dim(cut->sizes, 0) : PackedSequence::Of(sequence).Length(), {}));
}

constexpr Operator kSequenceOperators[] = {
    {"ConcatFromSequence", LowerConcatFromSequence, "axis new_axis"},
    {"SequenceAt", LowerAt},
    {"SequenceConstruct", LowerConstruct},
    {"SequenceEmpty", LowerConstruct, "dtype"},
    {"SequenceErase", LowerErase},
    {"SequenceInsert", LowerInsert},
    {"SequenceLength", LowerLength},
    {"SplitToSequence", LowerSplitToSequence, "axis keepdims"},
};

}  // namespace

std::span<const Operator> SequenceOperators() { return kSequenceOperators; }

}  // namespace nnd::onnx
