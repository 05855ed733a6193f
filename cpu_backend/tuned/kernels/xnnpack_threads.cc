// XNNPACK reaches its threads only through these functions of pthreadpool, whose own pool can be
// neither capped per call nor shared between executions. The program defines every one that
// takes a pool, and the dynamic linker prefers them to the library's, which would crash on ours.
#include "cpu_backend/tuned/kernels/xnnpack_threads.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace nnd::tuned {
namespace {

/// Calls `task(index, thread)` for each index of `ranges`, stepping by `tiles`.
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
  const auto run = [&](int64_t begin, int64_t end, int thread) {
    std::array<size_t, kRank> index;
    for (size_t axis = kRank, rest = begin; axis-- > 0; rest /= counts[axis]) {
      index[axis] = rest % counts[axis] * tiles[axis];
    }
    for (int64_t item = begin; item < end; ++item) {
      task(index, thread);
      for (size_t axis = kRank; axis-- > 0;) {
        index[axis] += tiles[axis];
        if (index[axis] < ranges[axis]) break;
        index[axis] = 0;
      }
    }
  };
  if (pool == nullptr) return run(0, total, 0);
  const auto& threads = *reinterpret_cast<XnnpackThreads*>(pool);
  threads.team.For(total, threads.total_ns / static_cast<double>(total), run);
}

/// Among the first arguments of a task, stands for the number of its thread.
struct ThreadNumber {};
[[maybe_unused]] size_t TaskArgument(ThreadNumber /*number*/, int thread) { return thread; }
auto TaskArgument(auto value, int /*thread*/) { return value; }

/// Calls `task(first..., index..., size...)`. The last axes have `tiles`, and each of those a size.
template <size_t kRank, size_t kTiled = 0>
void Parallelize(pthreadpool_t pool, const std::array<size_t, kRank>& ranges,
                 const std::array<size_t, kTiled>& tiles, auto task, auto... first) {
  std::array<size_t, kRank> steps;
  steps.fill(1);
  std::ranges::copy(tiles, steps.end() - kTiled);
  ForEachTile(pool, ranges, steps, [&](const std::array<size_t, kRank>& at, int thread) {
    std::array<size_t, kRank + kTiled> arguments;
    std::ranges::copy(at, arguments.begin());
    for (size_t axis = kRank - kTiled; axis < kRank; ++axis) {
      arguments[axis + kTiled] = std::min(steps[axis], ranges[axis] - at[axis]);
    }
    std::apply([&](auto... rest) { task(TaskArgument(first, thread)..., rest...); }, arguments);
  });
}

}  // namespace

pthreadpool_t XnnpackThreads::handle() { return reinterpret_cast<pthreadpool_t>(this); }

}  // namespace nnd::tuned

using nnd::tuned::Parallelize;

size_t pthreadpool_get_threads_count(pthreadpool_t pool) {
  if (pool == nullptr) return 1;
  return reinterpret_cast<nnd::tuned::XnnpackThreads*>(pool)->team.max_threads();
}

void pthreadpool_parallelize_1d(pthreadpool_t pool, pthreadpool_task_1d_t task, void* context,
                                size_t i, uint32_t /*flags*/) {
  Parallelize<1>(pool, {i}, {}, task, context);
}

void pthreadpool_parallelize_1d_tile_1d(pthreadpool_t pool, pthreadpool_task_1d_tile_1d_t task,
                                        void* context, size_t i, size_t tile_i,
                                        uint32_t /*flags*/) {
  Parallelize<1, 1>(pool, {i}, {tile_i}, task, context);
}

void pthreadpool_parallelize_2d(pthreadpool_t pool, pthreadpool_task_2d_t task, void* context,
                                size_t i, size_t j, uint32_t /*flags*/) {
  Parallelize<2>(pool, {i, j}, {}, task, context);
}

void pthreadpool_parallelize_2d_tile_1d(pthreadpool_t pool, pthreadpool_task_2d_tile_1d_t task,
                                        void* context, size_t i, size_t j, size_t tile_j,
                                        uint32_t /*flags*/) {
  Parallelize<2, 1>(pool, {i, j}, {tile_j}, task, context);
}

void pthreadpool_parallelize_2d_tile_2d(pthreadpool_t pool, pthreadpool_task_2d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t tile_i,
                                        size_t tile_j, uint32_t /*flags*/) {
  Parallelize<2, 2>(pool, {i, j}, {tile_i, tile_j}, task, context);
}

