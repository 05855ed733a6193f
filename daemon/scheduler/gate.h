// Decides whose execution runs next on a device.
//
// Work runs on the thread that submitted it, which waits here only if the device is full. Higher
// priorities go first; within one, the user who has had the least time; and then the oldest. A
// priority that has been passed over for kPatienceNs gets one turn, so that none starves.
//
// Where cores differ, work on the CPU is kept to the big ones while one of those is free, and
// high-priority work always. The rest may run on any.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "nnd/device.h"

namespace nnd::daemon {

class Turn;

/// Thread-safe.
class Gate {
 public:
  /// Whether running work gives up its slot at checkpoints, as work on the CPU can.
  enum class Preemption : uint8_t { kNone, kAtCheckpoints };

  static constexpr uint64_t kPatienceNs = 200'000'000;
  /// How long work runs before it gives way to its equals. Work that has begun holds memory, so the
  /// wait of a user's new work doubles with each of that user's that is interrupted, up to 16
  /// times.
  static constexpr uint64_t kSliceNs = 50'000'000;
  /// How long a turn won by patience is safe from higher priorities.
  static constexpr uint64_t kProtectedNs = 10'000'000;

  /// While only one priority is in use, `standby` more than `slots` may run. A core would otherwise
  /// idle through each hand-over, or while the next thread is queued on another core.
  Gate(uint32_t slots, Preemption preemption, uint32_t standby = 0)
      : preemption_(preemption), standby_(standby), slots_(slots) {}

  void Resize(uint32_t slots);
  uint32_t running() const { return running_.load(std::memory_order_relaxed); }
  uint32_t waiting() const { return waiting_count_.load(std::memory_order_relaxed); }
  uint32_t free_slots() const;

 private:
  friend class Turn;
  static constexpr size_t kRanks = 3;

  // These require `mutex_`.
  void Enqueue(Turn& turn, uint64_t now_ns);
  void Dequeue(const Turn& turn);
  void Vacate(Turn& turn, uint64_t now_ns);
  void Dispatch(uint64_t now_ns);
  void Grant(Turn& turn, uint64_t now_ns);
  bool OutOfPatience(size_t rank, uint64_t now_ns) const;
  bool HasRoom(uint64_t now_ns) const;
  size_t NextRank(uint64_t now_ns) const;
  Turn& NextIn(size_t rank) const;
  /// How long `running` may keep its slot from `next`.
  uint64_t SliceNs(const Turn& running, const Turn& next) const;

  const Preemption preemption_;
  const uint32_t standby_;
  std::mutex mutex_;
  // Written under `mutex_`; read without it as hints.
  std::atomic<uint32_t> slots_;
  std::atomic<uint32_t> running_ = 0;
  std::atomic<uint32_t> waiting_count_ = 0;
  std::array<std::atomic<uint64_t>, kRanks> last_arrival_ns_{};

  uint32_t on_big_cores_ = 0;
  std::array<std::vector<Turn*>, kRanks> waiting_;
  std::array<uint64_t, kRanks> passed_over_since_ns_{};
  /// Time on the device while others waited, by user.
  std::unordered_map<uint32_t, uint64_t> served_ns_;
  /// No user is counted as having had less, so that time spent idle is not saved up.
  uint64_t served_floor_ns_ = 0;
};

/// One execution's stay at a gate, and its control while it runs. It allocates nothing once the
/// gate is warm.
class Turn final : public ExecutionControl {
 public:
  /// `outer`, which may be null, can cancel the work.
  Turn(Gate& gate, Priority priority, uint32_t uid, Deadline deadline, ExecutionControl* outer);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() override;

  /// Waits for a slot, the deadline or cancellation. `now_ns` is the time of the call.
  Status Begin(uint64_t now_ns);

  Status Checkpoint() override;
  int spare_cores() const override;
  uint64_t queued_ns() const override { return queued_ns_; }

 private:
  friend class Gate;
  /// Unlocks `lock`.
  Status Await(std::unique_lock<std::mutex>& lock, uint64_t now_ns);
  Status GiveWay(uint64_t now_ns);
  void TakeCores() const;

  Gate& gate_;
  const size_t rank_;
  const uint32_t uid_;
  const Deadline deadline_;
  ExecutionControl* const outer_;
  uint64_t queued_ns_ = 0;
  uint64_t last_offer_ns_ = 0;
  bool outranked_ = false;  // Whether a higher priority has lately used the device.

  // Guarded by the gate's mutex while the turn waits.
  std::condition_variable granted_;
  bool holds_slot_ = false;
  bool on_big_core_ = false;
  uint64_t waiting_since_ns_ = 0;
  const uint64_t* served_ns_ = nullptr;  // Its user's entry in the gate.
  uint64_t granted_ns_ = 0;              // 0 until it has begun.
  uint64_t protected_until_ns_ = 0;
};

}  // namespace nnd::daemon
