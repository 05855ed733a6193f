#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "tests/support/client_fixture.h"

namespace nnd {
namespace {

using AllocationTest = ClientTest;

TEST_F(AllocationTest, ASteadyExecutionAllocatesNothingInTheDaemon) {
  if (kSanitized) GTEST_SKIP() << "the sanitizer has its own allocator";
  const std::string path = daemon_.directory() / "allocations";
  const UniqueFd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  ASSERT_EQ(ftruncate(file.get(), sizeof(uint64_t)), 0);
  ASSERT_ASSIGN(const Memory memory, Memory::FromFd(file.get(), 0, sizeof(uint64_t)));
  const auto& allocations = memory.as<std::atomic<uint64_t>>()[0];
  daemon_.Kill();
  setenv("NND_ALLOCATION_COUNTER", path.c_str(), 1);
  setenv("LD_PRELOAD", BuildPath("tests/libcount_allocations.so").c_str(), 1);
  daemon_.Start();
  unsetenv("LD_PRELOAD");

  for (const Shape& shape : {Shape{4}, Shape{kUnknownDim}}) {
    ASSERT_ASSIGN(const auto compilation, CompileGraph(SumGraph(shape, shape)));
    // Once the warm-up, and whatever gRPC does after a call, have passed.
    const auto steady = [&] {
      const uint64_t before = allocations;
      for (int run = 0; run < 1000; ++run) EXPECT_OK(Bound(compilation).execution.Compute());
      return before != 0 && allocations == before;
    };
    EXPECT_TRUE(WaitUntil(steady, 10)) << ToString(shape);
  }
}

}  // namespace
}  // namespace nnd
