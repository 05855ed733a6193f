#include "client_lib/delegate/host_graph.h"

#include <algorithm>
#include <new>
#include <set>

#include "client_lib/delegate/builtin_options.h"
#include "core/base/errors.h"

namespace nnd::delegate {
namespace {

using tflite::kNoTensor;
using tflite::NodeDef;
using tflite::TensorDef;
using tflite::TensorType;

template <typename To, typename From>
std::vector<To> Copy(const litert::Array<From>* array) {
  const std::span<const From> elements = Elements(array);
  return {elements.begin(), elements.end()};
}

/// C's enumeration and the file format's differ below 10, and by one from there on.
TensorType TypeOf(int type) {
  using enum TensorType;
  constexpr TensorType kNone{-1};
  constexpr TensorType kString{5};
  constexpr TensorType kFirst[] = {kNone, kFloat32, kInt32,     kUint8, kInt64,  kString,
                                   kBool, kInt16,   kComplex64, kInt8,  kFloat16};
  return type < std::ssize(kFirst) ? kFirst[type] : static_cast<TensorType>(type - 1);
}

tflite::Sparsity ReadSparsity(const litert::Sparsity& sparsity) {
  tflite::Sparsity result{Copy<int32_t>(sparsity.traversal_order),
                          Copy<int32_t>(sparsity.block_axes)};
  for (const auto& level : std::span(sparsity.levels, sparsity.level_count)) {
    if (level.compressed == 0) {
      result.levels.push_back({.size = level.size});
    } else {
      result.levels.push_back(
          {true, 0, Copy<int32_t>(level.segments), Copy<int32_t>(level.indices)});
    }
  }
  return result;
}

TensorDef ReadTensor(const litert::Tensor& tensor) {
  TensorDef def{.name = tensor.name != nullptr ? tensor.name : "",
                .type = TypeOf(tensor.type),
                .is_variable = tensor.is_variable};
  const Result<Shape> shape = ShapeOf(tensor.dims);
  if (!shape.ok()) {
    def.unsupported = "a shape past the limits";
    return def;
  }
  def.shape = *shape;
  if (const Result<Shape> open = ShapeOf(tensor.dims_signature); open.ok() && !open->known()) {
    def.signature = *open;
  }
  if (tensor.quantization.type == litert::QuantizationType::kAffine) {
    const litert::AffineQuantization& affine = *tensor.quantization.affine;
    def.scales = Copy<float>(affine.scales);
    def.zero_points = Copy<int64_t>(affine.zero_points);
    def.quantized_axis = affine.axis;
  } else if (tensor.quantization.type != litert::QuantizationType::kNone) {
    def.unsupported = "quantization that is not affine";
  }
  if (tensor.allocation_type == litert::AllocationType::kConstant && tensor.data != nullptr) {
    def.data = Bytes({tensor.data, tensor.size_bytes}, nullptr);
    if (tensor.sparsity != nullptr) def.sparsity = ReadSparsity(*tensor.sparsity);
  }
  return def;
}

NodeDef ReadNode(const litert::Node& node, const litert::Registration& registration) {
  NodeDef def{.code = registration.builtin_code,
              .inputs = Copy<int32_t>(node.inputs),
              .outputs = Copy<int32_t>(node.outputs),
              .intermediates = Copy<int32_t>(node.intermediates)};
  if (def.code != tflite::kCustomCode) {
    def.options = ReadBuiltinOptions(OperatorName(def), node.builtin_data);
    return def;
  }
  if (registration.custom_name != nullptr) def.custom_name = registration.custom_name;
  def.custom_options = Bytes::Copy({node.custom_data, static_cast<size_t>(node.custom_data_bytes)});
  return def;
}

/// A tensor without elements is not one, since a resize may give it some.
bool IsWeight(const TensorDef& tensor) {
  return tensor.data.size() != 0 || !tensor.sparsity.levels.empty();
}

/// Copies nodes, and the tensors that they name, into a Partition.
class Extractor {
 public:
  Extractor(const HostGraph& graph, const std::map<int32_t, int32_t>& unpackers)
      : graph_(graph), unpackers_(unpackers) {}

  void AddNode(int32_t index) {
    NodeDef node = graph_.node(index);
    node.number = index;
    for (int32_t& input : node.inputs) input = input == kNoTensor ? input : Read(input);
    for (int32_t& intermediate : node.intermediates) intermediate = Local(intermediate);
    for (int32_t& output : node.outputs) {
      output = Local(output);
      // The shapes that LiteRT holds for results are out of date after a resize.
      if (node.code != tflite::kCustomCode) main_.tensors[output].signature = Shape::UnknownRank();
    }
    main_.nodes.push_back(std::move(node));
  }

  void AddOutput(int32_t index) {
    partition_.outputs.push_back(index);
    main_.outputs.push_back(Local(index));
  }

