#pragma once

#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/idle_list.h"
#include "nnd/runner.h"
#include "tools/serve/protocol.h"

namespace nnd::serve {

/// Given each output that was asked for, in order. The bytes last only for the call.
using OutputSink = std::function<void(const std::string& name, const ArrayView& array)>;

/// One version of a model's file, serving any number of requests at once. Requests are independent:
/// each starts from a stateful model's initial state.
class HostedModel {
 public:
  static Result<std::shared_ptr<HostedModel>> Load(const std::string& path, const char* platform,
                                                   const CompileOptions& options);

  std::span<const Port> inputs() const { return loaded_.inputs(); }
  std::span<const Port> outputs() const { return loaded_.outputs(); }
  const char* platform() const { return platform_; }

  Status Infer(const InferRequest& request, const OutputSink& sink);

  /// Frees the memory that past requests took and recent ones have not needed. To be called now and
  /// then.
  void FreeIdleMemory();

 private:
  /// Runners past this many idle ones give their memory back.
  static constexpr size_t kMaxIdleRunners = 16;

  using Compiled = Result<LoadedModel>;

  /// A runner's memory only grows.
  struct SizedRunner {
    std::unique_ptr<Runner> runner;
    uint64_t peak_bytes = 0;
    uint64_t needed_ns = 0;  ///< When a request last came near the peak.

    void Note(uint64_t used_bytes);
  };

  /// A priority belongs to a compilation, so each has its own, made when it is first asked for.
  struct Variant {
    std::mutex mutex;  // Never held while waiting.
    std::shared_future<Compiled> compiled;
    IdleList<SizedRunner> idle{kMaxIdleRunners};
  };

  HostedModel(LoadedModel loaded, const char* platform);
  std::shared_future<Compiled> CompileFor(Priority priority) const;
  Result<SizedRunner> TakeRunner(const InferRequest& request);
  Status SetInputs(Runner& runner, const InferRequest& request) const;
  Status Run(SizedRunner& sized, const InferRequest& request, const OutputSink& sink) const;

  const LoadedModel loaded_;
  const char* const platform_;
  std::map<Priority, Variant> variants_;  // Its keys never change.
};

}  // namespace nnd::serve
