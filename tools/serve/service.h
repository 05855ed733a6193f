#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "tools/serve/model_folder.h"

namespace nnd::serve {

/// What both transports answer from. Thread-safe.
class Service {
 public:
  Service(const ModelFolder& models, uint32_t max_requests);
  ~Service();

  const ModelFolder& models() const { return models_; }

  /// Off until the folder has been read, and again while the server drains.
  void set_open(bool open) { open_ = open; }
  /// Whether it is open, and the daemon can be reached.
  bool Ready() const;

  Status Infer(const InferRequest& request, const OutputSink& sink);

  /// In Prometheus's text format.
  std::string Metrics() const;

 private:
  struct Meters;

  const ModelFolder& models_;
  const uint32_t max_requests_;
  const std::unique_ptr<Meters> meters_;
  std::atomic<uint32_t> running_ = 0;
  std::atomic<bool> open_ = false;
};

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
