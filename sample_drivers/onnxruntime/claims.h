// Finds the operations that a provider really runs, by having ONNX Runtime place them.
#pragma once

#include "traits.h"
#include "verdicts.h"

namespace nnd::ort {

/// Thread-safe.
class Claims {
 public:
  /// `version` is the device's.
  Claims(std::shared_ptr<const Provider> provider, const Traits& traits, const std::string& version)
      : provider_(std::move(provider)),
        writer_(traits.writer),
        verdicts_(version, traits.saves_context) {}

  /// Of the operations that `answers` supports, withdraws each that has a node which the provider
  /// leaves to the CPU, or cannot load. Requires: WriteOnnx can write them all.
  void Narrow(const Graph& graph, std::vector<Support>& answers);

 private:
  Verdict Try(const Graph& graph, std::span<const uint32_t> operations);

  const std::shared_ptr<const Provider> provider_;
  const OnnxOptions writer_;
  Verdicts verdicts_;
};

}  // namespace nnd::ort
