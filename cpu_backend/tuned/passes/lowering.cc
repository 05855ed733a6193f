#include "cpu_backend/tuned/passes/lowering.h"

#include <numeric>

#include "cpu_backend/reference/interpreter.h"

namespace nnd::tuned {

Result<Geometry> FindGeometry(const Site& site, Rule rule) {
  NND_ASSIGN(Findings<Size> found, site.Apply(rule));
  found.sizes.insert(found.sizes.end(), found.offsets.begin(), found.offsets.end());
  return MakeGeometry(found.sizes);
}

void EmitOnImages(const Site& site, Node form, const Geometry& geometry, bool nchw,
                  int64_t repeats) {
  constexpr size_t kToNhwc[] = {0, 2, 3, 1};
  const Node& node = site.node;
  Rewriter& rewriter = site.rewriter;
  static_cast<Operation&>(form) = {node.type, {node.inputs[0]}, {node.outputs[0]}};
  form.origin = node.origin;
  Dims image = geometry.input;
  image[3] = image[3] / repeats;
  TensorId& input = form.inputs[0];
  if (nchw) {
    const Dims planes = Permuted(image, Inverse(kToNhwc));
    input = rewriter.Permute(node, rewriter.Reshape(node, input, planes), kToNhwc);
  }
  if (repeats > 1) {
    const Dims repeated{image.elements(), repeats};
    input = rewriter.Emit(node, Rearrangement{{BroadcastRegion({image.elements(), 1}, repeated)}},
                          {input}, site.network.AddLike(input, repeated));
  }
  if (!nchw) return rewriter.Emit(std::move(form));

  const TensorId pixels = form.outputs[0] = site.network.AddLike(node.outputs[0], geometry.output);
  rewriter.Emit(std::move(form));
  rewriter.ReshapeInto(node, rewriter.Permute(node, pixels, Inverse(kToNhwc)), node.outputs[0]);
}

int LoadReal(Chain& chain, uint32_t index, const Operand& tensor) {
  const int stored = chain.Load(index);
  if (IsFloat32(tensor)) return stored;
  return chain.Apply(Function::kDequantize, {stored},
                     {.scale = tensor.quantization.scale,
                      .offset = -UnsignedZeroPoint(tensor),
                      .a_flip = SignFlip(tensor)});
}

int StoreReal(Chain& chain, int values, const Operand& tensor, Range<float> clamp) {
  if (IsFloat32(tensor)) return values;
  SpanParams params{.scale = tensor.quantization.scale, .offset = UnsignedZeroPoint(tensor)};
  SetOutputRange(params, tensor, clamp);
  return chain.Apply(Function::kQuantize, {values}, params);
}

std::vector<Bytes> Evaluate(const Site& site, std::span<const Operand> inputs,
                            std::span<const Operand> outputs) {
  std::vector<Value> arguments;
  for (const Operand& input : inputs) arguments.push_back({Tensor::Declared(input), {}});
  const Subgraph scope{.operands = {outputs.begin(), outputs.end()}};
  Operation operation{site.node.type, {}, std::vector<uint32_t>(outputs.size())};
  std::iota(operation.outputs.begin(), operation.outputs.end(), 0);
  const Target& target = site.rewriter.target();
  const Graph graph;
  const Request request{.deadline = target.supervision.deadline};
  const Result<std::vector<Value>> results =
      Interpreter(graph, KernelTable::Standard(), request, target.account)
          .RunOperation(scope, operation, arguments);
  std::vector<Bytes> values;
  if (!results.ok()) return values;
  for (const Value& result : *results) {
    values.emplace_back(std::span(result.tensor.data, result.tensor.size_bytes()), result.storage);
  }
  return values;
}

}  // namespace nnd::tuned
