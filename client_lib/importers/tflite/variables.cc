#include "client_lib/importers/tflite/variables.h"

namespace nnd::tflite {

std::vector<int32_t> Callees(const NodeDef& node) {
  if (node.code == kCustomCode) return {};
  const std::string name = OperatorName(node);
  const Options& options = node.options;
  if (name == "IF" || name == "WHILE") return {options.subgraph, options.second_subgraph};
  if (name == "CALL_ONCE" || name == "STABLEHLO_COMPOSITE") return {options.subgraph};
  return {};
}

Variables::Variables(const ModelDef& model, const std::vector<int32_t>& subgraphs) {
  for (const int32_t index : subgraphs) {
    for (const NodeDef& node : model.subgraphs[index].nodes) {
      if (node.code != kCustomCode && OperatorName(node) == "CALL_ONCE") {
        initializers_.insert(node.options.subgraph);
      }
    }
  }
  // Initializers first, since what they assign has a reliable shape.
  for (const int32_t index : initializers_) Scan(model.subgraphs[index], true);
  for (const int32_t index : subgraphs) {
    if (!initializers_.contains(index)) Scan(model.subgraphs[index], false);
  }
  for (Variable& variable : all_) variable.changes |= any_may_change_;
}

std::optional<size_t> Variables::OfTensor(const TensorDef& tensor) const {
  const auto found = by_tensor_.find(&tensor);
  if (found == by_tensor_.end()) return {};
  return found->second;
}

size_t Variables::OfHandle(const NodeDef& handle) const {
  return by_name_.at({handle.options.container, handle.options.shared_name});
}

void Variables::Scan(const SubgraphDef& subgraph, bool initializer) {
  const std::set<int32_t> inputs(subgraph.inputs.begin(), subgraph.inputs.end());
  for (const TensorDef& tensor : subgraph.tensors) {
    // State that is an input is the caller's to supply.
    if (!tensor.is_variable || inputs.contains(&tensor - subgraph.tensors.data())) continue;
    by_tensor_[&tensor] = all_.size();
    all_.push_back({&tensor, true});
  }
  std::map<int32_t, size_t> handles;
  for (const NodeDef& node : subgraph.nodes) {
    const std::string name = node.code == kCustomCode ? "" : OperatorName(node);
    if (name == "VAR_HANDLE") {
      const auto [entry, is_new] =
          by_name_.try_emplace({node.options.container, node.options.shared_name}, all_.size());
      if (is_new) all_.emplace_back();
      for (const int32_t output : node.outputs) handles[output] = entry->second;
    }
    const bool assigns = name == "ASSIGN_VARIABLE" && node.inputs.size() == 2;
    const bool reads = name == "READ_VARIABLE" && !node.inputs.empty() && !node.outputs.empty();
    if (!assigns && !reads) continue;
    const auto handle = handles.find(node.inputs[0]);
    if (handle == handles.end()) {
      // The handle was passed in, so only the lowering will know which variable this is.
      any_may_change_ |= assigns && !initializer;
      continue;
    }
    Variable& variable = all_[handle->second];
    variable.changes |= assigns && !initializer;
    const int32_t value = assigns ? node.inputs[1] : node.outputs[0];
    if (variable.tensor == nullptr && value != kNoTensor)
      variable.tensor = &subgraph.tensors[value];
  }
}

}  // namespace nnd::tflite
