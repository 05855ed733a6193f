// Reads an operation's parameters by name, so that a driver need not know its operand lists.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "nnd/graph.h"
#include "nnd/op_params.h"  // IWYU pragma: export
#include "nnd/op_type.h"

namespace nnd {

/// How the inputs of an operation that stands for an ONNX node of a custom domain divide.
struct OnnxNodeParams {
  size_t input_count = 0;  ///< The node's own inputs, which come first.
  /// The input that holds each attribute.
  std::map<std::string, size_t, std::less<>> attributes;
};

/// An operation whose shapes and constant parameters have been checked against its rules. It
/// borrows the subgraph and the operation. Immutable, and cheap to copy.
///
/// A method that reads parameters fails with kBadData if the operation has none of that kind, and
/// with kIncomplete if one is not a constant. Any error's message can serve as Support::reason.
class OperationView {
 public:
  /// Fails with kIncomplete if the shape of an input, or a value that decides that of an output, is
  /// not known yet, and fails too if they break the rules or contradict the outputs' shapes. An
  /// extension's operation has no rules. Requires: the graph is one that the SDK gave the driver.
  static Result<OperationView> Of(const Subgraph& subgraph, const Operation& operation);

  const Operation& operation() const;
  OpType type() const { return operation().type; }
  size_t input_count() const { return operation().inputs.size(); }
  /// Whether there is an input at `index` that is not omitted.
  bool has_input(size_t index) const;
  /// Require: the operation has an operand at `index`.
  const Operand& input(size_t index) const;
  const Operand& output(size_t index) const;
  /// What the rules give, where the graph says less.
  const Shape& output_shape(size_t index) const;

  /// CONV_2D, DEPTHWISE_CONV_2D, GROUPED_CONV_2D and TRANSPOSE_CONV_2D, whose inputs 0 to 2 are the
  /// image, the filter and the bias.
  Result<ConvolutionParams> Convolution() const;
  /// AVERAGE_POOL_2D, L2_POOL_2D and MAX_POOL_2D.
  Result<PoolingParams> Pooling() const;
  /// FULLY_CONNECTED and HYBRID_FULLY_CONNECTED.
  Result<FullyConnectedParams> FullyConnected() const;
  /// BATCH_MATMUL, MAT_MUL and MAT_MUL_INTEGER.
  Result<MatMulParams> MatMul() const;
  /// ADD, SUB, MUL and DIV.
  Result<Activation> FusedActivation() const;
  /// SOFTMAX and LOG_SOFTMAX.
  Result<SoftmaxParams> Softmax() const;
  /// INSTANCE_NORMALIZATION, LAYER_NORM and RMS_NORM.
  Result<StandardizeParams> Standardize() const;
  /// LOCAL_RESPONSE_NORMALIZATION.
  Result<LocalResponseParams> LocalResponse() const;
  /// RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR.
  Result<ResizeParams> Resize() const;
  /// PAD, PAD_V2, MIRROR_PAD and PAD_MODE.
  Result<Margins> Pad() const;
  /// SLICE, STRIDED_SLICE, SLICE_AXES and REVERSE: a range for each axis of input 0.
  Result<std::vector<AxisRange>> Slice() const;
  /// MEAN and REDUCE_*: ascending, from 0, and each once.
  Result<std::vector<size_t>> ReducedAxes() const;
  /// TRANSPOSE: for each axis of the output, that of the input.
  Result<std::vector<size_t>> Permutation() const;
  /// CONCATENATION, of all its inputs but the last: the axis, from 0.
  Result<size_t> ConcatenationAxis() const;
  /// An operation of an extension whose name starts with "onnx.".
  Result<OnnxNodeParams> OnnxNode() const;

  /// For other parameters: the constant input at `index`, which is a scalar or a tensor of one
  /// element. Integers are of int32, uint32, int64 or bool, and floats of float32 or float16.
  Result<int64_t> Int(size_t index) const;
  Result<float> Float(size_t index) const;
  /// All of a tensor of int32 or int64, with at most 65,536 elements.
  Result<std::vector<int64_t>> Ints(size_t index) const;

 private:
  struct Checked;
  explicit OperationView(std::shared_ptr<const Checked> checked) : checked_(std::move(checked)) {}

  std::shared_ptr<const Checked> checked_;
};

}  // namespace nnd
