#include "nnd/operation_view.h"

#include <algorithm>

#include "core/ops/convolution.h"
#include "core/ops/forms.h"
#include "core/ops/matrix_product.h"
#include "core/ops/normalization.h"
#include "core/ops/pad.h"
#include "core/ops/pooling.h"
#include "core/ops/resize.h"
#include "core/ops/softmax.h"
#include "core/ops/view.h"

namespace nnd {

struct OperationView::Checked {
  Checked(const Subgraph& subgraph, const Operation& source)
      : operation(source), declared(subgraph.operands, source), op(declared.context()) {}

  /// The parsers trust an operation to be one of theirs.
  template <typename Parse>
  auto Read(std::string_view what, std::initializer_list<OpType> types, Parse parse) const
      -> decltype(parse(std::declval<const OpContext&>())) {
    if (std::ranges::find(types, op.type()) != types.end()) return parse(op);
    return BadData("{} has no {}", Name(op.type()), what);
  }

  Status ExpectInput(size_t index, TypeSet types) const {
    return op.has_input(index) ? op.ExpectInput(index, types)
                               : BadData("it has no input {}", index);
  }

  const Operation& operation;
  DeclaredOperation declared;
  const OpContext op;
};

Result<OperationView> OperationView::Of(const Subgraph& subgraph, const Operation& operation) {
  auto checked = std::make_shared<const Checked>(subgraph, operation);
  if (const OpSpec* spec = FindOp(operation.type)) NND_TRY(InferShapes(*spec, checked->op));
  return OperationView(std::move(checked));
}

const Operation& OperationView::operation() const { return checked_->operation; }
bool OperationView::has_input(size_t index) const { return checked_->op.has_input(index); }
const Operand& OperationView::input(size_t index) const {
  return *checked_->op.input(index).operand;
}
const Operand& OperationView::output(size_t index) const {
  return *checked_->op.output(index).operand;
}
const Shape& OperationView::output_shape(size_t index) const {
  return checked_->op.output(index).shape;
}

Result<ConvolutionParams> OperationView::Convolution() const {
  using enum OpType;
  return checked_->Read("parameters of a convolution",
                        {kConv2d, kDepthwiseConv2d, kGroupedConv2d, kTransposeConv2d},
                        ParseConvolution);
}

Result<PoolingParams> OperationView::Pooling() const {
  using enum OpType;
  return checked_->Read("parameters of a pool", {kAveragePool2d, kL2Pool2d, kMaxPool2d},
                        ParsePooling);
}

Result<FullyConnectedParams> OperationView::FullyConnected() const {
  using enum OpType;
  return checked_->Read("parameters of a fully connected layer",
                        {kFullyConnected, kHybridFullyConnected}, ParseFullyConnected);
}

Result<MatMulParams> OperationView::MatMul() const {
  using enum OpType;
  return checked_->Read("parameters of a matrix product", {kBatchMatmul, kMatMul, kMatMulInteger},
                        ParseMatMul);
}

Result<Activation> OperationView::FusedActivation() const {
  using enum OpType;
  return checked_->Read("activation as its last input", {kAdd, kSub, kMul, kDiv},
                        [](const OpContext& op) { return ParseActivation(op, 2); });
}

Result<SoftmaxParams> OperationView::Softmax() const {
  using enum OpType;
  return checked_->Read("parameters of a softmax", {kSoftmax, kLogSoftmax}, ParseSoftmax);
}

Result<StandardizeParams> OperationView::Standardize() const {
  using enum OpType;
  return checked_->Read("parameters of a standardization",
                        {kInstanceNormalization, kLayerNorm, kRmsNorm}, ParseStandardize);
}

Result<LocalResponseParams> OperationView::LocalResponse() const {
  return checked_->Read("parameters of a local response", {OpType::kLocalResponseNormalization},
                        ParseLocalResponse);
}

Result<ResizeParams> OperationView::Resize() const {
  using enum OpType;
  return checked_->Read("parameters of a resize", {kResizeBilinear, kResizeNearestNeighbor},
                        ParseResize);
}

Result<Margins> OperationView::Pad() const {
  using enum OpType;
  return checked_->Read("margins", {kPad, kPadV2, kMirrorPad, kPadMode}, ParsePad);
}

Result<std::vector<AxisRange>> OperationView::Slice() const {
  using enum OpType;
  return checked_->Read("ranges", {kSlice, kStridedSlice, kSliceAxes, kReverse}, ParseSliceRanges);
}

Result<std::vector<size_t>> OperationView::ReducedAxes() const {
  using enum OpType;
  return checked_->Read(
      "reduced axes",
      {kMean, kReduceSum, kReduceProd, kReduceMax, kReduceMin, kReduceAll, kReduceAny},
      [](const OpContext& op) -> Result<std::vector<size_t>> {
        NND_ASSIGN(const AxisSet reduced, ReadAxisSet(op, 1, op.input(0).rank()));
        std::vector<size_t> axes;
        for (size_t axis = 0; axis < reduced.size(); ++axis) {
          if (reduced[axis]) axes.push_back(axis);
        }
        return axes;
      });
}

Result<std::vector<size_t>> OperationView::Permutation() const {
  return checked_->Read("permutation", {OpType::kTranspose},
                        [](const OpContext& op) -> Result<std::vector<size_t>> {
                          const size_t rank = op.input(0).rank();
                          std::vector<int64_t> given;
                          if (op.has_input(1)) {
                            NND_ASSIGN(given, op.Ints(1));
                          }
                          std::vector<size_t> order(rank);
                          for (size_t axis = 0; axis < rank; ++axis) {
                            order[axis] = rank - 1 - axis;
                            if (given.empty()) continue;
                            NND_ASSIGN(order[axis], NormalizeAxis(given[axis], rank, 1));
                          }
                          return order;
                        });
}

Result<size_t> OperationView::ConcatenationAxis() const {
  return checked_->Read("axis of concatenation", {OpType::kConcatenation}, [](const OpContext& op) {
    return op.Axis(op.inputs().size() - 1, op.output(0).rank());
  });
}

Result<OnnxNodeParams> OperationView::OnnxNode() const {
  // Any client can make an operation of such an extension, not only the importer.
  const auto malformed = [] { return BadData("its last input does not list its attributes"); };
  if (!IsExtension(type()) || input_count() == 0) return malformed();
  const size_t last = input_count() - 1;
  const Operand& list = input(last);
  if (list.type != OperandType::kTensorQuant8Asymm) return malformed();
  if (list.lifetime == Lifetime::kOmitted) return OnnxNodeParams{last};
  std::string_view names(reinterpret_cast<const char*>(list.value.data()), list.value.size());
  const auto count = static_cast<size_t>(std::ranges::count(names, '\0'));
  if (list.lifetime != Lifetime::kConstant || !names.ends_with('\0') || count > last) {
    return malformed();
  }
  OnnxNodeParams node{last - count};
  for (size_t index = node.input_count; index < last; ++index) {
    const std::string_view name = names.substr(0, names.find('\0'));
    if (has_input(index) && input(index).lifetime != Lifetime::kConstant) return malformed();
    node.attributes.emplace(name, index);
    names.remove_prefix(name.size() + 1);
  }
  return node;
}

Result<int64_t> OperationView::Int(size_t index) const {
  using enum OperandType;
  NND_TRY(
      checked_->ExpectInput(index, kIndexTensors | TypeSet{kInt32, kUint32, kBool, kTensorBool8}));
  return checked_->op.Int(index);
}

Result<float> OperationView::Float(size_t index) const {
  using enum OperandType;
  NND_TRY(checked_->ExpectInput(index, kFloatTensors | TypeSet{kFloat32, kFloat16}));
  return checked_->op.Float(index);
}

Result<std::vector<int64_t>> OperationView::Ints(size_t index) const {
  NND_TRY(checked_->ExpectInput(index, kIndexTensors));
  return checked_->op.Ints(index);
}

}  // namespace nnd
