#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "core/ipc/mailbox.h"
#include "core/ipc/server/session.h"
#include "core/ipc/server/threads.h"

namespace nnd::ipc {

/// How a mailbox reports to the owner of its session. Called on the mailbox's thread.
struct MailboxEvents {
  std::function<void(const Status&)> on_failed_execution;
  /// The caller broke the mailbox's rules.
  std::function<void(const Status&)> on_corrupt;
};

/// A thread that answers one mailbox. Destroying this cancels its execution, without waiting.
class ServedMailbox {
 public:
  static constexpr std::string_view kNoun = "mailbox";

  /// The thread takes over `claim`.
  static Result<std::shared_ptr<ServedMailbox>> Start(std::shared_ptr<const Session> session,
                                                      Mailbox mailbox, UniqueFd doorbell,
                                                      Claim claim, MailboxEvents events,
                                                      ThreadGroup& threads);
  ~ServedMailbox();

  /// Moves the thread off the core that it is tied to, if it is.
  void Untie() const;

 private:
  class Server;
  explicit ServedMailbox(std::shared_ptr<Server> server) : server_(std::move(server)) {}

  std::shared_ptr<Server> server_;
};

}  // namespace nnd::ipc
