// Our functions of pthreadpool do what its header says.
#include "cpu_backend/tuned/kernels/xnnpack_threads.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <set>
#include <span>
#include <tuple>
#include <vector>

namespace nnd::tuned {
namespace {

constexpr uint32_t kDefaultUarch = 2;
constexpr uint32_t kMaxUarch = 3;
constexpr size_t kRanges[] = {2, 3, 2, 4, 5, 7};
constexpr size_t kTiles[] = {2, 3};

/// The arguments of each call of a task.
using Calls = std::multiset<std::vector<size_t>>;

struct Log {
  std::mutex mutex;
  Calls calls;
};

template <typename... Arguments>
void Record(void* context, Arguments... arguments) {
  Log& log = *static_cast<Log*>(context);
  const std::lock_guard lock(log.mutex);
  log.calls.insert(std::vector<size_t>{arguments...});
}

/// Converts to a task of any signature.
struct Recorder {
  template <typename... Arguments>
  using Task = void (*)(void*, Arguments...);

  template <typename... Arguments>
  operator Task<Arguments...>() const {  // NOLINT(google-explicit-constructor)
    return Record<Arguments...>;
  }
};

/// pthreadpool.h overloads its functions with templates, so their names alone are no values.
#define CALLER_OF(function) [](auto... arguments) { function(arguments...); }

/// `first`, then the corner of a tile, then its size along each of the last axes.
Calls Expected(const std::vector<size_t>& first, std::span<const size_t> ranges,
               std::span<const size_t> tiles) {
  const size_t untiled = ranges.size() - tiles.size();
  Calls calls{first};
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    const size_t step = axis < untiled ? 1 : tiles[axis - untiled];
    Calls longer;
    for (const std::vector<size_t>& call : calls) {
      for (size_t at = 0; at < ranges[axis]; at += step) {
        std::vector<size_t> next = call;
        next.insert(next.begin() + first.size() + axis, at);
        if (axis >= untiled) next.push_back(std::min(step, ranges[axis] - at));
        longer.insert(next);
      }
    }
    calls = longer;
  }
  return calls;
}

template <size_t kRank, size_t kTiled>
void ExpectEachTileOnce(auto parallelize, auto... uarch) {
  SCOPED_TRACE(testing::Message() << kRank << "d, " << kTiled << " tiled");
  const Request request;
  Team team(request, ThreadLimit(0));
  XnnpackThreads threads(team, 1e6);
  std::array<size_t, kRank> ranges;
  std::array<size_t, kTiled> tiles;
  std::ranges::copy(std::span(kRanges).last(kRank), ranges.begin());
  std::ranges::copy(std::span(kTiles).last(kTiled), tiles.begin());
  for (const size_t first_range : {ranges[0], size_t{0}}) {
    ranges[0] = first_range;
    for (pthreadpool_t pool : {threads.handle(), pthreadpool_t{}}) {
      Log log;
      std::apply(parallelize, std::tuple_cat(std::tuple(pool, Recorder(), &log, uarch...), ranges,
                                             tiles, std::tuple(0)));
      EXPECT_EQ(log.calls,
                Expected(std::vector<size_t>(sizeof...(uarch) / 2, kDefaultUarch), ranges, tiles));
    }
  }
}

TEST(XnnpackThreadsTest, LoopsVisitEachTileOnce) {
  ExpectEachTileOnce<1, 0>(CALLER_OF(pthreadpool_parallelize_1d));
  ExpectEachTileOnce<1, 1>(CALLER_OF(pthreadpool_parallelize_1d_tile_1d));
  ExpectEachTileOnce<2, 0>(CALLER_OF(pthreadpool_parallelize_2d));
  ExpectEachTileOnce<2, 1>(CALLER_OF(pthreadpool_parallelize_2d_tile_1d));
  ExpectEachTileOnce<2, 2>(CALLER_OF(pthreadpool_parallelize_2d_tile_2d));
  ExpectEachTileOnce<3, 0>(CALLER_OF(pthreadpool_parallelize_3d));
  ExpectEachTileOnce<3, 1>(CALLER_OF(pthreadpool_parallelize_3d_tile_1d));
  ExpectEachTileOnce<3, 2>(CALLER_OF(pthreadpool_parallelize_3d_tile_2d));
  ExpectEachTileOnce<4, 0>(CALLER_OF(pthreadpool_parallelize_4d));
  ExpectEachTileOnce<4, 1>(CALLER_OF(pthreadpool_parallelize_4d_tile_1d));
  ExpectEachTileOnce<4, 2>(CALLER_OF(pthreadpool_parallelize_4d_tile_2d));
  ExpectEachTileOnce<5, 0>(CALLER_OF(pthreadpool_parallelize_5d));
  ExpectEachTileOnce<5, 1>(CALLER_OF(pthreadpool_parallelize_5d_tile_1d));
  ExpectEachTileOnce<5, 2>(CALLER_OF(pthreadpool_parallelize_5d_tile_2d));
  ExpectEachTileOnce<6, 0>(CALLER_OF(pthreadpool_parallelize_6d));
  ExpectEachTileOnce<6, 1>(CALLER_OF(pthreadpool_parallelize_6d_tile_1d));
  ExpectEachTileOnce<6, 2>(CALLER_OF(pthreadpool_parallelize_6d_tile_2d));
}

TEST(XnnpackThreadsTest, LoopsForMixedCoresNameTheDefaultOne) {
  ExpectEachTileOnce<1, 0>(CALLER_OF(pthreadpool_parallelize_1d_with_uarch), kDefaultUarch,
                           kMaxUarch);
  ExpectEachTileOnce<2, 2>(CALLER_OF(pthreadpool_parallelize_2d_tile_2d_with_uarch), kDefaultUarch,
                           kMaxUarch);
  ExpectEachTileOnce<3, 2>(CALLER_OF(pthreadpool_parallelize_3d_tile_2d_with_uarch), kDefaultUarch,
                           kMaxUarch);
  ExpectEachTileOnce<4, 2>(CALLER_OF(pthreadpool_parallelize_4d_tile_2d_with_uarch), kDefaultUarch,
                           kMaxUarch);
}

TEST(XnnpackThreadsTest, APoolHasTheThreadsOfItsTeam) {
  const Request request;
  Team team(request, 3);
  EXPECT_EQ(pthreadpool_get_threads_count(XnnpackThreads(team, 0).handle()), 3);
  EXPECT_EQ(pthreadpool_get_threads_count(nullptr), 1);
}

}  // namespace
}  // namespace nnd::tuned
