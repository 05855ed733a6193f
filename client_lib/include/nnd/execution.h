#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "nnd/compilation.h"
#include "nnd/event.h"
#include "nnd/memory.h"
#include "nnd/request.h"

namespace nnd {
inline namespace api {

struct ExecutionOptions {
  /// Limits each run, from its start; 0 is no limit. A stuck daemon is given up 0.5 s later.
  uint64_t timeout_ns = 0;
  /// Limits the running time of each WHILE loop. 0, or more than kMaxLoopTimeoutNs, is that
  /// maximum, except for kNoLoopTimeout.
  uint64_t loop_timeout_ns = kDefaultLoopTimeoutNs;
  bool measure_timing = false;
  /// Whether arguments bound from now on may be longer than their tensors.
  bool allow_padding = false;
  std::vector<Attribute> attributes;
};

/// Part of a Memory. Device memory is bound whole, with offset and size 0.
struct MemoryRegion {
  Memory memory;
  uint64_t offset = 0;
  uint64_t size_bytes = 0;

  /// All of `memory`.
  static MemoryRegion Whole(const Memory& memory) { return {memory, 0, memory.bytes().size()}; }
};

/// One compilation's rapid sequence of runs, one at a time. Every run takes the same fast channel,
/// so a burst is no faster than plain Compute; it exists for programs written in NNAPI's terms.
class Burst {
 public:
  static Result<Burst> Create(const Compilation& compilation);

  Burst(Burst&&) noexcept;
  Burst& operator=(Burst&&) noexcept;
  ~Burst();

  class Impl;
  /// For the library's own use.
  Impl& impl() const { return *impl_; }

 private:
  explicit Burst(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

/// A compilation with arguments bound to it. It may be run, rebound and run again any number of
/// times, but while it runs, binding and running fail with kBadState. Creating, binding and
/// destroying one never involves the daemon. If it is destroyed while it runs, the run goes on.
///
/// A `shape` fills in what the model leaves unknown; an input's shape must end up fully known. An
/// argument is exactly as long as its tensor, except an output of unknown shape, which takes any
/// length. A failed bind changes nothing.
class Execution {
 public:
  explicit Execution(const Compilation& compilation, ExecutionOptions options = {});

  Execution(Execution&&) noexcept = default;
  Execution& operator=(Execution&&) noexcept = default;
  ~Execution() = default;

  /// Not to be changed while the execution runs.
  ExecutionOptions& options();

  /// The bytes are borrowed: each run copies them in, or out, before it ends.
  Status SetInput(size_t index, std::span<const std::byte> bytes,
                  const Shape& shape = Shape::UnknownRank());
  Status SetOutput(size_t index, std::span<std::byte> bytes,
                   const Shape& shape = Shape::UnknownRank());

  Status SetInput(size_t index, const MemoryRegion& region,
                  const Shape& shape = Shape::UnknownRank());
  Status SetOutput(size_t index, const MemoryRegion& region,
                   const Shape& shape = Shape::UnknownRank());

  Status OmitInput(size_t index);
  /// The output is not wanted; its shape is still reported.
  Status OmitOutput(size_t index);

  /// Runs, blocking until the end. Every argument must be bound or omitted. After an error, outputs
  /// are unspecified; kOutputInsufficientSize comes with the shapes that are needed.
  Status Compute();
  /// The same through `burst`, which must be idle and of the same compilation.
  Status Compute(Burst& burst);

  /// Starts a run. Its failure is reported by the event.
  Result<Event> Start();

  /// Starts a run that begins once all of `dependencies` have happened, and fails if one of them
  /// did. Never waits for them. Output shapes must be known. The event has a fence.
  /// `timeout_after_ns` limits the time from the last dependency; 0 is no limit.
  Result<Event> StartAfter(std::span<const Event> dependencies, uint64_t timeout_after_ns = 0);

  /// Whether any run has started, even one that failed at once.
  bool started() const;
  /// Whether a run has started and not ended.
  bool running() const;

  /// Of the last run, one for each output. Empty while it runs, and unless it succeeded or ended
  /// with kOutputInsufficientSize.
  std::span<const OutputShape> output_shapes() const;

  /// Whether the last run failed while a stuck daemon or driver had outputs that are in a Memory.
  /// It may yet write to them. A later run that binds that Memory waits for it, or fails; so do
  /// better, and use new memory.
  bool outputs_abandoned() const;

  /// Of the last run. Fails with kBadState unless it was measured and succeeded.
  Result<Timing> timing() const;

  class Impl;

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace api
}  // namespace nnd
