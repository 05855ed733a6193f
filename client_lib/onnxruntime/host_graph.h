// A graph of ONNX Runtime's, read into the importer's terms.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "client_lib/importers/onnx/model.h"
#include "client_lib/onnxruntime/host.h"

namespace nnd::provider {

struct HostNode {
  const OrtNode* node = nullptr;
  onnx::NodeDef definition;
  /// Its inputs, and what its own graphs read from outside them.
  std::vector<std::string_view> reads;
  /// An error if it cannot be nnd's, whatever its operator.
  Status usable;
};

/// Borrows names and weights from the host, so it lasts for one callback.
class HostGraph {
 public:
  static Result<std::unique_ptr<HostGraph>> Read(const OrtGraph* graph);

  /// Each comes after those that write what it reads.
  const std::vector<HostNode>& nodes() const { return nodes_; }
  bool is_constant(std::string_view name) const { return constants_.contains(name); }
  /// The constants that a run may replace.
  const std::set<std::string_view>& defaults() const { return defaults_; }
  const onnx::TensorDef& constant(std::string_view name) const { return constants_.at(name); }
  /// From now on, those are inputs like any other.
  void ForgetDefaults();
  /// Indices into `nodes()`.
  std::span<const size_t> readers(std::string_view name) const;

  /// What `members`, which are sorted, write for others.
  std::vector<std::string_view> OutputsOf(std::span<const size_t> members) const;
  /// `members` as a model, whose inputs are whatever they read from others.
  onnx::ModelDef Extract(std::span<const size_t> members,
                         std::span<const std::string_view> outputs) const;

 private:
  HostGraph() = default;

  Status ReadMain(const OrtGraph* graph);
  Status ReadOpset(const OrtGraph* graph);
  Status Note(const OrtValueInfo* value);
  Status ReadUses(HostNode& node);
  static Status ReadSignature(const OrtNode* node, onnx::NodeDef& definition);
  Status ReadAttributes(const OrtNode* node, onnx::NodeDef& definition);
  Status ReadAttribute(const OrtOpAttr* attribute, onnx::NodeDef& definition);
  Status ReadNested(const OrtGraph* graph, onnx::GraphDef& definition);

  int64_t opset_ = 0;
  std::vector<HostNode> nodes_;
  std::map<std::string_view, onnx::ValueDef> values_;
  std::map<std::string_view, onnx::TensorDef> constants_;
  std::map<std::string_view, std::vector<size_t>> readers_;
  std::set<std::string_view> defaults_;
  std::set<std::string_view> outputs_;
  std::deque<std::string> texts_;  // Attributes view these.
};

}  // namespace nnd::provider
