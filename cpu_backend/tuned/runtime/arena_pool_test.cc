#include "cpu_backend/tuned/runtime/arena_pool.h"

#include "tests/support/expect.h"

namespace nnd::tuned {
namespace {

TEST(ArenaPoolTest, OnlyOneUsersProgramsShareArenas) {
  const auto account = std::make_shared<MemoryAccount>("test", 1 << 20);
  const auto swap = [&](ArenaPool& pool, std::byte value) {
    EXPECT_OK(pool.Lend(account, [&](std::byte* arena) {
      std::swap(*arena, value);
      return Status();
    }));
    return value;
  };
  const auto first = ArenaPool::Join(1, 4096);
  auto second = ArenaPool::Join(1, 4096);
  swap(*first, std::byte{7});
  EXPECT_EQ(swap(*ArenaPool::Join(2, 4096), {}), std::byte{0});
  EXPECT_EQ(swap(*second, {}), std::byte{7});
  EXPECT_EQ(account->used_bytes(), 4096U);
  second.reset();
  EXPECT_EQ(account->used_bytes(), 0U);
}

}  // namespace
}  // namespace nnd::tuned
