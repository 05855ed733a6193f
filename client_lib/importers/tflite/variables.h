// A model's variables: resources, which VAR_HANDLE names, and the tensors in which recurrent layers
// keep their state.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "client_lib/importers/tflite/model.h"

namespace nnd::tflite {

struct Variable {
  /// Has its type and shape. Null if no operator shows them.
  const TensorDef* tensor = nullptr;
  /// Whether it may change after the model's initializers have run.
  bool changes = false;
};

/// The subgraphs that `node` runs.
std::vector<int32_t> Callees(const NodeDef& node);

class Variables {
 public:
  /// Requires: every index in `subgraphs`, and in all that they call, is valid.
  Variables(const ModelDef& model, const std::vector<int32_t>& subgraphs);

  const std::vector<Variable>& all() const { return all_; }
  /// The subgraphs that CALL_ONCE runs.
  const std::set<int32_t>& initializers() const { return initializers_; }

  std::optional<size_t> OfTensor(const TensorDef& tensor) const;
  /// Requires: `handle` is a VAR_HANDLE of those subgraphs.
  size_t OfHandle(const NodeDef& handle) const;

 private:
  void Scan(const SubgraphDef& subgraph, bool initializer);

  std::vector<Variable> all_;
  std::set<int32_t> initializers_;
  std::map<const TensorDef*, size_t> by_tensor_;
  std::map<std::pair<std::string, std::string>, size_t> by_name_;
  bool any_may_change_ = false;
};

}  // namespace nnd::tflite
