#include "cpu_backend/tuned/runtime/arena_pool.h"

#include "nnd/request.h"
#include "tests/support/expect.h"

namespace nnd::tuned {
namespace {

class ArenaPoolTest : public testing::Test {
 protected:
  static constexpr uint64_t kLimit = 100'000;

  std::shared_ptr<MemoryAccount> NewClient() const {
    return std::make_shared<MemoryAccount>("the client's limit", kLimit, user_);
  }
  /// Leaves `mark` in the arena, and returns what was there.
  static int Mark(ArenaPool& pool, uint64_t size_bytes, int mark = 0) {
    auto value = static_cast<std::byte>(mark);
    EXPECT_OK(pool.Lend(size_bytes, [&](std::byte* arena) {
      std::swap(*arena, value);
      return Status();
    }));
    return static_cast<int>(value);
  }

  const std::shared_ptr<MemoryAccount> user_ =
      std::make_shared<MemoryAccount>("the user's limit", kLimit);
  const std::shared_ptr<ArenaPool> pool_ = ArenaPool::For(1, NewClient());
};

TEST_F(ArenaPoolTest, OnlyOneUsersClientsShareArenas) {
  Mark(*pool_, 4096, 7);
  EXPECT_EQ(Mark(*ArenaPool::For(2, NewClient()), 4096), 0);
  EXPECT_EQ(Mark(*ArenaPool::For(1, NewClient()), 4096), 7);
  EXPECT_EQ(user_->used_bytes(), 4096U);
}

TEST_F(ArenaPoolTest, OneArenaGrowsToServeManySizes) {
  int allocations = 0;
  for (uint64_t size = 10'000; size < 20'000; size += 10) allocations += Mark(*pool_, size, 1) == 0;
  EXPECT_LE(allocations, 7);
  EXPECT_EQ(Mark(*pool_, 6000), 1);
  EXPECT_LT(user_->used_bytes(), 22'500U);
}

TEST_F(ArenaPoolTest, ASmallExecutionLeavesALargeArenaToLargeOnes) {
  Mark(*pool_, 60'000, 7);
  EXPECT_OK(pool_->Lend(1000, [&](std::byte*) {
    EXPECT_EQ(Mark(*pool_, 60'000), 7);
    return Status();
  }));
}

TEST_F(ArenaPoolTest, RoomToGrowIsNeverTheReasonForARefusal) {
  Mark(*pool_, kLimit - 1);
  Mark(*pool_, kLimit);
  EXPECT_EQ(user_->used_bytes(), kLimit);
}

TEST_F(ArenaPoolTest, ABorrowedArenaIsNeverTheReasonForARefusal) {
  Mark(*pool_, 80'000);
  const auto need = [&](uint64_t bytes) {
    return [=, this](std::byte*) { return Reservation::Make(user_, bytes, "an output").status(); };
  };
  EXPECT_OK(pool_->Lend(20'000, need(80'000)));
  EXPECT_ERROR(pool_->Lend(10'000, need(90'001)), Code::kResourceExhaustedTransient, "an output");
}

TEST_F(ArenaPoolTest, IdleArenasAreFreedBeforeTheirLimitRefusesAnything) {
  Mark(*pool_, 60'000);
  const auto stranger = std::make_shared<MemoryAccount>("another limit", 10);
  ASSERT_ASSIGN(const Reservation held, Reservation::Make(stranger, 10, "a pool"));
  EXPECT_FALSE(Reservation::Make(stranger, 10, "a pool").ok());
  EXPECT_EQ(user_->used_bytes(), 60'000U);
  EXPECT_OK(Reservation::Make(NewClient(), 60'000, "a pool"));
  EXPECT_OK(pool_->Lend(60'000, [&](std::byte*) {
    EXPECT_ERROR(Reservation::Make(NewClient(), 60'000, "a pool"),
                 Code::kResourceExhaustedTransient, "the user's limit");
    return Status();
  }));
}

TEST_F(ArenaPoolTest, OnlyArenasThatHaveLongBeenIdleExpire) {
  Mark(*pool_, 50'000);
  const uint64_t between_ns = NowNs() + 1;
  while (NowNs() < between_ns) continue;
  Mark(*pool_, 1000);
  EXPECT_TRUE(ArenaPool::ReleaseIdleSince(between_ns));
  EXPECT_EQ(user_->used_bytes(), 1000U);
}

TEST_F(ArenaPoolTest, AClientThatLeavesIsRefundedEvenForAnArenaOnLoan) {
  const auto account = NewClient();
  auto first = ArenaPool::For(1, account);
  auto second = ArenaPool::For(1, account);
  Mark(*first, 4096);
  first.reset();
  EXPECT_EQ(account->used_bytes(), 4096U);
  EXPECT_OK(pool_->Lend(4096, [&](std::byte*) {
    second.reset();
    return Status();
  }));
  EXPECT_EQ(account->used_bytes(), 0U);
}

}  // namespace
}  // namespace nnd::tuned
