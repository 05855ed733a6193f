#include "core/ops/op_context.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "core/base/half.h"
#include "nnd/op_type.h"

namespace nnd {
namespace {

constexpr int64_t kMaxParameterElements = 65'536;

template <typename Range, typename Spell>
std::string Alternatives(const Range& values, Spell spell) {
  std::string text;
  for (const auto& value : values) text += (text.empty() ? "" : " or ") + spell(value);
  return text;
}

Status ExpectType(std::string_view side, size_t index, OperandType type, TypeSet types) {
  if (types.contains(type)) return {};
  return BadData("{} {} is {}, expected {}", side, index, Name(type),
                 Alternatives(types.members(), [](OperandType t) { return Name(t); }));
}

// Constants that an importer has just read from a file may be unaligned.
template <typename T>
T Load(const Tensor& tensor, size_t at) {
  T value;
  std::memcpy(&value, tensor.data + at * sizeof(T), sizeof(T));
  return value;
}

Result<int64_t> LoadInt(const Tensor& tensor, size_t at, size_t index) {
  using enum OperandType;
  switch (tensor.type()) {
    case kInt32:
    case kTensorInt32: return Load<int32_t>(tensor, at);
    case kUint32: return Load<uint32_t>(tensor, at);
    case kTensorInt64: return Load<int64_t>(tensor, at);
    case kBool:
    case kTensorBool8: return Load<uint8_t>(tensor, at) != 0 ? 1 : 0;
    default: return BadData("input {} is {}, expected an integer", index, Name(tensor.type()));
  }
}

Status RequireOneElement(const Tensor& tensor, size_t index) {
  if (tensor.elements() == 1) return {};
  return BadData("input {} has shape {}, expected one element", index, ToString(tensor.shape));
}

}  // namespace

Tensor Tensor::Declared(const Operand& operand) {
  const bool constant = operand.lifetime == Lifetime::kConstant;
  // An empty constant has no bytes to point at, but its value is known.
  alignas(8) static constexpr std::byte kNothing[8]{};
  const std::byte* const value = operand.value.size() > 0 ? operand.value.data() : kNothing;
  return {.operand = &operand,
          .shape = operand.shape,
          .data = constant ? const_cast<std::byte*>(value) : nullptr,
          .omitted = operand.lifetime == Lifetime::kOmitted};
}

std::vector<OperandType> TypeSet::members() const {
  std::vector<OperandType> types;
  for (int32_t code = 0; code < 64; ++code) {
    if (contains(OperandType{code})) types.push_back(OperandType{code});
  }
  return types;
}

Status OpContext::ExpectCounts(std::initializer_list<size_t> input_counts,
                               size_t output_count) const {
  if (std::find(input_counts.begin(), input_counts.end(), inputs_.size()) == input_counts.end()) {
    return BadData("it has {} inputs, expected {}", inputs_.size(),
                   Alternatives(input_counts, [](size_t count) { return std::to_string(count); }));
  }
  if (outputs_.size() != output_count) {
    return BadData("it has {} outputs, expected {}", outputs_.size(), output_count);
  }
  return {};
}

Status OpContext::ExpectInput(size_t index, TypeSet types) const {
  return ExpectType("input", index, input(index).type(), types);
}

Status OpContext::ExpectInputs(std::initializer_list<TypeSet> types, size_t first) const {
  for (const TypeSet& set : types) {
    if (first >= inputs_.size()) break;
    NND_TRY(ExpectInput(first++, set));
  }
  return {};
}

Status OpContext::ExpectOutput(size_t index, TypeSet types) const {
  return ExpectType("output", index, output(index).type(), types);
}

Status OpContext::ExpectOutputLikeInput(size_t output_index, size_t input_index) const {
  const Tensor& in = input(input_index);
  const Tensor& out = output(output_index);
  NND_TRY(ExpectOutput(output_index, in.type()));
  // The scale of an int32 tensor describes a bias; it does not change what the values mean here.
  if (in.type() != OperandType::kTensorInt32 && in.quantization() != out.quantization()) {
    return BadData("output {} has scale {} and zero point {}, expected {} and {} as in input {}",
                   output_index, out.scale(), out.zero_point(), in.scale(), in.zero_point(),
                   input_index);
  }
  return {};
}

Status OpContext::ExpectRank(size_t index, size_t min_rank, size_t max_rank) const {
  const Tensor& tensor = input(index);
  if (tensor.omitted || !tensor.shape.has_rank() ||
      (tensor.rank() >= min_rank && tensor.rank() <= max_rank)) {
    return {};
  }
  return BadData("input {} has rank {}, expected {}{}", index, tensor.rank(), min_rank,
                 min_rank == max_rank ? "" : fmt::format(" to {}", max_rank));
}

Status OpContext::ExpectShape(size_t index, const Shape& shape) const {
  const Tensor& tensor = input(index);
  if (tensor.omitted || tensor.shape.CompatibleWith(shape)) return {};
  return BadData("input {} has shape {}, expected {}", index, ToString(tensor.shape),
                 ToString(shape));
}

Status OpContext::RequireValue(size_t index) const {
  if (!has_input(index)) return BadData("input {} is omitted, but is required", index);
  if (input(index).data == nullptr) {
    return Fail(Code::kIncomplete, "input {} is not known until run time", index);
  }
  return {};
}

Result<int64_t> OpContext::Int(size_t index) const {
  NND_TRY(RequireValue(index));
  NND_TRY(RequireOneElement(input(index), index));
  return LoadInt(input(index), 0, index);
}

Result<int64_t> OpContext::IntInRange(size_t index, int64_t min, int64_t max) const {
  NND_ASSIGN(const int64_t value, Int(index));
  if (value < min || value > max) {
    return BadData("input {} is {}, expected {} to {}", index, value, min, max);
  }
  return value;
}

Result<bool> OpContext::Bool(size_t index) const {
  NND_ASSIGN(const int64_t value, Int(index));
  return value != 0;
}

Result<float> OpContext::Float(size_t index) const {
  NND_TRY(RequireValue(index));
  const Tensor& tensor = input(index);
  NND_TRY(RequireOneElement(tensor, index));
  using enum OperandType;
  switch (tensor.type()) {
    case kFloat32:
    case kTensorFloat32: return Load<float>(tensor, 0);
    case kFloat16:
    case kTensorFloat16: return static_cast<float>(Load<Half>(tensor, 0));
    default: return BadData("input {} is {}, expected a float", index, Name(tensor.type()));
  }
}

Result<double> OpContext::Double(size_t index) const {
  NND_TRY(RequireValue(index));
  if (input(index).type() != OperandType::kTensorFloat64) {
    NND_ASSIGN(const float value, Float(index));
    return value;
  }
  NND_TRY(RequireOneElement(input(index), index));
  return Load<double>(input(index), 0);
}

Result<std::vector<int64_t>> OpContext::Ints(size_t index) const {
  NND_TRY(RequireValue(index));
  const Tensor& tensor = input(index);
  if (tensor.elements() > kMaxParameterElements) {
    return BadData("input {} has {} elements, expected at most {}", index, tensor.elements(),
                   kMaxParameterElements);
  }
  std::vector<int64_t> values(static_cast<size_t>(tensor.elements()));
  for (size_t at = 0; at < values.size(); ++at) {
    NND_ASSIGN(values[at], LoadInt(tensor, at, index));
  }
  return values;
}

Result<size_t> OpContext::Axis(size_t index, size_t rank) const {
  NND_ASSIGN(const int64_t axis, Int(index));
  return NormalizeAxis(axis, rank, index);
}

Status OpContext::SetOutputShape(size_t index, std::span<const int64_t> dims) const {
  const Result<Shape> shape = Shape::Checked(dims);
  if (!shape.ok()) return shape.status().Within(fmt::format("output {}", index));
  if (!shape->known()) return BadData("output {} would have a negative dimension", index);
  Tensor& tensor = output(index);
  if (!tensor.operand->shape.CompatibleWith(*shape)) {
    return OpFailed("output {} has shape {}, but is declared as {}", index, ToString(*shape),
                    ToString(tensor.operand->shape));
  }
  tensor.shape = *shape;
  return {};
}

DeclaredOperation::DeclaredOperation(std::span<const Operand> operands, const Operation& operation)
    : type_(operation.type) {
  for (const uint32_t index : operation.inputs) {
    inputs_.push_back(Tensor::Declared(operands[index]));
  }
  for (const uint32_t index : operation.outputs) {
    outputs_.push_back(Tensor::Declared(operands[index]));
  }
}

Status InOperation(const Status& error, OpType type, std::string_view name, uint32_t index) {
  if (name.empty()) return error.Within(fmt::format("operation {} ({})", index, Name(type)));
  return {error.code(), fmt::format("{}: as {}, {}", name, Name(type), error.message())};
}

Status InOperation(const Status& error, const Subgraph& subgraph, const Operation& operation,
                   uint32_t index) {
  if (operation.outputs.empty()) return InOperation(error, operation.type, {}, index);
  return InOperation(error, operation.type, subgraph.operands[operation.outputs[0]].name, index);
}

Result<size_t> NormalizeAxis(int64_t axis, size_t rank, size_t index) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    return BadData("input {} names axis {}, but the rank is {}", index, axis, rank);
  }
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

Result<Shape> BroadcastShapes(const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  for (size_t axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& dim = result[result.rank() - shorter.rank() + axis];
    if (dim == 1) {
      dim = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != dim) {
      return BadData("inputs of shapes {} and {} do not broadcast", ToString(a), ToString(b));
    }
  }
  return result;
}

}  // namespace nnd
