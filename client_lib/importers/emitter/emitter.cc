#include "client_lib/importers/emitter/emitter.h"

#include <algorithm>
#include <cstring>

#include "core/base/half.h"
#include "core/memory/pool.h"
#include "core/ops/op_table.h"

namespace nnd::emit {
namespace {

using enum OperandType;

constexpr uint32_t kNone = UINT32_MAX;
/// Smaller constants are copied if they are misaligned, so that shape rules can read them.
constexpr size_t kMaxRealignedBytes = 1024;
/// Each operation holds a copy, and a name in a file may have any length.
constexpr size_t kMaxOriginBytes = 256;
constexpr uint64_t kMinFreezeBytes = 32 << 20;

bool Aligned(const Operand& operand) {
  const size_t size = std::max<size_t>(ElementBytes(operand.type), 1);
  return reinterpret_cast<uintptr_t>(operand.value.data()) % size == 0;
}

template <typename T>
T Load(const Operand& operand, size_t index) {
  T value;
  std::memcpy(&value, operand.value.data() + index * sizeof(T), sizeof(T));
  return value;
}

int64_t LoadInt(const Operand& operand, size_t index) {
  switch (operand.type) {
    case kTensorInt64: return Load<int64_t>(operand, index);
    case kInt32:
    case kTensorInt32: return Load<int32_t>(operand, index);
    case kTensorQuant16Symm: return Load<int16_t>(operand, index);
    case kTensorQuant16Asymm: return Load<uint16_t>(operand, index);
    case kTensorQuant8Symm:
    case kTensorQuant8SymmPerChannel:
    case kTensorQuant8AsymmSigned: return Load<int8_t>(operand, index);
    default: return Load<uint8_t>(operand, index);
  }
}

double LoadReal(const Operand& operand, size_t index) {
  switch (operand.type) {
    case kFloat32:
    case kTensorFloat32: return Load<float>(operand, index);
    case kTensorFloat16: return static_cast<float>(Load<Half>(operand, index));
    case kTensorFloat64: return Load<double>(operand, index);
    default: return static_cast<double>(LoadInt(operand, index));
  }
}

/// A rank past the limit is left unknown, for the operation's own rules to refuse.
Shape OfRank(int64_t rank) {
  const bool known = rank >= 0 && rank <= static_cast<int64_t>(kMaxRank);
  return known ? Shape::UnknownDims(rank) : Shape::UnknownRank();
}

/// Constants are told apart by where their bytes lie, since many operands may view the same ones.
std::vector<int64_t> DerivedKey(Value source, std::vector<int64_t> key) {
  key.insert(key.end(), source.shape().begin(), source.shape().end());
  key.push_back(static_cast<int64_t>(source.operand().value.size()));
  key.push_back(reinterpret_cast<intptr_t>(source.operand().value.data()));
  return key;
}

}  // namespace

Declaration::Declaration(OperandType element_type, const Shape& known_shape)
    : type(element_type), shape(known_shape) {
  const TypeSet narrow = kQuant8Tensors | TypeSet{kTensorQuant16Symm, kTensorQuant16Asymm};
  if (narrow.contains(type)) scale = 1;
}

Declaration::Declaration(OperandType element_type, int64_t rank)
    : Declaration(element_type, OfRank(rank)) {}

const Operand& Value::operand() const { return emitter_->operands_[index_]; }
OperandType Value::type() const { return operand().type; }
const Shape& Value::shape() const { return operand().shape; }
bool Value::constant() const { return operand().lifetime == Lifetime::kConstant; }
bool Value::omitted() const { return operand().lifetime == Lifetime::kOmitted; }
int64_t Value::elements() const { return shape().known() ? shape().elements() : kUnknownDim; }

int64_t Value::rank() const {
  return shape().has_rank() ? static_cast<int64_t>(shape().rank()) : kNoRank;
}

int64_t Value::dim(int64_t axis) const {
  if (axis < -rank() || axis >= rank()) return kUnknownDim;
  return shape()[axis < 0 ? axis + rank() : axis];
}

std::optional<std::vector<int64_t>> Value::ints() const {
  if (!constant() || elements() > kMaxParameterSize || kAnyFloatTensors.contains(type())) return {};
  std::vector<int64_t> values(elements());
  for (size_t i = 0; i < values.size(); ++i) values[i] = LoadInt(operand(), i);
  return values;
}

std::optional<std::vector<float>> Value::floats() const {
  if (!constant() || elements() > kMaxParameterSize) return {};
  std::vector<float> values(elements());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(LoadReal(operand(), i));
  return values;
}

std::optional<double> Value::number() const {
  if (!constant() || elements() != 1) return {};
  return LoadReal(operand(), 0);
}

Declaration Value::Like(const Shape& shape) const {
  Declaration declaration(type(), shape);
  declaration.scale = operand().quantization.scale;
  declaration.zero_point = operand().quantization.zero_point;
  return declaration;
}

Declaration Value::Like(int64_t rank) const { return Like(OfRank(rank)); }

Emitter::Emitter(Emitter* parent)
    : parent_(parent),
      root_(parent ? parent->root_ : this),
      origin_(parent ? parent->origin_ : "") {}
Emitter::~Emitter() = default;

Value Emitter::Fail(const Status& error) {
  if (!failed()) root_->error_ = error;
  return Add({kTensorFloat32, kNoRank}, Lifetime::kTemporary);
}

Status Emitter::TakeError() { return std::exchange(root_->error_, {}); }

void Emitter::SetOrigin(std::string origin) {
  origin_ = std::move(origin);
  if (origin_.size() <= kMaxOriginBytes) return;
  // Names differ most at their ends. Cuts fall between the characters of UTF-8.
  const auto start_of_character = [&](size_t at) {
    while (at > 0 && (origin_[at] & 0xc0) == 0x80) --at;
    return at;
  };
  const size_t head = start_of_character(kMaxOriginBytes / 4);
  origin_.replace(head, start_of_character(origin_.size() - kMaxOriginBytes / 2) - head, "...");
  origin_.resize(std::min(origin_.size(), kMaxOriginBytes));
}

Value Emitter::Add(Operand operand) {
  // Most operations read a single number or two, and few values occur.
  if (operand.lifetime == Lifetime::kConstant && operand.shape.known() &&
      operand.shape.elements() == 1 && operand.quantization == Quantization() &&
      ElementBytes(operand.type) != 0) {
    const std::string bytes(reinterpret_cast<const char*>(operand.value.data()),
                            operand.value.size());
    const auto [entry, is_new] =
        numbers_.try_emplace({operand.type, operand.shape.rank(), bytes}, operands_.size());
    if (!is_new) return {*this, entry->second};
  }
  if (operand.value.size() <= kMaxRealignedBytes && !Aligned(operand)) {
    operand.value = Bytes::Copy(operand.value.view());
  }
  operands_.push_back(std::move(operand));
  writers_.push_back(kNone);
  ++root_->total_operands_;
  return {*this, static_cast<uint32_t>(operands_.size() - 1)};
}

Value Emitter::Add(const Declaration& declaration, Lifetime lifetime) {
  return Add({.type = declaration.type,
              .shape = declaration.shape,
              .quantization = {declaration.scale, declaration.zero_point},
              .lifetime = lifetime});
}

Value Emitter::Constant(const Declaration& declaration, const Bytes& bytes) {
  return Add({.type = declaration.type,
              .shape = declaration.shape,
              .quantization = {declaration.scale, declaration.zero_point},
              .lifetime = Lifetime::kConstant,
              .value = bytes});
}

std::optional<Bytes> Emitter::Derived(Value source, std::vector<int64_t> key) const {
  const auto found = root_->derived_.find(DerivedKey(source, std::move(key)));
  if (found == root_->derived_.end()) return {};
  return found->second.second;
}

Value Emitter::AddDerived(Value source, std::vector<int64_t> key, Operand operand) {
  if (operand.value.size() > kMaxInlineConstantBytes) {
    loose_.insert(operand.value.data());
    loose_bytes_ += operand.value.size();
  }
  const Value value = Add(std::move(operand));
  root_->derived_[DerivedKey(source, std::move(key))] = {source.operand().value,
                                                         value.operand().value};
  if (loose_bytes_ >= std::max(kMinFreezeBytes, frozen_bytes_ / 4)) FreezeDerived();
  return value;
}

// Every constant ends up in a sealed pool. Moving them there in batches keeps the file, the heap
// and the pool from each holding all the weights at once; growing batches keep the pools few.
void Emitter::FreezeDerived() {
  std::vector<Bytes*> values;
  for (Operand& operand : operands_) {
    if (loose_.contains(operand.value.data())) values.push_back(&operand.value);
  }
  for (auto& [key, derived] : root_->derived_) {
    if (loose_.contains(derived.second.data())) values.push_back(&derived.second);
  }
  if (const Status status = Pool::Freeze(values); !status.ok()) Fail(status);
  loose_.clear();
  frozen_bytes_ += std::exchange(loose_bytes_, 0);
}

Status Emitter::Check(const Operation& operation) {
  if (IsExtension(operation.type)) return {};
  const OpSpec* spec = FindOp(operation.type);
  if (spec == nullptr) return Unsupported("nnd has no {}", Name(operation.type));
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  for (const uint32_t index : operation.inputs) {
    inputs.push_back(Tensor::Declared(operands_[index]));
    if (!Aligned(operands_[index])) inputs.back().data = nullptr;
  }
  for (const uint32_t index : operation.outputs) {
    outputs.push_back(Tensor::Declared(operands_[index]));
  }
  const OpContext op(operation.type, inputs, outputs);
  if (const Result<FeatureLevel> level = spec->validate(op); !level.ok()) {
    return Unsupported("as {}, {}", spec->name, level.status().message());
  }
  const Status status = InferShapes(*spec, op);
  if (!status.ok()) {
    // A branch may be wrong for the shapes with which it is never taken.
    if (status.code() == Code::kIncomplete || parent_ != nullptr) return {};
    return BadData("as {}, {}", spec->name, status.message());
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    operands_[operation.outputs[i]].shape = outputs[i].shape;
  return {};
}

std::vector<Value> Emitter::Emit(OpType type, List<Value> inputs, List<Declaration> outputs) {
  Operation operation{.type = type};
  for (const Value input : inputs) operation.inputs.push_back(Adopt(input).index());
  std::vector<Value> results;
  for (const Declaration& output : outputs) {
    results.push_back(Add(output, Lifetime::kTemporary));
    operation.outputs.push_back(results.back().index());
  }
  if (!results.empty()) operands_[results[0].index()].name = origin_;
  const Status status = failed() ? root_->error_ : Check(operation);
  for (Value& result : results) {
    writers_[result.index()] = static_cast<uint32_t>(operations_.size());
    if (!status.ok()) result = Fail(status);
  }
  operations_.push_back(std::move(operation));
  return results;
}

std::optional<OpType> Emitter::Writer(Value value) const {
  const uint32_t writer = writers_[value.index()];
  if (writer == kNone) return {};
  return operations_[writer].type;
}

std::optional<std::vector<Value>> Emitter::WrittenBy(Value value, OpType type) {
  if (Writer(value) != type) return {};
  const uint32_t writer = writers_[value.index()];
  std::vector<Value> inputs;
  for (const uint32_t index : operations_[writer].inputs) inputs.emplace_back(*this, index);
  return inputs;
}

std::vector<Shape> Emitter::ShapesGiven(List<Value> inputs, List<Value> examples,
                                        List<Value> values) const {
  std::vector<Operand> operands(operands_.begin(), operands_.end());
  for (size_t i = 0; i < inputs.size(); ++i)
    operands[inputs[i].index()].shape = examples[i].shape();
  for (const Operation& operation : operations_) {
    const OpSpec* const spec = FindOp(operation.type);
    const auto aligned = [&](uint32_t index) { return Aligned(operands[index]); };
    if (failed() || spec == nullptr || !std::ranges::all_of(operation.inputs, aligned)) continue;
    DeclaredOperation declared(operands, operation);
    const OpContext op = declared.context();
    if (!spec->validate(op).ok() || !InferShapes(*spec, op).ok()) continue;
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      operands[operation.outputs[i]].shape = op.output(i).shape;
    }
  }
  std::vector<Shape> shapes;
  for (const Value value : values) shapes.push_back(operands[value.index()].shape);
  return shapes;
}

Value Emitter::Adopt(Value value) {
  if (&value.emitter() == this) return value;
  const Value outer = parent_->Adopt(value);
  if (const auto found = adopted_.find(outer.index()); found != adopted_.end()) {
    return {*this, found->second};
  }
  const bool captured = !outer.constant() && !outer.omitted();
  if (captured) captures_.push_back(outer);
  const Value inner = captured ? Add(outer.Like(), Lifetime::kInput) : Add(outer.operand());
  adopted_[outer.index()] = inner.index();
  return inner;
}

Subgraph Emitter::Finish(List<Value> inputs, List<Value> outputs) {
  std::vector<uint32_t> results;
  for (Value output : outputs) {
    // An output must be written by an operation, and be no other output.
    if (output.operand().lifetime != Lifetime::kTemporary) {
      output = Emit(OpType::kCast, {output}, {output.Like()})[0];
    }
    operands_[output.index()].lifetime = Lifetime::kOutput;
    results.push_back(output.index());
  }
  Subgraph subgraph;
  std::vector<uint32_t> renumbered(operands_.size(), kNone);
  const auto keep = [&](uint32_t index) {
    if (renumbered[index] == kNone) {
      renumbered[index] = static_cast<uint32_t>(subgraph.operands.size());
      subgraph.operands.push_back(operands_[index]);
    }
    return renumbered[index];
  };
  for (const Value input : inputs) subgraph.inputs.push_back(keep(input.index()));
  for (const uint32_t index : results) subgraph.outputs.push_back(keep(index));
  for (size_t at = operations_.size(); at-- > 0;) {
    Operation operation = operations_[at];
    if (std::all_of(operation.outputs.begin(), operation.outputs.end(),
                    [&](uint32_t index) { return renumbered[index] == kNone; })) {
      continue;
    }
    for (uint32_t& index : operation.inputs) index = keep(index);
    for (uint32_t& index : operation.outputs) index = keep(index);
    subgraph.operations.push_back(std::move(operation));
  }
  std::reverse(subgraph.operations.begin(), subgraph.operations.end());
  return subgraph;
}

}  // namespace nnd::emit
