#include "sample_drivers/opencl/lowering.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/ops/convolution.h"
#include "core/ops/matrix_product.h"
#include "core/ops/op_table.h"
#include "core/ops/pooling.h"
#include "core/ops/softmax.h"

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

/// An operation whose shapes have been checked.
struct Node : OpContext {
  Node(const OpContext& context, const Operation& source) : OpContext(context), operation(source) {}

  /// Reads the first `input_count` inputs, with a work-item for each element of the output.
  Launch Start(const char* kernel, size_t input_count, std::vector<Scalar> scalars) const {
    std::vector<uint32_t> buffers(operation.inputs.begin(), operation.inputs.begin() + input_count);
    buffers.push_back(operation.outputs[0]);
    return {kernel, std::move(buffers), output(0).elements(), std::move(scalars)};
  }

  const Operation& operation;
};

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

Status RequireRankFour(const Node& node) {
  return node.output(0).rank() <= 4 ? Status() : Unsupported("its rank is above 4");
}

Result<std::vector<Scalar>> WindowScalars(const ImageDims& in, const ImageDims& out,
                                          const Window& window, Activation activation) {
  std::vector<Scalar> scalars{in.height, in.width,     in.channels, out.height,
                              out.width, out.channels, in.nchw};
  for (const WindowAxis& axis : {window.y, window.x}) {
    const Axes figures{axis.size, axis.stride, axis.dilation, axis.pad_before};
    if (std::max(std::ranges::max(figures), axis.pad_after) > kMaxWindowFigure) {
      return Unsupported("its window is too large");
    }
    Append(scalars, figures);
  }
  const Range<float> range = FloatRange(activation);
  scalars.insert(scalars.end(), {range.min, range.max});
  return scalars;
}

Launches LowerConvolution(const Node& node) {
  NND_ASSIGN(const ConvolutionParams conv, ParseConvolution(node));
  NND_ASSIGN(auto scalars, WindowScalars(conv.input, conv.output, conv.window, conv.activation));
  if (node.type() == OpType::kDepthwiseConv2d)
    return std::vector{node.Start("depthwise", 3, scalars)};
  scalars.emplace_back(conv.groups);
  return std::vector{node.Start("convolve", 3, scalars)};
}

/// A 1x1 convolution of 1x1 images.
Launches LowerFullyConnected(const Node& node) {
  NND_ASSIGN(const FullyConnectedParams dense, ParseFullyConnected(node));
  NND_ASSIGN(auto scalars, WindowScalars({dense.rows, 1, 1, dense.depth},
                                         {dense.rows, 1, 1, dense.units}, {}, dense.activation));
  scalars.emplace_back(1);
  return std::vector{node.Start("convolve", 3, scalars)};
}

Launches LowerPooling(const Node& node) {
  NND_ASSIGN(const PoolingParams pool, ParsePooling(node));
  NND_ASSIGN(auto scalars, WindowScalars(pool.input, pool.output, pool.window, pool.activation));
  scalars.emplace_back(node.type() == OpType::kAveragePool2d);
  return std::vector{node.Start("pool", 1, scalars)};
}

Launches LowerMean(const Node& node) {
  const Shape& shape = node.input(0).shape;
  NND_ASSIGN(const std::vector<int64_t> axes, node.Ints(1));
  size_t first = shape.rank();
  size_t last = 0;
  for (const int64_t given : axes) {
    NND_ASSIGN(const size_t axis, NormalizeAxis(given, shape.rank(), 1));
    first = std::min(first, axis);
    last = std::max(last, axis + 1);
  }
  const int64_t size = shape.elements() / node.output(0).elements();
  if (axes.empty() || shape.elements(first, last) != size) {
    return Unsupported("its axes are not adjacent");
  }
  return std::vector{node.Start("mean", 1, {size, shape.elements(last, shape.rank())})};
}

Launches LowerSoftmax(const Node& node) {
  NND_ASSIGN(const SoftmaxParams softmax, ParseSoftmax(node));
  Launch launch = node.Start("softmax", 1, {softmax.lanes.size, softmax.lanes.inner, softmax.beta});
  launch.work_items = softmax.lanes.count();
  return std::vector{launch};
}

template <UnaryFunction kFunction, Activation kActivation = Activation::kNone>
Launches LowerUnary(const Node& node) {
  const Range<float> range = FloatRange(kActivation);
  return std::vector{node.Start("unary", 1, {int{kFunction}, range.min, range.max})};
}

