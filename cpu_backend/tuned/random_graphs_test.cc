// nnd-cpu against the reference, on random graphs.
#include "tests/support/expect.h"
#include "tests/support/trial.h"
#include "tools/random_graph/shrink.h"

namespace nnd::tuned {
namespace {

Status Compare(const GraphCase& graph_case, std::span<const TensorValue> expected, Device& device) {
  NND_ASSIGN(const auto actual, Evaluate(graph_case, &device));
  return CompareOutputs(graph_case.graph, expected, actual, Tolerance::For(graph_case.graph));
}

void ExpectMatch(uint64_t seed, const RandomGraphOptions& options,
                 const std::vector<CompilerOptions>& variants) {
  const std::optional<GraphCase> graph_case = RandomGraph(seed, options);
  if (!graph_case) return;
  const Evaluator reference = [](const GraphCase& each) { return Evaluate(each, nullptr); };
  ASSERT_ASSIGN(const auto expected, reference(*graph_case));
  for (size_t index = 0; index < variants.size(); ++index) {
    const std::shared_ptr<Device> device = CreateDevice(variants[index]);
    if (Compare(*graph_case, expected, *device).ok()) continue;
    const GraphCase small = Shrink(*graph_case, options, reference, [&](const GraphCase& each) {
      return !Compare(each, *reference(each), *device).ok();
    });
    FAIL() << "seed " << seed << ", variant " << index << ": "
           << Compare(small, *reference(small), *device) << "\n"
           << ToString(small);
  }
}

std::vector<OpForm> Forms(std::initializer_list<OpType> ops, OperandType type) {
  std::vector<OpForm> forms;
  for (const OpType op : ops) forms.push_back({op, type});
  return forms;
}

TEST(RandomGraphsTest, EachOperationMatchesOnEachInstructionSet) {
  for (const OpForm& form : AllOpForms()) {
    for (uint64_t seed = 0; seed < Seeds(4); ++seed) {
      ExpectMatch(seed, {.forms = {form}, .max_dim = seed % 2 == 0 ? 5 : 19}, EachIsa());
    }
  }
}

TEST(RandomGraphsTest, AnyOperationsMatchWithEachPass) {
  for (uint64_t seed = 0; seed < Seeds(100); ++seed) {
    ExpectMatch(seed, {.operations = 10}, EachPass());
  }
}

TEST(RandomGraphsTest, OperationsThatFuseMatchWithEachPass) {
  using enum OpType;
  for (const OperandType type : {OperandType::kTensorFloat32, OperandType::kTensorQuant8Asymm,
                                 OperandType::kTensorQuant8AsymmSigned}) {
    for (const std::vector<OpForm>& forms :
         {Forms({kConv2d, kDepthwiseConv2d, kFullyConnected, kPad, kAdd, kMul, kRelu, kRelu6},
                type),
          Forms({kTranspose, kReshape, kConcatenation, kSlice, kSplit, kPad, kAdd, kMean}, type),
          Forms({kAdd, kSub, kMul, kMaximum, kTanh, kSoftmax, kReduceMax, kMean, kReshape}, type),
          Forms({kConv2d, kMaxPool2d, kResizeBilinear, kTranspose, kPrelu, kConcatenation},
                type)}) {
      for (uint64_t seed = 0; seed < Seeds(15); ++seed) {
        ExpectMatch(seed, {.forms = forms, .operations = 8}, EachPass());
      }
    }
  }
}

}  // namespace
}  // namespace nnd::tuned
