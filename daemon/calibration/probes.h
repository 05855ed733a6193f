// The graphs that devices are timed on.
#pragma once

#include <cstdint>
#include <vector>

#include "daemon/placement/speed.h"

namespace nnd::daemon {

/// One operation, several times in a row. Every tensor on the way has the same type and shape.
struct Probe {
  OpType op{};
  OperandType type{};
  int64_t side = 1;
  int64_t channels = 1;
  int length = 1;
  /// Only for CONV_2D.
  bool channels_first = false;

  /// The same operation, on next to no data.
  Probe Tiny(int new_length) const { return {op, type, 2, 4, new_length}; }
  Graph Build() const;
};

/// Probes that take about a millisecond on a CPU, the most telling first.
std::vector<Probe> ProbesFor(WorkKind kind);

}  // namespace nnd::daemon