  Partition Finish() && {
    for (const int32_t input : partition_.inputs) {
      if (graph_.tensor(input).is_variable) AddOutput(input);
    }
    partition_.model.subgraphs.push_back(std::move(main_));
    return std::move(partition_);
  }

 private:
  int32_t Local(int32_t index) {
    const auto [entry, is_new] = local_.try_emplace(index, main_.tensors.size());
    if (is_new) main_.tensors.push_back(graph_.tensor(index));
    return entry->second;
  }

  int32_t Read(int32_t index) {
    if (local_.contains(index) || IsWeight(graph_.tensor(index))) return Local(index);
    if (const auto unpacker = unpackers_.find(index); unpacker != unpackers_.end()) {
      AddNode(unpacker->second);
    } else {
      partition_.inputs.push_back(index);
      main_.inputs.push_back(Local(index));
    }
    return Local(index);
  }

  const HostGraph& graph_;
  const std::map<int32_t, int32_t>& unpackers_;
  Partition partition_;
  tflite::SubgraphDef main_;
  std::map<int32_t, int32_t> local_;
};

}  // namespace

std::unique_ptr<litert::IntArray, Free> MakeIntArray(std::span<const int32_t> values) {
  void* const memory = std::malloc(sizeof(litert::IntArray) + values.size_bytes());
  if (memory == nullptr) throw std::bad_alloc();
  auto* const array = new (memory) litert::IntArray{static_cast<int>(values.size())};
  std::ranges::copy(values, reinterpret_cast<int32_t*>(array + 1));
  return std::unique_ptr<litert::IntArray, Free>(array);
}

Result<Shape> ShapeOf(const litert::IntArray* dims) { return Shape::Checked(Copy<int64_t>(dims)); }

NodeRun RunOf(const litert::DelegateParams& params) {
  return {Copy<int32_t>(params.nodes), Copy<int32_t>(params.outputs)};
}

Result<HostGraph> HostGraph::Read(litert::Context& context) {
  HostGraph graph(context);
  litert::IntArray* plan = nullptr;
  if (context.get_execution_plan(&context, &plan) != litert::Status::kOk) {
    return OpFailed("LiteRT gave no execution plan");
  }
  graph.plan_ = Copy<int32_t>(plan);
  for (const int32_t index : graph.plan_) {
    litert::Node* node = nullptr;
    litert::Registration* registration = nullptr;
    if (context.get_node(&context, index, &node, &registration) != litert::Status::kOk) {
      return OpFailed("LiteRT has no node {}", index);
    }
    graph.nodes_.emplace(index, ReadNode(*node, *registration));
  }
  for (const litert::Tensor& tensor : std::span(context.tensors, context.tensor_count)) {
    graph.tensors_.push_back(ReadTensor(tensor));
  }
  NND_TRY(graph.FindUnpackers());
  return graph;
}

Status HostGraph::FindUnpackers() {
  // Only this shows which tensors are the subgraph's outputs.
  NND_ASSIGN(const std::vector<NodeRun> whole, Preview(plan_));
  std::set<int32_t> exposed;
  for (const NodeRun& run : whole) exposed.insert(run.outputs.begin(), run.outputs.end());
  for (const int32_t index : plan_) {
    const NodeDef& def = node(index);
    const std::string name = def.code == tflite::kCustomCode ? "" : OperatorName(def);
    if (name != "DEQUANTIZE" && name != "DENSIFY") continue;
    if (def.inputs.size() != 1 || def.outputs.size() != 1 || def.inputs[0] == kNoTensor) continue;
    const bool constant = IsWeight(tensor(def.inputs[0])) || unpackers_.contains(def.inputs[0]);
    if (constant && !exposed.contains(def.outputs[0])) unpackers_[def.outputs[0]] = index;
  }
  return {};
}

bool HostGraph::Unpacks(int32_t index) const {
  const Indices& outputs = node(index).outputs;
  return outputs.size() == 1 && unpackers_.contains(outputs[0]);
}

Result<std::vector<NodeRun>> HostGraph::Preview(const Indices& nodes) const {
  litert::DelegateParams* partitions = nullptr;
  int count = 0;
  if (context_->preview_partitions(context_, MakeIntArray(nodes).get(), &partitions, &count) !=
      litert::Status::kOk) {
    return OpFailed("LiteRT could not partition the graph");
  }
  std::vector<NodeRun> runs;
  for (const auto& params : std::span(partitions, count)) runs.push_back(RunOf(params));
  return runs;
}

Partition HostGraph::Extract(const NodeRun& run) const {
  Extractor extractor(*this, unpackers_);
  for (const int32_t index : run.nodes) {
    if (!Unpacks(index)) extractor.AddNode(index);
  }
  for (const int32_t output : run.outputs) {
    if (!unpackers_.contains(output)) extractor.AddOutput(output);
  }
  return std::move(extractor).Finish();
}

}  // namespace nnd::delegate
