// What the passes work on: the part of a subgraph whose shapes are all known.
#pragma once

#include <bitset>
#include <cstdint>
#include <deque>
#include <optional>
#include <variant>
#include <vector>

#include "core/memory/buffer.h"
#include "core/ops/lanes.h"
#include "core/ops/matrix_product.h"
#include "core/ops/op_table.h"
#include "core/ops/pooling.h"
#include "core/ops/resize.h"
#include "cpu_backend/tuned/ir/chain.h"
#include "cpu_backend/tuned/ir/convolution.h"
#include "cpu_backend/tuned/ir/rearrangement.h"
#include "cpu_backend/tuned/runtime/program.h"

namespace nnd::tuned {

using TensorId = uint32_t;

/// The output's element at index (i, j...) is the input's element `i * strides[0] + j * strides[1]
/// + ...`, and each is used once. With the output's own strides, it is a reshape.
struct Transposition {
  AxisStrides strides{};
};

/// Surrounds input 0 with the one element of input 1, a constant of the same type.
struct Padding {
  std::array<int64_t, kMaxRank> before{};
};

/// Joins the inputs, which are quantized like the output.
struct Concatenation {
  size_t axis = 0;
};

/// Combines input 0, taken to have `shape`, over some axes. They are adjacent after Flatten.
struct Reduction {
  Combiner combiner{};
  bool mean = false;
  Shape shape;
  std::bitset<kMaxRank> axes;

  /// Nothing, if a kept axis lies between reduced ones.
  std::optional<Lanes> lanes() const;
};

/// Of NHWC images. A sum is an average.
struct Pooling : PoolingParams {
  Combiner combiner{};
};

enum class Sampling : uint8_t {
  kNearest,
  kLinear,       ///< At positions computed in float32, as NNAPI has them.
  kExactLinear,  ///< One that falls on a pixel gives its neighbours no weight at all.
};

/// Of NHWC images of one encoding.
struct Resizing : ResizeParams {
  Sampling sampling = Sampling::kLinear;
};

/// An LSTM or a GRU along sequences, in float32. Input 0 has a row of CellUpdate::sums for each
/// step of each sequence; input 1 is the hidden state and, for an LSTM, input 2 the cell state. The
/// outputs are the hidden state after each step, and the last states.
struct Recurrence {
  int64_t gates = 0;
  int64_t units = 0;
  int64_t steps = 0;
  int64_t batches = 0;
  bool time_major = true;
  bool reversed = false;
  float cell_clip = kUnbounded.max;
  Bytes weights;  ///< [gate][unit][unit of the previous state]
  Bytes bias;     ///< CellUpdate::bias.
};

/// Two float32 products with a chain between them, which is never held whole. The inputs are both
/// sides of the first product, the right side of the second, then those of the chain but its input
/// 0. That is the first product, and its one result is the left side of the second.
struct Attention {
  MatMulParams scores;
  Chain weights;
  MatMulParams mixture;
};

/// An operation that is left to its reference kernel: it is empty, or only that can check it.
struct Interpreted {};

/// The two subgraphs of IF or WHILE, in the operation's order.
struct ControlFlow {
  std::array<std::shared_ptr<const Program>, 2> programs;
};

/// An operation of the graph or, with a `detail`, a form of the compiler's own. After Flatten,
/// forms do not depend on the shapes of their tensors, only on the numbers of elements.
struct Node : Operation {
  /// The operation that it stands for, or the main one of several.
  uint32_t origin = 0;
  std::variant<std::monostate, Interpreted, Convolution, ConvolutionBlock, Transposition, Padding,
               Concatenation, Reduction, Pooling, Resizing, Rearrangement, Chain, Recurrence,
               Attention, ControlFlow>
      detail;

