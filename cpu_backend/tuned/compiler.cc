#include "cpu_backend/tuned/compiler.h"

#include <algorithm>
#include <numeric>

#include "core/ops/validate.h"
#include "cpu_backend/shapes/folder.h"
#include "cpu_backend/tuned/passes/passes.h"
#include "cpu_backend/tuned/schedule.h"

namespace nnd::tuned {
namespace {

/// What all the subgraphs of one compilation share.
struct Job {
  const Graph& graph;
  const Target& target;
  ConstantFolder folder;
  /// A subgraph is compiled for each use, and uses can multiply with every level of nesting.
  int64_t operands_left = 2 * kMaxOperands;
};

/// Whether compiling for each new shape is likely to cost less than interpreting.
bool IsHeavy(OpType type) {
  using enum OpType;
  constexpr OpType kHeavy[] = {kConv2d,          kDepthwiseConv2d, kGroupedConv2d, kTransposeConv2d,
                               kFullyConnected,  kBatchMatmul,     kMatMul,        kConvNd,
                               kTransposeConvNd, kSequenceLstm,    kSequenceGru,   kMatMulInteger};
  return std::ranges::count(kHeavy, type) != 0;
}

/// A rough time for the plain nodes of a network, on one thread.
double EstimateNs(const Network& network, Isa isa) {
  constexpr double kVectorNs = 0.13;
  constexpr double kByteNs = 0.02;
  double total_ns = 0;
  for (const Node& node : network.nodes) {
    if (!node.plain()) continue;
    const double cost = OperationCost(*NodeOperation(network, node));
    total_ns += cost * kVectorNs / VectorKernelsFor(isa).lanes +
                network.size_bytes(node.outputs[0]) * kByteNs;
  }
  return total_ns;
}

/// Builds the network of one part. Its first tensors are the subgraph's operands.
class SegmentBuilder {
 public:
  SegmentBuilder(Job& job, const Part& part)
      : job_(job),
        part_(part),
        subgraph_(job.graph.subgraphs[part.subgraph]),
        network_{.tensors = {subgraph_.operands.begin(), subgraph_.operands.end()},
                 .inputs = part.inputs},
        sources_(subgraph_.operands.size(), Source::kGiven) {}

  Result<Segment> Build(std::span<const KnownInput> inputs) {
    NND_TRY(Bind(inputs));
    std::vector<uint32_t> deferred;
    for (const uint32_t index : part_.operations) {
      NND_TRY(job_.target.Checkpoint());
      const Operation& operation = subgraph_.operations[index];
      NND_ASSIGN(const bool added, Add(operation, index));
      for (const uint32_t output : operation.outputs) {
        sources_[output] = added ? Source::kProgram : Source::kDeferred;
      }
      if (!added) deferred.push_back(index);
    }
    Segment segment = Divide(deferred);
    network_.outputs = segment.outputs;
    network_.RemoveUnusedNodes();
    Target target = job_.target;
    if (EstimateNs(network_, target.isa) < target.min_threaded_ns) target.threads = 1;
    NND_TRY(RunPasses(network_, target));
    NND_ASSIGN(segment.program, Schedule(std::move(network_), subgraph_, target));
    return segment;
  }

 private:
  enum class Source { kGiven, kProgram, kDeferred };

  Status Bind(std::span<const KnownInput> inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      Operand& tensor = network_.tensors[part_.inputs[i]];
      if (inputs[i].omitted) {
        tensor.lifetime = Lifetime::kOmitted;
        continue;
      }
      if (!tensor.shape.CompatibleWith(inputs[i].shape)) {
        return OpFailed("input {} has shape {}, but is declared as {}", i,
                        ToString(inputs[i].shape), ToString(tensor.shape));
      }
      tensor.shape = inputs[i].shape;
      if (inputs[i].value) MakeConstant(part_.inputs[i], *inputs[i].value);
    }
    return {};
  }

  void MakeConstant(TensorId id, Bytes value) {
    network_.tensors[id].lifetime = Lifetime::kConstant;
    network_.tensors[id].value = std::move(value);
  }

  /// Folds the operation or gives it a node, if the shapes of its outputs can be known.
  Result<bool> Add(const Operation& operation, uint32_t index) {
    const auto deferred = [&](uint32_t input) { return sources_[input] == Source::kDeferred; };
    if (std::ranges::any_of(operation.inputs, deferred)) return false;
    Node node{operation, index};
    if (IsControlFlow(node.type)) return AddControlFlow(std::move(node));
    const OpSpec* spec = FindOp(node.type);
    if (spec == nullptr) return Unsupported("there is no kernel for {}", Name(node.type));

    const NodeOperation op(network_, node);
    const Status inferred = InferShapes(*spec, *op);
    if (!inferred.ok() && inferred.code() != Code::kIncomplete) return false;
    Result<std::vector<Bytes>> folded = std::vector<Bytes>();
    if (inferred.ok()) {
      std::vector<Bytes> values;
      for (const TensorId input : node.inputs) values.push_back(network_[input].value);
      folded = job_.folder.Fold(subgraph_, operation, *op, values);
    }
    const auto known = [](const Tensor& output) { return output.shape.known(); };
    if (!folded.ok() || !std::ranges::all_of(op->outputs(), known)) return false;
    bool empty = !node.inputs.empty() && !op->input(0).omitted && op->input(0).elements() == 0;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      network_.tensors[node.outputs[i]].shape = op->output(i).shape;
      empty = empty || op->output(i).elements() == 0;
      if (!folded->empty()) MakeConstant(node.outputs[i], (*folded)[i]);
    }
    if (!inferred.ok() || spec->shapes_depend_on_data || empty) node.detail = Interpreted();
    if (folded->empty()) network_.nodes.push_back(std::move(node));
    return true;
  }

