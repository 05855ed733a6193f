// Lowers the operators of a subgraph, in order.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "client_lib/importers/emitter/algebra.h"
#include "client_lib/importers/importer.h"
#include "client_lib/importers/tflite/variables.h"

namespace nnd::tflite {

using namespace emit;
using Values = std::vector<Value>;

/// What all the scopes of one model share.
struct Translation {
  const ModelDef& model;
  const Variables& variables;
  ImportedModel& imported;
  uint64_t max_tensor_bytes = 0;
  /// A subgraph is lowered once for each call, so calls could multiply without bound.
  uint64_t steps_left = 0;

  uint64_t tensor_bytes = 0;
  std::set<std::string> unsupported;
  std::map<const TensorDef*, Operand> constants;

  /// Counts a constant or a state tensor against the limit. Requires: a known shape.
  Status ChargeTensor(const Operand& operand);
  Status ChargeSteps(uint64_t steps);
  Result<Operand> Constant(const TensorDef& tensor);
};

/// What each variable holds at some point of the program, by its index in Variables.
using VariableValues = std::map<size_t, Value>;

/// One call of a subgraph. As with an Emitter, errors stay in `g` and give placeholders.
///
/// A complex64 tensor is a float32 one with a last axis of 2, and a resource is the constant index
/// of its variable.
class Scope {
 public:
  /// Requires: `subgraph` is in the model, and its indices are valid.
  Scope(Translation& translation, Emitter& g, const SubgraphDef& subgraph,
        VariableValues& variables, size_t depth = 0);

  /// Returns the subgraph's outputs. Operators that are unsupported are listed and skipped.
  Values Run(List<Value> inputs);
  /// Runs another subgraph, on `g` or on a child of it. Returns nothing after an error.
  Values Call(int32_t subgraph, List<Value> inputs, Emitter& g, VariableValues& variables) const;

  Translation& translation() const { return translation_; }
  Emitter& g() const { return g_; }
  VariableValues& variables() const { return variables_; }
  const TensorDef& tensor(int32_t index) const { return subgraph_.tensors[index]; }

  /// Whether the tensor has a value by now.
  bool CanRead(int32_t index) const;
  Value Read(int32_t index);
  /// Also updates a variable tensor.
  void Write(int32_t index, Value value);
  /// The type and quantization of a tensor, with `shape`.
  Declaration Declare(const TensorDef& tensor, const Shape& shape) const;

 private:
  /// What an error while running calls `node`.
  std::string Origin(const NodeDef& node, size_t number) const;
  Status Lower(const NodeDef& node);
  Value Placeholder(int32_t index) const;
  Status InTensor(const Status& error, const TensorDef& tensor) const;

  Translation& translation_;
  Emitter& g_;
  const SubgraphDef& subgraph_;
  VariableValues& variables_;
  size_t depth_;
  std::unordered_map<int32_t, Value> values_;
};

}  // namespace nnd::tflite
