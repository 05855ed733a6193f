// One operation as its rules and its kernels see it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "core/base/errors.h"
#include "nnd/graph.h"

namespace nnd {

/// An operand, with as much of its shape and value as is known at the moment.
struct Tensor {
  const Operand* operand = nullptr;
  Shape shape;
  std::byte* data = nullptr;  ///< Null while the value is not known. Read-only for an input.
  bool omitted = false;

  /// What the graph alone says of `operand`.
  static Tensor Declared(const Operand& operand);

  OperandType type() const { return operand->type; }
  const Quantization& quantization() const { return operand->quantization; }
  float scale() const { return quantization().scale; }
  int32_t zero_point() const { return quantization().zero_point; }
  size_t rank() const { return shape.rank(); }
  int64_t elements() const { return shape.elements(); }
  uint64_t size_bytes() const { return SizeBytes(type(), shape); }
  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
  template <typename T>
  std::span<T> view() const {
    return {as<T>(), static_cast<size_t>(elements())};
  }
};

/// A set of standard operand types.
class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(OperandType type) : bits_(Bit(type)) {}
  constexpr TypeSet(std::initializer_list<OperandType> types) {
    for (const OperandType type : types) bits_ |= Bit(type);
  }

  constexpr bool contains(OperandType type) const { return (bits_ & Bit(type)) != 0; }
  constexpr TypeSet operator|(TypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }
  std::vector<OperandType> members() const;

 private:
  static constexpr uint64_t Bit(OperandType type) {
    return static_cast<uint32_t>(type) < 64 ? uint64_t{1} << static_cast<uint32_t>(type) : 0;
  }
  uint64_t bits_ = 0;
};

/// NNAPI's floats, which are computed as float32.
inline constexpr TypeSet kFloatTensors{OperandType::kTensorFloat32, OperandType::kTensorFloat16};
inline constexpr TypeSet kAnyFloatTensors = kFloatTensors | OperandType::kTensorFloat64;
inline constexpr TypeSet kQuant8Tensors{OperandType::kTensorQuant8Asymm,
                                        OperandType::kTensorQuant8AsymmSigned};
inline constexpr TypeSet kIndexTensors{OperandType::kTensorInt32, OperandType::kTensorInt64};
/// Every tensor type that has one quantization, or none, for all its elements.
inline constexpr TypeSet kUniformTensors =
    kAnyFloatTensors | kQuant8Tensors | kIndexTensors |
    TypeSet{OperandType::kTensorBool8, OperandType::kTensorQuant8Symm,
            OperandType::kTensorQuant16Symm, OperandType::kTensorQuant16Asymm};

/// Errors name the operand ("input 2 ..."); the caller adds the operation.
class OpContext {
 public:
  OpContext(OpType type, std::span<const Tensor> inputs, std::span<Tensor> outputs)
      : type_(type), inputs_(inputs), outputs_(outputs) {}

  OpType type() const { return type_; }
  std::span<const Tensor> inputs() const { return inputs_; }
  std::span<Tensor> outputs() const { return outputs_; }
  const Tensor& input(size_t index) const { return inputs_[index]; }
  Tensor& output(size_t index) const { return outputs_[index]; }
  /// Whether the operation has an input at `index` that is not omitted.
  bool has_input(size_t index) const { return index < inputs_.size() && !input(index).omitted; }

  // For validation. Checks of shapes pass while the part in question is unknown.

  Status ExpectCounts(std::initializer_list<size_t> input_counts, size_t output_count) const;
  Status ExpectInput(size_t index, TypeSet types) const;
  /// Checks as many of the inputs from `first` on as the operation has.
  Status ExpectInputs(std::initializer_list<TypeSet> types, size_t first = 0) const;
  Status ExpectOutput(size_t index, TypeSet types) const;
  /// The output has the type, scale and zero point of the input.
  Status ExpectOutputLikeInput(size_t output_index = 0, size_t input_index = 0) const;
  Status ExpectRank(size_t index, size_t min_rank, size_t max_rank) const;
  Status ExpectRank(size_t index, size_t rank) const { return ExpectRank(index, rank, rank); }
  Status ExpectShape(size_t index, const Shape& shape) const;

  // Parameters. Each fails with kIncomplete while the value is not known, and with kBadData if the
  // input is omitted. Scalars may also be tensors of one element.

  /// From INT32, UINT32, BOOL, or a tensor of int32, int64 or bool.
  Result<int64_t> Int(size_t index) const;
  Result<int64_t> IntInRange(size_t index, int64_t min, int64_t max) const;
  Result<bool> Bool(size_t index) const;
  /// From float32 or float16.
  Result<float> Float(size_t index) const;
  /// From those, or float64.
  Result<double> Double(size_t index) const;
  /// All the elements of an integer tensor of at most 65,536.
  Result<std::vector<int64_t>> Ints(size_t index) const;
  /// An axis in [-rank, rank), as an index from 0.
  Result<size_t> Axis(size_t index, size_t rank) const;

  /// Sets the shape of an output. Fails if `dims` are negative, past the limits, or contradict what
  /// the graph declares.
  Status SetOutputShape(size_t index, std::span<const int64_t> dims) const;
  Status SetOutputShape(size_t index, const Shape& shape) const {
    return SetOutputShape(index, shape.dims());
  }

 private:
  Status RequireValue(size_t index) const;

  OpType type_;
  std::span<const Tensor> inputs_;
  std::span<Tensor> outputs_;
};

/// Holds the tensors of an OpContext that says only what the graph declares.
class DeclaredOperation {
 public:
  /// Requires: the operation's indices are within `operands`, which outlive this.
  DeclaredOperation(std::span<const Operand> operands, const Operation& operation);

  OpContext context() { return {type_, inputs_, outputs_}; }

 private:
  OpType type_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
};

/// `error`, said of an operation of `subgraph` that is known as number `index`. If its first output
/// has a name, that stands in place of the number: importers put the file's own node there.
Status InOperation(const Status& error, const Subgraph& subgraph, const Operation& operation,
                   uint32_t index);
Status InOperation(const Status& error, OpType type, std::string_view name, uint32_t index);

/// `axis` in [-rank, rank) as an index from 0. `index` is the input that an error names.
Result<size_t> NormalizeAxis(int64_t axis, size_t rank, size_t index);

/// NumPy's broadcasting of two known shapes.
Result<Shape> BroadcastShapes(const Shape& a, const Shape& b);

}  // namespace nnd
