// Unary gRPC over nghttp2. grpc++ is unfit for other people's processes: it starts threads, hangs
// after fork, and clashes with the copies that TensorFlow carries.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/ipc/caller/process_socket.h"
#include "nnd/deadline.h"

struct nghttp2_session;

namespace nnd::ipc {

/// One HTTP/2 connection, for one blocking call at a time. The server is not trusted.
class GrpcChannel {
 public:
  static Result<std::unique_ptr<GrpcChannel>> Open(const std::string& socket_path,
                                                   Deadline deadline);
  ~GrpcChannel();

  /// Begins a call. `token` may be empty.
  Status Start(std::string_view path, std::string_view token, std::string_view request);
  /// Waits for the reply. Fails with kDeadObject if the connection breaks, and with
  /// kMissedDeadlineTransient at `deadline`. It may then be called again; destroying the channel
  /// cancels the call.
  Result<std::string> Finish(Deadline deadline);
  Result<std::string> Call(std::string_view path, std::string_view token, std::string_view request,
                           Deadline deadline) {
    NND_TRY(Start(path, token, request));
    return Finish(deadline);
  }

  /// Whether a call has yet to end.
  bool calling() const { return stream_ != nullptr; }
  /// Whether the last call ran to its end, so that another can follow.
  bool reusable() const { return reusable_; }

 private:
  struct Stream;
  explicit GrpcChannel(UniqueFd socket);
  Status Pump(const Stream& stream, Deadline deadline);

  ProcessSocket socket_;
  nghttp2_session* session_ = nullptr;
  std::unique_ptr<Stream> stream_;
  bool reusable_ = true;
};

}  // namespace nnd::ipc
