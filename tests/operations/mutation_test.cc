// Damages valid uses of every operation, and runs them. Most of its worth is under the asan preset.
// --gtest_random_seed=N tries other mutations.
#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "core/ops/op_table.h"
#include "core/ops/validate.h"
#include "cpu_backend/reference/reference_device.h"
#include "cpu_backend/shapes/specialize.h"
#include "cpu_backend/tuned/tuned_device.h"
#include "nnd/graph_builder.h"
#include "tests/support/examples.h"
#include "tests/support/expect.h"
#include "tools/random_graph/random_graph.h"

namespace nnd {
namespace {

using Outputs = Result<std::vector<TestTensor>>;

constexpr int kMutantsPerOperation = 150;
constexpr uint64_t kMemoryLimitBytes = 1 << 20;
constexpr int64_t kMaxInputElements = 4096;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kValues[] = {0,         1,          -1,
                              2,         -2,         3,
                              4,         5,          6,
                              -5,        31,         64,
                              65'536,    INT32_MAX,  INT32_MIN,
                              0x1p30,    0x1p63,     -0x1p63,
                              0x1p62,    0.5,        1e-3,
                              1e-38,     3e38,       -3e38,
                              kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN()};
constexpr float kScales[] = {1e-45F, 1e-20F, 1, 1e20F, 3e38F};
constexpr int64_t kDims[] = {0, 0, 1, 1, 2, 3, 7};

class Mutator {
 public:
  explicit Mutator(uint64_t seed) : generator_(seed) {}

  size_t Below(size_t count) { return generator_() % count; }
  template <typename Range>
  auto& Pick(Range& range) {
    return range[Below(std::size(range))];
  }

  void Mutate(Example& example) {
    TestTensor& input = Pick(example.inputs);
    switch (Below(16)) {
      case 0: input.lifetime = Lifetime::kOmitted; return;
      case 1: return ChangeType(Below(3) == 0 ? Pick(example.outputs) : input);
      case 2: return ChangeCount(Below(3) == 0 ? example.outputs : example.inputs);
      case 3: return ChangeScale(Below(2) == 0 ? Pick(example.outputs) : input);
      case 4:
      case 5: return ChangeShape(input);
      case 6:
      case 7:
      case 8: return ChangeDimEverywhere(example, input.shape);
      default: return ChangeValues(input);
    }
  }

  /// Damages the wiring, a declared shape or a value. `arguments` are the graph's inputs.
  void Mutate(Subgraph& graph, Operands& arguments) {
    Operation& operation = Pick(graph.operations);
    Operand& operand = Pick(graph.operands);
    switch (Below(8)) {
      case 0: Pick(operation.inputs) = Below(graph.operands.size() + 1); return;
      case 1: Pick(operation.outputs) = Below(graph.operands.size() + 1); return;
      case 2: operation.type = Pick(graph.operations).type; return;
      case 3:
        if (operand.lifetime == Lifetime::kInput || operand.shape.rank() == 0) return;
        operand.shape[Below(operand.shape.rank())] = Below(2) == 0 ? kUnknownDim : Pick(kDims);
        return;
      case 4: return arguments.empty() ? void() : ChangeValues(Pick(arguments));
      default: return ChangeValues(operand);
    }
  }

 private:
  static bool HasValue(const TestTensor& tensor) { return tensor.lifetime == Lifetime::kConstant; }

  static void Reshape(TestTensor& tensor, const Shape& shape) {
    if (!HasValue(tensor) || IsScalar(tensor.type) || !Shape::Checked(shape.dims()).ok()) return;
    if (shape.elements() <= kMaxInputElements) tensor = Repeating(tensor, shape, Numbers(tensor));
  }

  void ChangeValues(TestTensor& tensor) {
    if (!HasValue(tensor) || tensor.value.size() == 0 ||
        tensor.value.size() != SizeBytes(tensor.type, tensor.shape)) {
      return;
    }
    std::vector<double> values = Numbers(tensor);
    const double value = Pick(kValues);
    if (Below(3) == 0) values = {value};
    Pick(values) = value;
    tensor = Repeating(tensor, tensor.shape, values);
  }

  void ChangeShape(TestTensor& tensor) {
    std::vector<int64_t> dims(tensor.shape.begin(), tensor.shape.end());
    const size_t kind = Below(3);
    if (kind == 0 || dims.empty()) {
      dims.insert(dims.begin() + static_cast<int64_t>(Below(dims.size() + 1)), Pick(kDims));
    } else if (kind == 1) {
      dims.pop_back();
    } else {
      Pick(dims) = Pick(kDims);
    }
    Reshape(tensor, Shape(dims));
  }

