// How a server divides the memory that the machine and its cgroup allow it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/cgroup.h"
#include "core/ipc/codec.h"

namespace nnd::ipc {

struct MemoryBudget {
  /// The program itself, its libraries and its own threads.
  static constexpr uint64_t kProgramBytes = 32 << 20;

  uint64_t total_bytes = UsableMemoryBytes();

  /// For the messages in transit on all connections. Past it, gRPC drops the streams that hold
  /// most.
  uint64_t transport_bytes() const { return std::min(uint64_t{1} << 30, total_bytes / 8); }
  uint64_t message_bytes() const { return std::min<uint64_t>(kMaxMessageBytes, total_bytes / 16); }
  /// For MemoryAccount::Process().
  uint64_t account_bytes() const {
    const uint64_t kept = std::max(total_bytes / 4, transport_bytes() + kProgramBytes);
    return total_bytes - std::min(kept, total_bytes);
  }
};

}  // namespace nnd::ipc
