// A driver that reaches arguments and weights only through their descriptors.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <numeric>

#include "tests/drivers/vendor_graph.h"
#include "tests/support/expect.h"
#include "tests/support/test_driver.h"

namespace nnd {
namespace {

constexpr size_t kCount = 64;
constexpr size_t kTensorBytes = kCount * sizeof(float);

size_t MappingsOf(pid_t pid, const std::string& name) {
  std::ifstream maps("/proc/" + std::to_string(pid) + "/maps");
  size_t count = 0;
  for (std::string line; std::getline(maps, line);) count += line.find(name) != std::string::npos;
  return count;
}

/// Multiplies element i by i + 1.
Result<Compilation> CompileScaling() {
  std::vector<float> factors(kCount);
  std::iota(factors.begin(), factors.end(), 1);
  NND_ASSIGN(const Model model, Model::Create(VendorGraph(factors)));
  return Compilation::Create(model, {.devices = {"npu"}});
}

/// Begins past the start of its file, and not at a page.
Result<Memory> NewFrame() {
  constexpr size_t kOffset = 4096 + 128;
  const UniqueFd fd(memfd_create("camera-frame", MFD_ALLOW_SEALING | MFD_CLOEXEC));
  if (ftruncate(fd.get(), kOffset + 4 * kTensorBytes) != 0)
    return Status(Code::kOpFailed, "no memfd");
  return Memory::FromFd(fd.get(), kOffset, 4 * kTensorBytes);
}

/// Reads the second quarter of `frame`, and writes the fourth.
Status Scale(const Compilation& compilation, const Memory& frame, float value) {
  std::ranges::fill(frame.as<float>().subspan(kCount, kCount), value);
  Execution execution(compilation);
  NND_TRY(execution.SetInput(0, MemoryRegion{frame, kTensorBytes, kTensorBytes}));
  NND_TRY(execution.SetOutput(0, MemoryRegion{frame, 3 * kTensorBytes, kTensorBytes}));
  NND_TRY(execution.Compute());
  for (size_t i = 0; i < kCount; ++i) {
    if (frame.as<float>()[3 * kCount + i] != value * static_cast<float>(i + 1)) {
      return {Code::kOpFailed, "the answer is wrong"};
    }
  }
  return {};
}

TEST(ImportTest, AnImportLastsAsLongAsItsMemory) {
  const TestDaemon daemon;
  const TestDriver driver(kVendorDriver);
  {
    ASSERT_ASSIGN(const Compilation compilation, CompileScaling());
    EXPECT_EQ(MappingsOf(driver.pid(), "nnd-weights"), 2) << "the SDK's, and the import";
    // Each frame is likely to get the descriptor number and the address of the one before.
    for (const float value : {2.0F, 3.0F, 5.0F}) {
      {
        ASSERT_ASSIGN(const Memory frame, NewFrame());
        for (int run = 0; run < 5; ++run) ASSERT_OK(Scale(compilation, frame, value + run));
        EXPECT_EQ(MappingsOf(driver.pid(), "camera-frame"), 2);
      }
      EXPECT_TRUE(WaitUntil([&] { return MappingsOf(driver.pid(), "camera-frame") == 0; }, 20));
    }
  }
  EXPECT_TRUE(WaitUntil([&] { return MappingsOf(driver.pid(), "nnd-weights") == 0; }, 20));
}

TEST(ImportTest, ArgumentsBoundByPointerHaveADescriptorToo) {
  const TestDaemon daemon;
  const TestDriver driver(kVendorDriver);
  ASSERT_ASSIGN(const Compilation compilation, CompileScaling());
  const std::vector<float> input(kCount, 2);
  std::vector<float> output(kCount);
  Execution execution(compilation);
  ASSERT_OK(execution.SetInput(0, std::as_bytes(std::span(input))));
  ASSERT_OK(execution.SetOutput(0, std::as_writable_bytes(std::span(output))));
  ASSERT_OK(execution.Compute());
  EXPECT_EQ(output.back(), 2 * kCount);
}

TEST(ImportTest, ASteadyExecutionAllocatesNothingInTheDriver) {
  if (NND_SANITIZED) GTEST_SKIP() << "the sanitizer has its own allocator";
  const TestDaemon daemon;
  const std::string path = daemon.directory() / "allocations";
  const UniqueFd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  ASSERT_EQ(ftruncate(file.get(), sizeof(uint64_t)), 0);
  ASSERT_ASSIGN(const Memory counter, Memory::FromFd(file.get(), 0, sizeof(uint64_t)));
  const auto& allocations = counter.as<std::atomic<uint64_t>>()[0];
  setenv("NND_ALLOCATION_COUNTER", path.c_str(), 1);
  setenv("LD_PRELOAD", BuildPath("tests/libcount_allocations.so").c_str(), 1);
  const TestDriver driver(kVendorDriver);
  unsetenv("LD_PRELOAD");

  ASSERT_ASSIGN(const Compilation compilation, CompileScaling());
  ASSERT_ASSIGN(const Memory frame, NewFrame());
  // Once the first run, and whatever gRPC does after a call, have passed.
  const auto steady = [&] {
    const uint64_t before = allocations;
    for (int run = 0; run < 200; ++run) EXPECT_OK(Scale(compilation, frame, 2));
    return before != 0 && allocations == before;
  };
  EXPECT_TRUE(WaitUntil(steady, 10));
}

}  // namespace
}  // namespace nnd
