#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <numeric>

#include "core/memory/pool.h"
#include "tests/support/guest_fixture.h"

namespace nnd {
namespace {

using SealedMemoryTest = GuestTest;

TEST_F(SealedMemoryTest, WeightsReachEveryDevice) {
  StartDriver();
  constexpr int64_t kCount = 2000;
  std::vector<float> weights(kCount);
  std::iota(weights.begin(), weights.end(), 1.0F);
  GraphBuilder graph;
  const uint32_t x = graph.Input(OperandType::kTensorFloat32, {kCount});
  const uint32_t w = graph.Constant(OperandType::kTensorFloat32, {kCount}, Bytes::Of(weights));
  graph.MarkOutput(graph.Apply(OpType::kAdd, {x, w, graph.Int32(0)}, {kCount}));
  ASSERT_ASSIGN(const Model model, Model::Create(graph.Build()));
  ASSERT_NE(model.graph().main().operands[w].value.pool(), nullptr);

  // The driver's second compilation comes from the cache.
  for (const char* device : {"nnd-cpu", "nnapi-reference", "npu", "npu"}) {
    ASSERT_ASSIGN(const auto compilation, Compilation::Create(model, {.devices = {device}}));
    ASSERT_ASSIGN(const Memory zeros, Memory::Allocate(kCount * sizeof(float)));
    ASSERT_ASSIGN(const Memory sums, Memory::Allocate(kCount * sizeof(float)));
    ASSERT_OK(Bind(compilation, zeros, sums).Compute());
    EXPECT_TRUE(std::ranges::equal(sums.as<float>(), weights)) << device;
  }
  EXPECT_EQ(NpuStatus().compilations, 1);
}

TEST_F(SealedMemoryTest, AWriteSealedMemfdIsAnInputButNoOutput) {
  StartDriver();
  constexpr off_t kOffset = 8208;
  // The second cannot be sealed against shrinking, so the client copies it.
  for (const int seals : {F_SEAL_WRITE, F_SEAL_WRITE | F_SEAL_SEAL}) {
    const UniqueFd fd(memfd_create("sealed", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    ASSERT_EQ(pwrite(fd.get(), &kInput, sizeof kInput, kOffset), sizeof kInput);
    ASSERT_EQ(fcntl(fd.get(), F_ADD_SEALS, seals), 0);
    EXPECT_ERROR(Memory::FromFd(fd.get(), kOffset, sizeof kInput), Code::kUnmappable, "cannot map");
    ASSERT_ASSIGN(const Memory input,
                  Memory::FromFd(fd.get(), kOffset, sizeof kInput, Protection::kReadOnly));
    for (const auto& route : kRoutes) {
      ASSERT_ASSIGN(const Memory output, Memory::Allocate(sizeof kInput));
      ASSERT_OK(Bind(Compile(DoublingGraph(4), route), input, output).Compute());
      EXPECT_TRUE(std::ranges::equal(output.as<float>(), kDoubled));
    }
  }
}

TEST_F(SealedMemoryTest, AMemfdSealedAgainstNewWritersShowsItsProducersWrites) {
  const UniqueFd fd(memfd_create("sealed", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  ASSERT_EQ(ftruncate(fd.get(), sizeof kInput), 0);
  ASSERT_ASSIGN(const Memory producer, Memory::FromFd(fd.get(), 0, sizeof kInput));
  ASSERT_EQ(fcntl(fd.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE), 0);
  ASSERT_ASSIGN(const Memory input,
                Memory::FromFd(fd.get(), 0, sizeof kInput, Protection::kReadOnly));
  ASSERT_ASSIGN(const Memory output, Memory::Allocate(sizeof kInput));
  Execution execution = Bind(Compile(DoublingGraph(4), {}), input, output);
  for (const float value : {1.0F, 5.0F}) {
    producer.as<float>()[0] = value;
    ASSERT_OK(execution.Compute());
    EXPECT_EQ(output.as<float>()[0], 2 * value);
  }
}

}  // namespace
}  // namespace nnd
