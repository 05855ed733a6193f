// A client may write to its inputs while they are in use. Whatever it writes, no access may go
// outside the tensors.
#include <algorithm>
#include <atomic>
#include <thread>

#include "cpu_backend/reference/reference_device.h"
#include "cpu_backend/tuned/tuned_device.h"
#include "tests/support/examples.h"
#include "tests/support/expect.h"

namespace nnd {
namespace {

/// One operation whose integer inputs arrive at run time, from memory that the test can rewrite.
class RewritableRun {
 public:
  explicit RewritableRun(const Example& example)
      : graph_(SingleOperation(example.type, example.inputs, example.outputs)) {
    Subgraph& main = graph_.main();
    for (const uint32_t index : main.operations[0].inputs) {
      Operand& operand = main.operands[index];
      if (!kIndexTensors.contains(operand.type) && operand.type != OperandType::kInt32) continue;
      if (operand.lifetime != Lifetime::kConstant) continue;
      originals_.push_back(operand.value);
      inputs_.push_back(operand);
      inputs_.back().value = Bytes::Copy(operand.value.view());
      main.inputs.push_back(index);
      operand.lifetime = Lifetime::kInput;
      operand.value = {};
    }
  }

  const Graph& graph() const { return graph_; }
  const Operands& inputs() const { return inputs_; }

  /// Makes every value far too large or negative, or with no `wild` puts the valid ones back.
  void Rewrite(uint32_t wild = 0) const {
    for (size_t index = 0; index < inputs_.size(); ++index) {
      auto* word = const_cast<volatile uint32_t*>(inputs_[index].value.as<uint32_t>().data());
      for (const uint32_t valid : originals_[index].as<uint32_t>())
        *word++ = wild != 0 ? wild : valid;
    }
  }

 private:
  Graph graph_;
  Operands inputs_;
  std::vector<Bytes> originals_;
};

/// Runs `model` until it has overlapped with another thread's rewriting a good many times.
void RunWhileRewriting(const PreparedModel& model, const RewritableRun& run) {
  constexpr int kRuns = 40;
  std::atomic<bool> started = false;
  const std::jthread client([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const uint32_t wild : {0x7000'0000U, 0x9000'0000U}) {
        run.Rewrite(wild);
        // Mostly valid, so that checks pass.
        for (int count = 0; count < 8; ++count) run.Rewrite();
      }
      if (!started.exchange(true)) started.notify_one();
    }
  });
  started.wait(false);
  for (int count = 0; count < kRuns; ++count) {
    const Status status = RunPrepared(model, run.graph(), run.inputs()).status();
    EXPECT_NE(status.code(), Code::kIncomplete) << status;
  }
}

TEST(Rewriting, LeavesEveryDeviceUnharmed) {
  const auto account = std::make_shared<MemoryAccount>("the limit", 1 << 20);
  for (const OpType type : OperationsWithKernels()) {
    SCOPED_TRACE(Name(type));
    const std::vector<Example> examples = ExamplesOf(type);
    ASSERT_FALSE(examples.empty());
    const RewritableRun run(examples.front());
    if (run.inputs().empty()) continue;
    ASSERT_ASSIGN(const Operands expected, RunGraph(run.graph(), run.inputs()));
    // Fixed shapes let a device plan ahead, and so trust what it has checked.
    Graph graph = run.graph();
    for (size_t at = 0; at < expected.size(); ++at) {
      graph.main().operands[graph.main().outputs[at]].shape = expected[at].shape;
    }
    for (const auto& device : {CreateReferenceDevice(), CreateTunedDevice()}) {
      ASSERT_ASSIGN(const auto model,
                    device->Prepare(std::make_shared<const Graph>(graph), {.account = account}));
      RunWhileRewriting(*model, run);
      const Result<Operands> after = RunPrepared(*model, graph, run.inputs());
      EXPECT_OK(CompareValues(after, expected[0].shape, Numbers(expected[0]), 1e-3));
    }
  }
}

}  // namespace
}  // namespace nnd
