// The mailbox, version 1: one call at a time between two processes, through shared memory.
//
// A MailboxHeader is followed by two areas of equal size, for the request and then for the reply.
// Each side owns one MailboxSide and one area, and only reads the other's:
//
//   idle   caller.sequence == server.sequence
//     The caller writes its area and `size_bytes`, then adds 1 to its sequence.
//   busy   caller.sequence == server.sequence + 1
//     The server copies the request out and sets `taken` to the caller's sequence. When the work is
//     done it writes its area and `size_bytes`, then adds 1 to its sequence.
//
// Waking. A side may spin on the other's sequence. To sleep, it sets its own `sleeping`, looks once
// more, and calls FUTEX_WAIT on that sequence. Whoever advances a sequence then reads the other's
// `sleeping`, and calls FUTEX_WAKE if it is set. All four accesses are sequentially consistent, so
// that one of the two sees the other. A caller that would rather poll sets `wants_doorbell` with
// its request; after the reply, the server then sends one byte on the mailbox's socket.
//
// One core. Waking an idle core takes longer than much work does. So a caller that will wait for
// its next reply may set `tie`. The server may then set its own, and sleep tied to the caller's
// `cpu`; it unties itself when it wakes. A caller on that core yields it, and is still there for
// the reply. If a tied server leaves a request untaken, its core is busy, and the caller sends
// SessionRequest.untie. These fields, `cpu` and `sent_us` are hints that no result depends on.
//
// Trust. Either side can write anything at any moment. Each keeps its own sequence privately, reads
// a size once, checks it, and copies the bytes out before it looks at them. A sequence or a size
// that breaks these rules ends the session.
//
// Death. Nothing in the mailbox tells of it. The caller watches the session's socket while it
// waits, and the server wakes its own thread when the session closes.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/memory/pool.h"
#include "nnd/deadline.h"

namespace nnd::ipc {

inline constexpr uint32_t kMailboxMagic = 0x4d444e4e;  // "NNDM"
inline constexpr uint32_t kMailboxVersion = 1;
inline constexpr uint64_t kMaxMailboxBytes = uint64_t{16} << 20;

struct alignas(64) MailboxSide {
  std::atomic<uint32_t> sequence;        //  0  publishes the area and the size
  std::atomic<uint32_t> size_bytes;      //  4
  std::atomic<uint32_t> sleeping;        //  8
  std::atomic<uint32_t> cpu;             // 12  where this side last ran; a hint against spinning
  std::atomic<uint32_t> wants_doorbell;  // 16  the caller's only
  std::atomic<uint32_t> tie;             // 20
  std::atomic<uint32_t> sent_us;         // 24  the low bits of the monotonic clock
};

struct MailboxHeader {
  std::atomic<uint32_t> magic;    //   0  the caller, once
  std::atomic<uint32_t> version;  //   4  the caller, once
  std::atomic<uint32_t> taken;    //   8  the server; apart from the lines that are spun on
  MailboxSide caller;             //  64
  MailboxSide server;             // 128
};
static_assert(offsetof(MailboxSide, wants_doorbell) == 16);
static_assert(offsetof(MailboxSide, sent_us) == 24);
static_assert(offsetof(MailboxHeader, taken) == 8);
static_assert(offsetof(MailboxHeader, caller) == 64);
static_assert(offsetof(MailboxHeader, server) == 128);
static_assert(sizeof(MailboxHeader) == 192);
static_assert(std::atomic<uint32_t>::is_always_lock_free);

/// How the caller learns that the reply has come.
enum class Wake : uint8_t { kFutex, kDoorbell };

/// One end of a mailbox. One thread at a time uses it, except for Interrupt.
class Mailbox {
 public:
  /// The caller's end of a new mailbox, with at least `capacity_bytes` in each area.
  static Result<Mailbox> Create(size_t capacity_bytes);
  /// The server's end.
  static Result<Mailbox> Attach(std::shared_ptr<Pool> memory);

  const Pool& memory() const { return *memory_; }
  size_t capacity_bytes() const { return capacity_bytes_; }
  MailboxHeader& header() const { return *reinterpret_cast<MailboxHeader*>(memory_->data()); }

  /// Publishes a request or a reply. Returns false if the other side claimed to be asleep but was
  /// not found so, which is how a dead one looks. Requires: `bytes` fit, and it is this end's turn.
  bool Send(std::string_view bytes, Wake wake = Wake::kFutex);

  /// Whether the other side has moved its sequence.
  bool HasMessage() const;

  /// Spins briefly, if that has lately paid off. Returns HasMessage().
  bool Spin();
  /// For the caller: gives this core to a server that is tied to it. Returns HasMessage().
  bool Yield();
  /// Sleeps until a message, `deadline`, or a spurious wake-up. Returns HasMessage().
  bool Sleep(Deadline deadline);

  /// Copies the message out. Fails if the other side broke the rules. Requires: HasMessage().
  Status Receive(std::string& bytes);

  /// For the caller: whether the server took the last request.
  bool taken() const;
  /// For the caller: whether the server is tied to a core, and has not got it yet.
  bool stuck() const;
  /// For the caller: offers no core for some calls, and for more each time.
  void StopOfferingCore() { ties_.Note(true); }

  /// For the server: the core that the caller offers, if any.
  std::optional<uint32_t> OfferedCore() const;
  /// For the server: tells the caller which core it is tied to, if any.
  void SetTie(std::optional<uint32_t> core);

  /// Ends this end's Spin or Sleep, from any thread. The mailbox is unusable afterwards.
  void Interrupt() const;

 private:
  Mailbox(std::shared_ptr<Pool> memory, bool is_caller);

  MailboxSide& mine() const { return is_caller_ ? header().caller : header().server; }
  MailboxSide& theirs() const { return is_caller_ ? header().server : header().caller; }
  char* Area(bool callers) const;

  std::shared_ptr<Pool> memory_;
  size_t capacity_bytes_;
  bool is_caller_;
  uint32_t sent_ = 0;
  uint32_t received_ = 0;

  /// Keeps from something that has cost time, for longer each time that it does.
  class Backoff {
   public:
    bool Skips();
    void Note(bool failed);

   private:
    uint32_t skips_ = 0;
    uint32_t penalty_ = 0;
  };

  // How spinning and sharing a core have fared.
  uint64_t wait_began_ns_ = 0;
  uint64_t last_wait_ns_ = 0;
  Backoff spins_;
  Backoff ties_;
};

}  // namespace nnd::ipc
