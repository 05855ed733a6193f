#include "lowering.h"

#include <nnd/operation_view.h>

#include <algorithm>
#include <array>
#include <map>

namespace nnd::opencl {
namespace {

// With these bounds, no index or window position in a kernel overflows an int.
constexpr int64_t kMaxTensorElements = int64_t{1} << 29;
constexpr int64_t kMaxWindowFigure = int64_t{1} << 12;

using Launches = Result<std::vector<Launch>>;
using Axes = std::array<int64_t, 4>;

// The values are those of the switches in kernels.cl.
enum UnaryFunction : int { kIdentity, kLogistic, kTanh, kHardSwish };
enum BinaryFunction : int { kAdd, kSub, kMul, kDiv, kMaximum, kMinimum, kPrelu };

Status Refuse(std::string reason) { return {Code::kUnsupported, std::move(reason)}; }

/// Reads the first `input_count` inputs, with a work-item for each element of the output.
Launch Start(const OperationView& op, const char* kernel, size_t input_count,
             std::vector<Scalar> scalars) {
  std::vector<uint32_t> buffers = op.operation().inputs;
  buffers.resize(input_count);
  buffers.push_back(op.operation().outputs[0]);
  return {kernel, std::move(buffers), op.output(0).shape.elements(), std::move(scalars)};
}

void Append(std::vector<Scalar>& scalars, std::span<const int64_t> values) {
  scalars.insert(scalars.end(), values.begin(), values.end());
}

/// Shapes are aligned at their last axis. Require: rank 4 at most.
Axes Dims(const Shape& shape) {
  Axes dims{1, 1, 1, 1};
  std::ranges::copy(shape, dims.end() - shape.rank());
  return dims;
}

Axes Strides(const Axes& dims) {
  return {dims[1] * dims[2] * dims[3], dims[2] * dims[3], dims[3], 1};
}

Status RequireRankFour(const OperationView& op) {
  return op.output(0).shape.rank() <= 4 ? Status() : Refuse("its rank is above 4");
}

Result<std::vector<Scalar>> WindowScalars(const ImageDims& in, const ImageDims& out,
                                          const Window& window, Activation activation) {
  std::vector<Scalar> scalars{in.height, in.width,     in.channels, out.height,
                              out.width, out.channels, in.nchw};
  for (const WindowAxis& axis : {window.y, window.x}) {
    const Axes figures{axis.size, axis.stride, axis.dilation, axis.pad_before};
    if (std::max(std::ranges::max(figures), axis.pad_after) > kMaxWindowFigure) {
      return Refuse("its window is too large");
    }
    Append(scalars, figures);
  }
  const Range<float> range = FloatRange(activation);
  scalars.insert(scalars.end(), {range.min, range.max});
  return scalars;
}

Launches LowerConvolution(const OperationView& op) {
  NND_ASSIGN(const ConvolutionParams conv, op.Convolution());
  NND_ASSIGN(auto scalars, WindowScalars(conv.input, conv.output, conv.window, conv.activation));
  if (op.type() == OpType::kDepthwiseConv2d) return std::vector{Start(op, "depthwise", 3, scalars)};
  scalars.emplace_back(conv.groups);
  return std::vector{Start(op, "convolve", 3, scalars)};
}

/// A 1x1 convolution of 1x1 images.
Launches LowerFullyConnected(const OperationView& op) {
  NND_ASSIGN(const FullyConnectedParams dense, op.FullyConnected());
  NND_ASSIGN(auto scalars, WindowScalars({dense.rows, 1, 1, dense.depth},
                                         {dense.rows, 1, 1, dense.units}, {}, dense.activation));
  scalars.emplace_back(1);
  return std::vector{Start(op, "convolve", 3, scalars)};
}

Launches LowerPooling(const OperationView& op) {
  NND_ASSIGN(const PoolingParams pool, op.Pooling());
  NND_ASSIGN(auto scalars, WindowScalars(pool.input, pool.output, pool.window, pool.activation));
  scalars.emplace_back(op.type() == OpType::kAveragePool2d);
  return std::vector{Start(op, "pool", 1, scalars)};
}

Launches LowerMean(const OperationView& op) {
  const Shape& shape = op.input(0).shape;
  NND_ASSIGN(const std::vector<size_t> axes, op.ReducedAxes());
  const int64_t size = shape.elements() / op.output(0).shape.elements();
  if (axes.empty() || shape.elements(axes.front(), axes.back() + 1) != size) {
    return Refuse("its axes are not adjacent");
  }
  return std::vector{Start(op, "mean", 1, {size, shape.elements(axes.back() + 1, shape.rank())})};
}

Launches LowerSoftmax(const OperationView& op) {
  NND_ASSIGN(const SoftmaxParams softmax, op.Softmax());
  Launch launch = Start(op, "softmax", 1, {softmax.lanes.size, softmax.lanes.inner, softmax.beta});
  launch.work_items = softmax.lanes.count();
  return std::vector{launch};
}

template <UnaryFunction kFunction, Activation kActivation = Activation::kNone>
Launches LowerUnary(const OperationView& op) {
  const Range<float> range = FloatRange(kActivation);
  return std::vector{Start(op, "unary", 1, {int{kFunction}, range.min, range.max})};
}

Launches LowerBinaryAs(const OperationView& op, BinaryFunction function) {
  NND_TRY(RequireRankFour(op));
  Activation activation = Activation::kNone;
  if (op.input_count() > 2) {
    NND_ASSIGN(activation, op.FusedActivation());
  }
  const Axes out = Dims(op.output(0).shape);
  std::vector<Scalar> scalars{out[1], out[2], out[3]};
  for (size_t input = 0; input < 2; ++input) {
    const Axes dims = Dims(op.input(input).shape);
    const Axes strides = Strides(dims);
    for (size_t axis = 0; axis < 4; ++axis)
      scalars.emplace_back(dims[axis] == 1 ? 0 : strides[axis]);
  }
  const Range<float> range = FloatRange(activation);
  scalars.insert(scalars.end(), {int{function}, range.min, range.max});
  return std::vector{Start(op, "binary", 2, scalars)};
}

template <BinaryFunction kFunction>
Launches LowerBinary(const OperationView& op) {
  return LowerBinaryAs(op, kFunction);
}

/// Copies all of an input, read as `box` with strides `from`, to the output from `first` on.
Launch Move(const OperationView& op, size_t input, const Axes& box, const Axes& from,
            int64_t first) {
  std::vector<Scalar> scalars{box[1], box[2], box[3]};
  Append(scalars, from);
  Append(scalars, Strides(Dims(op.output(0).shape)));
  scalars.emplace_back(first);
  return {"move",
          {op.operation().inputs[input], op.operation().outputs[0]},
          op.input(input).shape.elements(),
          scalars};
}

Launch Place(const OperationView& op, size_t input, int64_t first) {
  const Axes box = Dims(op.input(input).shape);
  return Move(op, input, box, Strides(box), first);
}

Launches LowerConcatenation(const OperationView& op) {
  NND_TRY(RequireRankFour(op));
  const size_t count = op.input_count() - 1;
  const Shape& shape = op.output(0).shape;
  NND_ASSIGN(const size_t axis, op.ConcatenationAxis());
  std::vector<Launch> launches;
  int64_t first = 0;
  for (size_t input = 0; input < count; ++input) {
    launches.push_back(Place(op, input, first));
    first += op.input(input).shape.elements(axis, shape.rank());
  }
  return launches;
}

Launches LowerPad(const OperationView& op) {
  NND_TRY(RequireRankFour(op));
  NND_ASSIGN(const Margins margins, op.Pad());
  const Shape& shape = op.output(0).shape;
  int64_t first = 0;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    first += margins.before[axis] * shape.elements(axis + 1, shape.rank());
  }
  return std::vector{Start(op, "zero", 0, {}), Place(op, 0, first)};
}

Launches LowerTranspose(const OperationView& op) {
  NND_TRY(RequireRankFour(op));
  NND_ASSIGN(const std::vector<size_t> order, op.Permutation());
  const Shape& shape = op.input(0).shape;
  Axes from{};
  for (size_t i = 0; i < order.size(); ++i) {
    from[4 - order.size() + i] = shape.elements(order[i] + 1, shape.rank());
  }
  return std::vector{Move(op, 0, Dims(op.output(0).shape), from, 0)};
}

const std::map<OpType, Launches (*)(const OperationView&)>& Lowerings() {
  static const std::map<OpType, Launches (*)(const OperationView&)> table{
      {OpType::kConv2d, LowerConvolution},
      {OpType::kDepthwiseConv2d, LowerConvolution},
      {OpType::kGroupedConv2d, LowerConvolution},
      {OpType::kFullyConnected, LowerFullyConnected},
      {OpType::kAveragePool2d, LowerPooling},
      {OpType::kMaxPool2d, LowerPooling},
      {OpType::kMean, LowerMean},
      {OpType::kSoftmax, LowerSoftmax},
      {OpType::kRelu, LowerUnary<kIdentity, Activation::kRelu>},
      {OpType::kRelu1, LowerUnary<kIdentity, Activation::kRelu1>},
      {OpType::kRelu6, LowerUnary<kIdentity, Activation::kRelu6>},
      {OpType::kLogistic, LowerUnary<kLogistic>},
      {OpType::kTanh, LowerUnary<kTanh>},
      {OpType::kHardSwish, LowerUnary<kHardSwish>},
      {OpType::kReshape, LowerUnary<kIdentity>},
      {OpType::kSqueeze, LowerUnary<kIdentity>},
      {OpType::kExpandDims, LowerUnary<kIdentity>},
      {OpType::kAdd, LowerBinary<kAdd>},
      {OpType::kSub, LowerBinary<kSub>},
      {OpType::kMul, LowerBinary<kMul>},
      {OpType::kDiv, LowerBinary<kDiv>},
      {OpType::kMaximum, LowerBinary<kMaximum>},
      {OpType::kMinimum, LowerBinary<kMinimum>},
      {OpType::kPrelu, LowerBinary<kPrelu>},
      {OpType::kConcatenation, LowerConcatenation},
      {OpType::kPad, LowerPad},
      {OpType::kTranspose, LowerTranspose},
  };
  return table;
}

}  // namespace

