// nnd-cpu passes no value through float32 that float32 cannot hold.
#include <algorithm>
#include <random>

#include "cpu_backend/tuned/options.h"
#include "tests/support/examples.h"
#include "tests/support/expect.h"

namespace nnd {
namespace {

using enum OperandType;

bool IsWide(const Operand& operand) {
  return operand.type == kTensorInt32 || operand.type == kTensorInt64 ||
         operand.type == kTensorFloat64;
}

/// Whether input `index` is wide data. An example gives values of its own only to parameters.
bool IsWideData(const Example& example, size_t index) {
  using enum OpType;
  const Operand& input = example.inputs[index];
  if (!IsWide(input) || input.lifetime == Lifetime::kOmitted) return false;
  if (input.shape.elements() == 1) {
    constexpr OpType kWithFillValues[] = {kFill, kOneHot, kPadMode, kPadV2};
    return std::ranges::count(kWithFillValues, example.type) != 0 && Numbers(input)[0] == 1;
  }
  return Numbers(input) == Numbers(Repeating(input, input.shape, {1, 2, 3, 5, 4, 1, 6}));
}

/// Neighbours of `base`, which float32 cannot tell apart.
Bytes WideValues(const Operand& like, int64_t base, std::mt19937_64& engine) {
  const auto generate = [&]<typename T>(T first) {
    std::vector<T> values(like.shape.elements());
    for (T& value : values) value = first + static_cast<T>(engine() % 4);
    return Bytes::Of(values);
  };
  if (like.type == kTensorInt32) return generate(static_cast<int32_t>(base >> 32));
  if (like.type == kTensorInt64) return generate(base);
  return generate(static_cast<double>(base >> 24) + 0.125);
}

/// Makes the inputs at `indices` arrive at run time. Returns their values.
Operands MakeInputs(Graph& graph, std::span<const size_t> indices) {
  Subgraph& main = graph.main();
  Operands values;
  for (const size_t index : indices) {
    Operand& operand = main.operands[main.inputs.emplace_back(main.operations[0].inputs[index])];
    values.push_back(operand);
    operand.lifetime = Lifetime::kInput;
    operand.value = {};
  }
  return values;
}

/// Returns how many outputs there were to compare.
int ExpectSameBytes(const Graph& graph, const Operands& inputs) {
  const Result<Operands> expected = RunGraph(graph, inputs);
  for (const tuned::Isa isa : tuned::AvailableIsas()) {
    const Result<Operands> actual = RunGraph(*tuned::CreateDevice({.isa = isa}), graph, inputs);
    EXPECT_EQ(actual.ok(), expected.ok()) << actual.status() << expected.status();
    for (size_t i = 0; actual.ok() && expected.ok() && i < expected->size(); ++i) {
      EXPECT_TRUE(std::ranges::equal((*actual)[i].value.view(), (*expected)[i].value.view()))
          << "output " << i << " on " << Name(isa);
    }
  }
  return expected.ok() ? static_cast<int>(expected->size()) : 0;
}

TEST(WideValuesTest, NndCpuGivesTheBytesOfTheReference) {
  std::mt19937_64 engine(1);
  int compared = 0;
  for (const OpType type : OperationsWithKernels()) {
    for (Example example : ExamplesOf(type)) {
      if (!IsWide(example.inputs[0]) && !IsWide(example.outputs[0])) continue;
      SCOPED_TRACE(std::string(Name(type)) + " of " + Name(example.inputs[0].type));
      std::vector<size_t> data;
      for (size_t i = 0; i < example.inputs.size(); ++i) {
        if (IsWideData(example, i)) data.push_back(i);
      }
      // From all of the data being constants to none of it.
      for (size_t late = 0; !data.empty() && late <= data.size(); ++late) {
        const auto magnitude = static_cast<int64_t>(engine() >> 3 | uint64_t{1} << 60);
        const int64_t base = engine() % 2 == 0 ? magnitude : -magnitude;
        for (const size_t i : data) {
          example.inputs[i].value = WideValues(example.inputs[i], base, engine);
        }
        Graph graph = SingleOperation(type, example.inputs, example.outputs);
        const Operands inputs = MakeInputs(graph, std::span(data).first(late));
        compared += ExpectSameBytes(graph, inputs);
      }
    }
  }
  EXPECT_GT(compared, 300);
}

}  // namespace
}  // namespace nnd