  /// Null unless all the shapes of the subgraph follow from those of its inputs.
  Result<std::shared_ptr<const Program>> CompileCallee(TensorId reference,
                                                       std::span<const KnownInput> inputs) {
    const uint32_t index = network_[reference].subgraph;
    job_.operands_left -= std::ssize(job_.graph.subgraphs[index].operands);
    if (job_.operands_left < 0) return nullptr;
    const Part whole = Part::Whole(job_.graph, index);
    Result<Segment> segment = SegmentBuilder(job_, whole).Build(inputs);
    if (IsMissedDeadline(segment.status().code())) return segment.status();
    if (!segment.ok() || !segment->complete()) return nullptr;
    return std::make_shared<const Program>(std::move(segment->program));
  }

  Result<bool> AddControlFlow(Node node) {
    const bool loops = node.type == OpType::kWhile;
    const size_t first_callee = loops ? 0 : 1;
    if (!loops && (network_.omitted(node.inputs[0]) || network_.elements(node.inputs[0]) != 1)) {
      return false;
    }
    const size_t state_count =
        loops ? job_.graph.subgraphs[network_[node.inputs[1]].subgraph].outputs.size() : 0;
    std::vector<KnownInput> inputs;
    std::vector<Shape> shapes;  // That the second subgraph must give.
    for (const TensorId input : std::span(node.inputs).subspan(first_callee + 2)) {
      if (network_.omitted(input)) return false;
      KnownInput& known = inputs.emplace_back(KnownInput{network_.shape(input)});
      if (shapes.size() < state_count) {
        shapes.push_back(known.shape);
      } else if (network_.constant(input)) {
        known.value = network_[input].value;
      }
    }
    ControlFlow flow;
    for (size_t i = 0; i < flow.programs.size(); ++i) {
      NND_ASSIGN(flow.programs[i], CompileCallee(node.inputs[first_callee + i], inputs));
      if (flow.programs[i] == nullptr) return false;
    }
    if (!loops) shapes = flow.programs[0]->output_shapes;
    if (flow.programs[1]->output_shapes != shapes ||
        (loops && flow.programs[0]->output_bytes[0] != 1)) {
      return false;
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!network_.shape(node.outputs[i]).CompatibleWith(shapes[i])) return false;
    }
    for (size_t i = 0; i < node.outputs.size(); ++i)
      network_.tensors[node.outputs[i]].shape = shapes[i];
    node.detail = std::move(flow);
    network_.nodes.push_back(std::move(node));
    return true;
  }

  /// A segment with all but its program. The interpreter stops before a heavy operation.
  Segment Divide(std::span<const uint32_t> deferred) const {
    const auto heavy =
        std::find_if(deferred.begin() + (deferred.empty() ? 0 : 1), deferred.end(),
                     [&](uint32_t at) { return IsHeavy(subgraph_.operations[at].type); });
    Segment segment{.interpreted = {deferred.begin(), heavy},
                    .rest = {part_.subgraph, {heavy, deferred.end()}}};
    std::vector<bool> listed(sources_.size());
    const auto export_operand = [&](uint32_t operand) {
      if (sources_[operand] == Source::kProgram && !listed[operand])
        segment.outputs.push_back(operand);
      listed[operand] = true;
    };
    std::ranges::for_each(subgraph_.outputs, export_operand);
    for (const uint32_t index : deferred) {
      std::ranges::for_each(subgraph_.operations[index].inputs, export_operand);
    }
    listed.assign(listed.size(), false);
    for (const uint32_t index : segment.rest.operations) {
      for (const uint32_t input : subgraph_.operations[index].inputs) {
        const bool varies = subgraph_.operands[input].lifetime <= Lifetime::kOutput;
        if (varies && !listed[input]) segment.rest.inputs.push_back(input);
        listed[input] = true;
      }
      for (const uint32_t output : subgraph_.operations[index].outputs) listed[output] = true;
    }
    return segment;
  }

  Job& job_;
  const Part& part_;
  const Subgraph& subgraph_;
  Network network_;
  std::vector<Source> sources_;
};

}  // namespace

Part Part::Whole(const Graph& graph, uint32_t subgraph) {
  const Subgraph& whole = graph.subgraphs[subgraph];
  Part part{subgraph, std::vector<uint32_t>(whole.operations.size()), whole.inputs};
  std::iota(part.operations.begin(), part.operations.end(), 0);
  return part;
}

bool KnownInput::operator==(const KnownInput& other) const {
  return shape == other.shape && omitted == other.omitted &&
         value.has_value() == other.value.has_value() &&
         (!value || value->data() == other.value->data());
}

Result<Segment> Compile(const Graph& graph, const Part& part, std::span<const KnownInput> inputs,
                        const Target& target) {
  Job job{graph, target, ConstantFolder(graph, target.account, target.deadline)};
  return SegmentBuilder(job, part).Build(inputs);
}

}  // namespace nnd::tuned