Status CheckTensor(const Operand& operand, uint64_t max_bytes) {
  if (operand.lifetime == Lifetime::kOmitted) return Refuse("a tensor is omitted");
  if (operand.type != OperandType::kTensorFloat32) {
    return Refuse("it takes TENSOR_FLOAT32, not " + Name(operand.type));
  }
  if (!operand.shape.known() || operand.shape.elements() == 0 ||
      operand.shape.elements() > kMaxTensorElements) {
    return Refuse("shape " + ToString(operand.shape) + " is unknown, empty or too large");
  }
  if (const uint64_t bytes = SizeBytes(operand.type, operand.shape); bytes > max_bytes) {
    return Refuse("a tensor has " + std::to_string(bytes) +
                  " bytes, but the device allocates at most " + std::to_string(max_bytes));
  }
  return {};
}

Result<std::vector<Launch>> Lower(const Subgraph& subgraph, const Operation& operation,
                                  uint64_t max_tensor_bytes) {
  const auto lowering = Lowerings().find(operation.type);
  if (lowering == Lowerings().end()) return Refuse("it has no kernel for this operation");
  NND_TRY(CheckTensor(subgraph.operands[operation.outputs[0]], max_tensor_bytes));
  // The kernels trust their sizes. A view exists only if the shapes are those that the rules give.
  NND_ASSIGN(const OperationView op, OperationView::Of(subgraph, operation));
  NND_ASSIGN(std::vector<Launch> launches, lowering->second(op));
  for (const Launch& launch : launches) {
    for (const uint32_t index : launch.buffers) {
      NND_TRY(CheckTensor(subgraph.operands[index], max_tensor_bytes));
    }
  }
  return launches;
}

}  // namespace nnd::opencl
