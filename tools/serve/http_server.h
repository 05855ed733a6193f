// HTTP/1.1 connections, all served by one thread that never waits for any of them.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/serve/frontend.h"

namespace nnd::serve {

struct HttpReply {
  int status = 200;
  std::string body;
  const char* content_type = "application/json";
  std::vector<std::pair<const char*, std::string>> headers;
};

/// A request that has arrived whole, and the way back to its caller. Thread-safe, but for `body`.
class HttpExchange {
 public:
  virtual ~HttpExchange() = default;

  virtual std::string_view method() const = 0;
  /// The path and query, as they were sent.
  virtual std::string_view target() const = 0;
  /// Several of one name are joined with commas.
  virtual std::optional<std::string> Header(std::string_view name) const = 0;
  virtual std::string& body() = 0;

  /// Counts memory that is kept for this request, besides the body as it arrived, until the reply
  /// has been sent. Fails if the server holds too much for all its callers together.
  virtual Status Hold(size_t size_bytes) = 0;

  /// Does nothing once it is over.
  virtual void Reply(HttpReply reply) = 0;
  /// Whether there has been a reply, or the caller has hung up.
  virtual bool over() const = 0;
};

/// Called on the server's thread every kHttpWatchNs while an exchange has no reply, and once more
/// if its caller hangs up.
using HttpWatch = std::function<void()>;
inline constexpr uint64_t kHttpWatchNs = 50'000'000;

/// What an HTTP server serves. Called on the server's thread, so it must not block.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;
  /// Replies now, or sees to it that another thread or the watch does. The watch may be null.
  virtual HttpWatch Handle(const std::shared_ptr<HttpExchange>& exchange) = 0;
  /// The reply to a request that the server itself refuses.
  virtual HttpReply Refusal(int status, std::string_view message) const = 0;
};

/// For status 413.
std::string TooLargeMessage(size_t max_request_bytes);

Result<std::unique_ptr<Frontend>> StartHttpServer(const Listener& listener,
                                                  std::unique_ptr<HttpHandler> handler);

}  // namespace nnd::serve
