#include "core/ipc/server/served_mailbox.h"

#include <sys/socket.h>
#include <unistd.h>

#include <mutex>

#include "core/base/cores.h"
#include "core/base/trace.h"
#include "core/ipc/server/executor.h"

namespace nnd::ipc {
namespace {

/// A caller can keep Interrupt from arriving, by moving the sleeper to another futex.
constexpr uint64_t kLongestSleepNs = 10'000'000'000;
constexpr int kCallsToJudge = 16;
constexpr uint64_t kQuickCallNs = 100'000;
/// A thread's stack in the kernel, and what it touches of its own.
constexpr uint64_t kThreadBytes = 32 << 10;

}  // namespace

class ServedMailbox::Server final : public ExecutionControl {
 public:
  Server(std::shared_ptr<const Session> session, Mailbox mailbox, UniqueFd doorbell, Claim claim,
         Reservation thread, MailboxEvents events)
      : claim_(std::move(claim)),
        thread_(std::move(thread)),
        session_(std::move(session)),
        mailbox_(std::move(mailbox)),
        doorbell_(std::move(doorbell)),
        events_(std::move(events)),
        executor_(*session_),
        charge_(session_->allowance().memory) {}

  void Serve() {
    TraceRecorder::WorkFor(session_->peer().uid, session_->peer().pid);
    thread_id_ = gettid();
    while (AwaitRequest()) {
      if (const Status status = Answer(); !status.ok()) {
        if (!stopped_) events_.on_corrupt(status);
        break;
      }
    }
    // This tells a caller who released the mailbox that its memory is no longer in use.
    if (!session_->closed() && Encode(ExecuteReply{Code::kCancelled}, bytes_).ok()) Reply();
  }

  void Stop() {
    stopped_ = true;
    mailbox_.Interrupt();
  }

  void Untie() {
    const std::scoped_lock lock(tie_mutex_);
    if (tied_core_) MoveThreadOff(thread_id_, *tied_core_);
  }

  Status Checkpoint() override {
    if (!stopped_.load(std::memory_order_relaxed)) return {};
    return Fail(Code::kCancelled, "the caller gave up the execution");
  }

 private:
  bool AwaitRequest() {
    bool arrived = mailbox_.Spin();
    if (arrived) {
      if (calls_until_parting_ > 0) PartIfCallsAreQuick();
      return !stopped_;
    }
    const std::optional<uint32_t> core = mailbox_.OfferedCore();
    const bool ties = core && MayRunOn(*core);
    if (ties) {
      SetTie(core);
      if (!mailbox_.HasMessage()) TieThread(*core);
    }
    while (!arrived && !stopped_) arrived = mailbox_.Sleep(Deadline::After(kLongestSleepNs));
    if (ties) {
      SetTie({});
      UntieThread();
      calls_until_parting_ = kCallsToJudge;
      quick_until_ = Deadline::After(kCallsToJudge * kQuickCallNs);
    }
    return !stopped_;
  }

  /// Calls that follow each other closely go faster with a core for each side to spin on.
  void PartIfCallsAreQuick() {
    --calls_until_parting_;
    if (calls_until_parting_ == 0 && !quick_until_.passed()) LeaveCore();
  }

  void SetTie(std::optional<uint32_t> core) {
    const std::scoped_lock lock(tie_mutex_);
    tied_core_ = core;
    mailbox_.SetTie(core);
  }

  /// Fails only if the caller broke the rules.
  Status Answer() {
    NND_TRY(mailbox_.Receive(bytes_));
    NND_TRY(Decode(bytes_, request_, nullptr, &charge_));
    ring_ = mailbox_.header().caller.wants_doorbell.load(std::memory_order_relaxed) != 0;
    const Status status = Run();
    if (stopped_) return {};
    NND_TRY(Encode(reply_, bytes_));
    if (bytes_.size() > mailbox_.capacity_bytes()) {
      return BadData("a reply of {} bytes does not fit the mailbox", bytes_.size());
    }
    if (!status.ok()) events_.on_failed_execution(status);
    Reply();
    executor_.Reset();
    return {};
  }

  /// The claim ends before the reply is sent, so that the caller's next request finds it free.
  Status Run() {
    const Result<Claim> running = Claim::Make(session_->allowance().executions);
    if (running.ok()) return executor_.Run(request_, reply_, this);
    reply_ = {running.status().code(), std::string(running.status().message())};
    return running.status();
  }

  void Reply() {
    mailbox_.Send(bytes_);
    if (ring_) send(doorbell_.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  const Claim claim_;
  const Reservation thread_;
  const std::shared_ptr<const Session> session_;
  Mailbox mailbox_;
  const UniqueFd doorbell_;
  const MailboxEvents events_;
  std::atomic<bool> stopped_ = false;
  pid_t thread_id_ = 0;
  std::mutex tie_mutex_;
  std::optional<uint32_t> tied_core_;
  int calls_until_parting_ = 0;
  Deadline quick_until_;
  bool ring_ = false;
  Executor executor_;
  MessageCharge charge_;
  std::string bytes_;
  ExecuteRequest request_;
  ExecuteReply reply_;
};

Result<std::shared_ptr<ServedMailbox>> ServedMailbox::Start(std::shared_ptr<const Session> session,
                                                            Mailbox mailbox, UniqueFd doorbell,
                                                            Claim claim, MailboxEvents events,
                                                            ThreadGroup& threads) {
  NND_ASSIGN(Reservation thread,
             Reservation::Make(session->allowance().memory, kThreadBytes, "a mailbox's thread"));
  auto server =
      std::make_shared<Server>(std::move(session), std::move(mailbox), std::move(doorbell),
                               std::move(claim), std::move(thread), std::move(events));
  NND_TRY(threads.Spawn("nnd-mailbox", [server] { server->Serve(); }));
  return std::shared_ptr<ServedMailbox>(new ServedMailbox(std::move(server)));
}

ServedMailbox::~ServedMailbox() {
  server_->Untie();
  server_->Stop();
}

void ServedMailbox::Untie() const { server_->Untie(); }

}  // namespace nnd::ipc
