// Every way in which the CPU touches a dma-buf. strict_dma_bufs kills a process that does so
// outside DMA_BUF_IOCTL_SYNC.
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <future>

#include "core/ipc/mailbox.h"
#include "tests/drivers/vendor_graph.h"
#include "tests/support/c_model.h"
#include "tests/support/frame.h"
#include "tests/support/guest_fixture.h"
#include "tests/support/raw_session.h"

namespace nnd {
namespace {

using enum OperandType;
using DmaBufTest = GuestTest;

/// Runs `work` while a device is writing `frame`, and gives it kInput at `offset` only later.
Status WhileWriting(Frame& frame, size_t offset, const std::function<Status()>& work) {
  frame.Put(offset, {});
  frame.BeginWriting();
  std::future<Status> status = std::async(std::launch::async, work);
  LetItRun();
  frame.Put(offset, kInput);
  EXPECT_TRUE(frame.Finish());
  return status.get();
}

Subgraph Adding(bool doubles) {
  GraphBuilder graph;
  const uint32_t x = graph.Input(kTensorFloat32, {4});
  const uint32_t one = graph.Constant(kTensorFloat32, {1}, Bytes::Of<float>({1}));
  graph.MarkOutput(graph.Apply(OpType::kAdd, {x, doubles ? x : one, graph.Int32(0)}, {4}));
  return graph.subgraph();
}

/// Doubles input 0 if input 1 is true, and otherwise adds 1 to it.
Graph Branch() {
  GraphBuilder main;
  const uint32_t x = main.Input(kTensorFloat32, {4});
  const uint32_t condition = main.Input(kTensorBool8, {1});
  const uint32_t y = main.Temporary(kTensorFloat32, {4});
  main.AddOperation(OpType::kIf,
                    {condition, main.SubgraphReference(1), main.SubgraphReference(2), x}, {y});
  main.MarkOutput(y);
  return {.subgraphs = {main.subgraph(), Adding(true), Adding(false)}};
}

/// Doubles its input until the first element is 2 or more.
Graph Loop() {
  GraphBuilder condition;
  const uint32_t state = condition.Input(kTensorFloat32, {4});
  const uint32_t first = condition.Apply(
      OpType::kSlice, {state, condition.Int32Vector({0}), condition.Int32Vector({1})}, {1});
  const uint32_t two = condition.Constant(kTensorFloat32, {1}, Bytes::Of<float>({2}));
  const uint32_t more = condition.Temporary(kTensorBool8, {1});
  condition.AddOperation(OpType::kLess, {first, two}, {more});
  condition.MarkOutput(more);

  GraphBuilder main;
  const uint32_t x = main.Input(kTensorFloat32, {4});
  const uint32_t y = main.Temporary(kTensorFloat32, {4});
  main.AddOperation(OpType::kWhile, {main.SubgraphReference(1), main.SubgraphReference(2), x}, {y});
  main.MarkOutput(y);
  return {.subgraphs = {main.subgraph(), condition.subgraph(), Adding(true)}};
}

TEST(StrictDmaBufsTest, AReadOutsideABracketKills) {
  const Frame frame;
  const Memory memory = frame.At(0);
  ChildProcess reader([&] { return static_cast<int>(memory.bytes()[0]); });
  EXPECT_EQ(reader.Wait(), 128 + SIGSEGV);
}

TEST_F(DmaBufTest, OffsetsReachTheRightBytesAndNoOthers) {
  StartDriver();
  for (const auto& route : kRoutes) {
    const Compilation doubling = Compile(DoublingGraph(4), route);
    for (const size_t from : {0, 4096, 4097, 8184, 12304}) {
      SCOPED_TRACE(testing::PrintToString(std::pair(route, from)));
      const Frame frame;
      const size_t to = from + 16384;
      std::ranges::fill(frame.bytes(), std::byte{0x55});
      frame.Put(from, kInput);
      ASSERT_OK(Bind(doubling, frame.At(from), frame.At(to)).Compute());
      EXPECT_EQ(frame.Get(from), kInput);
      EXPECT_EQ(frame.Get(to), kDoubled);
      EXPECT_EQ(std::ranges::count(frame.bytes(), std::byte{0x55}), Frame::kBytes - 32);
    }
  }
  EXPECT_EQ(NpuStatus().executions, 10);
  EXPECT_ERROR(Memory::FromFd(Frame().fd(), Frame::kBytes - 8, 16), Code::kBadData, "file holds");
}

TEST_F(DmaBufTest, ADriverImportsOneByItsDescriptor) {
  driver_.emplace(kVendorDriver);
  const Compilation doubling = Compile(VendorGraph({2, 2, 2, 2}), {"npu"});
  for (const size_t from : {0, 4096, 12304}) {
    SCOPED_TRACE(from);
    Frame input;
    const Frame output;
    Execution execution = Bind(doubling, input.At(from), output.At(from + 8192));
    ASSERT_OK(execution.Compute());
    ASSERT_OK(WhileWriting(input, from, [&] { return execution.Compute(); }));
    EXPECT_EQ(output.Get(from + 8192), kDoubled);
  }
}

TEST_F(DmaBufTest, OnlyTheTensorIsWrittenToAnUnalignedOutputOfUnknownShape) {
  const Compilation sum = Compile(SumGraph({kUnknownDim}, {kUnknownDim}), {});
  const Frame frame;
  frame.Put(4096, kInput);
  frame.Put(8209, kInput);
  Execution execution(sum);
  for (const size_t index : {0, 1}) {
    ASSERT_OK(execution.SetInput(index, MemoryRegion::Whole(frame.At(4096)), {4}));
  }
  ASSERT_OK(execution.SetOutput(0, MemoryRegion::Whole(frame.At(8193, 8))));
  EXPECT_EQ(execution.Compute().code(), Code::kOutputInsufficientSize);
  ASSERT_OK(execution.SetOutput(0, MemoryRegion::Whole(frame.At(8193, 32))));
  ASSERT_OK(execution.Compute());
  EXPECT_EQ(frame.Get(8193), kDoubled);
  EXPECT_EQ(frame.Get(8209), kInput);
}

TEST_F(DmaBufTest, AnInputIsReadOnceItsWriterHasFinished) {
  StartDriver();
  for (const auto& route : kRoutes) {
    const Compilation doubling = Compile(DoublingGraph(4), route);
    for (const size_t offset : {4096, 4097}) {
      SCOPED_TRACE(testing::PrintToString(std::pair(route, offset)));
      Frame input;
      const Frame output;
      Execution execution = Bind(doubling, input.At(offset), output.At(0));
      ASSERT_OK(execution.Compute());
      ASSERT_OK(WhileWriting(input, offset, [&] { return execution.Compute(); }));
      EXPECT_EQ(output.Get(0), kDoubled);
    }
  }
}

TEST_F(DmaBufTest, AReaderHoldsUpAnOutputButNotAnInput) {
  StartDriver();
  for (const auto& route : kRoutes) {
    const Compilation doubling = Compile(DoublingGraph(4), route);
    for (const size_t offset : {4096, 4097}) {
      SCOPED_TRACE(testing::PrintToString(std::pair(route, offset)));
      Frame input;
      Frame output;
      Execution execution = Bind(doubling, input.At(offset), output.At(offset));
      ASSERT_OK(execution.Compute());
      input.Put(offset, kInput);
      input.BeginReading();
      output.BeginReading();
      ASSERT_ASSIGN(const Event done, execution.Start());
      LetItRun();
      EXPECT_EQ(output.Get(offset), Four{});
      EXPECT_TRUE(output.Finish());
      ASSERT_OK(done.Wait());
      EXPECT_EQ(output.Get(offset), kDoubled);
      EXPECT_TRUE(input.Finish());
    }
  }
}

TEST_F(DmaBufTest, BranchesAndLoopsThatTheDaemonRunsWaitToo) {
  StartDriver();
  Frame frame;
  const Frame output;
  // 1.0F is the bytes 00 00 80 3f, so its third is true.
  Execution branch = Bind(Compile(Branch(), {}), frame.At(4096), output.At(4096));
  ASSERT_OK(branch.SetInput(1, MemoryRegion::Whole(frame.At(4098, 1))));
  ASSERT_OK(WhileWriting(frame, 4096, [&] { return branch.Compute(); }));
  EXPECT_EQ(output.Get(4096), kDoubled);

  Execution loop = Bind(Compile(Loop(), {}), frame.At(4096), output.At(8192));
  ASSERT_OK(WhileWriting(frame, 4096, [&] { return loop.Compute(); }));
  EXPECT_EQ(output.Get(8192), kDoubled);
  EXPECT_EQ(NpuStatus().executions, 2);

  // A loop that never runs copies its input.
  frame.Put(4096, {5, 6, 7, 8});
  ASSERT_OK(loop.Compute());
  EXPECT_EQ(output.Get(8192), (Four{5, 6, 7, 8}));
}

TEST_F(DmaBufTest, TheCpuTakesOverFromADriverThatFails) {
  StartDriver({"--fail", "execute"});
  Frame frame;
  Execution execution = Bind(Compile(DoublingGraph(4), {}), frame.At(4096), frame.At(8192));
  ASSERT_OK(WhileWriting(frame, 4096, [&] { return execution.Compute(); }));
  EXPECT_EQ(frame.Get(8192), kDoubled);
  expected_fallbacks_ = 1;
}

TEST_F(DmaBufTest, CopiesWaitForTheWriter) {
  StartDriver();
  std::vector<Memory> middles = {OrThrow(Memory::Allocate(sizeof(Four)))};
  for (const char* device : {"nnd-cpu", "npu"}) {
    MemoryDesc desc;
    ASSERT_OK(desc.AddRole({Compile(DoublingGraph(4), {device})}));
    middles.push_back(OrThrow(Memory::FromDesc(desc)));
  }
  for (const Memory& middle : middles) {
    Frame frame;
    ASSERT_OK(WhileWriting(frame, 4096, [&] { return frame.At(4096).CopyTo(middle); }));
    ASSERT_OK(middle.CopyTo(frame.At(8192)));
    ASSERT_OK(frame.At(8192).CopyTo(frame.At(12288)));
    EXPECT_EQ(frame.Get(12288), kInput);
  }
}

TEST_F(DmaBufTest, ConstantsWaitForTheWriter) {
  // One that travels in the graph, and one in the sealed pool.
  for (const uint32_t rows : {1, 64}) {
    Frame frame;
    const size_t size_bytes = rows * sizeof(Four);
    const auto memory = Make<ANeuralNetworksMemory>(ANeuralNetworksMemory_createFromFd, size_bytes,
                                                    PROT_READ, frame.fd(), size_t{8192});
    CModel model;
    const uint32_t x = model.Floats({4});
    const uint32_t w = model.Floats({rows, 4});
    const uint32_t y = model.Floats({rows, 4});
    ASSERT_OK(WhileWriting(frame, 8192, [&] {
      Check(ANeuralNetworksModel_setOperandValueFromMemory(model.get(), static_cast<int32_t>(w),
                                                           memory.get(), 0, size_bytes));
      Check(model.Operation(ANEURALNETWORKS_ADD, {x, w, model.Int32(0)}, y));
      Check(model.Finish({x}, y));
      return Status();
    }));
    const auto compilation = model.Compile();
    const auto execution =
        Make<ANeuralNetworksExecution>(ANeuralNetworksExecution_create, compilation.get());
    std::vector<Four> sums(rows);
    Check(ANeuralNetworksExecution_setInput(execution.get(), 0, nullptr, &kInput, sizeof kInput));
    Check(ANeuralNetworksExecution_setOutput(execution.get(), 0, nullptr, sums.data(), size_bytes));
    Check(ANeuralNetworksExecution_compute(execution.get()));
    EXPECT_EQ(sums[0], kDoubled);
  }
}

TEST(DmaBufConstantTest, AParameterThatAddingAnOperationReadsMayLieInOne) {
  const Frame frame;
  frame.bytes()[4096] = std::byte{3};  // A sparse projection.
  const auto memory = Make<ANeuralNetworksMemory>(ANeuralNetworksMemory_createFromFd, size_t{4},
                                                  PROT_READ, frame.fd(), size_t{4096});
  CModel model;
  const std::vector<uint32_t> inputs = {model.Floats({4, 2}),
                                        model.Operand(ANEURALNETWORKS_TENSOR_INT32, {3}),
                                        model.Floats({3}), model.Operand(ANEURALNETWORKS_INT32)};
  Check(ANeuralNetworksModel_setOperandValueFromMemory(model.get(), 3, memory.get(), 0, 4));
  EXPECT_EQ(model.Operation(ANEURALNETWORKS_LSH_PROJECTION, inputs,
                            model.Operand(ANEURALNETWORKS_TENSOR_INT32, {4})),
            ANEURALNETWORKS_NO_ERROR);
}

TEST(DmaBufConstantTest, AGraphMayViewOne) {
  Frame frame;
  const Memory memory = frame.At(4096);
  GraphBuilder graph;
  const uint32_t x = graph.Input(kTensorFloat32, {4});
  const uint32_t w = graph.Constant(kTensorFloat32, {4}, Bytes(memory.bytes(), nullptr));
  graph.MarkOutput(graph.Apply(OpType::kAdd, {x, w, graph.Int32(0)}, {4}));
  ASSERT_OK(WhileWriting(frame, 4096, [&]() -> Status {
    NND_ASSIGN(const Model model, Model::Create(graph.Build()));
    EXPECT_TRUE(std::ranges::equal(model.graph().main().operands[w].value.as<float>(), kInput));
    return {};
  }));
}

TEST_F(DmaBufTest, ACallerOfTheProtocolMayCopyAndStageThroughOne) {
  StartDriver();
  Frame frame;
  const auto pool_at = [&](uint64_t offset, uint64_t size_bytes) {
    return OrThrow(Pool::Import(OrThrow(UniqueFd::Duplicate(frame.fd())), offset, size_bytes,
                                Access::kReadWrite));
  };
  const auto from = pool_at(4096, sizeof(Four));
  const auto to = pool_at(8192, sizeof(Four));
  const auto staging = pool_at(12288, 128);
  ASSERT_ASSIGN(const auto session, OpenSession(daemon_));
  ASSERT_ASSIGN(const uint64_t model, CompileOn(*session));
  ASSERT_ASSIGN(const ipc::AllocateReply device,
                session->Call(ipc::kAllocate, {.shape = {4}, .roles = {{model, true, 0, 1}}}));
  const auto copy = [&](const Pool& pool, bool to_buffer) -> Status {
    NND_ASSIGN(const uint64_t id, session->SharePool(pool));
    return session->Call(ipc::kCopy, {device.buffer, id, to_buffer, {4}}).status();
  };
  ASSERT_OK(WhileWriting(frame, 4096, [&] { return copy(*from, true); }));
  ASSERT_OK(copy(*to, false));
  EXPECT_EQ(frame.Get(8192), kInput);

  ASSERT_ASSIGN(const uint64_t id, session->SharePool(*staging, ipc::PoolUse::kStaging));
  ASSERT_OK(WhileWriting(frame, 12288, [&] { return ExecuteOn(*session, model, id); }));
  EXPECT_EQ(frame.Get(12288 + 64), kDoubled);
  EXPECT_ERROR(ipc::Mailbox::Attach(pool_at(0, 4096)), Code::kBadData, "dma-buf");
}

}  // namespace
}  // namespace nnd
