// Executions: shapes that change, sharing among threads, cancellation and limits.
#include <thread>

#include "core/memory/buffer.h"
#include "tests/support/expect.h"
#include "tests/support/trial.h"

namespace nnd::tuned {
namespace {

using enum OperandType;
using enum OpType;

/// Three kernels that cannot fuse, from and to [?, 64] or [`rows`, 64].
Graph Layers(int64_t rows) {
  Trial t;
  const uint32_t x = t.Input(kTensorFloat32, {rows, 64});
  const uint32_t y = t.Apply(kFullyConnected, {t.Apply(kTanh, {x}), t.RandomConstant({64, 64}),
                                               t.RandomConstant({64}), t.Int32(0)});
  t.Apply(kSoftmax, {y, t.Float32(1)}, {rows, 64});
  return t.Finish().graph;
}

TestTensor Ramp(int64_t rows) {
  std::vector<float> values(rows * 64);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 97) / 50 - 1;
  return Floats({rows, 64}, values);
}

Result<std::shared_ptr<PreparedModel>> Prepare(const Graph& graph,
                                               const PrepareOptions& options = {}) {
  return CreateDevice({.min_threaded_ns = 0})
      ->Prepare(std::make_shared<const Graph>(graph), options);
}

Status CompareWithReference(const PreparedModel& model, const Graph& graph,
                            const TestTensor& input) {
  NND_ASSIGN(const auto expected, RunGraph(graph, {input}));
  return CompareValues(RunPrepared(model, graph, {input}), expected[0].shape, Numbers(expected[0]));
}

TEST(CompiledModelTest, ThreadsShareOneModelWhileShapesComeAndGo) {
  for (const int64_t declared : {kUnknownDim, int64_t{600}}) {
    const Graph graph = Layers(declared);
    ASSERT_ASSIGN(const auto model, Prepare(graph));
    std::vector<std::jthread> threads;
    for (int64_t first = 1; first <= 3; ++first) {
      threads.emplace_back([&, first] {
        for (int64_t rows = first; rows < 50; rows += declared > 0 ? 10 : 1) {
          EXPECT_OK(CompareWithReference(*model, graph, Ramp(declared > 0 ? declared : rows)));
        }
      });
    }
  }
}

TEST(CompiledModelTest, WhatFollowsAShapeFromDataIsCompiledToo) {
  Trial t;
  const uint32_t count = t.InputOf(kTensorInt32, {2}, Bytes::Of<int32_t>({3, 8}));
  const uint32_t rows =
      t.Apply(kSlice, {t.Apply(kExp, {t.RandomInput({5, 8})}), t.Int32Vector({1, 0}), count});
  t.Apply(kTanh, {t.Apply(kFullyConnected,
                          {rows, t.RandomConstant({4, 8}), t.RandomConstant({4}), t.Int32(0)})});
  const std::string kernels = t.Kernels();
  EXPECT_EQ(kernels.find("reference"), kernels.rfind("reference")) << kernels;
  EXPECT_TRUE(t.Matches());
}

class CancelAfter final : public ExecutionControl, public ExecutionObserver {
 public:
  explicit CancelAfter(int kernels) : kernels_left_(kernels) {}
  Status Checkpoint() override {
    return kernels_left_ > 0 ? Status() : Status(Code::kOpFailed, "cancelled");
  }
  void OnOperation(uint32_t /*index*/, std::string_view /*kernel*/, uint64_t /*start_ns*/,
                   uint64_t /*end_ns*/) override {
    --kernels_left_;
  }
  int kernels_left() const { return kernels_left_; }

 private:
  int kernels_left_;
};

TEST(CompiledModelTest, StopsBetweenKernelsAndStaysUsable) {
  const Graph graph = Layers(2);
  ASSERT_ASSIGN(const auto model, Prepare(graph));
  const TestTensor input = Ramp(2);
  ASSERT_ASSIGN(const Buffer output, Buffer::Allocate(input.value.size(), nullptr, "an output"));
  const Argument in{const_cast<std::byte*>(input.value.data()), input.value.size(), input.shape};
  const Argument out{output.data(), output.size(), input.shape};
  OutputShape shape;
  Outcome outcome{{&shape, 1}};
  CancelAfter control(2);
  EXPECT_ERROR(
      model->Execute(
          {.inputs = {&in, 1}, .outputs = {&out, 1}, .control = &control, .observer = &control},
          outcome),
      Code::kOpFailed, "cancelled");
  EXPECT_EQ(control.kernels_left(), 0);
  EXPECT_OK(CompareWithReference(*model, graph, input));
}

TEST(CompiledModelTest, AnOutputMayLieOnItsInput) {
  Trial t;
  t.Apply(kTranspose, {t.Input(kTensorFloat32, {2, 3}), t.Int32Vector({1, 0})}, {3, 2});
  ASSERT_ASSIGN(const auto model, Prepare(t.Finish().graph));
  const TestTensor values = Floats({2, 3}, {0, 1, 2, 3, 4, 5});
  const Argument in{const_cast<std::byte*>(values.value.data()), values.value.size(), {2, 3}};
  const Argument out{in.data, in.size_bytes, {3, 2}};
  OutputShape shape;
  Outcome outcome{{&shape, 1}};
  ASSERT_OK(model->Execute({.inputs = {&in, 1}, .outputs = {&out, 1}}, outcome));
  EXPECT_EQ(Numbers(values), (std::vector<double>{0, 3, 1, 4, 2, 5}));
}

TEST(CompiledModelTest, TheArenaIsReusedChargedAndRefunded) {
  constexpr int64_t kTensorBytes = 1 << 20;
  Trial t;
  uint32_t x = t.Input(kTensorFloat32, {kTensorBytes / 4});
  for (int i = 0; i < 20; ++i) x = t.Apply(kTan, {x});
  const Graph graph = t.Finish().graph;
  const auto account = std::make_shared<MemoryAccount>("the test's limit", 100 * kTensorBytes);
  {
    ASSERT_ASSIGN(const auto model, Prepare(graph, {.account = account}));
    EXPECT_GT(account->used_bytes(), 2 * kTensorBytes);
    EXPECT_LT(account->used_bytes(), 5 * kTensorBytes);
  }
  EXPECT_EQ(account->used_bytes(), 0);
  account->set_limit_bytes(kTensorBytes);
  EXPECT_ERROR(Prepare(graph, {.account = account}), Code::kResourceExhaustedPersistent,
               "the test's limit");
}

}  // namespace
}  // namespace nnd::tuned
