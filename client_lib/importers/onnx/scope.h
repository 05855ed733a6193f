// Lowers the nodes of a graph or function in order, resolving the names of their values.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "client_lib/importers/onnx/node.h"

namespace nnd::onnx {

/// Bounds the nodes, inputs and attributes visited once functions are inlined.
inline constexpr size_t kMaxInlinedSize = 4'000'000;

/// What all scopes of a model share.
struct Translation {
  /// By FunctionKey.
  std::map<std::string, const FunctionDef*> functions;
  /// The first is kept for the main one.
  std::vector<Subgraph> subgraphs{1};
  std::set<std::string> unsupported;
  /// As Graph::extensions.
  std::vector<std::string> extensions;
  /// As ImportedModel::custom_operations.
  std::map<std::string, std::string> custom_operations;
  /// The data of the constants of 4 bits, which only DequantizeLinear may read.
  std::set<const std::byte*> four_bit;
  size_t inlined_size = 0;
};

std::string FunctionKey(std::string_view domain, std::string_view name, std::string_view overload);

/// Whatever is unsupported is noted in the Translation, and lowering goes on without the nodes that
/// depend on it, so that one message can list everything.
class Scope {
 public:
  /// A value that is lacking is one that depends on something unsupported.
  using MaybeValue = std::optional<Value>;

  /// For the main graph.
  Scope(Translation& translation, Emitter& emitter, int64_t opset)
      : translation_(translation), emitter_(emitter), opset_(opset) {}

  Emitter& emitter() const { return emitter_; }
  int64_t opset() const { return opset_; }

  void Bind(std::string_view name, MaybeValue value) { values_.insert_or_assign(name, value); }

  /// Lowers `graph`, whose inputs have been bound, and returns its outputs.
  Result<std::vector<MaybeValue>> Run(const GraphDef& graph);

  /// Lowers a graph attribute into `emitter`, with this scope's names visible. Its outputs are
  /// Plain. Fails with kIncomplete if they depend on something unsupported.
  Result<std::vector<Value>> RunNested(const AttributeDef* attribute, Emitter& emitter,
                                       List<Value> inputs) const;

  /// What the graph that is being lowered declares of a value. Null if it does not.
  const ValueDef* Declared(std::string_view name);
  Translation& translation() const { return translation_; }

  Value Constant(const TensorDef& tensor) const;

  /// Notes that casting `integers` to float32 gives `reals`, which are cheaper to compute.
  void OfferAsFloat(Value integers, Value reals) { floats_.emplace(integers.index(), reals); }
  Value CastToFloat(Value x) const;

  /// Adds `subgraph` to the model, and returns an operand that refers to it.
  Value Refer(Subgraph subgraph) const;

 private:
  Scope(const Scope& outer, Emitter& emitter);

  Result<MaybeValue> Lookup(std::string_view name) const;
  Status RunNode(const NodeDef& node);
  Result<std::vector<MaybeValue>> Lower(const NodeDef& node, const std::string& name);
  Result<std::vector<MaybeValue>> Call(const FunctionDef& function,
                                       const std::vector<MaybeValue>& inputs,
                                       std::vector<Node::Attribute> attributes) const;
  std::vector<Node::Attribute> Resolve(const NodeDef& node) const;

  Translation& translation_;
  Emitter& emitter_;
  int64_t opset_;
  size_t depth_ = 1;
  const Scope* outer_ = nullptr;  // Null in a function, which sees only its arguments.
  std::span<const Node::Attribute> arguments_;
  std::unordered_map<std::string_view, MaybeValue> values_;
  std::map<uint32_t, Value> floats_;
  const GraphDef* graph_ = nullptr;
  std::unordered_map<std::string_view, const ValueDef*> declared_;  // Filled when first needed.
};

}  // namespace nnd::onnx
