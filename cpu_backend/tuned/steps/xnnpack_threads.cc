// XNNPACK reaches its threads only through these functions of pthreadpool, whose own pool can be
// neither capped per call nor shared between executions. The program defines the ones that
// convolutions call, and the dynamic linker prefers them to the library's.
#include "cpu_backend/tuned/steps/xnnpack_threads.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace nnd::tuned {
namespace {

/// Calls `task(index)` for each index of `ranges`, stepping by `tiles`.
template <size_t kRank, typename Task>
void ForEachTile(pthreadpool_t pool, const std::array<size_t, kRank>& ranges,
                 const std::array<size_t, kRank>& tiles, const Task& task) {
  std::array<size_t, kRank> counts;
  int64_t total = 1;
  for (size_t axis = 0; axis < kRank; ++axis) {
    counts[axis] = (ranges[axis] + tiles[axis] - 1) / tiles[axis];
    total *= static_cast<int64_t>(counts[axis]);
  }
  if (total == 0) return;
  const auto run = [&](int64_t begin, int64_t end, int /*thread*/) {
    std::array<size_t, kRank> index;
    for (size_t axis = kRank, rest = begin; axis-- > 0; rest /= counts[axis]) {
      index[axis] = rest % counts[axis] * tiles[axis];
    }
    for (int64_t item = begin; item < end; ++item) {
      task(index);
      for (size_t axis = kRank; axis-- > 0;) {
        index[axis] += tiles[axis];
        if (index[axis] < ranges[axis]) break;
        index[axis] = 0;
      }
    }
  };
  const auto& threads = *reinterpret_cast<XnnpackThreads*>(pool);
  threads.team.For(total, threads.total_ns / static_cast<double>(total), run);
}

/// The common form: the last two axes are tiled, and `task` also gets the tile's size.
template <size_t kRank, typename Task>
void ForEachTile2d(pthreadpool_t pool, Task task, void* context,
                   const std::array<size_t, kRank>& ranges, size_t rows, size_t columns) {
  std::array<size_t, kRank> tiles;
  tiles.fill(1);
  tiles[kRank - 2] = rows;
  tiles[kRank - 1] = columns;
  ForEachTile(pool, ranges, tiles, [&](const std::array<size_t, kRank>& at) {
    std::apply(
        [&](auto... index) {
          task(context, index..., std::min(rows, ranges[kRank - 2] - at[kRank - 2]),
               std::min(columns, ranges[kRank - 1] - at[kRank - 1]));
        },
        at);
  });
}

}  // namespace

pthreadpool_t XnnpackThreads::handle() { return reinterpret_cast<pthreadpool_t>(this); }

}  // namespace nnd::tuned

using nnd::tuned::ForEachTile;
using nnd::tuned::ForEachTile2d;

size_t pthreadpool_get_threads_count(pthreadpool_t pool) {
  return reinterpret_cast<nnd::tuned::XnnpackThreads*>(pool)->team.max_threads();
}

void pthreadpool_parallelize_1d_tile_1d(pthreadpool_t pool, pthreadpool_task_1d_tile_1d_t task,
                                        void* context, size_t range, size_t tile,
                                        uint32_t /*flags*/) {
  ForEachTile<1>(pool, {range}, {tile},
                 [&](const auto& at) { task(context, at[0], std::min(tile, range - at[0])); });
}

void pthreadpool_parallelize_2d(pthreadpool_t pool, pthreadpool_task_2d_t task, void* context,
                                size_t i, size_t j, uint32_t /*flags*/) {
  ForEachTile<2>(pool, {i, j}, {1, 1}, [&](const auto& at) { task(context, at[0], at[1]); });
}

void pthreadpool_parallelize_2d_tile_2d(pthreadpool_t pool, pthreadpool_task_2d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t rows,
                                        size_t columns, uint32_t /*flags*/) {
  ForEachTile2d<2>(pool, task, context, {i, j}, rows, columns);
}

void pthreadpool_parallelize_3d_tile_2d(pthreadpool_t pool, pthreadpool_task_3d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t rows,
                                        size_t columns, uint32_t /*flags*/) {
  ForEachTile2d<3>(pool, task, context, {i, j, k}, rows, columns);
}

void pthreadpool_parallelize_4d_tile_2d(pthreadpool_t pool, pthreadpool_task_4d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t l,
                                        size_t rows, size_t columns, uint32_t /*flags*/) {
  ForEachTile2d<4>(pool, task, context, {i, j, k, l}, rows, columns);
}

void pthreadpool_parallelize_5d_tile_2d(pthreadpool_t pool, pthreadpool_task_5d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t l,
                                        size_t m, size_t rows, size_t columns, uint32_t /*flags*/) {
  ForEachTile2d<5>(pool, task, context, {i, j, k, l, m}, rows, columns);
}

void pthreadpool_parallelize_6d_tile_2d(pthreadpool_t pool, pthreadpool_task_6d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t l,
                                        size_t m, size_t n, size_t rows, size_t columns,
                                        uint32_t /*flags*/) {
  ForEachTile2d<6>(pool, task, context, {i, j, k, l, m, n}, rows, columns);
}
