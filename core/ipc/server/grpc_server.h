// Unary gRPC methods on bytes, over sockets that someone else accepted. It keeps gRPC's headers to
// one file.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "nnd/unique_fd.h"

namespace nnd::ipc {

struct GrpcCall {
  int socket = -1;  ///< The descriptor that was given to Adopt; it stays open during the call.
  std::string_view token;
  std::function<bool()> cancelled;
};

class GrpcServer {
 public:
  /// Replaces the request's bytes with the reply's.
  using Handler = std::function<Status(const GrpcCall&, std::string& bytes)>;

  /// The most calls at once on one connection.
  static constexpr int kMaxStreams = 4;

  GrpcServer();
  /// Cancels the calls in progress, and waits for them.
  ~GrpcServer();

  /// Before Start. `path` must outlive the server.
  void Add(const char* path, Handler handler);
  Status Start();
  /// Serves a connected, non-blocking socket, and closes it in the end.
  void Adopt(UniqueFd socket);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nnd::ipc
