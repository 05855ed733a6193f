#include "tests/support/operation_cases.h"

#include <algorithm>
#include <numeric>

#include "core/ops/op_context.h"
#include "tests/support/expect.h"

namespace nnd {
namespace {

Result<Operands> Run(OpType type, const Operands& inputs, Operands outputs, bool at_run_time) {
  if (outputs.empty()) outputs.push_back(OutputOf(inputs[0].type, inputs[0].quantization));
  Graph graph = SingleOperation(type, inputs, outputs);
  if (!at_run_time) return RunGraph(graph, {});
  Subgraph& main = graph.main();
  main.inputs = main.operations[0].inputs;
  for (const uint32_t index : main.inputs) {
    main.operands[index].lifetime = Lifetime::kInput;
    main.operands[index].value = {};
  }
  return RunGraph(graph, inputs);
}

void ExpectEqual(const TestTensor& actual, const TestTensor& expected) {
  const bool floating = kFloatTensors.contains(expected.type);
  EXPECT_OK(CompareValues(actual, expected.shape, Numbers(expected), floating ? 1e-5 : 0));
  // Doubles cannot tell large integers apart.
  EXPECT_TRUE(floating || std::ranges::equal(actual.value.view(), expected.value.view()));
}

testing::ScopedTrace Trace(OpType type, const std::source_location& row) {
  return {row.file_name(), static_cast<int>(row.line()), Name(type)};
}

}  // namespace

void ExpectResults(std::initializer_list<ResultCase> cases) {
  for (const ResultCase& test : cases) {
    const testing::ScopedTrace trace = Trace(test.type, test.row);
    Operands outputs;
    for (const TestTensor& expected : test.expected) {
      outputs.push_back(OutputOf(expected.type, expected.quantization));
      if (expected.shape.rank() == 0) outputs.back().shape = {};
    }
    for (const bool at_run_time : {false, true}) {
      const Result<Operands> results = Run(test.type, test.inputs, outputs, at_run_time);
      EXPECT_OK(results);
      for (size_t i = 0; results.ok() && i < outputs.size(); ++i) {
        ExpectEqual((*results)[i], test.expected[i]);
      }
    }
  }
}

void ExpectRefusals(std::initializer_list<RefusalCase> cases) {
  for (const RefusalCase& test : cases) {
    const testing::ScopedTrace trace = Trace(test.type, test.row);
    for (const bool at_run_time : {false, true}) {
      const Result<Operands> results = Run(test.type, test.inputs, test.outputs, at_run_time);
      EXPECT_ERROR(results, Code::kBadData, test.words);
      EXPECT_ERROR(results, Code::kBadData, Name(test.type));
    }
  }
}

void ExpectLevels(std::initializer_list<LevelCase> cases) {
  for (const LevelCase& test : cases) {
    const testing::ScopedTrace trace = Trace(test.type, test.row);
    EXPECT_EQ(static_cast<int>(LevelOfOperation(test.type, test.inputs, test.outputs)),
              static_cast<int>(test.level));
  }
}

TestTensor Longs(const Shape& shape, const std::vector<int64_t>& values) {
  return MakeTensor(OperandType::kTensorInt64, shape, values);
}

TestTensor Bools(const Shape& shape, const std::vector<uint8_t>& values) {
  return MakeTensor(OperandType::kTensorBool8, shape, values);
}

TestTensor IntList(const std::vector<int32_t>& values) {
  return Ints({static_cast<int64_t>(values.size())}, values);
}

TestTensor Counting(const Shape& shape) {
  std::vector<float> values(shape.elements());
  std::iota(values.begin(), values.end(), 0.F);
  return Floats(shape, values);
}

}  // namespace nnd
