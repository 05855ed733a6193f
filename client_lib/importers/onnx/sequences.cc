#include "client_lib/importers/onnx/sequences.h"

namespace nnd::onnx {
namespace {

/// Above those of a model's own extensions.
constexpr uint16_t kStandInPrefix = INT16_MAX;
/// Its inputs are an empty tensor of the elements' type, and the elements.
const auto kListed = static_cast<OpType>(ExtensionType(kStandInPrefix, 0));
/// The inputs of these two are the fields of CutSequence and of PackedSequence.
const auto kCut = static_cast<OpType>(ExtensionType(kStandInPrefix, 1));
const auto kPacked = static_cast<OpType>(ExtensionType(kStandInPrefix, 2));

Value StandIn(Emitter& g, OpType form, List<Value> inputs) {
  return g.Emit(form, inputs, {Declaration(kTensorOemByte, kNoRank)})[0];
}

Value Between(Value x, Value start, Value end) {
  const Value none = Omitted(x.emitter(), kTensorInt64);
  return Slice(x, start, end, none, none);
}

Value Before(Value x, Value end) { return Between(x, Int64s(x.emitter(), {0}), end); }
Value From(Value x, Value start) { return Between(x, start, Int64s(x.emitter(), {kMaxDim})); }
Value Sum(Value x) { return Reduce(kReduceSum, x, {0}, true); }
Value Product(Value x) { return Reduce(kReduceProd, x, {0}, true); }

Value RankOfElements(const PackedSequence& sequence) {
  return Dim(sequence.dims, 0) / Binary(kMaximum, sequence.Length(), 1);
}

/// For parts of `lengths` along an axis that has `outer` positions before it: where each position
/// of the joined tensor, up to that axis, lies among the parts' own, laid one after another.
Value PlacesInParts(Value lengths, Value outer) {
  Emitter& g = lengths.emitter();
  const Value ends = CumulativeSum(lengths);
  const Value total = Sum(lengths);
  const Value zeros = BroadcastTo(NumberLike(ends, 0), total + 1);
  const Value marks =
      Emit(kScatterElements, {zeros, ends, ends * 0 + 1, IntParameter(g, 0), IntParameter(g, 1)},
           zeros.Like());
  const Value part = Before(CumulativeSum(marks), total);
  const Value in_first_row = Take(ends - lengths, 0, part) * (outer + -1) + Iota(total);
  return Reshape(in_first_row + Unsqueeze(Iota(outer), {1}) * Take(lengths, 0, part), {-1});
}

PackedSequence PackCut(const CutSequence& cut) {
  Emitter& g = cut.whole.emitter();
  const Value shape = ShapeOf(cut.whole);
  const Value axis = Take(AllAxes(cut.whole), 0, Int64s(g, {cut.axis}));
  const Value before = Before(shape, axis);
  const Value after = From(shape, axis + 1);
  const Value places = PlacesInParts(cut.sizes, Product(before));
  const Value rows = Reshape(Plain(cut.whole), Concat({Dim(places, 0), Product(after)}));
  const Value order =
      Emit(kScatterElements,
           {places, places, Iota(Dim(places, 0)), IntParameter(g, 0), IntParameter(g, 0)},
           places.Like());
  const auto for_each_part = [&](Value dims) {
    return BroadcastTo(dims, Concat({Dim(cut.sizes, 0), Dim(dims, 0)}));
  };
  std::vector<Value> columns{for_each_part(before), for_each_part(after)};
  if (cut.keeps_axis) columns.insert(columns.begin() + 1, Unsqueeze(cut.sizes, {1}));
  return {Reshape(Take(rows, 0, order), {-1}), cut.sizes * (Product(before) * Product(after)),
          Reshape(Concat(columns, 1), {-1})};
}

}  // namespace

Value IfEqual(Value x, Value a, Value b) {
  const Value differences = Sum(Reshape(Cast(Binary(kNotEqual, a, b), kTensorInt64), {-1}));
  return x + Take(Int64s(x.emitter(), {0}), 0, differences);
}

bool IsSequence(Value value) { return value.type() == kTensorOemByte; }

Value AdoptSequence(Emitter& g, Value sequence) {
  Emitter& home = sequence.emitter();
  if (&home == &g) return sequence;
  const OpType form = *home.Writer(sequence);
  return StandIn(g, form, *home.WrittenBy(sequence, form));
}

Value ListedSequence(Emitter& g, OperandType type, List<Value> elements) {
  std::vector<Value> inputs{Zeros(g, type, 0)};
  inputs.insert(inputs.end(), elements.begin(), elements.end());
  return StandIn(g, kListed, inputs);
}

std::optional<std::vector<Value>> ListedElements(Value sequence) {
  auto inputs = sequence.emitter().WrittenBy(sequence, kListed);
  if (inputs) inputs->erase(inputs->begin());
  return inputs;
}

OperandType ElementTypeOf(Value sequence) {
  Emitter& g = sequence.emitter();
  return g.WrittenBy(sequence, *g.Writer(sequence))->front().type();
}

std::optional<CutSequence> CutSequence::Of(Value sequence) {
  const auto fields = sequence.emitter().WrittenBy(sequence, kCut);
  if (!fields) return {};
  return CutSequence{(*fields)[0], (*fields)[1].ints()->front(), (*fields)[2],
                     (*fields)[3].number() != 0};
}

Value CutSequence::AsSequence() const {
  Emitter& g = whole.emitter();
  return StandIn(g, kCut, {whole, Int64s(g, {axis}), sizes, BoolParameter(g, keeps_axis)});
}

Value CutSequence::At(Value position) const {
  Emitter& g = whole.emitter();
  const Value end = Take(CumulativeSum(sizes), 0, position);
  const Value part =
      Slice(whole, end - Take(sizes, 0, position), end, Int64s(g, {axis}), Omitted(g, end.type()));
  return keeps_axis ? part : Squeeze(part, {axis});
}

PackedSequence PackedSequence::Of(Value sequence) {
  Emitter& g = sequence.emitter();
  if (const auto cut = CutSequence::Of(sequence)) return PackCut(*cut);
  if (const auto parts = g.WrittenBy(sequence, kPacked)) {
    return {(*parts)[0], (*parts)[1], (*parts)[2]};
  }
  std::vector<Value> values{Zeros(g, ElementTypeOf(sequence), 0)};
  std::vector<Value> sizes{Zeros(g, kTensorInt64, 0)};
  std::vector<Value> dims = sizes;
  const std::vector<Value> elements = *ListedElements(sequence);
  for (const Value element : elements) {
    values.push_back(Reshape(Plain(element), {-1}));
    sizes.push_back(DimProduct(element, 0));
    if (element.rank() >= 0 && elements[0].rank() >= 0 && element.rank() != elements[0].rank()) {
      g.Fail(Unsupported("on a sequence whose elements differ in rank"));
    }
    dims.push_back(Reshape(ShapeOf(element), ShapeOf(ShapeOf(elements[0]))));
  }
  return {Concat(values), Concat(sizes), Concat(dims)};
}

Value PackedSequence::AsSequence() const {
  return StandIn(values.emitter(), kPacked, {values, sizes, dims});
}

Value PackedSequence::At(Value position) const {
  const Value index = Take(Iota(Length()), 0, position);
  const Value start = Sum(Before(sizes, index));
  const Value rank = RankOfElements(*this);
  return Reshape(Between(values, start, start + Take(sizes, 0, index)),
                 Between(dims, index * rank, (index + 1) * rank));
}

PackedSequence PackedSequence::Insert(Value position, Value element) const {
  // The run fails if its rank is not that of the others.
  const Value rank =
      Select(Binary(kEqual, Length(), 0), Dim(ShapeOf(element), 0), RankOfElements(*this));
  const Value shape = Reshape(ShapeOf(element), rank);
  const Value flat = Reshape(Plain(element), {-1});
  if (position.omitted()) {
    return {Concat({values, flat}), Concat({sizes, Dim(flat, 0)}), Concat({dims, shape})};
  }
  const Value index = Take(Concat({Iota(Length() + 1), Iota(Length())}), 0, position);
  const auto insert = [](Value list, Value at, Value items) {
    return Concat({Before(list, at), items, From(list, at)});
  };
  return {insert(values, Sum(Before(sizes, index)), flat), insert(sizes, index, Dim(flat, 0)),
          insert(dims, index * Dim(shape, 0), shape)};
}

PackedSequence PackedSequence::Erase(Value position) const {
  const Value index = Take(Iota(Length()), 0, position);
  const Value rank = RankOfElements(*this);
  const auto erase = [](Value list, Value at, Value count) {
    return Concat({Before(list, at), From(list, at + count)});
  };
  return {erase(values, Sum(Before(sizes, index)), Take(sizes, 0, index)),
          erase(sizes, index, NumberLike(index, 1)), erase(dims, index * rank, rank)};
}

Value PackedSequence::Join(int64_t axis, bool new_axis) const {
  Emitter& g = values.emitter();
  const Value rank = RankOfElements(*this);
  const Value shapes = Reshape(dims, Concat({Length(), rank}));
  const Value first = Take(shapes, 0, Number(g, kTensorInt64, 0));
  if (new_axis) {
    return MoveAxis(Reshape(values, Concat({Length(), IfEqual(first, shapes, first)})), 0, axis);
  }
  const Value at = Take(Iota(rank), 0, Int64s(g, {axis}));
  const Value lengths = Reshape(Take(shapes, 1, at), {-1});
  const Value before = Before(first, at);
  const Value after = From(first, at + 1);
  const Value others = Cast(Binary(kNotEqual, Iota(rank), at), kTensorInt64);
  const Value shape =
      IfEqual(Concat({before, Sum(lengths), after}), shapes * others, first * others);
  if (axis == 0) return Reshape(values, shape);
  const Value places = PlacesInParts(lengths, Product(before));
  return Reshape(Take(Reshape(values, Concat({Dim(places, 0), Product(after)})), 0, places), shape);
}

std::vector<Value> PackSequences(List<Value> values) {
  std::vector<Value> packed;
  for (const Value value : values) {
    if (!IsSequence(value)) {
      packed.push_back(value);
      continue;
    }
    const PackedSequence parts = PackedSequence::Of(value);
    packed.insert(packed.end(), {parts.values, parts.sizes, parts.dims});
  }
  return packed;
}

std::vector<Value> UnpackSequences(List<Value> packed, List<Value> like) {
  std::vector<Value> values;
  auto next = packed.begin();
  for (const Value model : like) {
    values.push_back(IsSequence(model) ? PackedSequence{next[0], next[1], next[2]}.AsSequence()
                                       : *next);
    next += IsSequence(model) ? PackedSequence::kParts : 1;
  }
  values.insert(values.end(), next, packed.end());
  return values;
}

}  // namespace nnd::onnx
