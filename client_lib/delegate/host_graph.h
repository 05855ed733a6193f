// A subgraph of the interpreter, in the terms of the TFLite importer.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "client_lib/delegate/litert_abi.h"
#include "client_lib/importers/tflite/model.h"

namespace nnd::delegate {

using Indices = std::vector<int32_t>;

struct Free {
  void operator()(litert::IntArray* array) const { std::free(array); }
};
std::unique_ptr<litert::IntArray, Free> MakeIntArray(std::span<const int32_t> values);

Result<Shape> ShapeOf(const litert::IntArray* dims);

/// Nodes that LiteRT would run as one, and those of their results that are needed elsewhere.
struct NodeRun {
  Indices nodes;
  Indices outputs;
};

/// A NodeRun as a model of its own. State stays in LiteRT's variable tensors, which are both inputs
/// and outputs here.
struct Partition {
  tflite::ModelDef model;
  /// LiteRT's indices of the model's inputs and outputs.
  Indices inputs;
  Indices outputs;
};

/// Valid while the delegate is being applied. Constants view the interpreter's model.
class HostGraph {
 public:
  static Result<HostGraph> Read(litert::Context& context);

  /// In the order in which they run.
  const Indices& plan() const { return plan_; }
  const tflite::NodeDef& node(int32_t index) const { return nodes_.at(index); }
  const tflite::TensorDef& tensor(int32_t index) const { return tensors_[index]; }

  /// Whether the node only unpacks weights. Each partition that reads them does that for itself, so
  /// that they stay constants.
  bool Unpacks(int32_t index) const;

  /// How LiteRT would group `nodes`, were they delegated.
  Result<std::vector<NodeRun>> Preview(const Indices& nodes) const;
  Partition Extract(const NodeRun& run) const;

 private:
  explicit HostGraph(litert::Context& context) : context_(&context) {}

  Status FindUnpackers();

  litert::Context* context_;
  Indices plan_;
  std::map<int32_t, tflite::NodeDef> nodes_;
  std::vector<tflite::TensorDef> tensors_;
  std::map<int32_t, int32_t> unpackers_;  // By the tensor that each writes.
};

NodeRun RunOf(const litert::DelegateParams& params);

}  // namespace nnd::delegate
