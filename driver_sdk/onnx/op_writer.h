// One operation as the function that writes it sees it.
#pragma once

#include "core/base/errors.h"
#include "core/ops/activation.h"
#include "core/ops/op_context.h"
#include "driver_sdk/onnx/scope.h"
#include "nnd/op_type.h"

namespace nnd::onnx_writer {

/// Parameters are read as from any OpContext, and so fail unless they are constants. A quantized
/// operation is written on real values, between DequantizeLinear and QuantizeLinear.
class OpWriter : public OpContext {
 public:
  OpWriter(Scope& scope, const Operation& operation, std::span<const Tensor> inputs,
           std::span<Tensor> outputs, bool sized)
      : OpContext(operation.type, inputs, outputs),
        scope_(scope),
        operation_(operation),
        sized_(sized) {}

  Scope& scope() const { return scope_; }
  const Operation& operation() const { return operation_; }
  /// Whether every shape is known, and the operation's rules have checked its parameters.
  bool sized() const { return sized_; }
  Status RequireSized() const;
  bool constant(size_t index) const {
    return input(index).operand->lifetime == Lifetime::kConstant;
  }
  bool quantized(size_t index = 0) const { return IsQuantized(*input(index).operand); }
  /// Fails if it is not known.
  Result<size_t> Rank(size_t index = 0) const;
  /// An axis of input 0. It stays negative if it is, and the rank is not known.
  Result<int64_t> SignedAxis(size_t index) const;

  // Inputs. Each is nothing if it is omitted, or past the last.
  Value Stored(size_t index, Layout layout = Layout::kDeclared) const;
  Value Real(size_t index, Layout layout = Layout::kDeclared) const;
  /// The same, but float32 in place of float16, for the inner values of several nodes.
  Value Wide(size_t index, Layout layout = Layout::kDeclared) const;
  /// Real values with their axes in `order`, unless that is empty. Input 1 counts as weights.
  Value Factor(size_t index, const Longs& order = {}) const;
  /// Draft::AsWeights of an input, and of the optional one that holds its zero point.
  std::pair<Value, Value> StoredAsWeights(size_t index, size_t zero_point_index) const;
  /// The bias of an operation whose inputs 0 to 2 are data, weights and a bias.
  Value Bias() const;
  /// Integers as int64: in the input's own shape, as a vector, and as a scalar.
  Value Indices(size_t index) const;
  Value IndexList(size_t index) const;
  Value Index(size_t index) const;
  /// The real value, of rank 0, of an input that holds one element for output 0.
  Result<Value> Filler(size_t index) const;

  /// The real 0 of a quantized input 0, which some compilers' Pad does not find by itself.
  Value QuantizedZero() const;

  /// The layout in which the first `count` inputs, which broadcast, are cheapest to read.
  Layout CommonLayout(size_t count) const;

  /// `real`, made by moving the elements of input `index`, as another node may read it. It passes
  /// through that input's quantization, so that each node is a group of its own.
  Value Moved(Value real, size_t index = 0) const;
  /// What NNAPI makes of `real`, which has `rank`: where no axis is left, usually shape [1].
  Value Shrunk(Value real, size_t rank) const;

  // Outputs. These succeed, so that a writer can end with them.
  Status SetStored(Value stored, size_t index = 0, Layout layout = Layout::kDeclared) const;
  Status Set(Value real, size_t index = 0, Layout layout = Layout::kDeclared) const;
  Status Set(Value real, Layout layout, Activation activation = Activation::kNone) const;

 private:
  Draft& draft() const { return scope_.draft(); }
  Value IndicesAs(size_t index, const Shape& shape) const;

  Scope& scope_;
  const Operation& operation_;
  const bool sized_;
};

/// The layout in which ONNX reads an image that the graph declares as NCHW, or as NHWC.
inline Layout ImageLayout(bool nchw) { return nchw ? Layout::kDeclared : Layout::kChannelsFirst; }
/// Where `axis` of an operand lies in `layout`.
int64_t AxisIn(Layout layout, int64_t axis);
Value Activated(Draft& draft, Value x, Activation activation);

using WriteFunction = Status (*)(const OpWriter& op, Draft& draft);

struct Writer {
  OpType type{};
  WriteFunction write = nullptr;
};

#define NND_WRITER_FAMILY(name) std::span<const Writer> name##Writers();
#include "driver_sdk/onnx/operations/families.inc"
#undef NND_WRITER_FAMILY

}  // namespace nnd::onnx_writer
