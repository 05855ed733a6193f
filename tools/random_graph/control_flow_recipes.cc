// IF and WHILE. Their subgraphs only add and subtract at one scale, so quantized results are exact.
#include "tools/random_graph/draft.h"

namespace nnd {
namespace {

uint32_t InputLike(GraphBuilder& graph, const Operand& like) {
  return graph.Input(like.type, like.shape, like.quantization);
}

uint32_t Combine(GraphBuilder& graph, OpType type, uint32_t a, uint32_t b) {
  return graph.Apply(type, {a, b, graph.Int32(0)}, Shape(graph.operand(a).shape));
}

/// Of inputs x, y and z: x + y, or else x - z. Without `subtracts`, the latter is x + z.
Subgraph Branch(const Operand& data, bool taken, bool subtracts) {
  GraphBuilder graph;
  const uint32_t inputs[] = {InputLike(graph, data), InputLike(graph, data),
                             InputLike(graph, data)};
  const OpType type = !taken && subtracts ? OpType::kSub : OpType::kAdd;
  graph.MarkOutput(Combine(graph, type, inputs[0], inputs[taken ? 1 : 2]));
  return graph.subgraph();
}

void If(Draft& d, OpType type, uint32_t x) {
  const Operand data = d.at(x);
  if (data.type == OperandType::kTensorBool8) return;
  const bool subtracts = d.Unusual();
  const std::vector<uint32_t> inputs{d.RandomInput({OperandType::kTensorBool8, {1}}),
                                     d.Refer(Branch(data, true, subtracts)),
                                     d.Refer(Branch(data, false, subtracts)),
                                     x,
                                     d.RandomInput(data),
                                     d.RandomWeights(data)};
  d.AddOperation(type, inputs, {d.Temporary(data.type, data.shape, data.quantization)});
}

/// A loop's operands: a sum that it returns, a count that it only updates, and two that it only
/// reads.
struct LoopOperands {
  LoopOperands(GraphBuilder& graph, const Operand& data, const Operand& counter)
      : sum(InputLike(graph, data)),
        count(InputLike(graph, counter)),
        limit(InputLike(graph, counter)),
        step(InputLike(graph, data)) {}

  uint32_t sum;
  uint32_t count;
  uint32_t limit;
  uint32_t step;
};

uint32_t Counting(GraphBuilder& graph, const Operand& counter, int32_t value) {
  const bool real = counter.type == OperandType::kTensorFloat32;
  return graph.Constant(
      counter.type, counter.shape,
      real ? Bytes::Of<float>({static_cast<float>(value)}) : Bytes::Of<int32_t>({value}));
}

/// Adds to `x` from none to four times.
void While(Draft& d, OpType type, uint32_t x) {
  using enum OperandType;
  const Operand data = d.at(x);
  if (data.type == kTensorBool8) return;
  const bool real = d.plain || d.Unusual();
  const Operand counter{real ? kTensorFloat32 : kTensorInt32, {1}};

  GraphBuilder condition;
  const LoopOperands tested(condition, data, counter);
  const uint32_t more = condition.Temporary(kTensorBool8, {1});
  condition.AddOperation(OpType::kLess, {tested.count, tested.limit}, {more});
  condition.MarkOutput(more);

  GraphBuilder body;
  const LoopOperands given(body, data, counter);
  body.MarkOutput(Combine(body, OpType::kAdd, given.sum, given.step));
  body.MarkOutput(Combine(body, OpType::kAdd, given.count, Counting(body, counter, 1)));

  // A random integer is four times a real from its domain.
  const Domain limits = real ? Domain{-1, 4} : Domain{-0.25F, 1};
  const std::vector<uint32_t> inputs{
      d.Refer(condition.subgraph()), d.Refer(body.subgraph()),       x,
      Counting(d, counter, 0),       d.RandomInput(counter, limits), d.RandomWeights(data)};
  d.AddOperation(type, inputs, {d.Temporary(data.type, data.shape, data.quantization)});
}

constexpr Recipe kControlFlowRecipes[] = {
    {OpType::kIf, If, Numerics::kLinear},
    {OpType::kWhile, While, Numerics::kLinear},
};

}  // namespace

std::span<const Recipe> ControlFlowRecipes() { return kControlFlowRecipes; }

}  // namespace nnd
