// What the passes work on: the part of an outline whose shapes are all known. Its sizes may be
// open, so a pass reads shapes through Network::dims, and parameters through Network::Apply.
// Kernels are made from copies of nodes in which every size is bound.
#pragma once

#include <bitset>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "core/memory/buffer.h"
#include "core/ops/matrix_product.h"
#include "core/ops/op_table.h"
#include "core/ops/pooling.h"
#include "core/ops/resize.h"
#include "cpu_backend/shapes/formulas.h"
#include "cpu_backend/tuned/ir/box.h"
#include "cpu_backend/tuned/ir/chain.h"
#include "cpu_backend/tuned/ir/convolution.h"
#include "cpu_backend/tuned/ir/rearrangement.h"
#include "cpu_backend/tuned/runtime/program.h"

namespace nnd::tuned {

using TensorId = uint32_t;

/// The output's element at index (i, j...) is the input's element `i * strides[0] + j * strides[1]
/// + ...`, and each is used once. With the output's own strides, it is a reshape.
struct Transposition {
  AxisSizes strides{};
};

/// The output's element at index (i, j...) is the input's at (first[0] + i * steps[0], ...).
struct Slicing {
  AxisSizes first{};
  AxisSizes steps{};
};

/// Surrounds input 0 with the one element of input 1, a constant of the same type.
struct Padding {
  AxisSizes before{};
};

/// Joins the inputs, which are quantized like the output.
struct Concatenation {
  size_t axis = 0;
};

/// As Lanes.
struct OpenLanes {
  Size outer = 1;
  Size size = 1;
  Size inner = 1;
};

/// Combines input 0, taken to have `dims`, over some axes. They are adjacent after Flatten.
struct Reduction {
  Combiner combiner{};
  bool mean = false;
  Dims dims;
  std::bitset<kMaxRank> axes;

  /// Nothing, if a kept axis lies between reduced ones.
  std::optional<OpenLanes> lanes() const;
};

/// Of NHWC images. A sum is an average.
struct Pooling : PoolingParams {
  Combiner combiner{};
  std::vector<Size> open_sizes;  ///< See GeometryOf.
};

enum class Sampling : uint8_t {
  kNearest,
  kLinear,       ///< At positions computed in float32, as NNAPI has them.
  kExactLinear,  ///< One that falls on a pixel gives its neighbours no weight at all.
};

/// Of NHWC images of one encoding.
struct Resizing : ResizeParams {
  Sampling sampling = Sampling::kLinear;
  std::vector<Size> open_sizes;  ///< See GeometryOf.
};

/// An LSTM or a GRU along sequences, in float32. Input 0 has a row of CellUpdate::sums for each
/// step of each sequence; input 1 is the hidden state and, for an LSTM, input 2 the cell state. The
/// outputs are the hidden state after each step, and the last states.
struct Recurrence {
  int64_t gates = 0;
  int64_t units = 0;
  Size steps = 0;
  Size batches = 0;
  bool time_major = true;
  bool reversed = false;
  float cell_clip = kUnbounded.max;
  Bytes weights;  ///< [gate][unit][unit of the previous state]
  Bytes bias;     ///< CellUpdate::bias.
};

/// Two products with a chain between them, which is never held whole. The inputs are both
/// sides of the first product, the right side of the second, then those of the chain but its input
/// 0. That is the first product, and its one result is the left side of the second.
struct Attention {
  MatMulParams scores;
  Chain weights;
  MatMulParams mixture;
  /// The encodings of what the chain reads and writes: all are float32, or all 8-bit.
  Operand scores_encoding;
  Operand weights_encoding;
  std::vector<Size> open_sizes;  ///< Of AttentionFields, as AssignSizes returns them.
};

/// The rows, depth and columns, then the dimensions of all three kinds of batches.
std::vector<int64_t*> ProductFields(MatMulParams& product);
/// Those of both products.
std::vector<int64_t*> AttentionFields(Attention& attention);

/// An operation that is left to its reference kernel: it is empty, or only that can check it.
struct Interpreted {};

class Schedule;

/// The two subgraphs of IF or WHILE, in the operation's order.
struct ControlFlow {
  std::array<std::shared_ptr<const Schedule>, 2> schedules;
  /// Once it is bound.
  std::array<std::shared_ptr<const Program>, 2> programs;
};

template <typename... Forms>
using Boxes = std::variant<std::monostate, Box<Forms>...>;

/// An operation of the graph or, with a `detail`, a form of the compiler's own. After Flatten,
/// forms do not depend on the shapes of their tensors, only on the numbers of elements.
struct Node : Operation {
  /// The operation of the outline that it stands for, or the main one of several.
  uint32_t origin = 0;
  Boxes<Interpreted, Convolution, ConvolutionBlock, Transposition, Slicing, Padding, Concatenation,
        Reduction, Pooling, Resizing, Rearrangement, Chain, Recurrence, Attention, ControlFlow>
      detail;

