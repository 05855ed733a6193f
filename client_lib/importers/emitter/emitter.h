// Builds one subgraph, tracking what is known of each value's shape.
//
// Errors are sticky, so that lowerings can be written as expressions: the first is kept, and from
// then on operations yield placeholders of unknown rank. Whoever drives the lowering collects it
// after each node.
#pragma once

#include <cstdint>
#include <deque>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "nnd/graph.h"
#include "nnd/op_type.h"

namespace nnd::emit {

/// Stands for an unknown rank. It stays negative through arithmetic on ranks, as all unknown do.
inline constexpr int64_t kNoRank = -1'000'000'000'000;

/// A list argument: a vector, a span or braces. Borrowed for the call.
template <typename T>
struct List : std::span<const T> {
  List() = default;
  List(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
  List(std::span<const T> items) : std::span<const T>(items) {}
  List(const std::vector<T>& items) : std::span<const T>(items) {}
};

/// What is known of a value before the operation that writes it is added.
struct Declaration {
  /// Narrow integers are plain: they have scale 1 and zero point 0.
  Declaration(OperandType element_type, const Shape& known_shape);
  Declaration(OperandType element_type, int64_t rank);

  OperandType type;
  Shape shape;
  float scale = 0;
  int32_t zero_point = 0;
};

class Emitter;

/// An operand of an Emitter, which must outlive it.
class Value {
 public:
  Value(Emitter& emitter, uint32_t index) : emitter_(&emitter), index_(index) {}

  Emitter& emitter() const { return *emitter_; }
  uint32_t index() const { return index_; }
  const Operand& operand() const;
  OperandType type() const;
  const Shape& shape() const;
  /// kNoRank if unknown.
  int64_t rank() const;
  /// kUnknownDim if unknown or out of range. A negative `axis` counts from the end.
  int64_t dim(int64_t axis) const;
  /// kUnknownDim unless the shape is known.
  int64_t elements() const;
  bool constant() const;
  bool omitted() const;

  /// The stored numbers of a constant of at most kMaxParameterSize elements.
  std::optional<std::vector<int64_t>> ints() const;
  std::optional<std::vector<float>> floats() const;
  /// The number in a constant of one element.
  std::optional<double> number() const;

  /// Declares a value of this type and quantization.
  Declaration Like(const Shape& shape) const;
  Declaration Like(int64_t rank) const;
  Declaration Like() const { return Like(shape()); }

 private:
  Emitter* emitter_;
  uint32_t index_;
};

inline constexpr int64_t kMaxParameterSize = 1 << 16;

class Emitter {
 public:
  /// `parent` builds the enclosing graph, and shares its error with this one.
  explicit Emitter(Emitter* parent = nullptr);
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  ~Emitter();

  /// Keeps `error` if it is the first, and returns a placeholder.
  Value Fail(const Status& error);
  bool failed() const { return !root_->error_.ok(); }
  Status TakeError();

  /// Says which part of the file the operations from here on stand for, such as "Add node 'sum'".
  /// It becomes the name of their first outputs, and so what errors call them while they run. An
  /// emitter starts with its parent's.
  void SetOrigin(std::string origin);
  const std::string& origin() const { return origin_; }

  Value Add(Operand operand);
  Value Add(const Declaration& declaration, Lifetime lifetime);
  Value Constant(const Declaration& declaration, const Bytes& bytes);
  /// Bytes that are expensive to make, or to hold twice, are made once. `key` says what was done to
  /// the constant `source`, which is not itself derived; Derived finds the result again.
  Value AddDerived(Value source, std::vector<int64_t> key, Operand operand);
  std::optional<Bytes> Derived(Value source, std::vector<int64_t> key) const;

  /// Adds an operation, checks it against the operation table, and infers what it can of its
  /// outputs' shapes. A form that the table refuses is kUnsupported.
  std::vector<Value> Emit(OpType type, List<Value> inputs, List<Declaration> outputs);
  /// The type of the operation that writes `value`, if one does.
  std::optional<OpType> Writer(Value value) const;
  /// The inputs of the operation that writes `value`, if it is of `type`.
  std::optional<std::vector<Value>> WrittenBy(Value value, OpType type);

  /// What can be inferred of the shapes of `values`, if `inputs` had the shapes of `examples`.
  std::vector<Shape> ShapesGiven(List<Value> inputs, List<Value> examples,
                                 List<Value> values) const;

  /// Makes a value of an enclosing graph usable here. Constants are shared; others become inputs.
  Value Adopt(Value value);
  /// The parent's values that became inputs.
  const std::vector<Value>& captures() const { return captures_; }

  /// The subgraph, without whatever `outputs` do not need. `inputs` lists all its inputs.
  Subgraph Finish(List<Value> inputs, List<Value> outputs);

  /// Of this emitter and all others of the model.
  size_t total_operands() const { return root_->total_operands_; }

 private:
  friend class Value;

  Status Check(const Operation& operation);
  void FreezeDerived();

  Emitter* parent_;
  Emitter* root_;
  Status error_;
  std::string origin_;
  size_t total_operands_ = 0;
  std::deque<Operand> operands_;  // A deque, so that references last.
  std::vector<Operation> operations_;
  std::vector<uint32_t> writers_;  // By operand.
  std::map<uint32_t, uint32_t> adopted_;
  std::vector<Value> captures_;
  /// The root's serves all subgraphs. Each has its source, whose address is in the key, then
  /// itself.
  std::map<std::vector<int64_t>, std::pair<Bytes, Bytes>> derived_;
  std::map<std::tuple<OperandType, size_t, std::string>, uint32_t> numbers_;  // By rank and bytes.
  std::set<const std::byte*> loose_;  // Derived constants that are still on the heap.
  uint64_t loose_bytes_ = 0;
  uint64_t frozen_bytes_ = 0;
};

}  // namespace nnd::emit
