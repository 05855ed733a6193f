#include "client_lib/delegate/claims.h"

#include <algorithm>
#include <set>

#include "client_lib/importers/tflite/lowering.h"
#include "client_lib/importers/tflite/variables.h"
#include "client_lib/runner/imported_model.h"

namespace nnd::delegate {
namespace {

class Claims {
 public:
  Claims(const HostGraph& graph, std::span<const std::string> devices)
      : graph_(graph), devices_(devices) {}

  Result<Indices> Settle() {
    for (const int32_t index : graph_.plan()) {
      if (!StaysWithLiteRt(graph_.node(index))) claimed_.insert(index);
    }
    // Each node that is given back may split a run, so the new runs are checked in their turn.
    for (size_t before = 0; before != claimed_.size();) {
      ReleaseSharedUnpackers();
      before = claimed_.size();
      NND_ASSIGN(const std::vector<NodeRun> runs, graph_.Preview(List()));
      for (const NodeRun& run : runs) NND_TRY(Check(run));
    }
    return List();
  }

 private:
  Indices List() const { return {claimed_.begin(), claimed_.end()}; }

  bool StaysWithLiteRt(const tflite::NodeDef& node) const {
    const auto is_resource = [&](int32_t index) {
      return index != tflite::kNoTensor &&
             graph_.tensor(index).type == tflite::TensorType::kResource;
    };
    return node.outputs.empty() || !Callees(node).empty() ||
           std::ranges::count(node.outputs, tflite::kNoTensor) != 0 ||
           std::ranges::count(node.intermediates, tflite::kNoTensor) != 0 ||
           std::ranges::any_of(node.inputs, is_resource) ||
           std::ranges::any_of(node.outputs, is_resource);
  }

  /// LiteRT unpacks the weights that its own nodes read.
  void ReleaseSharedUnpackers() {
    std::set<int32_t> read;
    for (size_t i = graph_.plan().size(); i-- > 0;) {
      const int32_t index = graph_.plan()[i];
      const tflite::NodeDef& node = graph_.node(index);
      if (graph_.Unpacks(index) && read.contains(node.outputs[0])) claimed_.erase(index);
      if (!claimed_.contains(index)) read.insert(node.inputs.begin(), node.inputs.end());
    }
  }

  /// Gives back the nodes of `run` that fail alone or, if it fails though none does, all of them.
  Status Check(const NodeRun& run) {
    NND_ASSIGN(const bool whole, Supports(run));
    if (whole) return {};
    const size_t before = claimed_.size();
    for (const int32_t index : run.nodes) {
      NND_ASSIGN(const bool alone, Supports(NodeRun{{index}, graph_.node(index).outputs}));
      if (!alone) claimed_.erase(index);
    }
    if (claimed_.size() != before) return {};
    for (const int32_t index : run.nodes) claimed_.erase(index);
    return {};
  }

  /// With the inputs' present shapes or else their open ones, since a model may be invalid until it
  /// is resized.
  Result<bool> Supports(const NodeRun& run) const {
    const Partition partition = graph_.Extract(run);
    if (partition.outputs.empty()) return true;
    tflite::ModelDef fixed = partition.model;
    tflite::SubgraphDef& main = fixed.subgraphs.front();
    bool open = false;
    for (const int32_t input : main.inputs) {
      open |= std::exchange(main.tensors[input].signature, std::nullopt).has_value();
    }
    NND_ASSIGN(const bool supported, Supports(fixed));
    return supported || !open ? supported : Supports(partition.model);
  }

  /// Only trouble with the daemon is an error.
  Result<bool> Supports(const tflite::ModelDef& definition) const {
    Result<ImportedModel> imported = tflite::LowerModel(definition);
    if (!imported.ok()) return false;
    NND_ASSIGN(const std::vector<std::string> unsupported, UnsupportedOperations(*imported));
    if (!unsupported.empty()) return false;
    const Result<Model> model = Model::Create(std::move(imported->graph));
    if (!model.ok() || devices_.empty()) return model.ok();
    NND_ASSIGN(const std::vector<Support> answers, model->GetSupportedOperations(devices_));
    return std::ranges::all_of(answers, &Support::supported);
  }

  const HostGraph& graph_;
  std::span<const std::string> devices_;
  std::set<int32_t> claimed_;
};

}  // namespace

Result<Indices> ClaimNodes(const HostGraph& graph, std::span<const std::string> devices) {
  return Claims(graph, devices).Settle();
}

}  // namespace nnd::delegate