  /// Whether it still means what `type` says, with that operation's inputs.
  bool plain() const { return detail.index() == 0; }
  bool is(OpType other) const { return plain() && type == other; }
  template <typename Detail>
  Detail* as() {
    auto* const box = std::get_if<Box<Detail>>(&detail);
    return box != nullptr ? &**box : nullptr;
  }
  template <typename Detail>
  const Detail* as() const {
    auto* const box = std::get_if<Box<Detail>>(&detail);
    return box != nullptr ? &**box : nullptr;
  }
};

/// Replaces each size of the node's form by what `replace` gives for it. Requires: it is flat.
void ReplaceSizes(Node& node, const std::function<Size(Size)>& replace);

struct Network {
  /// Adding one keeps references to the others valid.
  std::deque<OpenOperand> tensors;
  std::vector<Node> nodes;  ///< Each comes after those that write its inputs.
  std::vector<TensorId> inputs;
  /// Any tensors at all: passes may make one an input, a constant, or the same as another.
  std::vector<TensorId> outputs;
  /// Where its sizes come from. Null if none is open.
  Formulas* formulas = nullptr;

  const OpenOperand& operator[](TensorId id) const { return tensors[id]; }
  Dims dims(TensorId id) const { return tensors[id].dims(); }
  size_t rank(TensorId id) const { return tensors[id].shape.rank(); }
  Size elements(TensorId id) const {
    return tensors[id].open_dims.empty() ? tensors[id].shape.elements() : dims(id).elements();
  }
  Size size_bytes(TensorId id) const { return elements(id) * ElementBytes(tensors[id].type); }
  bool constant(TensorId id) const { return tensors[id].constant(); }
  bool omitted(TensorId id) const { return tensors[id].lifetime == Lifetime::kOmitted; }
  /// Whether any tensor of `node` is open.
  bool open(const Node& node) const;

  /// Applies `rule` to a plain node. Unlike NodeOperation, it sees the values that are open.
  Result<Findings<Size>> Apply(Rule rule, const Node& node) const;

  /// Its shape must be fixed.
  TensorId Add(Operand tensor);
  /// A temporary with the type and quantization of `model`.
  TensorId AddLike(TensorId model, const Dims& dims);
  TensorId AddConstant(OperandType type, const Shape& shape, Bytes value);
  /// Whether equal bytes mean equal values in both.
  bool SameEncoding(TensorId a, TensorId b) const;
  /// The value of a float32 constant of one element.
  std::optional<float> FloatValue(TensorId id) const;

  /// Drops the nodes that no output depends on, and those whose `outputs` were cleared.
  void RemoveUnusedNodes();
};

/// Whether any tensor or size of `node`, which is flat, is open. It stays as it is.
bool IsOpen(const Network& network, Node& node);

/// Whether any tensor of `node` is float64, which has no fast arithmetic.
bool HasFloat64(const Network& network, const Node& node);

/// A plain node as the Parse functions of core/ops take it. Only constants have values. Its shapes
/// are those of the sample, so a pass may use only what does not depend on them.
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
bool CanCombine(const Operand& input, const Operand& output, Combiner combiner, Size count);
/// The parameters of Function::kAddBytes, unless the scales are too far apart for it to be exact.
std::optional<SpanParams> ByteSum(const Operand& a, const Operand& b, const Operand& sum,
                                  Range<float> clamp);
/// Sets the clamp of a kernel that writes `output`, and its flip if that is quantized.
void SetOutputRange(SpanParams& params, const Operand& output, Range<float> clamp = kUnbounded);

}  // namespace nnd::tuned
