// One ONNX node as its lowering sees it, and the table of lowerings.
#pragma once

#include <optional>
#include <string_view>

#include "client_lib/importers/emitter/algebra.h"
#include "client_lib/importers/onnx/model.h"
#include "core/base/errors.h"

namespace nnd::onnx {

using namespace emit;
using enum OperandType;
using enum OpType;

class Node;
class Scope;

struct Operator {
  /// As QualifiedName spells it.
  std::string_view name;
  Status (*lower)(Node&);
  /// The attributes that `lower` honours or that do not matter, separated by spaces. A node with
  /// any other is refused, so that a later opset's additions cannot go unnoticed.
  std::string_view attributes = {};
  /// For lowerings that serve several operators.
  OpType type = {};
};

/// Null if there is none.
const Operator* FindOperator(std::string_view name);

/// A missing input or attribute is a sticky error of the emitter.
class Node {
 public:
  /// `attributes` have their references resolved.
  struct Attribute {
    std::string_view name;
    const AttributeDef* value;
  };
  Node(Scope& scope, const Operator& op, std::vector<std::optional<Value>> inputs,
       std::span<const Attribute> attributes, size_t output_count);

  Emitter& g() const;
  Scope& scope() const { return scope_; }
  /// The version of the standard operators in force.
  int64_t opset() const;
  std::string_view name() const { return op_.name; }
  OpType type() const { return op_.type; }

  size_t input_count() const { return inputs_.size(); }
  bool Has(size_t index) const {
    return index < inputs_.size() && inputs_[index] && !inputs_[index]->omitted();
  }
  /// Narrow integers come Plain.
  Value In(size_t index) const { return Plain(Stored(index)); }
  /// With any quantization that it carries, for operators that only move data or that set their
  /// own.
  Value Stored(size_t index) const;
  /// An omitted operand of `type` if there is no such input.
  Value Optional(size_t index, OperandType type = kTensorInt64) const;
  /// A list of integers that later opsets take as an input, and earlier ones as an attribute.
  Value ListOperand(size_t index, std::string_view attribute) const;

  const AttributeDef* Find(std::string_view attribute) const;
  int64_t Int(std::string_view attribute, int64_t otherwise) const;
  int64_t RequiredInt(std::string_view attribute) const;
  bool Flag(std::string_view attribute, bool otherwise = false) const;
  float Float(std::string_view attribute, float otherwise) const;
  std::vector<int64_t> Ints(std::string_view attribute, List<int64_t> otherwise = {}) const;
  /// The position of a string attribute among `choices`, of which `otherwise` is the default.
  int64_t Choice(std::string_view attribute, List<std::string_view> choices,
                 int64_t otherwise = 0) const;
  /// An attribute that holds an element type. Float16 gives float32.
  OperandType Type(std::string_view attribute, OperandType otherwise) const;

  size_t output_count() const { return output_count_; }
  /// Sets the outputs. Those that nothing reads cost nothing.
  Status ReturnAll(List<Value> outputs);
  Status Return(Value output) { return ReturnAll({output}); }
  const std::vector<Value>& outputs() const { return outputs_; }

  /// The first output of operator `name`, given other inputs and this node's attributes.
  Value Delegate(std::string_view name, List<Value> inputs) const {
    return Delegate(name, inputs, attributes_);
  }
  Value Delegate(std::string_view name, List<Value> inputs,
                 std::span<const Attribute> attributes) const;

 private:
  Scope& scope_;
  const Operator& op_;
  std::vector<std::optional<Value>> inputs_;
  std::span<const Attribute> attributes_;
  size_t output_count_;
  std::vector<Value> outputs_;
};

/// The rank of `x`; kUnsupported if that is not known until run time.
Result<int64_t> KnownRank(Value x);
/// `axis` as an index from 0 into the known rank of `x`.
Result<int64_t> KnownAxis(Value x, int64_t axis);
/// Transposes `x`, of any rank, so that axis `from` becomes axis `to`.
Value MoveAxis(Value x, int64_t from, int64_t to);

/// `values` [channels] in a shape that broadcasts along axis 1 of `x`.
Value AlongChannels(Value values, Value x);

/// Float16 is a way to store values. Between operators they are float32, as in ONNX Runtime.
Value WithoutFloat16(Value x);
/// The way back, which adds no operation if `x` came from WithoutFloat16.
Value AsFloat16(Value x);

}  // namespace nnd::onnx