void pthreadpool_parallelize_3d(pthreadpool_t pool, pthreadpool_task_3d_t task, void* context,
                                size_t i, size_t j, size_t k, uint32_t /*flags*/) {
  Parallelize<3>(pool, {i, j, k}, {}, task, context);
}

void pthreadpool_parallelize_3d_tile_1d(pthreadpool_t pool, pthreadpool_task_3d_tile_1d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t tile_k,
                                        uint32_t /*flags*/) {
  Parallelize<3, 1>(pool, {i, j, k}, {tile_k}, task, context);
}

void pthreadpool_parallelize_3d_tile_2d(pthreadpool_t pool, pthreadpool_task_3d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t tile_j,
                                        size_t tile_k, uint32_t /*flags*/) {
  Parallelize<3, 2>(pool, {i, j, k}, {tile_j, tile_k}, task, context);
}

void pthreadpool_parallelize_4d(pthreadpool_t pool, pthreadpool_task_4d_t task, void* context,
                                size_t i, size_t j, size_t k, size_t l, uint32_t /*flags*/) {
  Parallelize<4>(pool, {i, j, k, l}, {}, task, context);
}

void pthreadpool_parallelize_4d_tile_1d(pthreadpool_t pool, pthreadpool_task_4d_tile_1d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t l,
                                        size_t tile_l, uint32_t /*flags*/) {
  Parallelize<4, 1>(pool, {i, j, k, l}, {tile_l}, task, context);
}

void pthreadpool_parallelize_4d_tile_2d(pthreadpool_t pool, pthreadpool_task_4d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t l,
                                        size_t tile_k, size_t tile_l, uint32_t /*flags*/) {
  Parallelize<4, 2>(pool, {i, j, k, l}, {tile_k, tile_l}, task, context);
}

void pthreadpool_parallelize_5d(pthreadpool_t pool, pthreadpool_task_5d_t task, void* context,
                                size_t i, size_t j, size_t k, size_t l, size_t m,
                                uint32_t /*flags*/) {
  Parallelize<5>(pool, {i, j, k, l, m}, {}, task, context);
}

void pthreadpool_parallelize_5d_tile_1d(pthreadpool_t pool, pthreadpool_task_5d_tile_1d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t l,
                                        size_t m, size_t tile_m, uint32_t /*flags*/) {
  Parallelize<5, 1>(pool, {i, j, k, l, m}, {tile_m}, task, context);
}

void pthreadpool_parallelize_5d_tile_2d(pthreadpool_t pool, pthreadpool_task_5d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t l,
                                        size_t m, size_t tile_l, size_t tile_m,
                                        uint32_t /*flags*/) {
  Parallelize<5, 2>(pool, {i, j, k, l, m}, {tile_l, tile_m}, task, context);
}

void pthreadpool_parallelize_6d(pthreadpool_t pool, pthreadpool_task_6d_t task, void* context,
                                size_t i, size_t j, size_t k, size_t l, size_t m, size_t n,
                                uint32_t /*flags*/) {
  Parallelize<6>(pool, {i, j, k, l, m, n}, {}, task, context);
}

void pthreadpool_parallelize_6d_tile_1d(pthreadpool_t pool, pthreadpool_task_6d_tile_1d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t l,
                                        size_t m, size_t n, size_t tile_n, uint32_t /*flags*/) {
  Parallelize<6, 1>(pool, {i, j, k, l, m, n}, {tile_n}, task, context);
}

void pthreadpool_parallelize_6d_tile_2d(pthreadpool_t pool, pthreadpool_task_6d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t l,
                                        size_t m, size_t n, size_t tile_m, size_t tile_n,
                                        uint32_t /*flags*/) {
  Parallelize<6, 2>(pool, {i, j, k, l, m, n}, {tile_m, tile_n}, task, context);
}

// Where cores differ, these let a task choose a kernel that is tuned for the one it runs on. The
// default kernel is right on all of them.

void pthreadpool_parallelize_1d_with_uarch(pthreadpool_t pool, pthreadpool_task_1d_with_id_t task,
                                           void* context, uint32_t default_uarch,
                                           uint32_t /*max_uarch*/, size_t i, uint32_t /*flags*/) {
  Parallelize<1>(pool, {i}, {}, task, context, default_uarch);
}

