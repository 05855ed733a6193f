#include "client_lib/importers/tflite/scope.h"

#include "client_lib/importers/tflite/node.h"
#include "client_lib/importers/tflite/tensors.h"
#include "core/base/errors.h"
#include "core/ops/validate.h"

namespace nnd::tflite {
namespace {

/// Whether operators see the tensor in a form of their own; see Scope.
bool IsDisguised(const TensorDef& tensor) {
  return tensor.type == TensorType::kComplex64 || tensor.type == TensorType::kResource;
}

}  // namespace

Status Translation::ChargeTensor(const Operand& operand) {
  tensor_bytes += SizeBytes(operand.type, operand.shape);
  if (tensor_bytes <= max_tensor_bytes) return {};
  return BadData("constants and state pass the limit of {} bytes for a file of this size",
                 max_tensor_bytes);
}

Status Translation::ChargeSteps(uint64_t steps) {
  if (steps > steps_left) return BadData("subgraphs are called from too many places");
  steps_left -= steps;
  return {};
}

Result<Operand> Translation::Constant(const TensorDef& tensor) {
  NND_TRY(ChargeSteps(tensor.scales.size()));
  if (const auto found = constants.find(&tensor); found != constants.end()) return found->second;
  NND_ASSIGN(Operand operand, OperandOf(tensor));
  NND_TRY(ChargeTensor(operand));
  NND_ASSIGN(operand.value, DenseValue(tensor, operand));
  operand.lifetime = Lifetime::kConstant;
  return constants[&tensor] = operand;
}

Scope::Scope(Translation& translation, Emitter& g, const SubgraphDef& subgraph,
             VariableValues& variables, size_t depth)
    : translation_(translation), g_(g), subgraph_(subgraph), variables_(variables), depth_(depth) {}

Values Scope::Run(List<Value> inputs) {
  if (inputs.size() != subgraph_.inputs.size()) {
    g_.Fail(
        BadData("its subgraph has {} inputs, expected {}", subgraph_.inputs.size(), inputs.size()));
  }
  for (size_t i = 0; i < inputs.size() && !g_.failed(); ++i) {
    values_.insert_or_assign(subgraph_.inputs[i], g_.Adopt(inputs[i]));
  }
  for (size_t i = 0; i < subgraph_.nodes.size() && !g_.failed(); ++i) {
    const NodeDef& node = subgraph_.nodes[i];
    const size_t number = node.number.value_or(i);
    const std::string outer_origin = g_.origin();
    g_.SetOrigin(Origin(node, number));
    const Status status = Lower(node);
    g_.SetOrigin(outer_origin);
    if (status.code() == Code::kUnsupported) {
      const std::string name = OperatorName(node);
      translation_.unsupported.insert(
          status.message().empty() ? name : fmt::format("{} ({})", name, status.message()));
      for (const int32_t index : node.outputs) values_.insert_or_assign(index, Placeholder(index));
    } else if (!status.ok()) {
      g_.Fail(status.Within(fmt::format("operator {} ({})", number, OperatorName(node))));
    }
  }
  Values outputs;
  for (const int32_t index : subgraph_.outputs) outputs.push_back(Read(index));
  return g_.failed() ? Values() : outputs;
}

Values Scope::Call(int32_t subgraph, List<Value> inputs, Emitter& g,
                   VariableValues& variables) const {
  const SubgraphDef& callee = translation_.model.subgraphs[subgraph];
  if (depth_ + 1 >= kMaxNesting) {
    g.Fail(BadData("subgraphs form a cycle, or nest deeper than the limit of {}", kMaxNesting));
  } else if (const Status status = translation_.ChargeSteps(callee.outputs.size()); !status.ok()) {
    g.Fail(status);
  }
  if (g.failed()) return {};
  return Scope(translation_, g, callee, variables, depth_ + 1).Run(inputs);
}

std::string Scope::Origin(const NodeDef& node, size_t number) const {
  std::string origin = fmt::format("operator {} ({}", number, OperatorName(node));
  if (!node.outputs.empty() && !tensor(node.outputs[0]).name.empty()) {
    // Names may be long, and a subgraph is lowered for each call.
    origin += fmt::format(", output '{:.200}'", tensor(node.outputs[0]).name);
  }
  if (depth_ == 0) return origin + ")";
  return fmt::format("{}) of subgraph {}", origin,
                     &subgraph_ - translation_.model.subgraphs.data());
}

Status Scope::Lower(const NodeDef& node) {
  NND_TRY(translation_.ChargeSteps(Steps(node)));
  if (g_.total_operands() > kMaxOperands) {
    return BadData("the model needs more than the limit of {} operands", kMaxOperands);
  }
  const Operator* const spec = FindOperator(node);
  if (spec == nullptr) return {Code::kUnsupported, ""};
  Node view(*this, node, spec->type);
  const Values results = spec->lower(view);
  if (results.size() != node.outputs.size()) {
    g_.Fail(BadData("it has {} outputs, expected {}", node.outputs.size(), results.size()));
  }
  for (size_t i = 0; i < results.size() && !g_.failed(); ++i) {
    if ((spec->disguises && IsDisguised(tensor(node.outputs[i]))) ||
        results[i].type() == OperandType::kTensorQuant8SymmPerChannel) {
      values_.insert_or_assign(node.outputs[i], results[i]);
    } else {
      Write(node.outputs[i], results[i]);
    }
  }
  return g_.TakeError();
}

bool Scope::CanRead(int32_t index) const {
  const TensorDef& def = tensor(index);
  return values_.contains(index) || translation_.variables.OfTensor(def) || IsConstant(def);
}

Value Scope::Read(int32_t index) {
  if (const auto found = values_.find(index); found != values_.end()) return found->second;
  const TensorDef& def = tensor(index);
  if (const auto variable = translation_.variables.OfTensor(def)) {
    if (const auto found = variables_.find(*variable); found != variables_.end()) {
      return found->second;
    }
    return g_.Fail(Unsupported("{} state", TypeName(def.type)));
  }
  if (!IsConstant(def)) {
    return g_.Fail(BadData("tensor {} ('{}') is read before anything writes it", index, def.name));
  }
  Result<Operand> operand = translation_.Constant(def);
  if (!operand.ok()) return g_.Fail(InTensor(operand.status(), def));
  return values_.emplace(index, g_.Add(*std::move(operand))).first->second;
}

void Scope::Write(int32_t index, Value value) {
  const TensorDef& def = tensor(index);
  const Declaration declared = Declare(def, value.shape());
  if (value.type() != declared.type) {
    g_.Fail(Unsupported("a result of {} as {}", Name(value.type()), TypeName(def.type)));
  }
  // Operators that only move data ignore a change of scale.
  if (IsNarrow(value.type())) value = Reinterpret(value, declared.scale, declared.zero_point);
  if (const auto variable = translation_.variables.OfTensor(def)) {
    variables_.insert_or_assign(*variable, value);
  } else {
    values_.insert_or_assign(index, value);
  }
}

Declaration Scope::Declare(const TensorDef& tensor, const Shape& shape) const {
  const Result<Operand> operand = OperandOf(tensor);
  if (!operand.ok()) return g_.Fail(InTensor(operand.status(), tensor)).Like();
  Declaration declaration(operand->type, shape);
  declaration.scale = operand->quantization.scale;
  declaration.zero_point = operand->quantization.zero_point;
  return declaration;
}

Value Scope::Placeholder(int32_t index) const {
  const TensorDef& def = tensor(index);
  Result<Operand> operand = OperandOf(def);
  Operand placeholder = operand.ok() ? *std::move(operand) : Operand();
  placeholder.shape =
      def.shape.rank() == 0 ? Shape::UnknownRank() : Shape::UnknownDims(def.shape.rank());
  return g_.Add(std::move(placeholder));
}

Status Scope::InTensor(const Status& error, const TensorDef& tensor) const {
  // Each unsupported feature is listed once, however many tensors have it.
  if (error.code() == Code::kUnsupported) return error;
  return error.Within(
      fmt::format("tensor {} ('{}')", &tensor - subgraph_.tensors.data(), tensor.name));
}

}  // namespace nnd::tflite
