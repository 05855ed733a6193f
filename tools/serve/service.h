#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "tools/serve/daemon_probe.h"
#include "tools/serve/model_folder.h"

namespace nnd::serve {

/// What both transports answer from. Thread-safe.
class Service {
 public:
  /// What is to be ready. One model is ready without the others.
  enum class Scope : uint8_t { kServer, kModel };

  Service(const ModelFolder& models, uint32_t max_requests);
  ~Service();

  const ModelFolder& models() const { return models_; }

  /// Off until the folder has been read, and again while the server drains.
  void set_open(bool open) { open_ = open; }
  /// It is ready if it is open, the folder's first models have loaded, and the daemon answers.
  /// Never blocks, and answers as DaemonProbe::Ask does.
  void AskIfReady(Scope scope, DaemonProbe::Answer answer);

  Status Infer(const InferRequest& request, const OutputSink& sink);
  /// The error for a request beyond --max-requests.
  Status Busy() const;
  /// Counts a request that ended before it came to Infer.
  void CountRefusal(const InferRequest& request, const Status& status);

  /// In Prometheus's text format.
  std::string Metrics() const;

 private:
  struct Meters;

  void CountResult(const std::string& label, const Status& status);

  const ModelFolder& models_;
  const uint32_t max_requests_;
  const std::unique_ptr<Meters> meters_;
  std::atomic<uint32_t> running_ = 0;
  std::atomic<bool> open_ = false;
  DaemonProbe daemon_;
};

}  // namespace nnd::serve
