#pragma once

#include <atomic>
#include <optional>
#include <span>
#include <vector>

#include "client_lib/runtime/memory_impl.h"
#include "core/ipc/caller/fork.h"
#include "nnd/execution.h"

namespace nnd {

/// What one argument is bound to.
struct Binding {
  enum class Kind : uint8_t {
    kUnbound,
    kOmitted,
    kStaged,   ///< `bytes` are copied through a pool of the library's.
    kInPlace,  ///< `bytes` lie in the pool of `memory`.
    kDevice,   ///< `memory` is device memory.
  };
  Kind kind = Kind::kUnbound;
  OperandType type{};
  /// Never written to for an input.
  std::span<std::byte> bytes;
  std::optional<Memory> memory;
  Shape shape;

  DeviceMemory& device() const { return *memory->impl().device; }
};

/// Between Begin and End, only the run touches anything but `running` and `started`.
class Execution::Impl {
 public:
  Impl(const Compilation& source, ExecutionOptions settings);

  /// Fails with kBadState if it is running.
  Status Begin();
  /// Fails unless every argument is bound.
  Status CheckBound() const;
  /// Records the run's status, and returns it.
  Status End(Status status);

  std::span<const Binding> inputs() const { return std::span(bindings).first(input_count); }
  std::span<const Binding> outputs() const { return std::span(bindings).subspan(input_count); }

  const Compilation compilation;
  const size_t input_count;
  ExecutionOptions options;
  /// Inputs, then outputs.
  std::vector<Binding> bindings;
  /// As `bindings`; what a run sends. Kept here so that a later run allocates nothing.
  std::vector<Argument> arguments;

  ipc::ProcessLock running;
  std::atomic<bool> started = false;

  // Of the last run.
  std::vector<OutputShape> output_shapes;
  bool has_shapes = false;
  bool outputs_abandoned = false;
  std::optional<Timing> timing;
};

}  // namespace nnd
