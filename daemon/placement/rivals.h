// Predictions are rough, so the plans that come near the best are timed.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "daemon/placement/partition.h"

namespace nnd::daemon {

/// A partition, by the name of the device that it favours. The one predicted best may have none.
struct Contender {
  std::string favourite;
  Partition partition;
};

/// `predicted` first, then at most kMaxRivals others, each different, that favour a device and have
/// a chance against it.
std::vector<Contender> FindContenders(const Graph& graph, std::span<const Candidate> candidates,
                                      Partition predicted);

inline constexpr size_t kMaxRivals = 3;

}  // namespace nnd::daemon
