// Finds the operations that a provider really runs, by having ONNX Runtime place them.
#pragma once

#include <mutex>
#include <unordered_map>

#include "nnd/onnx_writer.h"
#include "provider.h"

namespace nnd::ort {

/// Thread-safe.
class Claims {
 public:
  Claims(std::shared_ptr<const Provider> provider, OnnxOptions writer) : provider_(std::move(provider)), writer_(std::move(writer)) {}

  /// Of the operations that `answers` supports, withdraws each that has a node which the provider
  /// leaves to the CPU, or cannot load. Requires: WriteOnnx can write them all.
  void Narrow(const Graph& graph, std::vector<Support>& answers);

 private:
  /// What one model showed.
  struct Verdict {
    std::string problem;          ///< Empty if the provider took all of it.
    std::vector<uint32_t> blamed;  ///< May be empty even so, if nodes have lost their names.
  };

  Verdict Try(const Graph& graph, std::span<const uint32_t> operations);

  const std::shared_ptr<const Provider> provider_;
  const OnnxOptions writer_;
  std::mutex mutex_;
  /// By a hash of the model without its large weights. A graph is asked about several times before
  /// it is prepared. A wrong entry can only fail a compilation, which lets nothing fall back.
  std::unordered_map<size_t, Verdict> verdicts_;
};

}  // namespace nnd::ort