  /// Whether it still means what `type` says, with that operation's inputs.
  bool plain() const { return detail.index() == 0; }
  bool is(OpType other) const { return plain() && type == other; }
  template <typename Detail>
  Detail* as() {
    return std::get_if<Detail>(&detail);
  }
  template <typename Detail>
  const Detail* as() const {
    return std::get_if<Detail>(&detail);
  }
};

struct Network {
  /// Adding one keeps references to the others valid.
  std::deque<Operand> tensors;
  std::vector<Node> nodes;  ///< Each comes after those that write its inputs.
  std::vector<TensorId> inputs;
  /// Any tensors at all: passes may make one an input, a constant, or the same as another.
  std::vector<TensorId> outputs;

  const Operand& operator[](TensorId id) const { return tensors[id]; }
  const Shape& shape(TensorId id) const { return tensors[id].shape; }
  int64_t elements(TensorId id) const { return shape(id).elements(); }
  uint64_t size_bytes(TensorId id) const { return SizeBytes(tensors[id].type, shape(id)); }
  bool constant(TensorId id) const { return tensors[id].lifetime == Lifetime::kConstant; }
  bool omitted(TensorId id) const { return tensors[id].lifetime == Lifetime::kOmitted; }

  TensorId Add(Operand tensor);
  /// A temporary with the type and quantization of `model`.
  TensorId AddLike(TensorId model, const Shape& shape);
  TensorId AddConstant(OperandType type, const Shape& shape, Bytes value);
  /// Whether equal bytes mean equal values in both.
  bool SameEncoding(TensorId a, TensorId b) const;
  /// The value of a float32 constant of one element.
  std::optional<float> FloatValue(TensorId id) const;

  /// Drops the nodes that no output depends on, and those whose `outputs` were cleared.
  void RemoveUnusedNodes();
};

/// Whether any tensor of `node` is float64, which has no fast arithmetic.
bool HasFloat64(const Network& network, const Node& node);

/// A plain node as the Parse functions of core/ops take it. Only constants have values.
class NodeOperation {
 public:
  NodeOperation(const Network& network, const Node& node);
  NodeOperation(const NodeOperation&) = delete;
  NodeOperation& operator=(const NodeOperation&) = delete;

  const OpContext& operator*() const { return context_; }
  const OpContext* operator->() const { return &context_; }

 private:
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  OpContext context_;
};

/// A constant that the compiler computes. It is charged to `account` while any copy of it lasts.
struct NewConstant {
  static Result<NewConstant> Allocate(uint64_t size_bytes,
                                      const std::shared_ptr<MemoryAccount>& account);
  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(const_cast<std::byte*>(bytes.data()));
  }

  Bytes bytes;  ///< Zeroed, and aligned to kTensorAlignment.
};

/// uint8 or int8 with one scale: the quantized types that have fast kernels.
inline bool IsQuant8(const Operand& tensor) { return kQuant8Tensors.contains(tensor.type); }
inline bool IsFloat32(const Operand& tensor) { return tensor.type == OperandType::kTensorFloat32; }

/// The stored values that a clamp of real values lets through to a quantized tensor.
Range<int32_t> StoredClamp(Range<float> clamp, OperandType type, const Quantization& quantization);

/// What vector kernels flip in the bytes of a quantized tensor, and its zero point after that.
inline uint8_t SignFlip(const Operand& tensor) {
  return tensor.type == OperandType::kTensorQuant8Asymm ? 0 : 0x80;
}
inline float UnsignedZeroPoint(const Operand& tensor) {
  return static_cast<float>(tensor.quantization.zero_point + SignFlip(tensor));
}
/// Whether the window kernels can combine `count` elements of `input` into one of `output`.
bool CanCombine(const Operand& input, const Operand& output, Combiner combiner, int64_t count);
/// The parameters of Function::kAddBytes, unless the scales are too far apart for it to be exact.
std::optional<SpanParams> ByteSum(const Operand& a, const Operand& b, const Operand& sum,
                                  Range<float> clamp);
/// Sets the clamp of a kernel that writes `output`, and its flip if that is quantized.
void SetOutputRange(SpanParams& params, const Operand& output, Range<float> clamp = kUnbounded);

}  // namespace nnd::tuned