  /// Keeps the operands consistent with each other, so that the kernel is reached. An empty tensor
  /// may also be given a vast dimension.
  void ChangeDimEverywhere(Example& example, const Shape& model) {
    if (model.rank() == 0) return;
    const int64_t from = model[Below(model.rank())];
    const int64_t to = Pick(kDims);
    const int64_t vast = to == 0 && Below(2) == 0 ? model[Below(model.rank())] : from;
    for (TestTensor& input : example.inputs) {
      Shape shape = input.shape;
      for (size_t axis = 0; axis < shape.rank(); ++axis) {
        if (shape[axis] == from || shape[axis] == vast) {
          shape[axis] = shape[axis] == from ? to : kMaxDim;
        }
      }
      Reshape(input, shape);
    }
  }

  void ChangeType(TestTensor& tensor) {
    std::vector<OperandType> types = kUniformTensors.members();
    const OperandType type = Pick(types);
    const bool scaled = ElementBytes(type) < 4 && type != OperandType::kTensorFloat16 &&
                        type != OperandType::kTensorBool8;
    const Operand like = OutputOf(type, {scaled ? 1.0F : 0.0F});
    if (HasValue(tensor)) {
      tensor = Repeating(like, tensor.shape, Numbers(tensor));
    } else if (tensor.lifetime != Lifetime::kOmitted) {
      tensor = like;
    }
  }

  void ChangeScale(TestTensor& tensor) {
    if (tensor.quantization.scale != 0) tensor.quantization.scale = Pick(kScales);
  }

  void ChangeCount(Operands& operands) {
    if (operands.size() > 1 && Below(2) == 0) return operands.pop_back();
    operands.push_back(operands.back());
  }

