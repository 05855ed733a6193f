// Packs blocks of known lifetimes into one piece of memory.
#pragma once

#include <cstdint>
#include <span>

#include "core/graph/operand_size.h"

namespace nnd::tuned {

struct ArenaBlock {
  uint64_t size_bytes = 0;
  /// The kernels during which it is needed, both included.
  uint32_t first = UINT32_MAX;
  uint32_t last = 0;
  uint64_t offset = 0;  ///< The result: a multiple of kTensorAlignment.
};

/// Gives blocks that are needed at the same time disjoint ranges. Returns the arena's size, which
/// is kImpossibleBytes at most.
///
/// For several threads it spends some memory on reusing a range only for blocks of one size. Those
/// are divided alike, so a core writes lines that it holds already, and not another core's.
uint64_t PlanArena(std::span<ArenaBlock> blocks, int threads);

}  // namespace nnd::tuned
