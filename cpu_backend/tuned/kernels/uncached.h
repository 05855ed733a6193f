#pragma once

#include <cstdint>

namespace nnd::tuned {

/// The estimate for Team::For of an item that takes `cached_ns` in the cache. A long loop over
/// memory is out of it, and may touch pages for the first time, so it needs checkpoints sooner.
inline double StreamingItemNs(int64_t count, double cached_ns) {
  constexpr double kLongestCachedNs = 500'000;
  constexpr double kSlowdown = 16;
  return static_cast<double>(count) * cached_ns > kLongestCachedNs ? kSlowdown * cached_ns
                                                                   : cached_ns;
}

}  // namespace nnd::tuned
