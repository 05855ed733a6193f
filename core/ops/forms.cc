#include "core/ops/forms.h"

#include <algorithm>

namespace nnd {
namespace {

bool IsEmpty(const Tensor& tensor) {
  return !tensor.omitted &&
         std::find(tensor.shape.begin(), tensor.shape.end(), 0) != tensor.shape.end();
}

Status ExpectPlain(std::span<const Tensor> tensors, std::string_view side) {
  for (size_t index = 0; index < tensors.size(); ++index) {
    const Tensor& tensor = tensors[index];
    if (kScaledTensors.contains(tensor.type()) &&
        (tensor.scale() != 1 || tensor.zero_point() != 0)) {
      return BadData("{} {} has scale {} and zero point {}, expected 1 and 0", side, index,
                     tensor.scale(), tensor.zero_point());
    }
  }
  return {};
}

}  // namespace

FeatureLevel LevelOfForm(const OpContext& op, const NnapiForm& form, size_t main_input) {
  if (!form.types.contains(op.input(main_input).type())) return FeatureLevel::kExtended;
  bool empty = std::any_of(op.outputs().begin(), op.outputs().end(), IsEmpty);
  for (const Tensor& input : op.inputs()) {
    if (input.rank() > form.max_rank) return FeatureLevel::kExtended;
    empty |= IsEmpty(input);
  }
  if (!empty) return FeatureLevel::k1;
  return form.accepts_empty ? FeatureLevel::k3 : FeatureLevel::kExtended;
}

bool IsNegativeConstant(const OpContext& op, size_t index) {
  const Result<int64_t> value = op.Int(index);
  return value.ok() && *value < 0;
}

Status ExpectMainInput(const OpContext& op, size_t index) {
  return op.ExpectInput(index, FindOp(op.type())->types);
}

Status ExpectMovement(const OpContext& op, std::initializer_list<TypeSet> parameters) {
  NND_TRY(op.ExpectCounts({1 + parameters.size()}, 1));
  NND_TRY(ExpectMainInput(op));
  NND_TRY(op.ExpectInputs(parameters, 1));
  return op.ExpectOutputLikeInput();
}

Status ExpectPlainIntegers(const OpContext& op) {
  NND_TRY(ExpectPlain(op.inputs(), "input"));
  return ExpectPlain(op.outputs(), "output");
}

Status ExpectInputLike(const OpContext& op, size_t index, size_t model) {
  const Tensor& input = op.input(index);
  const Tensor& wanted = op.input(model);
  NND_TRY(op.ExpectInput(index, wanted.type()));
  if (input.omitted || !kScaledTensors.contains(input.type()) ||
      input.quantization() == wanted.quantization()) {
    return {};
  }
  return BadData("input {} has scale {} and zero point {}, expected {} and {} as in input {}",
                 index, input.scale(), input.zero_point(), wanted.scale(), wanted.zero_point(),
                 model);
}

Status ExpectElement(const OpContext& op, size_t index) {
  const OperandType type = op.output(0).type();
  if (type == OperandType::kTensorFloat64) return op.ExpectInput(index, type);
  const OperandType scalar = kFloatTensors.contains(type)        ? RealScalarFor(type)
                             : type == OperandType::kTensorBool8 ? OperandType::kBool
                                                                 : OperandType::kInt32;
  NND_TRY(op.ExpectInput(index, {scalar, type}));
  const bool scaled = op.has_input(index) && kScaledTensors.contains(op.input(index).type());
  return scaled ? op.ExpectOutputLikeInput(0, index) : Status();
}

Result<std::vector<int64_t>> ReadIntVector(const OpContext& op, size_t index, size_t count) {
  NND_TRY(op.ExpectShape(index, {static_cast<int64_t>(count)}));
  return op.Ints(index);
}

Result<std::vector<size_t>> ReadDistinctAxes(const OpContext& op, size_t index, size_t rank) {
  NND_TRY(op.ExpectRank(index, 0, 1));
  NND_ASSIGN(const std::vector<int64_t> values, op.Ints(index));
  std::vector<size_t> axes;
  for (const int64_t value : values) {
    NND_ASSIGN(const size_t axis, NormalizeAxis(value, rank, index));
    if (std::find(axes.begin(), axes.end(), axis) != axes.end()) {
      return BadData("input {} names axis {} twice", index, axis);
    }
    axes.push_back(axis);
  }
  return axes;
}

Result<AxisSet> ReadAxisSet(const OpContext& op, size_t index, size_t rank) {
  NND_TRY(op.ExpectRank(index, 0, 1));
  NND_ASSIGN(const std::vector<int64_t> values, op.Ints(index));
  AxisSet axes;
  for (const int64_t value : values) {
    NND_ASSIGN(const size_t axis, NormalizeAxis(value, rank, index));
    axes[axis] = true;
  }
  return axes;
}

Result<Shape> ReadShape(const OpContext& op, size_t index) {
  NND_TRY(op.ExpectRank(index, 0, 1));
  NND_ASSIGN(const std::vector<int64_t> dims, op.Ints(index));
  for (const int64_t dim : dims) {
    if (dim < 0) return BadData("input {} holds {}, expected at least 0", index, dim);
  }
  Result<Shape> shape = Shape::Checked(dims);
  if (!shape.ok()) return shape.status().Within(fmt::format("input {}", index));
  return shape;
}

Status SetShrunkOutputShape(const OpContext& op, const Shape& shape) {
  const Shape& declared = op.output(0).operand->shape;
  const bool vector = declared.has_rank() ? declared.rank() > 0 : op.input(0).rank() > 0;
  return op.SetOutputShape(0, shape.rank() == 0 && vector ? Shape{1} : shape);
}

Status InferShapeOfInput(const OpContext& op) { return op.SetOutputShape(0, op.input(0).shape); }

Status InferBroadcastShape(const OpContext& op) {
  NND_ASSIGN(const Shape shape, BroadcastShapes(op.input(0).shape, op.input(1).shape));
  return op.SetOutputShape(0, shape);
}

}  // namespace nnd
