#include "cpu_backend/tuned/runtime/shared_loop.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace nnd::tuned {
namespace {

using Threads = std::vector<SharedLoop::Thread>;

/// Plays a loop on made-up cores, whose threads begin in the order given.
struct Played {
  Played(int64_t count, int64_t chunk, const Threads& threads, const std::vector<int>& order)
      : visits(count), items(threads.size()), longest(threads.size()) {
    SharedLoop loop(count, chunk, threads, this,
                    [](const void* self, int64_t begin, int64_t end, int thread) {
                      auto& played = *const_cast<Played*>(static_cast<const Played*>(self));
                      for (int64_t i = begin; i < end; ++i) ++played.visits[i];
                      played.items[thread] += end - begin;
                      played.longest[thread] = std::max(played.longest[thread], end - begin);
                    });
    for (const int thread : order) loop.Work(thread, [] { return true; });
  }

  std::vector<int> visits;
  std::vector<int64_t> items;
  std::vector<int64_t> longest;
};

TEST(SharedLoopTest, ALittleCoreTakesOnlyItsShareInShortChunks) {
  const Played played(1000, 100, {{1, false}, {1, false}, {0.25, true}, {0.25, true}}, {3, 2, 0});
  EXPECT_EQ(played.items, (std::vector<int64_t>{800, 0, 100, 100}));
  EXPECT_EQ(played.longest, (std::vector<int64_t>{100, 0, 12, 12}));
}

TEST(SharedLoopTest, ALittleCoreGetsNoItemThatABigOneWouldFinishSooner) {
  EXPECT_EQ(Played(3, 1, {{1, false}, {0.3, true}}, {1, 0}).items, (std::vector<int64_t>{3, 0}));
}

TEST(SharedLoopTest, EachItemRunsOnceWhoeverIsLate) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    Threads threads(1 + random() % 4, {1, false});
    const double speed = static_cast<double>(1 + random() % 70) / 100;
    threads.resize(threads.size() + random() % 5, {speed, true});
    std::vector<int> order{0};
    for (size_t thread = 1; thread < threads.size(); ++thread) {
      if (random() % 3 != 0) order.push_back(static_cast<int>(thread));
    }
    std::ranges::shuffle(order, random);
    const auto count = static_cast<int64_t>(1 + random() % 200);
    const Played played(count, static_cast<int64_t>(1 + random() % 20), threads, order);
    ASSERT_EQ(played.visits, std::vector<int>(count, 1));
  }
}

}  // namespace
}  // namespace nnd::tuned
