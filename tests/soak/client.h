#pragma once

#include <atomic>
#include <cstdint>

namespace nnd {

/// In memory that the soak's processes share.
struct Scoreboard {
  static constexpr size_t kClients = 64;

  std::atomic<bool> stop;
  std::atomic<uint64_t> answers;
  /// Errors that a deadline, a hung driver or naming a driver allows.
  std::atomic<uint64_t> excused;
  std::atomic<uint64_t> faults;
  std::atomic<uint64_t> last_progress_ns[kClients];
};

/// Compiles and runs random models in random ways until told to stop, and checks every answer.
/// Reports the first fault on stderr, and then returns 1.
int RunSoakClient(Scoreboard& board, size_t seat, uint64_t seed);

}  // namespace nnd
