#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "nnd/device.h"
#include "nnd/graph.h"

namespace nnd {
inline namespace api {

/// A valid graph that can no longer change.
class Model {
 public:
  /// Validates `graph` and copies its constants, so what they view is not read after this returns.
  /// Needs no daemon.
  static Result<Model> Create(Graph graph);

  const Graph& graph() const { return *graph_; }
  /// The lowest level that can run it.
  FeatureLevel feature_level() const { return feature_level_; }

  /// For each operation of the main subgraph, whether any of the named devices supports it.
  Result<std::vector<Support>> GetSupportedOperations(std::span<const std::string> devices) const;

 private:
  Model(std::shared_ptr<const Graph> graph, FeatureLevel feature_level)
      : graph_(std::move(graph)), feature_level_(feature_level) {}

  std::shared_ptr<const Graph> graph_;
  FeatureLevel feature_level_;
};

}  // namespace api
}  // namespace nnd