  std::mt19937_64 generator_;
};

std::string Describe(const Example& example) {
  std::string text = Name(example.type);
  for (const TestTensor& input : example.inputs) {
    text += fmt::format(
        "\n  {} {} scale {}: {}", Name(input.type), ToString(input.shape), input.quantization.scale,
        input.lifetime == Lifetime::kOmitted ? "omitted" : testing::PrintToString(Numbers(input)));
  }
  for (const TestTensor& output : example.outputs) {
    text += fmt::format("\n  to {} scale {}", Name(output.type), output.quantization.scale);
  }
  return text;
}

/// The example with some constants turned into `arguments`, whose shapes may be left unknown.
Graph WithRunTimeInputs(const Example& example, Mutator& mutator, Operands& arguments) {
  Graph graph = SingleOperation(example.type, example.inputs, example.outputs);
  Subgraph& main = graph.main();
  // Fast kernels are mostly chosen when the parameters are constants.
  const bool only_first = mutator.Below(2) == 0;
  for (const uint32_t index : main.operations[0].inputs) {
    Operand& operand = main.operands[index];
    if (only_first ? index != 0 : mutator.Below(4) == 0) continue;
    arguments.push_back(operand);
    main.inputs.push_back(index);
    operand.lifetime = Lifetime::kInput;
    operand.value = {};
    if (!IsScalar(operand.type) && mutator.Below(2) == 0) operand.shape = Shape::UnknownRank();
  }
  return graph;
}

Outputs RunWithinLimit(Device& device, const Graph& graph, const Operands& arguments) {
  return RunGraph(device, graph, arguments,
                  {.account = std::make_shared<MemoryAccount>("the limit", kMemoryLimitBytes)});
}

bool RanOutOfMemory(const Outputs& outputs) {
  return outputs.status().code() == Code::kResourceExhaustedPersistent ||
         outputs.status().code() == Code::kResourceExhaustedTransient;
}

void ExpectHelpfulError(const Status& status, std::string_view operation) {
  const auto mentions = [&](std::string_view words) {
    return status.message().find(words) != std::string_view::npos;
  };
  EXPECT_TRUE(status.code() == Code::kBadData || status.code() == Code::kOpFailed) << status;
  EXPECT_TRUE(mentions("operand") ||
              (mentions(operation) && (mentions("input") || mentions("output"))))
      << status;
}

void ExpectSameShapes(const Outputs& actual, const Outputs& expected) {
  if (RanOutOfMemory(actual)) return;
  ASSERT_EQ(actual.ok(), expected.ok()) << actual.status() << ", expected " << expected.status();
  for (size_t at = 0; actual.ok() && at < actual->size(); ++at) {
    EXPECT_EQ(actual->at(at).shape, expected->at(at).shape);
  }
}

void ExpectPlannable(const Graph& graph) {
  ASSERT_ASSIGN(const Specialized specialized, Specialize(graph, {}));
  const Subgraph& main = specialized.graph.main();
  const double cost =
      OperationCost(DeclaredOperation(main.operands, main.operations.back()).context());
  EXPECT_TRUE(std::isfinite(cost) && cost >= 0) << cost;
}

/// Returns whether the mutant ran.
bool CheckMutant(const Example& mutant, Mutator& mutator, Device& reference, Device& tuned) {
  const OpSpec& spec = *FindOp(mutant.type);
  const Graph constant = SingleOperation(mutant.type, mutant.inputs, mutant.outputs);
  Operands arguments;
  const Graph variable = WithRunTimeInputs(mutant, mutator, arguments);
  const Outputs expected = RunWithinLimit(reference, constant, {});
  if (RanOutOfMemory(expected)) return false;
  const Outputs actual = RunWithinLimit(reference, variable, arguments);
  // Two faults depend on how an input arrives: see core/ops/arithmetic.cc for this one, and the
  // type of a bias or a pad value does not matter if the graph itself omits it.
  const bool divides_int32_by_zero = mutant.type == OpType::kDiv &&
                                     mutant.inputs[0].type == OperandType::kTensorInt32 &&
                                     IsError(expected.status(), Code::kBadData, "division by zero");
  const bool mistyped = std::ranges::count(arguments, Lifetime::kOmitted, &Operand::lifetime) > 0 &&
                        !ValidateGraph(variable).ok();
  if (!divides_int32_by_zero && !mistyped) ExpectSameShapes(actual, expected);
  ExpectSameShapes(RunWithinLimit(tuned, constant, {}), expected);
  if (!RanOutOfMemory(actual)) ExpectSameShapes(RunWithinLimit(tuned, variable, arguments), actual);
  if (!expected.ok() || !actual.ok()) {
    for (const Outputs* outputs : {&expected, &actual}) {
      if (!outputs->ok() && !RanOutOfMemory(*outputs))
        ExpectHelpfulError(outputs->status(), spec.name);
    }
    return false;
  }
  for (size_t at = 0; at < actual->size() && !spec.random; ++at) {
    EXPECT_OK(CompareValues(actual, expected->at(at).shape, Numbers(expected->at(at)), 0, at));
  }
  ExpectPlannable(constant);
  return true;
}

class MutationTest : public testing::TestWithParam<OpType> {};

TEST_P(MutationTest, RunsOrNamesTheFaultHoweverInputsArrive) {
  const std::vector<Example> examples = ExamplesOf(GetParam());
  ASSERT_FALSE(examples.empty()) << "add an example to examples.cc";
  const std::shared_ptr<Device> reference = CreateReferenceDevice();
  const std::shared_ptr<Device> tuned = CreateTunedDevice();
  Mutator mutator(GTEST_FLAG_GET(random_seed));
  int ran = 0;
  for (int count = 0; count < kMutantsPerOperation && !HasFailure(); ++count) {
    Example mutant = mutator.Pick(examples);
    for (size_t left = 1 + mutator.Below(3); left > 0; --left) mutator.Mutate(mutant);
    ran += CheckMutant(mutant, mutator, *reference, *tuned) ? 1 : 0;
    ASSERT_FALSE(HasFailure()) << Describe(mutant);
  }
  EXPECT_GT(ran, 0);
  EXPECT_LT(ran, kMutantsPerOperation);
}

INSTANTIATE_TEST_SUITE_P(Operations, MutationTest, testing::ValuesIn(OperationsWithKernels()),
                         [](const auto& test) { return Name(test.param); });

TEST(GraphMutation, RunsOnBothDevicesOrNamesTheFault) {
  constexpr int kGraphs = 100;
  constexpr int kMutantsPerGraph = 10;
  const std::shared_ptr<Device> reference = CreateReferenceDevice();
  const std::shared_ptr<Device> tuned = CreateTunedDevice();
  Mutator mutator(GTEST_FLAG_GET(random_seed));
  int ran = 0;
  for (int count = 0; count < kGraphs; ++count) {
    const auto valid = RandomGraph(mutator.Below(SIZE_MAX), {.operations = 4, .max_dim = 4});
    for (int left = valid ? kMutantsPerGraph : 0; left > 0; --left) {
      Graph graph = valid->graph;
      Operands arguments;
      for (const TensorValue& input : valid->inputs) {
        const Operand& declared = graph.main().input(arguments.size());
        arguments.push_back(
            {declared.type, input.shape, declared.quantization, Lifetime::kConstant, input.bytes});
      }
      mutator.Mutate(graph.main(), arguments);
      const Outputs expected = RunWithinLimit(*reference, graph, arguments);
      const Outputs actual = RunWithinLimit(*tuned, graph, arguments);
      if (expected.ok()) {
        ++ran;
        ExpectSameShapes(actual, expected);
      } else if (!RanOutOfMemory(expected)) {
        ExpectHelpfulError(expected.status(), "operation");
      }
      ASSERT_FALSE(HasFailure()) << "graph " << count << ", before its mutation:\n"
                                 << ToString(*valid);
    }
  }
  EXPECT_GT(ran, 0);
  EXPECT_LT(ran, kGraphs * kMutantsPerGraph);
}

}  // namespace
}  // namespace nnd
