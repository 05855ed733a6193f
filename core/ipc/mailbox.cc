#include "core/ipc/mailbox.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/base/cores.h"
#include "core/base/errors.h"
#include "core/base/timespec.h"

namespace nnd::ipc {
namespace {

/// A few wake-ups of an idle core. Waits that have lately been longer go straight to sleep.
constexpr uint64_t kSpinLimitNs = 150'000;
/// After this, a spinner offers its core to whoever else can run there.
constexpr uint64_t kBusySpinNs = 2'000;
constexpr int kMaxYields = 4;
constexpr uint32_t kMaxPenalty = 1024;

long WakeOne(std::atomic<uint32_t>& word) { return syscall(SYS_futex, &word, FUTEX_WAKE, 1); }

uint32_t CurrentCpu() { return static_cast<uint32_t>(sched_getcpu()); }

uint32_t NowUs() { return static_cast<uint32_t>(NowNs() / 1000); }

}  // namespace

bool Mailbox::Backoff::Skips() {
  if (skips_ == 0) return false;
  --skips_;
  return true;
}

void Mailbox::Backoff::Note(bool failed) {
  if (failed) {
    skips_ = penalty_ = std::min(4 * penalty_ + 4, kMaxPenalty);
  } else if (penalty_ > 0) {
    --penalty_;
  }
}

Mailbox::Mailbox(std::shared_ptr<Pool> memory, bool is_caller)
    : memory_(std::move(memory)),
      capacity_bytes_((memory_->size() - sizeof(MailboxHeader)) / 2),
      is_caller_(is_caller) {}

Result<Mailbox> Mailbox::Create(size_t capacity_bytes) {
  NND_ASSIGN(auto memory,
             Pool::Create("nnd-mailbox", sizeof(MailboxHeader) + 2 * RoundUp(capacity_bytes, 64)));
  Mailbox mailbox(std::move(memory), true);
  mailbox.header().magic = kMailboxMagic;
  mailbox.header().version = kMailboxVersion;
  return mailbox;
}

Result<Mailbox> Mailbox::Attach(std::shared_ptr<Pool> memory) {
  if (memory->is_dma_buf()) return BadData("a mailbox cannot be in a dma-buf");
  if (memory->size() < sizeof(MailboxHeader) + 256 || memory->size() > kMaxMailboxBytes) {
    return BadData("a mailbox of {} bytes is too small, or above the limit of {}", memory->size(),
                   kMaxMailboxBytes);
  }
  Mailbox mailbox(std::move(memory), false);
  if (mailbox.header().magic != kMailboxMagic || mailbox.header().version != kMailboxVersion) {
    return BadData("the memory is not a mailbox of version {}", kMailboxVersion);
  }
  return mailbox;
}

char* Mailbox::Area(bool callers) const {
  return reinterpret_cast<char*>(memory_->data()) + sizeof(MailboxHeader) +
         (callers ? 0 : capacity_bytes_);
}

bool Mailbox::Send(std::string_view bytes, Wake wake) {
  // Most messages repeat the last one. Left unwritten, it is still in the other side's cache.
  char* const area = Area(is_caller_);
  if (std::string_view(area, bytes.size()) != bytes) bytes.copy(area, bytes.size());
  // The stores come together, since a spinner takes the cache line back in any gap between them.
  const uint32_t cpu = CurrentCpu();
  const uint32_t now_us = is_caller_ ? 0 : NowUs();
  const bool offers_core = is_caller_ && wake == Wake::kFutex && !ties_.Skips();
  MailboxSide& side = mine();
  side.tie.store(offers_core ? 1 : 0, std::memory_order_relaxed);
  side.sent_us.store(now_us, std::memory_order_relaxed);
  side.size_bytes.store(static_cast<uint32_t>(bytes.size()), std::memory_order_relaxed);
  side.cpu.store(cpu, std::memory_order_relaxed);
  side.wants_doorbell.store(wake == Wake::kDoorbell ? 1 : 0, std::memory_order_relaxed);
  side.sequence.store(++sent_);
  return theirs().sleeping.load() == 0 || WakeOne(side.sequence) > 0;
}

bool Mailbox::HasMessage() const { return theirs().sequence.load() != received_; }

bool Mailbox::Spin() {
  wait_began_ns_ = NowNs();
  if (last_wait_ns_ > kSpinLimitNs || spins_.Skips()) return HasMessage();
  const bool same_core = theirs().cpu.load(std::memory_order_relaxed) == CurrentCpu();
  uint64_t waited_ns = 0;
  while (waited_ns <= kSpinLimitNs && !HasMessage()) {
    if (same_core || waited_ns > kBusySpinNs) {
      sched_yield();
    } else {
      Relax();
    }
    waited_ns = NowNs() - wait_began_ns_;
  }
  // Far past the limit, the core went to someone else for a whole time slice, which a sleeper would
  // have cut short.
  spins_.Note(waited_ns > 4 * kSpinLimitNs);
  return HasMessage();
}

bool Mailbox::Yield() {
  if (HasMessage() || theirs().tie.load(std::memory_order_relaxed) == 0) return HasMessage();
  const auto waits_here = [&] {
    return theirs().cpu.load(std::memory_order_relaxed) == CurrentCpu() && !taken();
  };
  // The scheduler may pass the server over once or twice, if it has lately had more than its share.
  for (int turn = 0; turn < kMaxYields && waits_here(); ++turn) sched_yield();
  if (!HasMessage()) {
    // As for a real-time caller, which yields to no ordinary thread.
    if (waits_here()) StopOfferingCore();
    return false;
  }
  const uint32_t late_us = NowUs() - theirs().sent_us.load(std::memory_order_relaxed);
  ties_.Note(late_us > 4 * kSpinLimitNs / 1000);
  return true;
}

bool Mailbox::Sleep(Deadline deadline) {
  mine().sleeping.store(1);
  if (!HasMessage()) {
    const timespec until = ToTimespec(deadline.ns);
    syscall(SYS_futex, &theirs().sequence, FUTEX_WAIT_BITSET, received_,
            deadline.never() ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
  }
  mine().sleeping.store(0, std::memory_order_relaxed);
  return HasMessage();
}

Status Mailbox::Receive(std::string& bytes) {
  if (wait_began_ns_ != 0) last_wait_ns_ = NowNs() - std::exchange(wait_began_ns_, 0);
  const uint32_t sequence = theirs().sequence.load(std::memory_order_acquire);
  const uint32_t size_bytes = theirs().size_bytes.load(std::memory_order_relaxed);
  if (sequence != received_ + 1 || size_bytes > capacity_bytes_) {
    return BadData("the mailbox holds message {} of {} bytes, expected message {} of at most {}",
                   sequence, size_bytes, received_ + 1, capacity_bytes_);
  }
  received_ = sequence;
  bytes.assign(Area(!is_caller_), size_bytes);
  if (!is_caller_) header().taken.store(sequence, std::memory_order_relaxed);
  return {};
}

bool Mailbox::taken() const { return header().taken.load(std::memory_order_relaxed) == sent_; }

bool Mailbox::stuck() const { return theirs().tie.load() != 0 && !taken(); }

std::optional<uint32_t> Mailbox::OfferedCore() const {
  if (theirs().tie.load(std::memory_order_relaxed) == 0) return std::nullopt;
  return theirs().cpu.load(std::memory_order_relaxed);
}

void Mailbox::SetTie(std::optional<uint32_t> core) {
  if (core) mine().cpu.store(*core, std::memory_order_relaxed);
  // Sequentially consistent: either the server then sees a request, or its caller sees the tie.
  mine().tie.store(core ? 1 : 0);
}

void Mailbox::Interrupt() const {
  theirs().sequence.fetch_add(2);
  WakeOne(theirs().sequence);
}

}  // namespace nnd::ipc
