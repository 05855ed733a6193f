#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "core/ipc/messages/session.h"
#include "core/ipc/server/endpoint.h"
#include "core/ipc/server/threads.h"

namespace nnd::ipc {

/// The socket that is a session: it answers the caller's packets, and its end ends the session.
class SessionSocket : public std::enable_shared_from_this<SessionSocket> {
 public:
  /// `options` and `threads` must outlive the session's threads.
  SessionSocket(UniqueFd socket, std::shared_ptr<Session> session, std::string token,
                const EndpointOptions& options, ThreadGroup& threads);

  const std::shared_ptr<Session>& session() const { return session_; }
  const std::string& token() const { return token_; }

  /// Runs until the caller leaves or breaks the protocol, or End is called.
  void Serve();
  /// Handles the packets that have arrived, so that a call sees all that was released before it.
  void CatchUp();
  /// From any thread.
  void End() const;

  /// Whether a descriptor that was sent to the caller may still lie unread in its socket.
  bool MayHaveFileInFlight() const;

  /// Tells a caller who is not given a session why.
  static void Refuse(int socket, const Status& reason);

 private:
  /// An error ends the session.
  Status Handle(Packet& packet);
  Status Greet(const SessionRequest& request, SessionReply& reply);
  /// Sets `equal` if a pool of another file stands in for the one that was sent.
  Status AddObject(const SessionRequest& request, Packet& packet,
                   std::shared_ptr<const Pool>& equal);
  Result<Session::Object> OpenMailbox(const AddMailbox& add, Packet& packet);
  void Abort(const Status& cause) const;

  const UniqueFd socket_;
  const std::shared_ptr<Session> session_;
  const std::string token_;
  const EndpointOptions& options_;
  ThreadGroup& threads_;
  std::atomic<bool> greeted_ = false;
  std::atomic<bool> has_offered_file_ = false;
  std::mutex reading_;
};

}  // namespace nnd::ipc