Launches LowerBinaryAs(const Node& node, BinaryFunction function) {
  NND_TRY(RequireRankFour(node));
  Activation activation = Activation::kNone;
  if (node.inputs().size() > 2) {
    NND_ASSIGN(activation, ParseActivation(node, 2));
  }
  const Axes out = Dims(node.output(0).shape);
  std::vector<Scalar> scalars{out[1], out[2], out[3]};
  for (const Tensor& input : node.inputs().first(2)) {
    const Axes dims = Dims(input.shape);
    const Axes strides = Strides(dims);
    for (size_t axis = 0; axis < 4; ++axis)
      scalars.emplace_back(dims[axis] == 1 ? 0 : strides[axis]);
  }
  const Range<float> range = FloatRange(activation);
  scalars.insert(scalars.end(), {int{function}, range.min, range.max});
  return std::vector{node.Start("binary", 2, scalars)};
}

template <BinaryFunction kFunction>
Launches LowerBinary(const Node& node) {
  return LowerBinaryAs(node, kFunction);
}

/// Copies all of an input, read as `box` with strides `from`, to the output from `first` on.
Launch Move(const Node& node, size_t input, const Axes& box, const Axes& from, int64_t first) {
  std::vector<Scalar> scalars{box[1], box[2], box[3]};
  Append(scalars, from);
  Append(scalars, Strides(Dims(node.output(0).shape)));
  scalars.emplace_back(first);
  return {"move",
          {node.operation.inputs[input], node.operation.outputs[0]},
          node.input(input).elements(),
          scalars};
}

Launch Place(const Node& node, size_t input, int64_t first) {
  const Axes box = Dims(node.input(input).shape);
  return Move(node, input, box, Strides(box), first);
}

Launches LowerConcatenation(const Node& node) {
  NND_TRY(RequireRankFour(node));
  const size_t count = node.inputs().size() - 1;
  const Shape& shape = node.output(0).shape;
  NND_ASSIGN(const size_t axis, node.Axis(count, shape.rank()));
  std::vector<Launch> launches;
  int64_t first = 0;
  for (size_t input = 0; input < count; ++input) {
    launches.push_back(Place(node, input, first));
    first += node.input(input).shape.elements(axis, shape.rank());
  }
  return launches;
}

Launches LowerPad(const Node& node) {
  NND_TRY(RequireRankFour(node));
  NND_ASSIGN(const std::vector<int64_t> pads, node.Ints(1));
  const Shape& shape = node.output(0).shape;
  int64_t first = 0;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    first += pads[2 * axis] * shape.elements(axis + 1, shape.rank());
  }
  return std::vector{node.Start("zero", 0, {}), Place(node, 0, first)};
}

Launches LowerTranspose(const Node& node) {
  NND_TRY(RequireRankFour(node));
  NND_ASSIGN(const std::vector<int64_t> order, node.Ints(1));
  const Shape& shape = node.input(0).shape;
  if (order.size() != shape.rank()) return Unsupported("its permutation is implicit");
  Axes from{};
  for (size_t i = 0; i < order.size(); ++i) {
    NND_ASSIGN(const size_t axis, NormalizeAxis(order[i], shape.rank(), 1));
    from[4 - order.size() + i] = shape.elements(axis + 1, shape.rank());
  }
  return std::vector{Move(node, 0, Dims(node.output(0).shape), from, 0)};
}

const std::map<OpType, Launches (*)(const Node&)>& Lowerings() {
  static const std::map<OpType, Launches (*)(const Node&)> table{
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

Status CheckTensor(const Operand& operand) {
  if (operand.lifetime == Lifetime::kOmitted) return Unsupported("a tensor is omitted");
  if (operand.type != OperandType::kTensorFloat32) {
    return Unsupported("it takes TENSOR_FLOAT32, not {}", Name(operand.type));
  }
  if (!operand.shape.known() || operand.shape.elements() == 0 ||
      operand.shape.elements() > kMaxTensorElements) {
    return Unsupported("shape {} is unknown, empty or too large", ToString(operand.shape));
  }
  return {};
}

Result<std::vector<Launch>> Lower(const Subgraph& subgraph, const Operation& operation) {
  const auto lowering = Lowerings().find(operation.type);
  if (lowering == Lowerings().end()) return Unsupported("it has no kernel for this operation");
  NND_TRY(CheckTensor(subgraph.operands[operation.outputs[0]]));
  DeclaredOperation declared(subgraph.operands, operation);
  const Node node(declared.context(), operation);
  // The kernels trust their sizes, so the declared shapes must be the ones that the rules give.
  NND_TRY(InferShapes(*FindOp(operation.type), node));
  NND_ASSIGN(std::vector<Launch> launches, lowering->second(node));
  for (const Launch& launch : launches) {
    for (const uint32_t index : launch.buffers) NND_TRY(CheckTensor(subgraph.operands[index]));
  }
  return launches;
}

}  // namespace nnd::opencl
