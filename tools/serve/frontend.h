#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "nnd/status.h"

namespace nnd::serve {

class Service;

/// How a transport is to listen.
struct Listener {
  std::string address;  ///< HOST:PORT.
  uint32_t max_request_bytes = 0;
  uint32_t max_requests = 0;
  /// PEM files, or empty for no TLS.
  std::string certificate;
  std::string key;
};

/// A transport.
class Frontend {
 public:
  virtual ~Frontend() = default;
  virtual int port() const = 0;
  /// Begins no more requests, and waits for those that have begun. The process must then exit
  /// without destroying this.
  virtual void Drain() = 0;
};

Result<std::unique_ptr<Frontend>> ServeGrpc(Service& service, const Listener& listener);
Result<std::unique_ptr<Frontend>> ServeHttp(Service& service, const Listener& listener);

}  // namespace nnd::serve
