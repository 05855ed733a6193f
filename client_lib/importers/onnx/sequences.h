// Sequences, which nnd's graph lacks. One is the output of a stand-in operation, whose inputs its
// readers look at instead. So nothing needs that operation, and the emitter drops it.
#pragma once

#include "client_lib/importers/onnx/node.h"

namespace nnd::onnx {

/// `x`, a vector of int64. The run fails, on an index out of range, unless `a` equals `b`
/// throughout.
Value IfEqual(Value x, Value a, Value b);

bool IsSequence(Value value);
/// Makes a sequence of an enclosing graph usable in `g`.
Value AdoptSequence(Emitter& g, Value sequence);

/// A sequence whose elements are values of the graph. `type` is theirs, even if there are none.
Value ListedSequence(Emitter& g, OperandType type, List<Value> elements);
std::optional<std::vector<Value>> ListedElements(Value sequence);
OperandType ElementTypeOf(Value sequence);

/// The parts of a tensor along one axis.
struct CutSequence {
  Value whole;
  int64_t axis;
  Value sizes;
  bool keeps_axis;

  static std::optional<CutSequence> Of(Value sequence);
  Value AsSequence() const;
  /// `position` has shape [1], as it has below, and counts from the end if negative.
  Value At(Value position) const;
};

/// Any sequence whose elements have one rank, as three vectors. In this form it can change at run
/// time, and pass through IF and WHILE.
struct PackedSequence {
  static constexpr size_t kParts = 3;

  Value values;  ///< Those of each element in turn.
  Value sizes;   ///< How many each element has.
  Value dims;    ///< The shape of each element in turn.

  static PackedSequence Of(Value sequence);
  Value AsSequence() const;

  Value Length() const { return Dim(sizes, 0); }
  Value At(Value position) const;
  PackedSequence Insert(Value position, Value element) const;
  PackedSequence Erase(Value position) const;
  /// Concatenates the elements, or stacks them.
  Value Join(int64_t axis, bool new_axis) const;
};

/// `values`, with the parts of its packed form in place of each sequence.
std::vector<Value> PackSequences(List<Value> values);
/// The reverse: `like` says where the sequences were. Whatever follows those values is kept.
std::vector<Value> UnpackSequences(List<Value> packed, List<Value> like);

}  // namespace nnd::onnx