void pthreadpool_parallelize_2d_tile_2d_with_uarch(pthreadpool_t pool,
                                                   pthreadpool_task_2d_tile_2d_with_id_t task,
                                                   void* context, uint32_t default_uarch,
                                                   uint32_t /*max_uarch*/, size_t i, size_t j,
                                                   size_t tile_i, size_t tile_j,
                                                   uint32_t /*flags*/) {
  Parallelize<2, 2>(pool, {i, j}, {tile_i, tile_j}, task, context, default_uarch);
}

void pthreadpool_parallelize_3d_tile_2d_with_uarch(pthreadpool_t pool,
                                                   pthreadpool_task_3d_tile_2d_with_id_t task,
                                                   void* context, uint32_t default_uarch,
                                                   uint32_t /*max_uarch*/, size_t i, size_t j,
                                                   size_t k, size_t tile_j, size_t tile_k,
                                                   uint32_t /*flags*/) {
  Parallelize<3, 2>(pool, {i, j, k}, {tile_j, tile_k}, task, context, default_uarch);
}

void pthreadpool_parallelize_4d_tile_2d_with_uarch(pthreadpool_t pool,
                                                   pthreadpool_task_4d_tile_2d_with_id_t task,
                                                   void* context, uint32_t default_uarch,
                                                   uint32_t /*max_uarch*/, size_t i, size_t j,
                                                   size_t k, size_t l, size_t tile_k, size_t tile_l,
                                                   uint32_t /*flags*/) {
  Parallelize<4, 2>(pool, {i, j, k, l}, {tile_k, tile_l}, task, context, default_uarch);
}

#if NND_XNNPACK_RESHAPES
using nnd::tuned::ThreadNumber;

void pthreadpool_parallelize_1d_with_thread(pthreadpool_t pool,
                                            pthreadpool_task_1d_with_thread_t task, void* context,
                                            size_t i, uint32_t /*flags*/) {
  Parallelize<1>(pool, {i}, {}, task, context, ThreadNumber());
}

void pthreadpool_parallelize_2d_with_thread(pthreadpool_t pool,
                                            pthreadpool_task_2d_with_thread_t task, void* context,
                                            size_t i, size_t j, uint32_t /*flags*/) {
  Parallelize<2>(pool, {i, j}, {}, task, context, ThreadNumber());
}

void pthreadpool_parallelize_3d_tile_1d_with_thread(pthreadpool_t pool,
                                                    pthreadpool_task_3d_tile_1d_with_thread_t task,
                                                    void* context, size_t i, size_t j, size_t k,
                                                    size_t tile_k, uint32_t /*flags*/) {
  Parallelize<3, 1>(pool, {i, j, k}, {tile_k}, task, context, ThreadNumber());
}

void pthreadpool_parallelize_2d_tile_1d_with_uarch(pthreadpool_t pool,
                                                   pthreadpool_task_2d_tile_1d_with_id_t task,
                                                   void* context, uint32_t default_uarch,
                                                   uint32_t /*max_uarch*/, size_t i, size_t j,
                                                   size_t tile_j, uint32_t /*flags*/) {
  Parallelize<2, 1>(pool, {i, j}, {tile_j}, task, context, default_uarch);
}

void pthreadpool_parallelize_3d_tile_1d_with_uarch(pthreadpool_t pool,
                                                   pthreadpool_task_3d_tile_1d_with_id_t task,
                                                   void* context, uint32_t default_uarch,
                                                   uint32_t /*max_uarch*/, size_t i, size_t j,
                                                   size_t k, size_t tile_k, uint32_t /*flags*/) {
  Parallelize<3, 1>(pool, {i, j, k}, {tile_k}, task, context, default_uarch);
}

void pthreadpool_parallelize_3d_tile_1d_with_uarch_with_thread(
    pthreadpool_t pool, pthreadpool_task_3d_tile_1d_with_id_with_thread_t task, void* context,
    uint32_t default_uarch, uint32_t /*max_uarch*/, size_t i, size_t j, size_t k, size_t tile_k,
    uint32_t /*flags*/) {
  Parallelize<3, 1>(pool, {i, j, k}, {tile_k}, task, context, default_uarch, ThreadNumber());
}
#endif
