#include "daemon/placement/speed.h"

#include <algorithm>

#include "core/ops/convolution.h"
#include "core/ops/op_table.h"

namespace nnd::daemon {
namespace {

WorkKind KindOf(OpType type, bool quantized) {
  using enum OpType;
  switch (type) {
    case kConv2d:
    case kGroupedConv2d:
    case kTransposeConv2d:
    case kConvNd:
    case kTransposeConvNd:
    case kFullyConnected:
    case kHybridFullyConnected:
    case kBlockFullyConnected:
    case kAttention:
    case kBatchMatmul:
    case kMatMul:
    case kLstm:
    case kUnidirectionalSequenceLstm:
    case kBidirectionalSequenceLstm:
    case kQuantizedLstm:
    case kQuantized16bitLstm:
    case kIntegerSequenceLstm:
    case kSequenceLstm:
    case kSequenceGru:
    case kSequenceRnn:
    case kRnn:
    case kUnidirectionalSequenceRnn:
    case kBidirectionalSequenceRnn:
    case kSvdf:
    case kMatMulInteger: return quantized ? WorkKind::kDenseQuantized : WorkKind::kDenseFloat;
    case kDepthwiseConv2d:
    case kAveragePool2d:
    case kMaxPool2d:
    case kL2Pool2d:
    case kPoolNd: return quantized ? WorkKind::kDepthwiseQuantized : WorkKind::kDepthwiseFloat;
    default: return quantized ? WorkKind::kStreamQuantized : WorkKind::kStreamFloat;
  }
}

double EstimateElements(const Shape& shape) {
  double elements = 1;
  for (const int64_t dim : shape) elements *= dim == kUnknownDim ? 1 : static_cast<double>(dim);
  return elements;
}

}  // namespace

Work EstimateWork(const Subgraph& subgraph, const Operation& operation) {
  // Devices do these by renaming the tensor.
  for (const OpType type : {OpType::kReshape, OpType::kSqueeze, OpType::kExpandDims}) {
    if (operation.type == type) return {};
  }
  DeclaredOperation declared(subgraph.operands, operation);
  const OpContext op = declared.context();
  const bool quantized = !op.inputs().empty() && kQuant8Tensors.contains(op.input(0).type());
  Work work{KindOf(operation.type, quantized), 1};
  if (const OpSpec* spec = FindOp(operation.type); spec != nullptr && InferShapes(*spec, op).ok()) {
    work.units = OperationCost(op);
    return work;
  }
  for (const Tensor& input : op.inputs()) {
    work.units = std::max(work.units, EstimateElements(input.shape));
  }
  return work;
}

bool HasChannelsFirst(const Subgraph& subgraph) {
  return std::ranges::any_of(subgraph.operations, [&](const Operation& operation) {
    if (operation.type != OpType::kConv2d && operation.type != OpType::kDepthwiseConv2d)
      return false;
    DeclaredOperation declared(subgraph.operands, operation);
    const OpContext op = declared.context();
    if (!InferShapes(*FindOp(operation.type), op).ok()) return false;
    const Result<ConvolutionParams> params = ParseConvolution(op);
    return params.ok() && params->input.nchw;
  });
}

double EstimateBytes(const Operand& operand) {
  return EstimateElements(operand.shape) * static_cast<double>(ElementBytes(operand.type));
}

}  // namespace nnd::daemon
