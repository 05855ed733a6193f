#include "daemon/scheduler/gate.h"

#include <sched.h>

#include <algorithm>
#include <chrono>

#include "core/base/cores.h"
#include "core/base/errors.h"

namespace nnd::daemon {
namespace {

constexpr uint64_t kCancelCheckNs = 100'000'000;
/// A priority counts as being in use for this long after its last execution.
constexpr uint64_t kRecentNs = 5'000'000'000;
constexpr uint64_t kOfferIntervalNs = 200'000;

size_t RankOf(Priority priority) {
  return priority == Priority::kHigh ? 2 : priority == Priority::kLow ? 0 : 1;
}

}  // namespace

void Gate::Resize(uint32_t slots) {
  const std::scoped_lock lock(mutex_);
  slots_ = slots;
  Dispatch(NowNs());
}

uint32_t Gate::free_slots() const {
  const uint32_t slots = slots_.load(std::memory_order_relaxed);
  return slots - std::min(slots, running());
}

void Gate::Enqueue(Turn& turn, uint64_t now_ns) {
  if (waiting_[turn.rank_].empty()) passed_over_since_ns_[turn.rank_] = now_ns;
  waiting_[turn.rank_].push_back(&turn);
  turn.waiting_since_ns_ = now_ns;
  uint64_t& served_ns = served_ns_[turn.uid_];
  served_ns = std::max(served_ns, served_floor_ns_);
  turn.served_ns_ = &served_ns;
  ++waiting_count_;
}

void Gate::Dequeue(const Turn& turn) {
  std::erase(waiting_[turn.rank_], &turn);
  --waiting_count_;
}

void Gate::Vacate(Turn& turn, uint64_t now_ns) {
  if (waiting() != 0) {
    uint64_t& served_ns = served_ns_[turn.uid_];
    served_ns =
        std::max(served_ns, served_floor_ns_) + (now_ns - std::min(now_ns, turn.granted_ns_));
  }
  turn.holds_slot_ = false;
  on_big_cores_ -= turn.on_big_core_ ? 1 : 0;
  running_.store(running() - 1, std::memory_order_relaxed);
}

bool Gate::OutOfPatience(size_t rank, uint64_t now_ns) const {
  return !waiting_[rank].empty() && now_ns > passed_over_since_ns_[rank] + kPatienceNs;
}

bool Gate::HasRoom(uint64_t now_ns) const {
  if (running() < slots_) return true;
  const auto in_use = [&](const std::atomic<uint64_t>& last_ns) {
    const uint64_t arrival_ns = last_ns.load(std::memory_order_relaxed);
    return arrival_ns != 0 && now_ns < arrival_ns + kRecentNs;
  };
  return running() < slots_ + standby_ && std::ranges::count_if(last_arrival_ns_, in_use) == 1;
}

size_t Gate::NextRank(uint64_t now_ns) const {
  for (size_t rank = 0; rank < kRanks; ++rank) {
    if (OutOfPatience(rank, now_ns)) return rank;
  }
  size_t rank = kRanks - 1;
  while (waiting_[rank].empty()) --rank;
  return rank;
}

Turn& Gate::NextIn(size_t rank) const {
  return **std::ranges::min_element(waiting_[rank], {}, [](const Turn* turn) {
    return std::pair(*turn->served_ns_, turn->waiting_since_ns_);
  });
}

uint64_t Gate::SliceNs(const Turn& running, const Turn& next) const {
  constexpr ptrdiff_t kMaxDoublings = 4;
  if (next.granted_ns_ != 0 || next.uid_ != running.uid_ || next.rank_ != running.rank_) {
    return kSliceNs;
  }
  const auto interrupted = [&](const Turn* turn) {
    return turn->granted_ns_ != 0 && turn->uid_ == running.uid_;
  };
  return kSliceNs << std::min(std::ranges::count_if(waiting_[next.rank_], interrupted),
                              kMaxDoublings);
}

void Gate::Dispatch(uint64_t now_ns) {
  while (waiting() != 0 && HasRoom(now_ns)) {
    const size_t rank = NextRank(now_ns);
    Turn& next = NextIn(rank);
    next.protected_until_ns_ = OutOfPatience(rank, now_ns) ? now_ns + kProtectedNs : 0;
    passed_over_since_ns_[rank] = now_ns;
    served_floor_ns_ = std::max(served_floor_ns_, *next.served_ns_);
    Dequeue(next);
    Grant(next, now_ns);
    next.granted_.notify_one();
  }
}

void Gate::Grant(Turn& turn, uint64_t now_ns) {
  turn.holds_slot_ = true;
  turn.granted_ns_ = now_ns;
  turn.on_big_core_ =
      turn.rank_ == RankOf(Priority::kHigh) || on_big_cores_ < Topology::OfProcess().big_count();
  on_big_cores_ += turn.on_big_core_ ? 1 : 0;
  running_.store(running() + 1, std::memory_order_relaxed);
}

Turn::Turn(Gate& gate, Priority priority, uint32_t uid, Deadline deadline, ExecutionControl* outer)
    : gate_(gate), rank_(RankOf(priority)), uid_(uid), deadline_(deadline), outer_(outer) {}

Turn::~Turn() {
  if (!holds_slot_) return;
  const std::scoped_lock lock(gate_.mutex_);
  const uint64_t now_ns = gate_.waiting() != 0 ? NowNs() : 0;
  gate_.Vacate(*this, now_ns);
  gate_.Dispatch(now_ns);
}

Status Turn::Begin(uint64_t now_ns) {
  gate_.last_arrival_ns_[rank_].store(now_ns, std::memory_order_relaxed);
  for (size_t rank = rank_ + 1; rank < Gate::kRanks; ++rank) {
    const uint64_t arrival_ns = gate_.last_arrival_ns_[rank].load(std::memory_order_relaxed);
    outranked_ |= arrival_ns != 0 && now_ns < arrival_ns + kRecentNs;
  }
  std::unique_lock lock(gate_.mutex_);
  if (gate_.waiting() == 0 && gate_.HasRoom(now_ns)) {
    gate_.Grant(*this, now_ns);
    lock.unlock();
    TakeCores();
    return {};
  }
  gate_.Enqueue(*this, now_ns);
  return Await(lock, now_ns);
}

void Turn::TakeCores() const {
  if (gate_.preemption_ == Gate::Preemption::kNone) return;
  KeepThreadOn(on_big_core_ ? CoreKind::kBig : CoreKind::kAny);
}

Status Turn::Await(std::unique_lock<std::mutex>& lock, uint64_t now_ns) {
  Status status;
  while (status.ok() && !holds_slot_) {
    granted_.wait_for(lock,
                      std::chrono::nanoseconds(std::min(deadline_.remaining_ns(), kCancelCheckNs)));
    if (deadline_.passed()) {
      status =
          Fail(Code::kMissedDeadlineTransient, "the deadline passed while the device was busy");
    } else if (outer_ != nullptr) {
      lock.unlock();
      status = outer_->Checkpoint();
      lock.lock();
    }
  }
  if (!holds_slot_) gate_.Dequeue(*this);
  lock.unlock();
  if (holds_slot_) TakeCores();
  queued_ns_ += NowNs() - now_ns;
  return status;
}

Status Turn::Checkpoint() {
  if (outer_ != nullptr) NND_TRY(outer_->Checkpoint());
  if (gate_.preemption_ == Gate::Preemption::kNone || !holds_slot_) return {};
  if (!outranked_ && gate_.waiting() == 0) return {};
  const uint64_t now_ns = NowNs();
  if (now_ns < last_offer_ns_ + kOfferIntervalNs) return {};
  last_offer_ns_ = now_ns;
  // A more urgent client cannot even reach the gate until the kernel gives it a core.
  if (outranked_) sched_yield();
  return gate_.waiting() == 0 ? Status() : GiveWay(NowNs());
}

Status Turn::GiveWay(uint64_t now_ns) {
  std::unique_lock lock(gate_.mutex_);
  if (gate_.waiting() == 0 || now_ns < protected_until_ns_) return {};
  const size_t next = gate_.NextRank(now_ns);
  const bool slice_over = now_ns > granted_ns_ + Gate::kSliceNs &&
                          now_ns > granted_ns_ + gate_.SliceNs(*this, gate_.NextIn(next));
  if (next <= rank_ && !(slice_over && (next == rank_ || gate_.OutOfPatience(next, now_ns)))) {
    return {};
  }
  gate_.Vacate(*this, now_ns);
  gate_.Enqueue(*this, now_ns);
  // Work that was interrupted before its slice was over keeps its place ahead of its equals.
  if (!slice_over) waiting_since_ns_ = 0;
  gate_.Dispatch(now_ns);
  return Await(lock, now_ns);
}

int Turn::spare_cores() const { return static_cast<int>(gate_.free_slots()); }

}  // namespace nnd::daemon
